"""The handles that adapters keep hold their sessions' metadata, so their size is bounded."""

import gc

import pytest

from sessions import Session
from sessions.integrations.langchain import SessionMiddleware, runs
from sessions.integrations.pydantic_ai import SessionConversationStore
from tests.integrations.langchain_script import Chat


async def with_large_metadata(store, prefix):
    ids = [f"{prefix}-{n}" for n in range(6)]
    for id in ids:
        await (await store.session(id, create=True)).update_metadata({"notes": "x" * 100_000})
    return ids


def handles_on(ids):
    gc.collect()
    return {each.id for each in gc.get_objects() if type(each) is Session and each.id in ids}


async def test_a_conversation_store_keeps_no_handle_with_large_metadata(store):
    ids, conversations = await with_large_metadata(store, "read"), SessionConversationStore(store)
    for id in ids:
        await conversations.read_record(id)

    assert handles_on(ids) == set()


async def test_the_middleware_drops_the_oldest_failed_runs_by_their_size(store, monkeypatch):
    monkeypatch.setattr(runs, "MAX_CHARACTERS", 250_000)
    ids = await with_large_metadata(store, "failed")
    chat = Chat(SessionMiddleware(store), script=[RuntimeError("It is down.") for _ in ids])
    for id in ids:
        with pytest.raises(RuntimeError, match="down"):
            await chat.say("Hello", thread_id=id)

    assert handles_on(ids) == set(ids[-2:])
