"""A turn's quotation is chosen once, keeps within the limits, and leaves with its turn."""

import asyncio
import json
import logging
from random import Random

import pytest

from devkit.build import assistant, calls, result, text, thinking, tool, user
from devkit.sql import scalar
from sessions import Compression, Memory, Store
from tests.recall.support import (
    FACT,
    QUESTION,
    SUBJECTS,
    asked,
    burying,
    chatter,
    forgetful,
    sent,
    texts,
)


async def test_context_shows_the_choice_in_any_process_and_never_makes_one(store, target):
    session = await burying(store)
    seq = await session.append(user(QUESTION))
    async with Store(target) as other:
        elsewhere = await other.session(session.id)
        assert not (await elsewhere.context()).recalled

        first = await session.prepare()
        await session.append(*tool("look", "The lockbox is by the door."))

        assert first.recalled and first.seq == seq
        for later in (await elsewhere.context(), await elsewhere.prepare()):
            assert later.messages[: len(first.messages)] == first.messages
            assert later.recalled == first.recalled
        assert (await elsewhere.prepare(at=seq)).messages == first.messages
    assert "lockbox" not in await scalar(target, "SELECT refs FROM sessions_quotations")


async def test_a_compression_within_the_turn_leaves_its_quotation_as_it_is(store):
    session = await burying(store)
    first = await asked(session, "What did I say about tulips and the lockbox?")
    before = len(await session.checkpoints())

    for _ in range(15):
        await session.append(*tool("look", "Nothing there."))
        assert (await session.prepare()).quotation == first.quotation

    assert first.recalled and len(await session.checkpoints()) > before


async def test_a_withdrawal_that_leaves_the_window_within_the_turn_joins_the_quotation(store):
    session = await burying(store, user("You may force-push to release/2.4."))
    await session.append(user("Forget what I said about release/2.4."), assistant("I will."))
    assert "Forget what" not in (await asked(session, "Did I allow a force-push?")).quotation

    await session.append(*tool("look", "Nothing there.") * 15)

    assert "Forget what" in (await session.prepare()).quotation


async def test_processes_that_choose_at_once_show_the_same(store, target):
    session = await burying(store)
    await session.append(user(QUESTION))
    async with Store(target) as other:
        handles = [session, await other.session(session.id, memory=Memory(max_tokens=5_000))]

        contexts = await asyncio.gather(*(each.prepare() for each in handles * 3))

    assert len({sent(context) for context in contexts}) == 1


async def test_a_turn_that_began_with_nothing_to_quote_stays_so(store):
    session = await store.new_session(user_id="ann", memory=Memory(scope="user"))
    await (await store.new_session(user_id="ann")).append(user("Hello there."))
    assert not (await asked(session)).recalled

    await (await store.new_session(user_id="ann")).append(user(FACT))

    assert not (await session.prepare()).recalled


async def test_quotations_do_not_pile_up_and_are_neither_summarised_nor_found(store):
    summarised = []

    def compressor(messages, *_, **__):
        summarised.extend(message.text for message in messages)
        return "They talked."

    session = await burying(store, compression=Compression(threshold=20, compressor=compressor))
    for subject in SUBJECTS * 2:
        context = await asked(session, f"What did I say about {subject}?")
        assert sent(context).count("[Quoted history") == 1
        await session.append(assistant("Not much."))

    assert "Quoted history" not in sent(await asked(session, "Thanks.")) + str(summarised)
    assert await session.search("quoted history") == []


async def test_a_quotation_follows_rewinds_and_forks(store):
    session = await burying(store)
    first = await asked(session)
    await session.append(assistant("4821."), user("Thanks."))

    fork = await session.fork(first.seq)
    await session.rewind(first.seq)

    assert (await session.context()).messages == (await fork.prepare()).messages == first.messages
    await session.rewind(first.seq - 1)
    assert not (await asked(session, "Thanks.")).recalled


async def test_a_rewound_message_is_never_quoted(store):
    session = await store.new_session(compression=forgetful())
    kept = await session.append(user("Hello."), assistant("Hi."))
    await session.append(user(FACT), *chatter())
    assert (await asked(session)).recalled

    await session.rewind(kept)
    await session.append(*chatter())

    assert "4821-K" not in sent(await asked(session))


async def test_a_recorded_request_has_its_quotation_less_what_was_erased(store):
    session = await burying(store)
    context = await asked(session)
    reply = await session.append(assistant("I know."), context=context)
    await session.append(*chatter())

    again = await session.sent(reply)
    assert (again.messages, again.recalled) == (context.messages, context.recalled)
    await session.redact(1)
    assert "4821-K" not in sent(await session.sent(reply))


async def test_a_choice_for_an_upcoming_message_holds_only_if_that_message_comes(store):
    session = await burying(store)
    context = await session.prepare(upcoming=QUESTION)
    assert context.messages[-1]["content"] == context.quotation and "4821-K" in context.quotation
    came, never_came = await session.fork(), session

    await came.prepare(upcoming=QUESTION)
    await came.append(user(QUESTION))
    await never_came.append(user("What did I say about tulips?"))

    assert (await came.context()).messages == [*context.messages, user(QUESTION)]
    assert not (await never_came.context()).recalled
    assert "tulips" in (await never_came.prepare()).quotation


