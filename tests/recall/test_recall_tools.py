"""The model's own tools for searching and reading its history."""

import json
import re

import pytest
from anthropic.types import ToolParam, ToolUseBlock
from google.genai import types as gemini
from openai.types.chat import ChatCompletionFunctionTool, ChatCompletionMessageFunctionToolCall
from openai.types.responses import FunctionTool, ResponseFunctionToolCall
from pydantic import TypeAdapter

from devkit.data import FORMATS
from sessions import ClipToolResults, recall_tools
from sessions.errors import InvalidArgument
from tests.recall.test_search import filler, found, said, tool_step

SDK_TOOLS = {
    "openai": ChatCompletionFunctionTool,
    "responses": FunctionTool,
    "anthropic": ToolParam,
    "gemini": gemini.Tool,
}
SDK_CALLS = {
    "openai": ChatCompletionMessageFunctionToolCall,
    "responses": ResponseFunctionToolCall,
    "anthropic": ToolUseBlock,
    "gemini": gemini.Part,
}


def calling(format, name, arguments):
    """A call, and the model's message that holds it."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": text}
    if format == "openai":
        call = {"id": "c7", "type": "function", "function": function}
        return call, {"role": "assistant", "tool_calls": [call]}
    if format == "responses":
        call = {"type": "function_call", "id": "fc_1", "call_id": "c7", **function}
        return call, call
    if format == "anthropic":
        call = {"type": "tool_use", "id": "c7", "name": name, "input": arguments}
        return call, {"role": "assistant", "content": [call]}
    call = {"functionCall": {"id": "c7", "name": name, "args": arguments}}
    return call, {"role": "model", "parts": [call]}


async def answer(session, name, arguments):
    return (await session.run_tool(calling("openai", name, arguments)[0]))["content"]


@pytest.mark.parametrize("format", FORMATS)
def test_the_definitions_are_what_each_sdk_takes(format):
    recall_tools(format)[0].clear()

    tools = TypeAdapter(list[SDK_TOOLS[format]]).validate_python(recall_tools(format))

    assert "search_history" in repr(tools[0])
    assert "read_message" in repr(tools[-1])


@pytest.mark.parametrize("format", FORMATS)
async def test_a_dict_an_sdk_object_and_a_pending_call_get_the_same_ready_result(store, format):
    session = await store.new_session(format=format)
    await session.append(said("My locker is 4821-K."), format="openai")
    call, reply = calling(format, "search_history", {"query": "locker"})
    await session.append(reply)
    (pending,) = (await session.context()).pending_calls

    result = await session.run_tool(call)

    assert await session.run_tool(SDK_CALLS[format].model_validate(call)) == result
    assert await session.run_tool(pending) == result
    assert "4821-K" in json.dumps(result)
    await session.append(result)
    context = await session.context()
    assert not context.pending_calls
    assert context.messages[-1] == result


async def test_geminis_bare_function_call_is_answered(store):
    session = await store.new_session(format="gemini")
    await session.append({"role": "user", "parts": [{"text": "My locker is 4821-K."}]})

    result = await session.run_tool(gemini.FunctionCall(name="read_message", args={"seq": 1.0}))

    assert "4821-K" in json.dumps(result)


async def test_a_clipped_result_is_read_in_full_page_by_page(session):
    original = "\n".join(f'{{"row": {n}, "name": "caf\\u00e9"}}' for n in range(500))
    seq = await session.append(said("List them."), *tool_step({}, original))
    await session.append(*filler(2))
    await session.compress(ClipToolResults(max_tokens=100))
    assert "read_message" in json.dumps((await session.context()).messages)

    pages, page = [], 1
    while page:
        text = await answer(session, "read_message", {"seq": seq, "page": page})
        heading, _, body = text.partition("\n")
        pages.append(body)
        page = (more := re.search(r"with page (\d+)", heading)) and more[1]

    assert len(pages) > 2
    assert original in "".join(pages)


@pytest.mark.parametrize("format", FORMATS)
async def test_the_models_own_searches_are_not_found_by_later_ones(store, format):
    session = await store.new_session(format=format)
    seq = await session.append(said("My locker is 4821-K."), format="openai")
    for name, arguments in [
        ("search_history", {"query": "locker"}),
        ("read_message", {"seq": 1}),
        ("read_message", {"seq": 99}),
    ]:
        call, reply = calling(format, name, arguments)
        await session.append(reply, await session.run_tool(call))

    assert await found(session, "locker") == [seq]


async def test_rewound_erased_and_other_sessions_messages_cannot_be_read(store, session):
    other = await store.new_session()
    await other.append(*[said("secret elsewhere")] * 9)
    erased = await session.append(said("secret erased"))
    rewound = await session.append(said("secret rewound"))
    await session.rewind(erased)
    await session.redact(erased)

    for seq in (erased, rewound, rewound + 1, 9):
        text = await answer(session, "read_message", {"seq": seq, "session_id": other.id})
        assert text.startswith("Error")
        assert "secret" not in text
    assert "no message matches" in await answer(session, "search_history", {"query": "secret"})


async def test_a_bad_argument_gets_a_result_that_says_what_to_change(session):
    await session.append(said("Hello."))

    for name, arguments, advice in [
        ("search_history", '{"query": ', "JSON object"),
        ("search_history", "[" * 5_000, "JSON object"),
        ("search_history", ["hello"], "JSON object"),
        ("search_history", {}, '"query"'),
        ("search_history", {"query": " "}, '"query"'),
        ("search_history", {"query": "hello", "limit": -1}, '"limit"'),
        ("read_message", {}, '"seq"'),
        ("read_message", {"seq": True}, '"seq"'),
        ("read_message", {"seq": "first"}, '"seq"'),
        ("read_message", {"seq": 10**30}, '"seq"'),
        ("read_message", '{"seq": NaN}', '"seq"'),
        ("read_message", {"seq": 40}, "search_history"),
        ("read_message", {"seq": 1, "page": 2}, "from 1 to 1"),
        ("book_flight", {}, "search_history and read_message"),
    ]:
        text = await answer(session, name, arguments)
        assert text.startswith("Error")
        assert advice in text


@pytest.mark.parametrize("format", FORMATS)
async def test_the_programmers_mistakes_raise(session, format):
    with pytest.raises(InvalidArgument):
        recall_tools("cohere")
    for not_a_call in ("search_history", {}, calling("openai", "read_message", {})[1]):
        with pytest.raises(InvalidArgument, match="tool call"):
            await session.run_tool(not_a_call, format=format)
