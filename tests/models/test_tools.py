"""Function tools, from any of the four shapes to the target's."""

import pytest
from google.genai import types

from devkit.build import user
from devkit.data import FORMATS
from sessions import compile_budget

SCHEMA = {"type": "object", "properties": {"type": {"type": "string"}}, "required": ["type"]}
NAMED = {"name": "weather", "description": "Today's."}
SHAPES = {
    "openai": {"type": "function", "function": {**NAMED, "parameters": SCHEMA}},
    "responses": {"type": "function", **NAMED, "parameters": SCHEMA, "strict": False},
    "anthropic": {**NAMED, "input_schema": SCHEMA},
    "gemini": {"functionDeclarations": [{**NAMED, "parametersJsonSchema": SCHEMA}]},
}


async def sent(tools, format):
    request = (
        await compile_budget([user("Hi", format)], budget=2_000, tools=tools, format=format)
    ).request()
    return request.get("config", request)["tools"]


@pytest.mark.parametrize("source", FORMATS)
async def test_a_function_tool_in_any_shape_is_sent_in_the_targets(source, format):
    assert await sent([SHAPES[source]], format) == [SHAPES[format]]


async def test_gemini_gets_all_converted_functions_as_one_tool_that_its_sdk_takes():
    tools = await sent([SHAPES["openai"], {"googleSearch": {}}, SHAPES["anthropic"]], "gemini")

    functions, search = types.GenerateContentConfig(tools=tools).tools
    assert len(functions.function_declarations) == 2 and search.google_search is not None


async def test_geminis_own_kind_of_schema_becomes_json_schema():
    days = types.Schema(
        type="ARRAY", items=types.Schema(type="INTEGER", nullable=True), max_items=3
    )
    schema = types.Schema(type="OBJECT", properties={"days": days}, property_ordering=["days"])
    declarations = [
        types.FunctionDeclaration(name="plan", parameters=schema),
        types.FunctionDeclaration(name="now"),
    ]

    plan, now = await sent([types.Tool(function_declarations=declarations)], "anthropic")

    items = {"type": "array", "items": {"type": ["integer", "null"]}, "maxItems": 3}
    assert plan["input_schema"] == {"type": "object", "properties": {"days": items}}
    assert now["input_schema"] == {"type": "object", "properties": {}}


async def test_hosted_tools_and_the_targets_own_fields_are_left_alone():
    tools = [
        {"type": "web_search_20250305", "name": "web_search"},
        {**SHAPES["anthropic"], "defer_loading": True},
    ]

    assert await sent(tools, "anthropic") == tools
