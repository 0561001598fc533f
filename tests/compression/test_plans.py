"""Strategies of the user's own, and plans that misbehave."""

from types import SimpleNamespace

import pytest

from devkit.build import system, user
from sessions import CompressionError, Plan
from tests.compression.support import Recorder, compressed, tool_turn, words
from tests.support.chat import shown, small_talk


def planning(function):
    return SimpleNamespace(plan=function)


async def test_a_strategy_sees_steps_and_a_target(store):
    seen = []
    session = await compressed(store, threshold=100, max_tokens=1_003)
    await session.append(system("Be brief."), *tool_turn(1, tokens=40), user("Thanks."))

    await session.compress(planning(lambda *given: seen.extend(given) or Plan()))

    window, target = seen
    assert [(s.seq, s.role, len(s.messages), s.age, s.protected) for s in window.steps] == [
        (2, "user", 1, 1, False),
        (3, "assistant", 2, 1, False),
        (5, "assistant", 1, 1, False),
        (6, "user", 1, 0, True),
    ]
    assert all(part in window.steps[1].text for part in ("look_up", "Oslo", "tail1"))
    assert window.tokens == sum(item.tokens for item in (await session.context()).items[1:])
    assert (target.tokens, target.messages) == (window.tokens // 2, 2)
    assert (target.limit.tokens, target.limit.messages) == (1_000, 100)


async def test_what_is_always_kept_stays_whole_whatever_the_plan_says(store):
    async def everything(window, target):
        summary = await window.summarize(window.steps, max_tokens=100)
        return Plan(iter(window.steps), summary, dict.fromkeys(window.steps, 1))

    session = await compressed(store, compressor=(recorder := Recorder()))
    pinned, last = tool_turn(1)[1:3], tool_turn(2)[:3]
    await session.append(*small_talk(20))
    await session.append(*pinned, pin=True)
    await session.append(*last)

    await session.compress(planning(everything))

    assert (await shown(session))[1:] == [*pinned, *last]
    assert recorder.seqs == list(range(1, 41))


BAD_PLANS = {
    "raises": lambda window, target: 1 / 0,
    "no plan": lambda window, target: window.steps[:5],
    "seqs for steps": lambda window, target: Plan(drop=[1, 2]),
    "one message of a step": lambda window, target: Plan(drop=window.steps[0].messages),
    "one step for a list": lambda window, target: Plan(drop=window.steps[0]),
    "blank summary": lambda window, target: Plan(window.steps, " "),
    "summary that is no text": lambda window, target: Plan(window.steps, ["point"]),
    "clip that is no size": lambda window, target: Plan(clip={window.steps[0]: "half"}),
}


@pytest.mark.parametrize("name", BAD_PLANS)
async def test_a_bad_plan_is_refused_and_in_an_automatic_run_the_default_stands_in(store, name):
    session = await compressed(store, threshold=20, strategy=planning(BAD_PLANS[name]))
    await session.append(*small_talk(10))
    with pytest.raises(CompressionError):
        await session.compress()
    assert len(await session.events()) == 20

    await session.append(user("One more."))
    [checkpoint] = await session.checkpoints()
    assert checkpoint.strategy == "Hybrid"
    assert checkpoint.fallback
    assert checkpoint.summary


@pytest.mark.parametrize("summary", [None, words(5_000)])
async def test_a_plan_that_saves_too_little_or_adds_tokens_is_not_written(store, summary):
    strategy = planning(lambda window, target: Plan(window.steps[:1], summary))
    session = await compressed(store, threshold=20, strategy=strategy)
    await session.append(*small_talk(10))
    assert await session.compress() is None

    await session.append(user("One more."))
    context = await session.context()
    assert len(context.messages) == 10
    assert "the road goes on" not in context.summary
