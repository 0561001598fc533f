import asyncio

import pytest

from devkit import data
from devkit.build import assistant, calls, reasoning, result, user
from devkit.data import messages_of
from sessions import (
    ClipToolResults,
    Compression,
    Hybrid,
    Plan,
    Store,
    Summary,
    Topics,
)
from sessions.messages.steps import always_kept
from tests.erasure.secret import SECRET, check_gone, reading, repeating
from tests.production.tools import every_row
from tests.support.chat import small_talk, texts
from tests.support.rules import assert_valid, violations


async def test_a_redacted_message_leaves_each_summary_that_followed_from_it(session, engine):
    for round in range(3):
        assert SECRET in (await session.compress()).summary
        await session.append(*small_talk(20, start=20 * round))

    await session.redact(2)

    await check_gone(engine, session)
    erased = await session.message(2)
    assert (erased.role, erased.text, erased.erased) == ("user", "[erased]", True)
    assert len((await session.context()).messages) == len(await session.history()) == 163
    assert (await session.compress()).summary == "Earlier talk. "


async def test_a_summary_that_owes_nothing_to_the_message_stays(session):
    checkpoint = await session.compress()
    await session.redact(43)
    assert (await session.context()).summary == checkpoint.summary


@pytest.mark.parametrize("run", [lambda alone: alone, Hybrid], ids=["alone", "in a pipeline"])
async def test_a_kept_message_leaves_the_name_of_a_topic(session, engine, run):
    def by_pin(messages):
        name = next(message.text for message in messages if message.pinned)
        return [name] * (len(messages) - 2) + ["now"] * 2

    await session.redact(2)
    seq = await session.append(user(SECRET), pin=True)
    await session.append(*small_talk(2))
    assert SECRET in (await session.compress(run(Topics(by_pin)))).summary
    rolled = await session.rollover()

    await session.redact(seq)

    await check_gone(engine, session, rolled)


async def test_a_redacted_result_leaves_its_clip_and_spares_the_rest_of_the_checkpoint(
    store, engine
):
    session = await store.new_session()
    await session.append(user("Look."), *calls("a", "b"))
    seq = await session.append(result("a", f"{SECRET} and more. " * 500))
    await session.append(result("b", "harmless words " * 500), *small_talk(2))
    await session.compress(ClipToolResults(50))
    rolled = await session.rollover()

    await session.redact(seq)

    await check_gone(engine, session, rolled)
    assert [item.seq for item in (await session.context()).items if item.clipped] == [seq + 1]


@pytest.mark.parametrize("format", data.FORMATS)
async def test_a_redacted_message_leaves_recalls_and_the_models_own_searches(
    session, engine, format
):
    await session.compress()
    assert await session.recall("card")
    [call] = calls("c", format=format)
    asked = reading(2)
    quotation = await session.run_tool(asked, format=format)
    assert SECRET in repr(quotation)
    await session.append(call, quotation, format=format)

    await session.redact(2)

    await check_gone(engine, session)


async def test_a_quotation_that_is_stored_as_base64_is_erased_too(store):
    session = await store.new_session()
    await session.append(user(f"{SECRET} \ud83d"), *calls("c"))
    asked = reading(1)
    await session.append(await session.run_tool(asked))

    await session.redact(1)

    assert SECRET not in repr(await texts(session))


async def test_a_redacted_message_leaves_the_note_of_a_rewind_and_its_summary(session, engine):
    assert SECRET in (await session.rewind(1, summarize=True)).summary
    await session.append(*small_talk(20))
    assert SECRET in (await session.compress()).summary
    rolled = await session.rollover()

    await session.redact(2)

    await check_gone(engine, session, rolled)


@pytest.mark.parametrize("through", range(4))
async def test_redacting_through_any_fork_reaches_the_whole_family(session, engine, through):
    family = [session, await session.fork()]
    family += [await family[1].fork(30), await session.fork(35)]
    for each in family:
        await each.append(*small_talk(5))
        await each.update_metadata({"note": SECRET}, seq=2)
        await each.compress()
    family.append(await family[2].rollover())
    family.append(await family[4].fork())
    family.append(await family[5].rollover())
    assert all([SECRET in (await each.context()).summary for each in family])

    await family[through].redact(2)

    await check_gone(engine, *family)


@pytest.mark.parametrize("through", range(3))
async def test_a_message_and_its_copies_in_rollovers_go_together(session, engine, through):
    await session.redact(2)
    await session.append(user(SECRET), assistant("Noted."), metadata={"also": SECRET})
    await session.redact(45)  # the metadata went on both
    chain = [session, await session.rollover()]
    chain += [await chain[1].rollover(), await session.rollover()]
    copy, *_ = await chain[through].search(SECRET)

    await chain[through].redact(copy.message.seq)

    await check_gone(engine, *chain)


