"""Release 0.1's adapters copied text from one message into another, and into the state.

`old_copies/` has that release's exports of two such sessions, and the script that wrote them.
"""

import json
from pathlib import Path

import pytest

from sessions import Archive
from sessions.integrations.adk import SessionService
from sessions.integrations.pydantic_ai import SessionConversationStore
from tests.integrations.adk_script import KEYS


async def imported(store, name):
    lines = (Path(__file__).with_name("old_copies") / f"{name}.jsonl").read_text().splitlines()
    [info] = await store.import_sessions([Archive.of_records(map(json.loads, lines))])
    return await store.session(info.id)


@pytest.mark.parametrize("card", ["CARD-LEFT", "CARD-WAITING"])
async def test_pydantic_ais_waiting_calls_still_load_and_go_with_their_response(store, card):
    session, conversations = await imported(store, "pydantic_ai"), SessionConversationStore(store)
    record = await conversations.read_record("chat")
    assert "CARD-WAITING" in str(record.deferred_tool_requests)
    assert "CARD-LEFT" in str(record.branch_deferred_tool_requests)
    family = [session, await session.fork(), await session.rollover()]
    call, *holders = await session.find(card)
    assert holders

    await session.redact(call.seq)

    assert card not in str([await each.export() for each in family])
    assert [(await session.message(each.seq)).text for each in holders] == [
        each.text for each in holders
    ]
    assert (await conversations.read_record("chat")).usage == record.usage


@pytest.mark.parametrize("secret", ["CODE-SAID", "VALUE-RESTORED", "CARD-CONFIRMED"])
async def test_adks_summaries_rewinds_and_confirmations_go_with_what_they_repeat(store, secret):
    session, service = await imported(store, "adk"), SessionService(store)
    [listed] = (await service.list_sessions(app_name="depot")).sessions
    assert listed.state == {"card": "VALUE-RESTORED"}
    original, *copies = await session.find(secret)
    assert copies

    await session.redact(original.seq)

    assert secret not in str([await session.export(), await service.get_session(**KEYS)])
