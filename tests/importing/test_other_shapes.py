"""The shapes that other versions and settings of each program write."""

import json

import pytest

from sessions import History, InvalidMessage
from tests.importing.exports import said

NOON = 1_741_953_600
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
TURNS = [("user", "One?"), ("assistant", "1"), ("user", "Two?"), ("assistant", "2")]


def turns(path, **options):
    return {c.id: [(m.role, m.text) for m in c.messages] for c in History(path, **options)}


def ui(id, role, text, **more):
    return {"id": id, "role": role, "parts": [{"type": "text", "text": text}], **more}


def test_rows_that_name_their_chats_are_not_joined(saved):
    rows = [ui("1", "user", "Ann", chatId="a"), ui("2", "user", "Bo", chatId="b")]
    assert turns(saved(rows)) == {"a": [("user", "Ann")], "b": [("user", "Bo")]}
    rows = [{"session_id": id, "role": "user", "content": id} for id in "aba"]
    found = [[m.raw for m in each.messages] for each in History(saved(*rows))]
    assert found == [[{"role": "user", "content": id}] * n for id, n in (("a", 2), ("b", 1))]


async def test_vercel_4_keeps_a_late_tool_call_and_text_beside_empty_parts(imported):
    messages = [{"role": role, "content": text} for role, text in TURNS]
    call = {"toolCallId": "c", "toolName": "add", "args": {}, "state": "result", "result": 3}
    messages += [
        {"role": "user", "content": "Three?", "parts": []},
        {"role": "data", "content": "spinner"},
        {"role": "assistant", "content": "It is 3.", "toolInvocations": [call]},
    ]
    session = await imported({"messages": messages}, source="vercel")
    texts = [text for _, text in await said(session)]
    assert texts[4:] == ["Three?", "[call] add({})", "3", "It is 3."]


async def test_a_reply_that_was_regenerated_in_vercel_becomes_a_branch(store, saved):
    await store.import_history(saved([ui("1", "user", "Hi"), ui("2", "assistant", "Yes?")]))
    again = await store.import_history(saved([ui("1", "user", "Hi"), ui("3", "assistant", "Eh?")]))
    assert again.added == {"file": 1}
    assert await said(await store.session("file")) == [("user", "Hi"), ("assistant", "Eh?")]


def genai(role, text, *more):
    return {"role": role, "parts": [*more, {"type": "text", "content": text}]}


def span(number, asked, replies, **attributes):
    attributes |= {"gen_ai.input.messages": asked, "gen_ai.output.messages": replies}
    pairs = [
        {"key": key, "value": {"stringValue": each if isinstance(each, str) else json.dumps(each)}}
        for key, each in attributes.items()
        if each
    ]
    times = dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), str((NOON + number) * 10**9))
    return {"traceId": f"t{number}", "attributes": pairs, **times}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {}}, {"spans": spans}]}]}


@pytest.mark.parametrize("repeated", [0, 2, 99])
def test_spans_give_one_thread_however_much_history_they_repeat(saved, repeated):
    talk = [*TURNS, ("user", "One?"), ("assistant", "Still 1"), ("user", "Bye"), ("assistant", "!")]
    thought, spans = {"type": "reasoning", "content": "Count."}, []
    for at in range(1, len(talk), 2):
        asked = [genai(*each) for each in talk[max(0, at - 1 - repeated) : at]]
        spans.append(span(at, asked, [genai(*talk[at], thought)], **{"session.id": "s"}))
    [conversation] = History(saved(otlp(*spans)))
    assert [(m.role, m.text) for m in conversation.messages] == talk
    assert len(conversation.entries) == len(talk)


def test_a_span_belongs_to_the_conversation_that_its_trace_names(saved):
    root = span(1, None, None, **{"gen_ai.conversation.id": "c"})
    chat = span(1, [{"role": "user", "content": "One?"}], "1")
    assert turns(saved(otlp(chat, root))) == {"c": TURNS[:2]}


