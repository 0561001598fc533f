"""What holds for any history whatever."""

import asyncio
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devkit.data import FORMATS
from sessions import InvalidMessage, Store, compile_budget
from tests.formats.histories import MODELS, any_formats, one_format
from tests.support.rules import assert_valid

EXAMPLES = 80


@pytest.fixture(scope="module")
def check():
    """Runs `test(session)` on a new session that holds a history."""
    store = Store(":memory:")

    async def checked(history, test):
        session = await store.new_session()
        for format, run in groupby(history, key=lambda pair: pair[0]):
            await session.append(*(message for _, message in run), format=format)
        await test(session)

    with asyncio.Runner() as runner:
        yield lambda history, test: runner.run(checked(history, test))
        runner.run(store.close())


def without_revisions(history):
    """Without the messages that change how earlier or later ones are shown."""
    marks = ("clear_at", "So far, so good", "tool_addition", "output_config", "running", "async")
    return [pair for pair in history if not any(mark in str(pair) for mark in marks)]


@settings(max_examples=2 * EXAMPLES)
@given(any_formats)
def test_any_history_is_valid_in_every_format_at_every_budget(check, history):
    async def test(session):
        for format in FORMATS:
            is_converted = all(source != format for source, _ in history)
            context = await session.context(format=format)
            while context.fits and context.tokens.total > 1:
                assert_valid(format, context.request(), strict=is_converted)
                assert len(context.items) == len(context.messages)
                budget = context.tokens.total - 1
                context = await session.context(format=format, budget=budget)
                assert context.fits == (context.tokens.total <= budget)

    check(history, test)


@settings(max_examples=2 * EXAMPLES)
@given(any_formats, st.sampled_from([60, 400, 50_000]))
def test_any_history_is_valid_for_every_model(check, history, budget):
    async def test(session):
        for format, model in MODELS:
            context = await session.context(format=format, model=model, budget=budget)
            if context.fits:
                assert_valid(format, {"model": model, **context.request(cache=True)})
                assert len(context.items) == len(context.messages)

    check(history, test)


@settings(max_examples=EXAMPLES)
@given(any_formats, st.sampled_from(FORMATS))
def test_a_budget_is_used_as_fully_as_it_can_be(check, history, format):
    history = without_revisions(history)

    async def test(session):
        async def at(budget):
            return await session.context(format=format, budget=budget, keep_reasoning=True)

        context, least = await at(None), await at(1)
        while context.fits and context.tokens.total > 1:
            assert (await at(context.tokens.total)).messages == context.messages
            context = await at(context.tokens.total - 1)
        assert context.fits or context.tokens.budget < least.tokens.total

    check(history, test)


@settings(max_examples=EXAMPLES)
@given(any_formats, st.sampled_from(FORMATS))
def test_a_context_only_grows_at_its_end(check, history, format):
    history = without_revisions(history)

    async def test(session):
        before = []
        for seq in range(1, len(history) + 1):
            context = await session.context(format=format, at=seq)
            # Gemini gets a reply's text and calls as one turn, and no request ends with the model.
            while format == "gemini" and before and before[-1].get("role") == "model":
                before.pop()
            if before and before[-1].get("role") == "system" and format == "anthropic":
                before.pop()  # it keeps that role only if the model speaks next
            assert context.messages[: len(before)] == before
            before = context.messages
            if context.pending_calls:  # the step is still open, from its first message of calls on
                first = context.pending_calls[0].seq
                seqs = [item.seq or first + 1 for item in context.items]
                before = before[: seqs.index(max(seq for seq in seqs if seq <= first))]

    check(history, test)


@settings(max_examples=2 * EXAMPLES)
@given(one_format, st.integers(1, 3), st.integers(1, 400))
def test_compile_budget_equals_context(check, history, times, budget):
    history = history * times
    format, messages = history[0][0], [message for _, message in history]

    async def test(session):
        context = await session.context(format=format, budget=budget)
        compiled = await compile_budget(messages, format=format, budget=budget)

        for name in ("messages", "system_prompt", "tokens", "items", "pending_calls"):
            assert getattr(compiled, name) == getattr(context, name), name
        # What Anthropic ignores is among those that a list drops, and is no loss to a context.
        assert compiled.omitted == context.omitted or "So far, so good" in str(messages)

    check(history, test)


def _damaged(value, path, junk):
    """The value with whatever `path` leads to replaced."""
    if not (path and value and isinstance(value, dict | list)):
        return junk
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key, copy = keys[path[0] % len(keys)], value.copy()
    copy[key] = _damaged(value[key], path[1:], junk)
    return copy


JUNK = st.sampled_from([None, 0, 1.5, True, "", "x", b"x", [], [1], [{}], {}, {"type": "x"}])


@settings(max_examples=2 * EXAMPLES)
@given(one_format, st.lists(st.integers(0, 11), min_size=2, max_size=6), JUNK)
def test_a_damaged_message_is_refused_or_leaves_the_session_usable(check, history, path, junk):
    async def test(session):
        for message in _damaged([message for _, message in history], path, junk):
            try:
                await session.append(message, format=history[0][0])
            except InvalidMessage as error:
                assert "format" in str(error)
        for format in FORMATS:
            context = await session.context(format=format)
            assert context.request(cache=True).keys() == context.request().keys()

    check([], test)
