import html
import json

import pytest
from google.adk.events import Event
from google.adk.sessions import Session as AdkSession
from langchain_core import messages as lc
from langchain_core.load import dumpd
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from sessions import History
from tests.importing.exports import CLAUDE_CODE, NOON, OWN, chatgpt, node, said

ARGS = {"n": 2}
TIME = "2025-03-01T12:00:00Z"


async def check(session, *, is_dated=True, tokens=None):
    """Every source below tells of one question, one call after a thought, and one answer."""
    history = [each for each in await session.history() if each.role != "system"]
    [call] = [call for each in history for call in each.calls]
    [result] = [result for each in history for result in each.results]
    assert (call.name, json.loads(call.arguments), call.id) == ("double", ARGS, result.id)
    assert "4" in result.text
    assert [(each.role, each.text) for each in (history[0], history[-1])] == [
        ("user", "Twice two?"),
        ("assistant", "Four."),
    ]
    assert [text for each in history for text in each.reasoning] == ["Use the tool."]
    if is_dated:
        assert {each.created_at.timestamp() for each in history} == {NOON}
        assert (await session.info()).updated_at.timestamp() == NOON
    if tokens:
        assert tokens in history[-1].usage.values()


async def test_chatgpt_keeps_its_branches_and_the_one_that_was_open(imported):
    chat = chatgpt(
        "e",
        a=node("root", "user", "Twice two?"),
        b=node("a", "assistant", content_type="thoughts", thoughts=[{"content": "Use the tool."}]),
        c=node("b", "assistant", json.dumps(ARGS), recipient="double"),
        d=node("c", "tool", name="double", content_type="execution_output", text="4"),
        e=node("d", "assistant", "Four."),
        f=node("d", "assistant", "Five."),
    )
    session = await imported([chat], source="chatgpt")
    await check(session)
    assert [each.message.text for each in await session.alternatives(4)] == ["Four.", "Five."]
    assert (session.id, session.metadata["title"]) == ("c1", "Sums")


async def test_claude_pairs_calls_that_have_no_ids(imported):
    content = [
        {"type": "thinking", "thinking": "Use the tool."},
        {"type": "tool_use", "name": "double", "input": ARGS, **OWN},
        {"type": "tool_result", "name": "double", "content": [{"type": "text", "text": "4"}]},
        {"type": "text", "text": "Four.", **OWN},
    ]
    messages = [
        {"uuid": "1", "sender": "human", "text": "Twice two?", "created_at": TIME},
        {"uuid": "2", "sender": "assistant", "text": "", "content": content},
    ]
    await check(await imported([{"uuid": "c", "chat_messages": messages}], source="claude"))


async def test_open_webui_has_its_html_taken_apart(imported):
    arguments = html.escape(json.dumps(json.dumps(ARGS)))
    reply = (
        '<details type="reasoning" done="true">\n<summary>Thought</summary>\n&gt; Use the tool.\n'
        f'</details>\n<details type="tool_calls" done="true" id="c" name="double" '
        f'arguments="{arguments}" result="&quot;4&quot;">\n<summary>Done</summary></details>\nFour.'
    )
    messages = {
        "2": {"parentId": "1", "role": "assistant", "content": reply, "usage": {"eval_count": 7}},
        "1": {"role": "user", "content": "Twice two?", "timestamp": NOON, **OWN},
    }
    row = {"id": "c", "user_id": "ann", "chat": {"history": {"messages": messages}}}
    session = await imported([row], source="open-webui")
    await check(session, tokens=7)
    assert session.user_id == "ann"


async def test_an_open_webui_reply_with_no_text_is_read_from_its_items(imported):
    output = [{"type": "message", "role": "assistant", "content": [{"text": "Four."}]}]
    messages = [{"role": "user", "content": "2+2?"}, {"role": "assistant", "output": output}]
    session = await imported({"chat": {"messages": messages}}, source="open-webui")
    assert await said(session) == [("user", "2+2?"), ("assistant", "Four.")]