async def test_derived_metadata_goes_and_the_rest_stays(session, engine):
    await session.update_metadata({"title": "Trip", "_derived": SECRET})
    await session.redact(2)
    assert (await session.info()).metadata == {"title": "Trip"}


async def test_another_stores_caches_never_show_erased_text(session, target, engine):
    await session.compress()
    fork = await session.fork(id="fork")
    async with Store(target) as other:
        handles = [await other.session(each.id) for each in (session, fork)]
        for each in handles:
            assert SECRET in (await each.context()).summary
            assert await each.search(SECRET)

        await session.redact(2)

        await handles[0].append(user("Built on a stale window?"))
        await check_gone(engine, *handles)


@pytest.mark.parametrize("call", ["compress", "rollover", "rewind"])
async def test_a_summary_in_the_making_is_dropped_by_a_redaction(session, store, engine, call):
    async def overtaken(messages):
        summary = repeating(messages)
        if SECRET in summary:
            await session.redact(2)
        return summary

    settings = Compression(compressor=overtaken, strategy=Summary(), enabled=False)
    slow = await store.session("chat", compression=settings)
    await (slow.rewind(1, summarize=True) if call == "rewind" else getattr(slow, call)())

    await check_gone(engine, session)


async def test_erasures_race_with_forks_rollovers_and_each_other(session, store, target, engine):
    await session.compress()
    family = [session, await session.fork(), await session.rollover()]
    async with Store(target) as other:
        eraser = await other.session("chat")
        await asyncio.gather(
            *(each.fork() for each in family),
            eraser.redact(2),
            *(each.rollover() for each in family),
            *(each.redact(4) for each in family),
            *(each.append(user("Meanwhile.")) for each in family),
        )
    await check_gone(engine, *[await store.session(i.id) for i in await store.list_sessions()])


@pytest.mark.parametrize("format", data.FORMATS)
async def test_recorded_requests_stay_valid_as_each_message_is_redacted(format, dataset):
    requests = [row["request"] for row in dataset.recorded_requests(format)]
    requests = [request for request in requests if not violations(format, request)]
    async with Store(":memory:", scrub=False) as store:
        for request in requests[:: len(requests) // 15]:
            if not (messages := messages_of(format, request)):
                continue
            session = await store.new_session(format=format)
            await session.append(*messages)
            for before in (await session.history())[::-1]:
                await session.redact(before.seq)
                after = await session.message(before.seq)
                assert after.role == before.role
                assert [c.id for c in after.calls] == [c.id for c in before.calls]
                assert [r.id for r in after.results] == [r.id for r in before.results]
                for shown in data.FORMATS:
                    assert_valid(shown, (await session.context(format=shown)).request())


async def test_a_compressors_error_that_quoted_the_message_goes_with_it(store, engine):
    def compressor(messages):
        raise ValueError(messages[0].text)

    class Discarding:
        async def plan(self, window, target):
            await window.summarize(window.steps[:-2], max_tokens=100)
            return Plan(drop=window.steps[:-2])

    settings = Compression(threshold=20, strategy=Discarding(), compressor=compressor)
    session = await store.new_session(compression=settings)
    await session.append(user(SECRET), *small_talk(15))
    assert SECRET in (await session.checkpoints())[0].fallback

    await session.redact(1)

    assert SECRET not in await every_row(engine)
    assert (await session.checkpoints())[0].fallback == "[erased]"


@pytest.mark.parametrize("erased", range(2, 11))
async def test_a_redaction_moves_no_boundary_between_steps(store, erased):
    """Outlines that were stored before it must agree with a fold that is made after it."""
    reply = assistant("A reply, in enough words to matter to a small budget.", "responses")
    compaction = {"type": "compaction", "encrypted_content": "x"}
    empty = {"role": "assistant", "content": ""}
    items = [user("Go"), compaction, reply, reply, reasoning("rs_1"), reply, reply, user("More")]
    items += [reasoning("rs_2"), empty, user("Again"), reply, reply]
    session = await store.new_session(format="responses")
    await session.append(*items)

    async def grouping():
        steps = (await (await session._access()).log.whole()).window.steps
        return [[message.seq for message in step.messages] for step in steps], always_kept(steps)

    before = await grouping()
    await session.redact(erased)

    assert await grouping() == before
    assert_valid("responses", (await session.context()).request())


async def test_a_redacted_reply_still_counts_what_was_billed_beyond_the_count(session):
    await session.append(user("Hi"))
    await session.append(assistant(SECRET), usage={"prompt_tokens": 5_000})
    await session.redact(2)

    assert (await session.message(2)).usage is None
    assert (await session.context()).tokens.total > 5_000
