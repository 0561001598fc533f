"""A function that gives each owner's key."""

import asyncio
import hashlib
import threading

import pytest

from devkit.build import user
from sessions import Archive, Encryption, EncryptionError, Store, blocking, parse_message
from sessions.actions import transfer
from tests.encryption.support import KEY
from tests.support.chat import texts


def key_of(namespace, user_id):
    return hashlib.sha256(repr((namespace, user_id)).encode()).digest()


class Service:
    def __init__(self):
        self.asked, self.down, self.stuck, self.release = [], set(), set(), threading.Event()

    def sync(self, namespace, user_id):
        self.asked.append((namespace, user_id))
        if user_id in self.stuck:
            self.release.wait(20)
        if user_id in self.down:
            raise ConnectionError("token hunter2 was refused")
        return key_of(namespace, user_id)

    async def waiting(self, namespace, user_id):
        while user_id in self.stuck and not self.release.is_set():
            await asyncio.sleep(0.01)
        return self.sync(namespace, user_id)


@pytest.fixture
def service():
    yield (made := Service())
    made.release.set()


@pytest.fixture(params=["sync", "waiting"])
async def store(target, service, request):
    """Ann and Bob have a session each, and it holds no key yet."""
    async with Store(target, encryption=Encryption(key_of)) as first:
        for name in ("ann", "bob"):
            await (await first.new_session(name, user_id=name)).append(user(f"I am {name}."))
    encryption = Encryption(getattr(service, request.param))
    async with Store(target, encryption=encryption, pool_size=3) as opened:
        yield opened


async def test_it_is_asked_once_for_each_owner(store, service):
    for session in await asyncio.gather(*(store.session("ann") for _ in range(20))):
        await session.append(user("More."))
    await (await store.new_session(user_id="ann")).fork()
    await (await store.session("ann")).clear()
    await store.scoped("a/b").scoped("eu").new_session(user_id="a\\nn")
    await store.new_session()
    assert service.asked == [("", "ann"), ("a%2Fb/eu", "a\\nn"), ("", None)]


async def test_while_it_hangs_for_some_owners_the_others_go_on(store, service, keyless):
    await keyless.new_session("plain", user_id="cy")
    ann, plain = await store.session("ann"), await store.session("plain")
    service.stuck = {"bob", "cy", *map(str, range(40))}
    waiting = asyncio.gather(
        store.session("bob"),
        plain.append(user("It becomes encrypted.")),
        store.search("bob", user_id="bob"),
        *(store.new_session(user_id=str(n)) for n in range(40)),
    )
    await asyncio.sleep(0.2)

    async with asyncio.timeout(5):
        await ann.append(user("Still here."))
        await ann.update_metadata({"locked": True})
        assert await ann.search("still")
        await keyless.new_session("from another process")
        await store.new_session(user_id="dee")

    assert not waiting.done()
    service.release.set()
    assert await texts((await waiting)[0]) == ["I am bob."]


async def test_a_failure_is_clear_names_no_credential_and_is_not_remembered(store, service):
    service.down = {"bob"}
    with pytest.raises(EncryptionError, match="key service raised ConnectionError") as failed:
        await store.session("bob")
    assert "hunter2" not in str(failed.value)
    listed = {info.id: info for info in await store.list_sessions()}
    assert listed["ann"].metadata == {}
    with pytest.raises(EncryptionError, match="key service"):
        listed["bob"].metadata.get("title")
    service.down = set()
    assert await texts(await store.session("bob")) == ["I am bob."]


async def test_deleting_never_asks_it(store, service):
    await store.delete_session("bob")
    assert await store.delete_user("ann") == 1
    assert service.asked == []


@pytest.mark.parametrize(
    ("answer", "said"),
    [(lambda *_: "text", "32 random bytes"), (lambda *_: asyncio.sleep(9), "timed out")],
)
async def test_a_useless_answer_or_none_is_an_error(tmp_path, answer, said):
    async with Store(tmp_path / "chat.db", encryption=Encryption(answer), timeout=0.3) as store:
        with pytest.raises(EncryptionError, match=said):
            await store.new_session(user_id="ann")
        assert await store.list_sessions() == []


async def test_an_import_for_many_owners_is_done_once(store, service, monkeypatch):
    added, add = [], transfer.add
    monkeypatch.setattr(transfer, "add", lambda *given: added.append(1) or add(*given))
    archive = Archive.of_messages("a", [parse_message(user("Hi"))])
    await store.import_sessions([archive.renamed(f"s{n}", user_id=f"u{n}") for n in range(20)])
    assert len(added) == len(service.asked) == 20


def test_rotation_moves_from_one_key_to_a_service_without_await(target):
    with blocking.Store(target, encryption=Encryption(KEY)) as store:
        store.new_session("chat", user_id="ann").append(user("Hello."))
    with blocking.Store(target, encryption=Encryption(key_of, previous=[KEY])) as store:
        assert store.rotate_keys() == 1
    with blocking.Store(target, encryption=Encryption(key_of)) as store:
        assert store.session("chat").history()[0].text == "Hello."


async def test_an_owners_export_is_imported_under_another_tenants_key(store, service, tmp_path):
    await store.export_user("ann", tmp_path / "ann.jsonl")
    await store.scoped("acme").import_history(tmp_path / "ann.jsonl")
    assert await texts(await store.scoped("acme").session("ann")) == ["I am ann."]
    assert service.asked == [("", "ann"), ("acme", "ann")]


async def test_no_two_tenants_are_named_alike_to_it(target):
    asked = []
    async with Store(target, encryption=Encryption(lambda *o: asked.append(o[0]) or KEY)) as store:
        for tenant in store.scoped("a/b"), store.scoped("a%2Fb"), store.scoped("a").scoped("b"):
            await tenant.new_session(user_id="ann")
    assert asked == ["a%2Fb", "a%252Fb", "a/b"]