@pytest.mark.parametrize("is_nested", [False, True])
async def test_librechat_is_read_flat_or_nested(imported, is_nested):
    call = {"id": "c", "name": "double", "args": json.dumps(ARGS), "output": "4"}
    content = [
        {"type": "think", "think": "Use the tool."},
        {"type": "tool_call", "tool_call": call},
        {"type": "text", "text": "Four."},
    ]
    asked = {"messageId": "1", "isCreatedByUser": True, "text": "Twice two?", "createdAt": TIME}
    reply = {**asked, "messageId": "2", "parentMessageId": "1", "isCreatedByUser": False}
    reply["content"] = content
    held = {"messagesTree": [{**asked, "children": [reply]}]}
    chat = {"conversationId": "c", **(held if is_nested else {"messages": [asked, reply]})}
    await check(await imported(chat, source="librechat"))


async def test_sharegpt_keeps_who_spoke(imported):
    turns = {"human": "Hi", "function_call": '{"name": "f"}', "observation": "4", "gpt": "Four."}
    chat = {"id": 0, "conversations": [{"from": k, "value": v} for k, v in turns.items()]}
    roles = [role for role, _ in await said(await imported([chat], source="sharegpt"))]
    assert roles == ["user", "assistant", "tool", "assistant"]


async def test_claude_code_joins_a_replys_lines_and_parts_sub_agents(imported, store):
    session = await imported(*CLAUDE_CODE, source="claude-code")
    history = await session.history()
    assert [each.text for each in history] == ["List them.", "", "b", "a", "Two.", "Keep them."]
    assert (len(history[1].calls), history[1].usage) == (2, {"output_tokens": 9})
    assert session.metadata["title"] == "Listing" and await session.find("Delete them.")
    aside = await store.session("s-agent-x1")
    assert await said(aside) == [("user", "Look around."), ("assistant", "Nothing here.")]
    assert aside.metadata["sub_agent_of"] == "s"


def test_a_transcripts_damaged_lines_are_counted(saved):
    broken = [{"type": "user", "uuid": "z", "message": each} for each in ({}, {"content": [1]})]
    history = History(saved(*CLAUDE_CODE, 42, *broken))
    assert history.passed_over["damaged lines"] == 3