def test_messages_are_found_on_a_spans_event_and_on_a_log_record(saved):
    held = span(1, [genai("user", "One?")], [genai("assistant", "1")])
    on_event = otlp({**held, "attributes": [], "events": [held]})
    record = {"traceId": "t1", "attributes": held["attributes"], "timeUnixNano": NOON * 10**9}
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    assert turns(saved(on_event)) == turns(saved(logs)) == {"t1": TURNS[:2]}


async def test_codex_keeps_another_agents_task_and_rolls_back_past_a_skill(imported):
    def message(text):
        return {"type": "message", "role": "user", "content": text}

    task = [{"type": "input_text", "text": "Review it."}]
    items = [
        {"type": "agent_message", "author": "/root", "content": task},
        {"type": "tool_search_call", "call_id": "c", "arguments": {"query": "diff"}},
        {"type": "tool_search_output", "call_id": "c", "tools": []},
        message("Forget this."),
        message("<skill>Be brief.</skill>"),
    ]
    lines = [{"type": "response_item", "payload": each} for each in items]
    back = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    header = {"type": "session_meta", "payload": {"id": "s"}}
    session = await imported(header, *lines, back, source="codex")
    search = ("assistant", '[call] tool_search({"query": "diff"})')
    assert await said(session) == [("user", "Review it."), search, ("tool", "[]")]
    assert (await session.message(1)).name == "/root"


def test_open_webui_prefers_a_replys_items_and_passes_over_a_stray_entry(saved):
    output = [
        {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "3"},
        {"type": "message", "role": "assistant", "content": "Three."},
    ]
    reply = {"role": "assistant", "parentId": "a", "output": output, "info": {"eval_count": 5}}
    messages = {
        "a": {"role": "user", "content": [{"type": "text", "text": "Sum?"}]},
        "b": {**reply, "content": "Three."},
        "stray": {"done": True},
    }
    chat = {"id": "c", "chat": {"history": {"messages": messages, "currentId": "stray"}}}
    [found] = History(saved(chat))
    assert [m.text for m in found.messages] == ["Sum?", "", "3", "Three."]
    assert found.messages[-1].usage["completion_tokens"] == 5
    messages["b"]["content"] = "Edited."
    assert turns(saved(chat)) == {"c": [("user", "Sum?"), ("assistant", "Edited.")]}


def test_librechat_takes_older_reasoning_out_of_the_text(saved):
    reply = {"messageId": "m", "isCreatedByUser": False, "text": ":::thinking\nHm.\n:::\nYes."}
    [found] = History(saved({"conversationId": "c", "messages": [reply]}))
    assert (found.messages[0].text, found.messages[0].raw["reasoning_content"]) == ("Yes.", "Hm.")


def test_a_table_may_say_only_whether_the_user_spoke(saved):
    path = saved("sender,text,isCreatedByUser\nClaude,One?,TRUE\nGPT-4,1,false", name="t.csv")
    assert turns(path) == {None: TURNS[:2]}


@pytest.mark.parametrize("heading", ["user_id", "id"])
def test_a_table_of_several_peoples_talk_is_not_joined_into_one_session(saved, heading):
    path = saved(f"{heading},role,text\na,user,One?\na,ai,1\nb,user,Two?\nb,ai,2", name="t.csv")
    with pytest.raises(InvalidMessage, match="several conversations"):
        History(path)
    assert turns(path, columns={"conversation": heading}) == {"a": TURNS[:2], "b": TURNS[2:]}


def test_a_parent_that_a_data_frame_wrote_with_a_point_is_found(saved):
    path = saved("id,parent_id,role,text\n1,,user,One?\n2,1.0,ai,1", name="t.csv")
    assert turns(path) == {None: TURNS[:2]}


def test_an_applications_own_type_and_weight_stay_out_of_the_message(saved):
    asked = {"role": "user", "content": "One?"}
    [found] = History(saved({**asked, "type": "text", "createdAt": NOON}, {**asked, "weight": 0}))
    assert [m.raw for m in found.messages] == [asked, asked]
    assert found.messages[0].created_at.timestamp() == NOON


