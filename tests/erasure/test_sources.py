"""Text that was copied, or is being copied, is erased with the message that it came from."""

import json
from types import SimpleNamespace

import pytest

from devkit.build import assistant, calls, result, system, user
from sessions import Archive, Compression, EventNotFound, InvalidArgument, Store, Summary
from sessions.storage.clauses import Statement
from tests.erasure.secret import SECRET, check_gone, reading, repeating
from tests.production.tools import sql
from tests.support.chat import small_talk, texts


async def test_a_note_that_another_rewind_overtook_goes_with_what_it_quotes(session, store, engine):
    async def overtaken(messages):
        await session.rewind(1)
        return repeating(messages)

    slow = await store.session("chat", compression=Compression(compressor=overtaken, enabled=False))
    assert SECRET in (await slow.rewind(1, summarize=True)).summary

    await session.redact(2)

    await check_gone(engine, session)


@pytest.mark.parametrize("tool", ["read_message", "search_history"])
@pytest.mark.parametrize("through", ["session", "fork"])
async def test_a_quotation_of_a_message_that_has_since_been_erased_is_stored_erased(
    session, engine, tool, through
):
    asker = await session.fork() if through == "fork" else session
    call = SimpleNamespace(id="c", name=tool, arguments={"seq": 2, "query": "card"})
    quotation = await asker.run_tool(call)
    assert SECRET in repr(quotation)

    await session.redact(2)
    seq = await asker.append(*calls("c"), quotation)

    assert (await asker.message(seq)).erased
    await check_gone(engine, session, asker)


async def test_a_message_goes_with_the_sources_that_its_append_named(session, engine):
    seq = await session.append(assistant(f"In short: {SECRET}"), sources=iter([2, 3]))
    await session.append(assistant(f"Shorter still: {SECRET}"), sources=[seq])
    unrelated = await session.append(assistant("About the trip."), sources=range(4, 9))

    await session.redact(2)
    await session.append(assistant(f"Too late: {SECRET}"), sources=[2])

    await check_gone(engine, session)
    assert not (await session.message(unrelated)).erased


@pytest.mark.parametrize("sources", [[0], [99], ["2"], 2])
async def test_sources_must_be_events_of_the_session(session, sources):
    with pytest.raises((InvalidArgument, EventNotFound)):
        await session.append(user("Hi"), sources=sources)
    assert (await session.info()).seq == 43


@pytest.mark.parametrize("forks", [True, "keep"])
@pytest.mark.parametrize("through", [0, 2])
async def test_a_copy_is_reached_after_the_rollover_between_was_deleted(
    store, engine, forks, through
):
    chain = [await store.new_session()]
    await chain[0].append(system(f"The code is {SECRET}."), *small_talk(2))
    chain += [await chain[0].rollover(id="between")]
    chain += [await chain[1].rollover()]
    await store.delete_session("between", forks=forks)

    await chain[through].redact(1)

    await check_gone(engine, chain[0], chain[2])


async def test_a_carried_quotation_goes_with_its_own_source_and_not_with_its_seq(store, engine):
    old = await store.new_session()
    await old.append(user(SECRET), *small_talk(20), user("What was it?"), *calls("c"))
    await old.append(await old.run_tool(reading(1)))
    rolled = await old.rollover()
    assert SECRET not in (await rolled.message(1)).text

    await rolled.redact(1)
    assert SECRET in (await texts(rolled))[-1]

    await old.redact(1)
    await check_gone(engine, old, rolled)


async def test_a_quotation_outlives_a_message_whose_seq_it_merely_mentions(session):
    seq = await session.append(user("See seq 4, and then seq 5, please."), *calls("c")) - 1
    quotation = await session.append(await session.run_tool(reading(seq)))
    await session.redact(4)
    assert not (await session.message(quotation)).erased


async def derive_everything(session):
    await session.compress(Summary())
    await session.recall("card")
    await session.append(*calls("c"), await session.run_tool(reading(2)))
    await session.append(assistant(f"In short: {SECRET}"), sources=[2])
    await session.append(*small_talk(20))
    tip = (await session.compress(Summary())).seq
    await session.rewind(1, summarize=True)
    await session.rewind(tip)


async def test_an_imported_session_is_erased_as_fully_as_its_original(session, store, engine):
    await derive_everything(session)
    archive = Archive.of_records(await session.export())
    await store.delete_session("chat")
    await store.import_sessions([archive])
    imported = await store.session("chat")
    assert SECRET in (await imported.context()).summary

    await imported.redact(2)

    await check_gone(engine, imported)


