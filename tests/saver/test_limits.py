"""A graph's values are held to the limits of any other value."""

from functools import reduce
from typing import Any

import pytest
from langgraph.graph import MessagesState

from sessions import LimitExceeded, limits
from sessions.integrations.langgraph import SessionSaver
from tests.saver.graphs import chain, config


class Holding(MessagesState):
    value: Any


def nested(levels):
    return reduce(lambda inner, _: [inner], range(levels), [])


async def test_a_value_that_is_too_deep_or_too_large_is_refused_and_the_thread_goes_on(store):
    async def saved(value):
        graph = chain(saver, lambda _: {"value": value}, state=Holding)
        await graph.ainvoke({"messages": ["Hi"]}, config())
        return (await graph.aget_state(config())).values["value"]

    saver, looped, large = SessionSaver(store), [], "x" * limits.MAX_VALUE_BYTES
    looped.append(looped)

    for limit, value in (("128", nested(200)), ("128", looped), ("67,108,864", large)):
        with pytest.raises(LimitExceeded, match=limit):
            await saved(value)
    assert await saved(nested(100)) == nested(100)
