"""Recorded requests, and regenerating from one."""

import random
from itertools import count

import pytest

from devkit.build import (
    assistant,
    calls,
    output,
    reasoning,
    result,
    system,
    text,
    thinking,
    turns,
    user,
)
from devkit.pictures import picture, screenshot, showing
from devkit.sql import scalar
from sessions import (
    Archive,
    Compression,
    InvalidArgument,
    Model,
    Store,
    compile_budget,
    recall_tools,
)
from sessions.blocking import Store as BlockingStore
from tests.formats.histories import MODELS
from tests.support.rules import assert_valid

OPTIONS = {"system_prompt": "You plan trips for ACME-77.", "tools": recall_tools()}


def assert_same(found, context):
    assert found.request() == context.request()
    for name in (
        "seq",
        "format",
        "model",
        "tokens",
        "omitted",
        "summary",
        "system_prompt",
        "items",
    ):
        assert getattr(found, name) == getattr(context, name), name


async def turn(session, words="And?", **options):
    await session.append(user(words))
    context = await session.prepare(**options)
    return await session.append(assistant("Yes."), context=context), context


async def prompts_stored(target):
    return await scalar(target, "SELECT count(*) FROM sessions_prompts")


async def test_sent_gives_the_request_again_in_any_process_whatever_came_since(target, session):
    await session.append(system("Be brief."), *turns(60))
    await session.append(user("A pin."), pin=True)
    await session.append(*turns(30))
    cut = await session.context(budget=900, model="gpt-4o", **OPTIONS)
    made = {await session.append(assistant("Yes."), context=cut): cut}
    made.update(
        [await turn(session, budget=1_500, **OPTIONS), await turn(session, format="gemini")]
    )
    await session.append(*calls("a"), result("a", "A line of a log.\n" * 2_000))
    clipped = await session.prepare(budget=2_000)
    made[await session.append(assistant("Long."), context=clipped)] = clipped
    assert cut.omitted and clipped.items[-1].clipped
    await session.compress()
    await session.rewind(3)

    async with Store(target) as other:
        again = await other.session("chat")
        for seq, context in made.items():
            assert_same(await again.sent(seq), context)
        assert await again.sent(3) is None


async def test_any_item_of_a_reply_gives_its_request(holding):
    session = await holding([user("Go.")], "responses")
    context = await session.prepare()

    await session.append(reasoning("1"), output("1", "Yes."), context=context)

    assert_same(await session.sent(2), context)
    assert_same(await session.sent(3), context)


async def test_a_prompt_and_tools_are_stored_once_and_a_record_does_not_grow(target, session):
    for _ in range(40):
        await turn(session, **OPTIONS)
        await session.update_state({"a": 1})

    records = [str(each["request"]) for each in await session.export() if "request" in each]
    assert await prompts_stored(target) == 2 and len(records[-1]) <= len(records[0]) + 4


async def test_what_was_erased_since_is_missing_from_it(session):
    await session.append(user("My booking is ZK4821, and I need a window seat."), *turns(40))
    seq, context = await turn(session, "My card is 4111.", budget=1_200, **OPTIONS)
    assert "ZK4821" in context.summary

    await session.redact(1)
    await session.redact((await session.find("4111"))[0].seq)

    found = await session.sent(seq)
    assert found.summary is None and found.messages[-1] == user("[erased]")
    assert found.messages[-3:-1] == context.messages[-3:-1]
    assert "ZK4821" not in str(found.messages)
    assert found.request()["tools"] == OPTIONS["tools"]


async def test_a_prompt_is_found_and_goes_with_the_last_reply_that_had_it(target, session):
    first, _ = await turn(session, **OPTIONS)
    second, context = await turn(session, **OPTIONS)
    assert [message.seq for message in await session.find("ACME-77")] == [first, second]

    await session.redact(first)
    assert (await session.sent(second)).system_prompt == context.system_prompt
    await session.redact(second)

    assert await session.sent(second) is None and await prompts_stored(target) == 0
    third, context = await turn(session, **OPTIONS)
    assert_same(await session.sent(third), context)


async def test_records_follow_forks_and_exports_and_go_with_the_session(target, store, session):
    inherited, before = await turn(session, **OPTIONS)
    fork = await session.fork(id="fork")
    await turn(session, system_prompt="Only the parent's.")
    own, after = await turn(fork, **OPTIONS)
    await store.delete_session("chat", forks="keep")
    assert await prompts_stored(target) == 4

    await store.import_sessions([Archive.of_records(await fork.export()).renamed("copy")])

    for each in (fork, await store.session("copy")):
        assert_same(await each.sent(inherited), before)
        assert_same(await each.sent(own), after)
    assert await (await fork.rollover(id="next")).sent(2) is None
    for id in ("next", "fork", "copy"):
        await store.delete_session(id)
    assert await prompts_stored(target) == 0