@pytest.mark.parametrize("erasure", ["redact", "delete"])
async def test_sessions_from_before_sources_were_recorded_get_them(session, store, engine, erasure):
    await derive_everything(session)
    rolled = await (await session.fork()).rollover()
    family = [rolled, await rolled.fork(), await rolled.rollover()]
    await sql(
        engine, "DELETE FROM sessions_sources", "UPDATE sessions_sessions SET has_sources = 0"
    )
    await rolled.append(*small_talk(20))
    assert SECRET in (await rolled.compress(Summary())).summary

    await (session.redact(2) if erasure == "redact" else store.delete_session("chat", forks=True))

    await check_gone(engine, *family)


@pytest.mark.parametrize("text", [SECRET, 'Zoë "Z" O\\Neil\n中😀', "4111111111111111"])
async def test_find_reaches_every_field_on_every_branch(store, text):
    def call(name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {
            "role": "assistant",
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        }

    session = await store.new_session()
    value = int(text) if text.isdigit() else text
    use = {"type": "tool_use", "id": "t", "name": "pay", "input": {"card": value}}
    rewound = await session.append(assistant(f"It is {text}."))
    await session.rewind(0)
    holders = [
        rewound,
        await session.append({**assistant("Done."), "reasoning_content": f"So {text}."}),
        await session.append(call("search_history", {"query": text})),
        await session.append(result("c", json.dumps({"body": json.dumps({"name": text})}))),
        await session.append({"role": "assistant", "content": [use]}, format="anthropic"),
        await session.append({**user("A file."), "data": text.encode()}),
        await session.append(user("Hi"), metadata={"note": text}),
        await session.append(user("Hi")),
    ]
    await session.update_metadata({"note": "overwritten"}, seq=holders[-2])
    await session.update_metadata({text: True}, seq=holders[-1])
    await session.append(user(text[:-1]), user(text.swapcase().replace("1", "2")))

    assert [message.seq for message in await session.find(text)] == holders
    for seq in holders:
        await session.redact(seq)
    assert await session.find(text) == []


@pytest.mark.parametrize("text", ["", None, 7])
async def test_find_needs_a_text(session, text):
    with pytest.raises(InvalidArgument, match="string"):
        await session.find(text)


@pytest.mark.parametrize("heir", ["rollover", "fork"])
@pytest.mark.parametrize("is_late", [False, True])
async def test_a_result_that_is_appended_to_another_session_goes_with_what_it_quotes(
    session, engine, heir, is_late
):
    other = await (session.rollover() if heir == "rollover" else session.fork(1))
    await other.append(*small_talk(2), *calls("c"))
    quotation = await session.run_tool(reading(2))
    if is_late:
        await session.redact(2)

    seq = await other.append(quotation)
    await other.redact(2)
    assert (await other.message(seq)).erased == is_late
    await session.redact(2)

    await check_gone(engine, session, other)


async def test_a_quotation_of_a_carried_quotation_has_only_that_one_as_its_source(store):
    old = await store.new_session()
    await old.append(user("The first."), *small_talk(20), *calls("c"))
    search = SimpleNamespace(id="c", name="search_history", arguments={"query": "first"})
    await old.append(await old.run_tool(search))
    rolled = await old.rollover()
    [carried] = await rolled.history(limit=1)
    seq = await rolled.append(*calls("c"), await rolled.run_tool(reading(carried.seq)))

    await rolled.redact(1)

    assert "The first." in (await rolled.message(seq)).text


async def test_a_long_chain_of_rollovers_is_followed_to_its_start():
    async with Store(":memory:") as store:
        first = last = await store.new_session()
        await first.append(system(SECRET), user("Hi"))
        for _ in range(1_100):
            last = await last.rollover()
        await last.redact(1)
        assert (await first.message(1)).erased and (await last.message(1)).erased


async def test_an_erasure_visits_each_fork_of_a_chain_a_fixed_number_of_times(store, monkeypatch):
    async def statements_for(forks):
        first = last = await store.new_session()
        for _ in range(forks):
            await last.append(*small_talk(10))
            await last.compress(Summary())
            last = await last.fork()
        with monkeypatch.context() as patch:
            sizes, bind = [], Statement.bind
            patch.setattr(Statement, "bind", lambda *a: sizes.append(len(a[2])) or bind(*a))
            await first.redact(1)
        assert (await last.context()).summary is None
        return sum(sizes)

    assert await statements_for(20) < 2.3 * await statements_for(10)
