"""The limits on what a call is given beside its messages."""

from contextlib import AsyncExitStack, aclosing
from types import SimpleNamespace

import pytest

from devkit.build import assistant, user
from sessions import EmbedderError, InvalidArgument, LimitExceeded, Model, Store, limits
from sessions.storage.live import hub


def embedder_of(dimensions, name="plain"):
    return SimpleNamespace(name=name, embed=lambda texts: [[1.0] * dimensions for _ in texts])


def calls_at_the_limits(store, session, extra):
    """Each call by its limit, with an argument that is `extra` past it."""
    query, literal = ("x" * (n + extra) for n in (limits.MAX_QUERY_CHARS, limits.MAX_LITERAL_CHARS))
    where = dict.fromkeys(map(str, range(limits.MAX_WHERE_KEYS + extra)))
    model = "m" * (limits.MAX_MODEL_NAME_CHARS + extra)
    usage = {"note": "x" * (limits.MAX_USAGE_BYTES - len('{"note":""}') + extra)}
    return [
        ("1,048,576", session.search(query)),
        ("1,048,576", store.search(query, user_id="ann")),
        ("1,048,576", session.recall(query)),
        ("1,048,576", session.find(query)),
        ("2,000", session.search(literal, literal=True)),
        ("2,000", store.search(literal, user_id="ann", literal=True)),
        ("64", store.list_sessions(where=where)),
        ("2,048", session.prepare(model=model, budget=1_000)),
        ("1,048,576", session.append(assistant("Hello."), usage=usage)),
    ]


async def test_an_argument_works_at_its_limit_and_is_refused_just_past_it(store):
    session = await store.new_session(user_id="ann")
    await session.append(user("Hi."))

    for limit, call in calls_at_the_limits(store, session, extra=1):
        with pytest.raises(LimitExceeded, match=f"limit is {limit}"):
            await call
    assert (await session.info()).seq == 1

    for _, call in calls_at_the_limits(store, session, extra=0):
        await call
    assert (await session.info()).seq == 2


async def test_a_prompt_or_tools_larger_than_a_message_may_be_are_refused(session):
    text = "x" * (limits.MAX_VALUE_BYTES + 1)
    tool = {"type": "function", "function": {"name": "look_up", "description": text[:100_000]}}

    for options in ({"system_prompt": text}, {"upcoming": text}, {"tools": [tool] * 1_000}):
        with pytest.raises(LimitExceeded, match="67,108,864"):
            await session.prepare(**options)


async def test_a_cursor_of_any_length_that_is_not_ours_is_refused_and_not_quoted(store):
    with pytest.raises(InvalidArgument, match=r"\.cursor") as refusal:
        await store.list_sessions(after="1" * 10**7 + "_1")

    assert len(str(refusal.value)) < 200


def test_too_long_a_name_of_a_model_or_an_embedder_is_refused():
    with pytest.raises(LimitExceeded, match="2,048"):
        Model("m" * 2_049)
    with pytest.raises(LimitExceeded, match="255"):
        Store(":memory:", embedder=embedder_of(3, name="e" * 256))


async def test_vectors_with_too_many_numbers_are_refused_and_search_goes_on_by_words(target):
    async with Store(target, embedder=embedder_of(limits.MAX_DIMENSIONS + 1)) as store:
        session = await store.new_session()
        await session.append(user("An otter."))

        with pytest.raises(EmbedderError, match="16,384"):
            await store.index()
        assert len(await session.search("otter")) == 1


async def test_one_draft_too_many_is_refused_until_another_has_ended(session):
    async with AsyncExitStack() as stack:
        for _ in range(limits.MAX_OPEN_DRAFTS):
            last = await stack.enter_async_context(session.draft())

        with pytest.raises(LimitExceeded, match="256 open drafts"):
            await stack.enter_async_context(session.draft())
        await last.finish(assistant("Done."))
        await stack.enter_async_context(session.draft())


async def test_one_follower_too_many_is_refused_until_another_has_left(session, monkeypatch):
    monkeypatch.setattr(hub, "MAX_FOLLOWERS", 1)
    await session.append(user("Hi."))

    async with aclosing(session.follow(after=0)) as first:
        await anext(first)
        with pytest.raises(LimitExceeded, match="at most 1 followers"):
            await anext(session.follow(after=0))
    async with aclosing(session.follow(after=0)) as second:
        assert (await anext(second)).seq == 1