async def test_only_a_context_of_this_session_can_be_recorded(store, session):
    other = await store.new_session()
    await other.append(user("Hi"))

    for context in (
        await other.prepare(),
        await compile_budget([user("Hi")], budget=99),
        {"messages": []},
    ):
        with pytest.raises(InvalidArgument, match="ontext"):
            await session.append(assistant("Yes."), context=context)
    assert await session.history() == []


@pytest.mark.parametrize("records", [True, False])
async def test_regenerating_sees_the_first_attempts_summary_and_pays_for_no_other(store, records):
    summaries = count(1)
    settings = Compression(
        max_tokens=10**6, compressor=lambda messages, **_: f"Summary {next(summaries)}."
    )
    session = await store.new_session(compression=settings)
    asked = await session.append(*turns(40), user("And?"))
    first = await session.prepare(budget=600)
    replies = [await session.append(assistant("One."), context=first if records else None)]

    for words in ("Two.", "Three."):
        head = (await session.events())[-1].seq
        again = await session.prepare(at=asked, budget=600)
        assert again.messages == first.messages and (await session.events())[-1].seq == head
        replies.append(await session.append(assistant(words), after=asked, context=again))
        assert (await session.context()).messages == [*first.messages, assistant(words)]

    assert first.summary == "Summary 1." and next(summaries) == 2
    assert [each.message.seq for each in await session.alternatives(replies[-1])] == replies
    assert_same(await session.sent(replies[-1]), first)


async def test_with_no_options_prepare_at_a_point_takes_those_of_the_first_attempt(session):
    await session.append(*turns(40))
    seq, first = await turn(session, model="gpt-4o", budget=1_200, **OPTIONS)

    again = await session.prepare(at=81)

    assert_same(again, first)
    assert_same(
        await session.sent(await session.append(assistant("No."), after=81, context=again)), first
    )
    assert (await session.prepare(at=81, model="gpt-5")).model == "gpt-5" and seq > 82


def test_the_blocking_api_records_and_recovers(tmp_path):
    with BlockingStore(f"sqlite:///{tmp_path / 'chat.db'}") as store:
        session = store.new_session()
        session.append(*turns(40), user("And?"))
        refused = session.prepare(model=Model("ours", input_tokens=9_000))
        assert session.recover(ValueError("prompt is too long"), context=refused)
        context = session.prepare(model=Model("ours", input_tokens=9_000))

        assert_same(session.sent(session.append(assistant("Yes."), context=context)), context)
        assert context.tokens.total <= refused.tokens.total / 2


def reply_in(format, n, chance):
    """A model's messages, with reasoning, and the result that a call of theirs needs."""
    id = f"call_{n}"
    if chance.random() < 0.4:
        said = {
            "responses": [reasoning(n), output(n, f"answer-{n}")],
            "anthropic": [thinking(f"thought-{n}", text(f"answer-{n}"))],
            "openai": [{**assistant(f"answer-{n}"), "reasoning_content": "Hm."}],
        }
        return said.get(format) or [assistant(f"answer-{n}", format)], None
    if chance.random() < 0.5:
        return calls(id, format=format), screenshot(id, picture(2_100, 8, mark=n), format)
    return calls(id, format=format), result(id, "A line.\n" * chance.choice([1, 900]), format)


@pytest.mark.parametrize("seed", range(6))
async def test_a_session_that_changes_model_at_random_stays_valid_and_replayable(holding, seed):
    chance, made = random.Random(seed), {}
    session = await holding([system("Be brief."), user("Go.")])
    for n in range(90):
        format, model = chance.choice(MODELS)
        budget = chance.choice([6_000, 20_000, 100_000])
        context = await session.prepare(
            format=format, model=model, budget=budget, tools=recall_tools()
        )
        assert_valid(format, {"model": model, **context.request(cache=True)}, sending=True)

        reply, answer = reply_in(format, n, chance)
        usage = {"input_tokens": int(context.tokens.total * chance.uniform(0.8, 1.1))}
        made[await session.append(*reply, format=format, usage=usage, context=context)] = context
        if answer and chance.random() < 0.9:
            await session.append(answer, format=format)
        if not answer or chance.random() < 0.2:
            await session.append(chance.choice([user("Go on."), showing(picture(8, 8, mark=n))]))

    for seq, context in made.items():
        assert_same(await session.sent(seq), context)