async def test_codex_says_each_thing_once_and_follows_a_rollback(imported):
    def message(role, text):
        kind = "input_text" if role == "user" else "output_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}], **OWN}

    thought = [{"type": "summary_text", "text": "Use the tool."}]
    call = {"type": "function_call", "call_id": "c", "name": "double"}
    lines = [
        ("session_meta", {"id": "s"}),
        ("response_item", message("user", "Twice two?")),
        ("event_msg", {"type": "user_message", "message": "Twice two?"}),
        ("response_item", {"type": "reasoning", "summary": thought, "content": None}),
        ("response_item", {**call, "arguments": json.dumps(ARGS)}),
        ("response_item", {"type": "function_call_output", "call_id": "c", "output": "4"}),
        ("response_item", message("assistant", "Four.")),
        ("event_msg", {"type": "token_count", "info": {"last_token_usage": {"input_tokens": 7}}}),
        ("response_item", message("user", "Forget this.")),
        ("event_msg", {"type": "thread_rolled_back", "num_turns": 1}),
    ]
    records = [{"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in lines]
    session = await imported(*records, source="codex")
    await check(session, tokens=7)
    assert len(await session.find("Twice two?")) == 1


async def test_pi_follows_its_tree_through_other_entries(imported):
    def entry(id, parent, role, content, **more):
        message = {"role": role, "content": content, **more, **OWN}
        return {"type": "message", "id": id, "parentId": parent, "message": message}

    call = {"type": "toolCall", "id": "c|1", "name": "double", "arguments": ARGS}
    lines = [
        {"type": "session", "id": "s", "cwd": "/", "timestamp": TIME},
        entry("1", None, "user", "Twice two?"),
        entry("x", "1", "assistant", "No idea."),
        {"type": "model_change", "id": "2", "parentId": "1"},
        entry("3", "2", "assistant", [{"type": "thinking", "thinking": "Use the tool."}, call]),
        entry("4", "3", "toolResult", "4", toolCallId="c|1"),
        entry("5", "4", "assistant", "Four.", usage={"input": 7}),
    ]
    session = await imported(*lines, source="pi")
    await check(session, tokens=7)
    assert len(await session.history()) == 4


@pytest.mark.parametrize(
    "dump", [lc.messages_to_dict, dumpd, lambda listed: [each.model_dump() for each in listed]]
)
async def test_langchain_is_read_however_it_was_dumped(imported, dump):
    usage = {"input_tokens": 7, "output_tokens": 1, "total_tokens": 8}
    thought = [{"type": "reasoning", "reasoning": "Use the tool."}]
    messages = [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage("Twice two?", name="Ann", additional_kwargs=OWN),
        lc.AIMessage(thought, tool_calls=[{"id": "c", "name": "double", "args": ARGS}]),
        lc.ToolMessage("4", tool_call_id="c"),
        lc.AIMessage("Four.", usage_metadata=usage),
    ]
    session = await imported(dump(messages), source="langchain")
    await check(session, is_dated=False, tokens=7)
    assert (await session.message(2)).name == "Ann"


async def run_pydantic_agent(**options):
    def model(messages, _):
        first = [ThinkingPart("Use the tool."), ToolCallPart("double", ARGS)]
        return ModelResponse(first if len(messages) == 1 else [TextPart("Four.")])

    def double(n: int):
        return 2 * n

    agent = Agent(FunctionModel(model), instructions="Be brief.", tools=[double], **options)
    return await agent.run("Twice two?")


async def test_pydantic_ais_replies_stay_the_models(imported):
    result = await run_pydantic_agent()
    session = await imported(result.all_messages_json().decode(), source="pydantic-ai")
    await check(session, is_dated=False, tokens=result.response.usage.input_tokens)
    assert [text for role, text in await said(session) if role == "system"] == ["Be brief."]
    assert (await session.history())[-1].created_at == result.response.timestamp


async def test_spans_that_repeat_a_conversation_give_it_once(imported):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    settings = InstrumentationSettings(tracer_provider=provider)
    await run_pydantic_agent(capabilities=[Instrumentation(settings)])
    spans = [span.to_json() for span in exporter.get_finished_spans()]
    session = await imported(*spans, source="opentelemetry")
    await check(session, is_dated=False)
    assert len(await session.events()) == 5


@pytest.mark.parametrize("by_alias", [False, True])
async def test_adk_keeps_its_agents_names_and_its_state(imported, by_alias):
    def event(author, role, *parts):
        return Event(author=author, timestamp=NOON, content={"role": role, "parts": list(parts)})

    thought = {"text": "Use the tool.", "thought": True}
    events = [
        event("user", "user", {"text": "Twice two?"}),
        event("sums", "model", thought, {"function_call": {"name": "double", "args": ARGS}}),
        event("sums", "user", {"function_response": {"name": "double", "response": {"is": 4}}}),
        event("sums", "model", {"text": "Four."}),
    ]
    made = AdkSession(id="s", app_name="app", user_id="ann", state={"n": 1}, events=events)
    session = await imported(made.model_dump_json(by_alias=by_alias), source="adk")
    await check(session)
    assert (await session.message(4)).name == "sums"
    assert (session.user_id, await session.state()) == ("ann", {"n": 1})


async def test_otlp_spans_are_unwrapped(imported):
    def messages(key, role, text):
        listed = [{"role": role, "parts": [{"type": "text", "content": text}]}]
        return {"key": f"gen_ai.{key}.messages", "value": {"stringValue": json.dumps(listed)}}

    tokens = {"key": "gen_ai.usage.input_tokens", "value": {"intValue": "7"}}
    attributes = [messages("input", "user", "Hi"), messages("output", "assistant", "Yes?"), tokens]
    times = dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), str(NOON * 10**9))
    spans = [{"traceId": "t", "attributes": attributes, **times}]
    otlp = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    reply = await (await imported(otlp, source="opentelemetry")).message(2)
    assert (reply.text, reply.usage["prompt_tokens"]) == ("Yes?", 7)
    assert reply.created_at.timestamp() == NOON


async def test_a_vercel_tool_part_becomes_a_call_and_its_result(imported):
    tool = {"type": "tool-double", "toolCallId": "c", "state": "output-available", "input": ARGS}
    parts = [
        {"type": "step-start"},
        {"type": "reasoning", "text": "Use the tool."},
        {**tool, "output": 4},
        {"type": "text", "text": "Four.", **OWN},
    ]
    messages = [
        {"role": "user", "parts": [{"type": "text", "text": "Twice two?"}], "createdAt": TIME},
        {"role": "assistant", "parts": parts},
    ]
    await check(await imported(messages, source="vercel"))