async def test_vercels_model_messages_are_read_too(imported):
    tool = {"toolCallId": "c", "toolName": "add", "providerOptions": {"private_key": 1}}
    output = {"type": "json", "value": 3}
    messages = [
        {"role": "user", "content": "Sum?"},
        {"role": "assistant", "content": [{**tool, "type": "tool-call", "input": {}}]},
        {"role": "tool", "content": [{**tool, "type": "tool-result", "output": output}]},
    ]
    session = await imported({"messages": messages}, source="vercel")
    assert [text for _, text in await said(session)] == ["Sum?", "[call] add({})", "3"]


async def test_a_providers_messages_lose_unknown_keys_and_capitals_to_metadata(store, saved):
    said = {"role": "User", "content": "Hi", "moderator_note": "Watch this one"}
    reply = {"role": "ASSISTANT", "content": "Hello", "annotations": []}
    await store.import_history(saved([said, reply]))
    session = await store.session("file")

    assert "Watch" not in str((await session.context()).request())
    first, second = await session.history()
    assert (first.role, first.metadata) == ("user", {"moderator_note": "Watch this one"})
    assert second.payload == {**reply, "role": "assistant"}


async def test_plain_messages_with_ids_of_their_own_can_be_imported_again(store, saved):
    said = [{"id": f"msg-k3j{n}", "role": "user", "content": f"Part {n}"} for n in range(3)]
    for count, added in ((2, 2), (2, 0), (3, 1)):
        assert (await store.import_history(saved(said[:count]))).added == {"file": added}


async def test_vercels_model_messages_keep_their_files_failures_and_denials(imported):
    def tool(kind, id, **rest):
        return {"type": f"tool-{kind}", "toolCallId": id, "toolName": "look", **rest}

    picture = {"type": "image-data", "data": "aGVsbG8=", "mediaType": "image/png"}
    outputs = {
        "a": {"type": "error-text", "value": "No such page"},
        "b": {"type": "execution-denied", "reason": "Too dear"},
        "c": {"type": "content", "value": [{"type": "text", "text": "Here"}, picture]},
    }
    files = [
        {"type": "image", "image": "https://example.com/a.png"},
        {"type": "file", "data": "https://example.com/b.png", "mediaType": "image/png"},
    ]
    calls = [*(tool("call", id, input={}) for id in outputs), tool("approval-request", "b")]
    results = [tool("result", id, output=output) for id, output in outputs.items()]
    answer = {"type": "tool-approval-response", "approvalId": "x", "approved": False}
    roles = {"user": files, "assistant": calls, "tool": [answer, *results]}
    messages = [{"role": role, "content": content} for role, content in roles.items()]
    asked, called, *answers = await (await imported(messages, source="vercel")).history()

    links = [part["image_url"]["url"] for part in asked.payload["content"]]
    assert links == ["https://example.com/a.png", "https://example.com/b.png"]
    assert [call.id for call in called.calls] == list(outputs)
    assert "No such page" in answers[0].text and "denied this call. Too dear" in answers[1].text
    assert answers[2].text == "Here" and "data:image/png;base64,aGVsbG8=" in str(answers[2].payload)


async def test_an_image_with_no_stated_type_keeps_its_bytes(imported):
    asked = {"role": "user", "content": [{"type": "image", "image": PNG}]}
    [message] = await (await imported([asked], source="vercel")).history()
    assert message.payload["content"][0]["image_url"]["url"] == f"data:image/png;base64,{PNG}"


def test_attachments_that_are_stored_only_by_name_are_reported(saved):
    files = [
        {"type": "file", "mediaType": "image/png", "data": PNG},
        {"type": "file", "mediaType": "text/csv", "filename": "a.csv", "data": "YSxiCjEsMg=="},
        {"type": "file", "mediaType": "video/mp4", "url": "https://example.com/b.mp4"},
        {"type": "file", "mediaType": "application/pdf", "filename": "c.pdf"},
    ]
    history = History(saved([{"role": "user", "content": files}]))
    assert history.passed_over == {
        "attachments that the openai format can only name": 2,
        "attachments that the file only names": 1,
    }
