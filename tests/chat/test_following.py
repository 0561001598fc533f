"""Following a session from another process."""

import asyncio
import threading

import asyncpg
import pytest
from sqlalchemy import make_url

from devkit.build import assistant, user
from devkit.sql import scalar
from sessions import EventNotFound, InvalidArgument, SessionNotFound, Store, blocking
from sessions.storage.live import hub
from tests.chat.live import take, until
from tests.support.chat import small_talk

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


async def seqs(session, count):
    follower = session.follow(after=0)
    return [(await take(follower)).seq for _ in range(count)]


async def test_each_event_comes_once_and_in_order_and_a_slow_follower_delays_no_one(session, other):
    await session.append(*small_talk(200))
    theirs = await other.session("chat")
    slow = theirs.follow(after=0)
    await take(slow)
    following = asyncio.gather(*(seqs(theirs, 440) for _ in range(3)))
    for n in range(10):
        await asyncio.gather(
            session.append(user("a")), theirs.append(user("b")), session.label("c")
        )
        await session.rewind(n)

    assert await following == [list(range(1, 441))] * 3
    assert [(await take(slow)).seq for _ in range(439)] == list(range(2, 441))


async def test_deltas_begin_with_the_text_so_far_and_add_up_to_the_reply(session, other):
    await session.append(user("Hi"))
    theirs = await other.session("chat")
    early = theirs.follow(after=1)
    async with session.draft() as draft:
        for piece in ("One, ", "two, "):
            await draft.write(piece)
            assert (await take(early)).text == piece
        late = theirs.follow(after=0)
        assert (await take(late)).kind == "message"
        delta = await take(late)
        assert (delta.kind, delta.text, delta.start) == ("delta", "One, two, ", 0)
        await draft.finish(assistant("One, two, three."))

    for follower in (early, late):
        assert (await take(follower)).text == "three."
        assert (await take(follower)).message.text == "One, two, three."


async def test_a_follower_gets_nothing_of_a_draft_that_a_rewind_overtook(session, other, target):
    await session.append(user("Hi"))
    async with session.draft() as draft:
        await draft.write("Stale")
        await until(lambda: scalar(target, "SELECT length(text) FROM sessions_drafts"))
        await session.rewind(0)
        follower = (await other.session("chat")).follow(after=2)
        waiting = asyncio.create_task(take(follower))
        await asyncio.sleep(0.2)
        await session.append(user("New"))
        assert (await waiting).kind == "message"


async def test_a_follower_that_is_behind_gets_no_erased_text_and_ends_with_its_session(
    store, session
):
    await session.append(user("Hi"), user("walrus"))
    follower = session.follow(after=0)
    await take(follower)
    await session.redact(2)
    assert (await take(follower)).message.text == "[erased]"
    await store.delete_session("chat")
    with pytest.raises(SessionNotFound):
        await take(follower)


async def test_a_follower_is_told_when_an_erasure_drops_a_draft_and_only_then(session, other):
    await session.append(user("walrus"))
    follower = (await other.session("chat")).follow(after=1)
    async with session.draft() as draft:
        await draft.write("About your walrus")
        shown = await take(follower)
        await session.redact(1)
        told = await take(follower)
    assert (told.dropped, told.draft, told.text, shown.dropped) == (True, shown.draft, "", False)

    for ending in ("message", "rewind", "message"):
        async with session.draft() as draft:
            await draft.write("Hello")
            assert (await take(follower)).text == "Hello"
            if ending == "rewind":
                await session.rewind(1)
        assert (await take(follower)).kind == ending


async def test_a_bad_seq_is_refused_and_closing_the_store_ends_a_follower(store, session):
    for after in (-1, "1", None):
        with pytest.raises(InvalidArgument, match="after"):
            session.follow(after=after)
    with pytest.raises(EventNotFound):
        await take(session.follow(after=1))
    waiting = asyncio.ensure_future(anext(session.follow(after=0), "ended"))
    await asyncio.sleep(0.1)
    await store.close()
    assert await asyncio.wait_for(waiting, 20) == "ended"


async def test_a_handle_follows_and_drafts_after_a_clear(session, other):
    drafting, following = [await other.session("chat") for _ in range(2)]
    await session.clear()
    async with drafting.draft() as draft:
        await draft.write("Fresh")
    assert (await take(following.follow(after=0))).message.text == "Fresh"


async def test_a_thousand_followers_share_a_listener_and_outlive_its_loss(
    postgres_url, monkeypatch
):
    monkeypatch.setattr(hub, "_SWEEP", 600)  # so only a notification can tell them
    async with Store(postgres_url) as store:
        session = await store.new_session("chat")
        following = asyncio.gather(*(seqs(session, 3) for _ in range(1_000)))
        await until(lambda: scalar(postgres_url, "SELECT followed_until FROM sessions_sessions"))
        await asyncio.sleep(0.3)
        await session.append(user("One"))
        await asyncio.sleep(0.3)
        assert await scalar(postgres_url, f"SELECT count(*) {OTHERS}") <= 3  # with the writer's
        await scalar(postgres_url, f"SELECT count(pg_terminate_backend(pid)) {OTHERS}")
        await session.append(user("Two"), key="two")
        await asyncio.sleep(0.5)
        await session.append(user("Three"))
        assert await following == [[1, 2, 3]] * 1_000


async def test_an_append_that_no_one_follows_notifies_no_one(postgres_url):
    heard, connection = asyncio.Queue(), await asyncpg.connect(postgres_url)
    await connection.add_listener("sessions", lambda *notice: heard.put_nowait(notice[-1]))
    async with Store(postgres_url) as store:
        session = await store.new_session()
        await session.append(user("One"))
        await session.append(*small_talk(2))
    await connection.execute("NOTIFY sessions, 'last'")
    assert await heard.get() == "last"
    await connection.close()


@pytest.mark.parametrize("way", ["pgbouncer", "one connection"])
async def test_where_it_cannot_listen_a_follower_polls(cluster, postgres_url, monkeypatch, way):
    monkeypatch.setattr(hub, "_SWEEP", 600)
    with cluster.pgbouncer(2) as port:
        pooled = make_url(postgres_url).set(port=port)
        async with (
            Store(pooled) if way == "pgbouncer" else Store(postgres_url, pool_size=1) as store
        ):
            session = await store.new_session()
            follower = session.follow(after=0)
            async with session.draft() as draft:
                for piece in "ab":
                    await draft.write(piece)
                    assert (await take(follower)).text == piece
            assert (await take(follower)).seq == 1


def test_the_blocking_api_drafts_and_follows(target):
    def reply():
        with session.draft(key="k") as draft:
            draft.write("Hel")
            seen.wait(20)
            draft.finish(assistant("Hello"))
        session.rewind(draft.seq - 1)

    with blocking.Store(target) as store:
        session, seen = store.new_session(), threading.Event()
        follower = session.follow(after=session.append(user("Hi")))
        (writer := threading.Thread(target=reply)).start()
        assert next(follower).text == "Hel"
        seen.set()
        assert (next(follower).text, next(follower).seq) == ("lo", 2)
        assert [message.text for message in next(follower).abandoned()] == ["Hello"]
        writer.join()
        with pytest.raises(KeyError), session.draft() as broken:
            broken.write("Hal")
            raise KeyError
        assert session.message(broken.seq).metadata == {"interrupted": True}
    assert [event.kind for event in follower] == []
