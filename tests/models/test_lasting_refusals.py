"""Stored replies for which a provider would refuse every later request."""

import time

import pytest

from devkit.build import assistant, calls, output, reasoning, result, user
from sessions import compile_budget
from tests.support.rules import assert_valid


async def test_a_reply_that_repeats_an_items_id_is_sent_without_ids(holding):
    first = [user("One?"), reasoning("1"), output("1", "First.")]
    second = [user("Two?"), reasoning("2"), output("1", "Second."), user("Three?")]
    session = await holding([*first, *second], "responses")

    context = await session.context()

    assert_valid("responses", context.request())
    assert context.messages == [*first, user("Two?"), assistant("Second."), user("Three?")]


async def test_the_agents_sdks_placeholders_stay_in_the_messages_but_not_in_the_request(holding):
    marks = {"id": "__fake_id__", "provider_data": {"model": "claude"}}
    said = output("1", "Yes.")
    stored = [user("A?"), reasoning("") | marks, said | marks, user("B?"), said | marks, user("C?")]

    context = await (await holding(stored, "responses")).context()

    assert context.messages == stored
    assert_valid("responses", request := context.request())
    del said["id"]
    assert request["input"] == [user("A?"), said, user("B?"), said, user("C?")]


async def test_another_servers_item_ids_are_kept_from_openais_models_only(holding):
    stored = [user("A?"), output("1", "Yes.") | {"id": "item_3bc5"}, user("B?")]
    session = await holding(stored, "responses")

    assert (await session.context(model="gpt-5")).messages[1] == assistant("Yes.")
    assert (await session.context()).messages == stored


@pytest.mark.parametrize("answered", [300, 200])
async def test_more_calls_than_one_message_may_hold_are_sent_in_batches(holding, format, answered):
    ids = [f"c{n}" for n in range(300)]
    results = [result(id, f"Of {id}.", format) for id in ids[:answered]]
    session = await holding([user("Go.", format), *calls(*ids, format=format), *results], format)

    context = await session.context(format="openai")

    assert_valid("openai", context.request())
    batches = [m["tool_calls"] for m in context.messages if m["role"] == "assistant"]
    assert list(map(len, batches)) == [128, 128, 44]
    assert [call["id"] for batch in batches for call in batch] == ids


async def test_a_spoken_reply_goes_as_its_transcript_once_its_id_has_expired(holding, monkeypatch):
    audio = {"id": "audio_1", "transcript": "Hello.", "expires_at": int(time.time()) + 3_600}
    session = await holding([user("Hi."), {"role": "assistant", "audio": audio}, user("And?")])
    assert (await session.context()).messages[1]["audio"] == {"id": "audio_1"}

    monkeypatch.setattr("sessions.context.join.time", lambda: audio["expires_at"])

    context = await session.context()
    assert context.messages[1] == assistant("Hello.") and context.is_rewritten(2)


async def test_gemini_3_gets_a_signature_on_each_first_call_through_chat_completions(holding):
    [unsigned], [signed] = calls("a", "b"), calls("c")
    signed["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln" * 500}}
    stored = [user("Go."), unsigned, result("a", "1"), result("b", "2"), signed, result("c", "3")]
    session = await holding(stored)

    context = await session.context(model="gemini-3-pro-preview")

    first, second = context.messages[1]["tool_calls"]
    assert first["extra_content"]["google"] == {
        "thought_signature": "skip_thought_signature_validator"
    }
    assert "extra_content" not in second and context.messages[4] == signed
    assert context.items[4].tokens > 400
    assert (await compile_budget(stored, model="gemini-2.5-pro")).messages == stored
