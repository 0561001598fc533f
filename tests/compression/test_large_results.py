"""One huge result is clipped, and the work before it stays."""

import pytest

from devkit.build import assistant, calls, result, user
from sessions import Compression
from tests.compression.support import words

BUDGET = 100_000


def work(tokens_each):
    return [(user, assistant)[n % 2](words(tokens_each, f"note{n}")) for n in range(200)]


def dump(lines):
    return [user("Print the log."), *calls("c"), result("c", "a line of the log\n" * lines)]


@pytest.mark.parametrize("compression", [None, Compression(max_tokens=80_000)], ids=bool)
@pytest.mark.parametrize("lines", [17_000, 20_000])
async def test_work_that_fitted_stays_beside_a_clipped_result(store, compression, lines):
    session = await store.new_session(compression=compression)
    await session.append(*work(100))
    await session.append(*dump(lines))

    first = await session.prepare(budget=BUDGET)
    await session.append(assistant("It is long."), user("Go on."))
    second = await session.prepare(budget=BUDGET)

    for context in (first, second):
        assert context.fits and not context.omitted and not context.summary
        assert [item.seq for item in context.items if item.clipped] == [203]


@pytest.mark.parametrize("lines", [6_000, 20_000])
async def test_work_that_filled_the_budget_keeps_its_recent_part(store, lines):
    session = await store.new_session()
    await session.append(*work(380))
    assert (await session.prepare(budget=BUDGET)).summary is None
    await session.append(*dump(lines))

    context = await session.prepare(budget=BUDGET)

    assert context.fits and context.summary and not context.omitted
    assert len(context.messages) > 30
    assert context.items[-1].clipped == (lines == 20_000)