async def test_upcoming_messages_that_begin_alike_each_get_their_own_choice(store):
    session, opening = await burying(store), "Thank you, and thanks again. " * 10
    await session.prepare(upcoming=opening + "What did I say about tulips?")

    assert "4821-K" in (await session.prepare(upcoming=opening + QUESTION)).quotation


async def test_a_choice_for_an_upcoming_message_does_not_outlast_a_rewind(store):
    session = await burying(store, user("Hello."))
    before = (await session.info()).seq
    await session.append(user(FACT), *chatter())
    assert "4821-K" in (await session.prepare(upcoming=QUESTION)).quotation

    await session.rewind(before)

    assert "4821-K" not in sent(await session.prepare(upcoming=QUESTION))
    assert "4821-K" not in sent(await asked(session))


@pytest.mark.parametrize("max_tokens", [1, 100, 150, 300])
async def test_max_tokens_bounds_the_quotation(max_tokens):
    async with Store(":memory:", memory=Memory(max_tokens=max_tokens)) as store:
        context = await asked(await burying(store), "What did I say about tulips, owls and jazz?")

    tokens = sum(item.tokens for item in context.items if item.seq is None)
    assert max_tokens // 2 <= tokens <= max_tokens


@pytest.mark.parametrize("limit", ["budget", "max_tokens"])
async def test_at_any_size_of_the_window_the_detail_comes_back_within_the_limit(limit):
    options = {"budget": 600} if limit == "budget" else {}
    compression = forgetful(max_tokens=600 if limit == "max_tokens" else 10_000)
    async with Store(":memory:") as store:
        session, gave_way = await burying(store, compression=compression), 0
        for message in chatter(15):
            await session.append(message)
            await session.prepare(**options)

            context = await asked(await session.fork(), **options)

            assert "4821-K" in sent(context) and context.tokens.total <= 600
            gave_way += context.omitted > 0
        assert gave_way


async def test_a_large_result_is_clipped_to_fit_beside_the_turns_quotation(store):
    session = await burying(store)
    first = await asked(session, budget=1_500)
    await session.append(*tool("read", "line of the manual, " * 2_000))

    later = await session.prepare(budget=1_500)

    assert later.fits and later.quotation == first.quotation and later.items[-1].clipped


def without_thinking(messages):
    def kept(content):
        return content if isinstance(content, str) else [b for b in content if "signature" not in b]

    return json.dumps([kept(message["content"]) for message in messages])


@pytest.mark.parametrize("records", [False, True])
async def test_signed_thinking_is_sent_only_after_the_history_that_it_followed(records):
    chance, signed_after, shown, kept_in_turn = Random(3), {}, set(), 0
    async with Store(":memory:") as store:
        session = await burying(store, format="anthropic", compression=forgetful(max_tokens=3_000))
        for turn in range(80):
            question = f"What did I say about {chance.choice(SUBJECTS)}?"
            await session.append(user(chance.choice([question, "Thanks."])))
            for step in range(chance.randint(2, 3), 0, -1):
                context, now = await session.prepare(), set()
                for at, message in enumerate(context.messages):
                    if thought := isinstance(message["content"], list) and message["content"][
                        0
                    ].get("thinking"):
                        assert without_thinking(context.messages[:at]) == signed_after[thought]
                        now.add(thought)
                assert now <= shown  # none comes back once it has been left out
                kept_in_turn += bool(context.omitted and now)
                thought = f"Thought {turn}.{step}"
                signed_after[thought], shown = without_thinking(context.messages), now | {thought}
                [call] = calls(f"c{turn}x{step}", format="anthropic")
                reply = thinking(thought, *call["content"] if step > 1 else [text("Not much.")])
                await session.append(reply, context=context if records else None)
                if step > 1:
                    await session.append(result(f"c{turn}x{step}", "Sunny.", "anthropic"))
    assert kept_in_turn


async def test_a_search_that_fails_costs_the_request_only_its_memory(store, target, caplog):
    session = await burying(store)
    await store.index()
    await scalar(
        target,
        "UPDATE sessions_index SET stamp = 1, data = substr(data, 1, 9) RETURNING 1",
        commit=True,
    )

    with caplog.at_level(logging.WARNING, "sessions"):
        context = await asked(session)

    assert context.messages[-1] == user(QUESTION) and not context.recalled
    assert "got no memory" in caplog.text and "lockbox" not in caplog.text


async def test_a_read_only_database_still_remembers_and_searches(store, target, read_only):
    session = await burying(store, user_id="ann")
    await session.append(user(QUESTION))

    async with Store(read_only(target), migrate=False) as reading:
        handle = await reading.session(session.id)
        for _ in range(2):
            assert texts((await handle.prepare()).recalled)[0] == FACT
            small = await handle.prepare(budget=250)
            assert small.fits and small.omitted and texts(small.recalled)[0] == FACT
            assert FACT in texts(await reading.search("lockbox", user_id="ann"))
    assert await scalar(target, "SELECT count(*) FROM sessions_index") == 0
