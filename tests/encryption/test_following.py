"""Followers of encrypted sessions, in a process that lacks some of their keys."""

import asyncio
from contextlib import aclosing

import pytest

from devkit.build import user
from sessions import EncryptionError


async def test_a_draft_that_cannot_be_opened_fails_only_its_own_followers(store, keyless):
    sealed, plain = await store.new_session("sealed"), await keyless.new_session("plain")
    await plain.append(user("Hello."))

    async with sealed.draft(key="retry-1") as draft, asyncio.timeout(5):
        await draft.write("So far")
        unreadable = (await keyless.session("sealed")).follow(after=0)
        async with aclosing(unreadable), aclosing(plain.follow(after=0)) as readable:
            refused = asyncio.ensure_future(anext(unreadable))
            assert (await anext(readable)).message.text == "Hello."
            with pytest.raises(EncryptionError, match="has no key"):
                await refused
