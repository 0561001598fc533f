"""A process with the wrong key, or with none, beside those that have the right one."""

import pytest

from devkit.build import user
from sessions import Encryption, EncryptionError, Store
from tests.encryption.support import KEY, OTHER_KEY
from tests.support.chat import texts


@pytest.fixture
async def old(keyless):
    session = await keyless.new_session("old", user_id="bob")
    await session.append(user("Plain."))
    return session


async def test_a_wrong_key_encrypts_nothing_even_for_an_owner_with_no_key(store, old, target):
    await store.new_session(user_id="ann")
    async with Store(target, encryption=Encryption(OTHER_KEY)) as wrong:
        opened = await wrong.session("old")
        for call in (
            lambda: wrong.new_session(user_id="cy"),
            wrong.new_session,
            lambda: opened.append(user("Lost.")),
            wrong.encrypt,
        ):
            with pytest.raises(EncryptionError, match="not the one"):
                await call()
    assert await store.encrypt() == 1
    assert await texts(await store.session("old")) == ["Plain."]


async def test_a_new_key_starts_owners_beside_the_old_or_in_a_tenant_of_its_own(store, target):
    await store.new_session(user_id="ann")
    async with Store(target, encryption=Encryption(OTHER_KEY, previous=[KEY])) as rotating:
        assert (await rotating.new_session(user_id="bob")).user_id == "bob"
    async with Store(target, encryption=Encryption(b"t" * 32)) as tenants:
        assert (await tenants.scoped("acme").new_session(user_id="cy")).user_id == "cy"


async def test_a_store_with_no_key_redacts_a_session_that_it_cached_while_plain(
    store, keyless, old
):
    await old.context()
    seq = await (await store.session("old")).append(user("Secret."))
    await (await keyless.session("old")).redact(seq)
    assert await texts(await store.session("old")) == ["Plain.", "[erased]"]


async def test_a_store_with_no_key_cannot_clear_an_encrypted_session_into_a_plain_one(store, old):
    await (await store.session("old")).append(user("Secret."))
    with pytest.raises(EncryptionError, match="has no key"):
        await old.clear()
