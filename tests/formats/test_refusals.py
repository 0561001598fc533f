"""What is not a message of the session's format."""

import pytest
from langchain_core.messages import HumanMessage

from devkit import build
from devkit.data import FORMATS
from sessions import InvalidArgument, InvalidMessage
from tests.formats.histories import IMAGES, said


def telltales(format):
    return [
        *build.calls("a", format=format),
        build.result("a", "Rain", format),
        said("user", format, [IMAGES[format]]),
        *{
            "openai": [{"role": "assistant", "content": None, "refusal": "No."}],
            "responses": [build.reasoning("1"), build.output("1", "Hi")],
            "anthropic": [build.thinking("Hm.", build.text("Hi"))],
            "gemini": [build.user("Hi", format), build.assistant("Hi", format)],
        }[format],
    ]


@pytest.mark.parametrize("source", FORMATS)
async def test_a_message_of_another_format_is_refused_with_that_formats_name(holding, source):
    for format in set(FORMATS) - {source}:
        session = await holding([], format)
        for message in telltales(source):
            with pytest.raises(InvalidMessage, match=f"looks like the {source} format"):
                await session.append(build.user("Hi", format), message)

        assert await session.history() == []
        await session.append(*telltales(source), format=source)


async def test_text_blocks_are_not_taken_for_responses(holding):
    with pytest.raises(InvalidMessage, match="looks like the openai format"):
        await holding([{"role": "user", "content": [build.text("Hi")]}], "responses")


@pytest.mark.parametrize("content", ["Be brief.", [build.text("Be brief.")]])
async def test_a_system_message_is_taken_in_every_format(holding, format, content):
    session = await holding([{"role": "system", "content": content}], format)

    assert (await session.context()).system_prompt == "Be brief."


@pytest.mark.parametrize(
    "message",
    [
        "secret",
        None,
        [{"role": "user", "content": "secret"}],
        {},
        {"content": "secret"},
        {"role": "user"},
        {"role": "robot", "content": "secret"},
        {"role": "my secret words", "content": "Hi"},
        {"role": ["user"], "content": "secret"},
        {"role": "user", "content": 7},
        {"role": "user", "content": {"text": "secret"}},
        {"role": "user", "content": ["secret"]},
        {"role": "user", "content": [{"type": "text", "text": None}]},
        {"role": "user", "parts": "secret"},
        {"role": "tool", "content": "secret"},
        {"role": "assistant", "tool_calls": [{"id": "a"}]},
        {"role": "user", "content": "secret", "sent": object()},
        HumanMessage("secret"),
    ],
    ids=lambda _: "",
)
async def test_a_malformed_message_is_refused_and_not_quoted(holding, format, message):
    session = await holding([], format)

    with pytest.raises(InvalidMessage) as refusal:
        await session.append(message)

    assert "secret" not in str(refusal.value)
    assert "looks like" not in str(refusal.value)
    assert await session.history() == []


@pytest.mark.parametrize(
    "options",
    [
        {"format": "claude"},
        {"budget": 0},
        {"budget": 1.5},
        {"budget": 100, "reserve_for_output": 101},
        {"reserve_for_output": -1},
        {"system_prompt": ["Be brief."]},
        {"tools": {"name": "look_up"}},
        {"tools": ["look_up"]},
        {"tools": [print]},
    ],
    ids=lambda options: list(options)[-1],
)
async def test_a_bad_option_is_refused_by_name(holding, options):
    with pytest.raises(InvalidArgument, match=list(options)[-1]):
        await (await holding([])).context(**options)
