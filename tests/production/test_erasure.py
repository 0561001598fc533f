import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from devkit import data
from devkit.build import assistant, calls, reasoning, result, system, user
from devkit.data import messages_of
from sessions import (
    ClipToolResults,
    Compression,
    Hybrid,
    Plan,
    SessionHasForks,
    SessionNotFound,
    Store,
    Summary,
    Topics,
)
from sessions.messages.steps import always_kept
from tests.production.tools import every_row
from tests.support.chat import small_talk, texts
from tests.support.rules import assert_valid, violations

SECRET = "ZX-4711-QUOKKA"


def repeating(messages):
    """A compressor that keeps the secret whenever it is given it."""
    return f"Earlier talk. {SECRET * any(SECRET in message.transcript for message in messages)}"


@pytest.fixture
async def store(target):
    settings = Compression(compressor=repeating, strategy=Summary(), enabled=False)
    async with Store(target, compression=settings) as opened:
        yield opened


@pytest.fixture
async def session(store):
    """Its secret is at seq 2."""
    session = await store.new_session("chat", user_id="ann")
    await session.append(system("Be brief."), user(f"My card is {SECRET}."), assistant("Noted."))
    await session.append(*small_talk(20))
    return session


def reading(seq):
    return SimpleNamespace(id="c", name="read_message", arguments={"seq": seq})


async def check_gone(engine, *sessions):
    assert SECRET not in await every_row(engine)
    for session in sessions:
        assert await session.search(SECRET) == []
        for format in data.FORMATS:
            request = (await session.context(format=format)).request()
            assert SECRET not in repr(request)
            assert_valid(format, request, strict=True)
        for event in await session.events():
            if event.kind != "message" or event.seq % 32 == 0:
                assert SECRET not in repr((await session.context(at=event.seq)).request())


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


async def test_a_deleted_session_is_gone_for_its_open_handles_and_its_id_is_free(
    session, store, target, engine
):
    await session.update_metadata({"title": SECRET})
    await session.update_metadata({"note": SECRET}, seq=3)
    await session.update_state({"card": SECRET})
    async with Store(target) as other:
        stale = await other.session("chat")
        await stale.context()

        await store.delete_session("chat")

        reborn = await store.new_session("chat")
        for handle in (session, stale):
            for call in (handle.context, handle.history, handle.state, handle.fork, handle.info):
                with pytest.raises(SessionNotFound):
                    await call()
            with pytest.raises(SessionNotFound):
                await handle.append(user("Too late."))
    assert await reborn.history() == []
    await check_gone(engine)


async def test_a_session_with_forks_is_deleted_only_with_them(session, store, engine):
    await (await session.fork()).fork()
    with pytest.raises(SessionHasForks, match="forks=True"):
        await store.delete_session("chat")
    assert len(await store.list_sessions()) == 3

    await store.delete_session("chat", forks=True)

    assert set(await every_row(engine)) == set("[], ")


async def test_deleting_a_fork_leaves_its_parent_whole(session, store):
    before = await texts(session)
    await store.delete_session((await session.fork()).id)
    assert await texts(session) == before


async def test_a_rollover_outlives_its_source_without_its_text(session, store, engine):
    await session.append(user(SECRET), assistant("Noted."))
    rolled = await session.rollover()
    await rolled.append(user("My own words."))
    again = await rolled.rollover()

    await store.delete_session("chat", forks=True)

    await check_gone(engine, rolled, again)
    assert set(await texts(rolled)) == {"Be brief.", "[erased]", "My own words."}


async def test_delete_user_takes_all_of_one_users_sessions_and_no_others(session, store, engine):
    await (await session.rollover()).fork()
    await session.fork()
    others = [await store.new_session(user_id="bob"), await store.new_session()]

    assert await store.delete_user("ann") == 4

    assert {info.id for info in await store.list_sessions()} == {each.id for each in others}
    await check_gone(engine)
    assert await store.delete_user("ann") == 0


async def test_prune_takes_idle_sessions_but_none_that_a_live_one_needs(session, store, engine):
    fork, rolled = await session.fork(id="fork"), await session.rollover(id="rolled")
    await (await store.new_session("idle")).fork(id="idle fork")
    cutoff = datetime.now(UTC)
    for each in (fork, rolled):
        await each.append(user("Still here."))

    assert await store.prune(older_than=timedelta(days=1)) == 0
    assert await store.prune(older_than=cutoff) == 2
    assert {info.id for info in await store.list_sessions()} == {"chat", "fork", "rolled"}
    assert await store.prune(older_than=timedelta(0)) == 3
    await check_gone(engine)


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
