"""Whole requests in each format, and long conversations at every budget."""

import json

import pytest

from devkit.data import FORMATS, messages_of
from sessions import compile_budget
from tests.support.rules import assert_valid, violations

LISTS = {"openai": "messages", "responses": "input", "anthropic": "messages", "gemini": "contents"}


async def test_every_recorded_request_is_stored_and_read_back_equal(target, store, format, dataset):
    messages = [
        m for row in dataset.recorded_requests(format) for m in messages_of(format, row["request"])
    ]
    await (await store.new_session("all", format=format)).append(*messages)

    async with type(store)(target) as other:
        stored = [message.payload for message in await (await other.session("all")).history()]

    assert json.dumps(stored) == json.dumps(messages)


def has_late_system_text(request):
    """Only some Claude models take that, and a context doesn't know which one will read it."""
    late = [m["content"] for m in request["messages"] if m["role"] == "system"]
    return any(all(block["type"] == "text" for block in content) for content in late)


async def test_valid_recorded_requests_come_back_unchanged(holding, format, dataset):
    unchanged = 0
    for row in dataset.recorded_requests(format):
        request = row["request"]
        if violations(format, request, strict=True):
            continue
        if format == "anthropic" and has_late_system_text(request):
            continue
        messages = messages_of(format, request)

        context = await (await holding(messages, format)).context()

        listed = messages if format in ("openai", "responses") else request[LISTS[format]]
        assert context.messages == listed
        assert messages_of(format, context.request()) == messages
        unchanged += 1
    assert unchanged > 0.9 * len(dataset.recorded_requests(format))


async def test_a_recorded_request_converts_to_valid_requests_for_the_others(
    holding, format, dataset
):
    for row in dataset.recorded_requests(format):
        session = await holding(messages_of(format, row["request"]), format)
        for other in FORMATS:
            request = (await session.context(format=other)).request()
            if other != format:
                assert_valid(other, request, strict=True)
            elif row["first_party"]:
                assert_valid(other, request)


async def sweep(session, format, *, most):
    """Checks contexts from the largest down, each one token too small for the one before.

    That visits every distinct context. With `most`, it visits about that many, evenly spread.
    """
    context = await session.context(format=format)
    stride = context.tokens.total // most if most else 1
    while context.fits:
        assert_valid(format, context.request(), strict=format != session.format)
        budget = max(context.tokens.total - stride, 1)
        omitted, context = context.omitted, await session.context(format=format, budget=budget)
        assert context.fits == (context.tokens.total <= budget)
        assert context.omitted >= omitted


@pytest.mark.parametrize("quarter", range(4))
async def test_airline_conversations_are_valid_at_every_budget(holding, quarter, dataset):
    for messages in dataset.conversations("airline")[quarter::4]:
        session = await holding(messages)
        for at, format in enumerate(FORMATS):
            await sweep(session, format, most=None if at == quarter else 4)


async def test_the_coding_conversation_is_valid_at_any_budget(holding, format, dataset):
    session = await holding([message for message, _ in dataset.coding()], "anthropic")

    await sweep(session, format, most=12)
    for at in range(1, len(dataset.coding()), 5):
        context = await session.context(format=format, at=at, budget=1_000 + 7 * at)
        if context.fits:
            assert_valid(format, context.request(), strict=format != "anthropic")


@pytest.mark.parametrize("budget", [500, 9_000, 60_000, 1_000_000])
async def test_compile_budget_makes_the_same_of_the_coding_conversation(holding, budget, dataset):
    messages = [message for message, _ in dataset.coding()]
    context = await (await holding(messages, "anthropic")).context(budget=budget)

    compiled = await compile_budget(messages, budget=budget, format="anthropic")

    assert (compiled.messages, compiled.tokens) == (context.messages, context.tokens)
    assert compiled.omitted == len(compiled.dropped) == context.omitted
