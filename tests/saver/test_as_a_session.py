"""A thread is a session: rewinds, contexts, owners, erasure, export and moving in."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt
from sqlalchemy import make_url

from sessions import Archive, Compression, InvalidArgument, SessionNotFound
from sessions.integrations.langchain import SessionMiddleware, from_langchain, to_langchain
from sessions.integrations.langgraph import SessionSaver
from tests.integrations.langchain_script import Chat
from tests.saver.graphs import DeltaState, branch, chain, config, echo, history_of, stored, texts

SECRET = "4111-2222-3333"


class Noting(MessagesState):
    note: str
    status: str


def talker(saver, requests):
    async def reply(state):
        requests.append(texts(await saver.acontext(state["messages"])))
        return echo(state)

    return reply


async def say(graph, *said, where=None):
    for text in said:
        result = await graph.ainvoke({"messages": [text]}, where or config())
    return texts(result["messages"])


async def everything(store, thread="chat"):
    return json.dumps(await (await store.session(thread)).export())


async def test_going_back_in_the_graph_is_a_rewind_and_so_is_coming_forward_again(store):
    saver, requests = SessionSaver(store), []
    graph = chain(saver, talker(saver, requests))
    await say(graph, "one")
    after_one = (await graph.aget_state(config())).config
    await say(graph, "two")
    after_two = (await graph.aget_state(config())).config

    await say(graph, "alt", where=after_one)
    assert requests[-1] == ["one", "Heard one", "alt"]
    assert await say(graph, "three", where=after_two) == await branch(store)
    assert requests[-1] == ["one", "Heard one", "two", "Heard two", "three"]
    assert len(await stored(store)) == 8


async def test_the_graph_follows_a_rewind_of_its_session(store):
    graph = chain(SessionSaver(store))
    await say(graph, "one", "two")
    session = await store.session("chat")
    await session.rewind(undo=1)

    state = await graph.aget_state(config())
    assert (texts(state.values["messages"]), state.next) == (["one", "Heard one"], ())
    assert await say(graph, "alt") == ["one", "Heard one", "alt", "Heard alt"]
    await session.rewind(0)
    assert await say(graph, "anew") == await branch(store) == ["anew", "Heard anew"]


@pytest.mark.parametrize("state", [MessagesState, DeltaState])
@pytest.mark.parametrize("given", [None, {"messages": ["two"]}])
async def test_a_reply_that_the_session_rewinds_is_not_used_again(store, state, given):
    replies = iter(["First try", "Second try"])
    graph = chain(
        SessionSaver(store), lambda _: {"messages": [AIMessage(next(replies))]}, state=state
    )
    await say(graph, "one")
    await (await store.session("chat")).rewind(1)

    waiting = await graph.aget_state(config())
    assert (texts(waiting.values["messages"]), waiting.next) == (["one"], ("node0",))
    await graph.ainvoke(given, config())
    said = ["one", *(given["messages"] if given else []), "Second try"]
    assert texts((await graph.aget_state(config())).values["messages"]) == said
    assert await branch(store) == said


async def test_the_context_has_what_the_session_held_before_and_what_is_appended_to_it(store):
    saver, requests = SessionSaver(store), []
    graph = chain(saver, talker(saver, requests))
    await store.import_sessions(
        [Archive.of_messages("chat", from_langchain(["old", AIMessage("OK")]))]
    )
    await say(graph, "one")
    session = await store.session("chat")
    await session.append({"role": "assistant", "content": "An operator's note"})
    await say(graph, "two")
    assert requests[-1] == ["old", "OK", "one", "Heard one", "An operator's note", "two"]

    await session.fork(id="fork")
    await say(graph, "three", where=config("fork"))
    assert requests[-1] == [*requests[-2], "Heard two", "three"]


async def test_messages_that_the_graph_trims_stay_in_the_session_and_are_not_copied(store):
    def trim(state):
        return {"messages": [RemoveMessage(each.id) for each in state["messages"][:-4]]}

    state = await say(chain(SessionSaver(store), echo, trim), *"abcde")
    assert state == ["d", "Heard d", "e", "Heard e"]
    assert await stored(store) == await branch(store) and len(await stored(store)) == 10


async def test_a_sync_node_of_an_async_run_gets_a_compressed_context(store):
    saver, requests = SessionSaver(store, compression=Compression(threshold=10)), []

    def reply(state):
        requests.append(saver.context(state["messages"], system_prompt="Be brief."))
        return echo(state)

    said = [f"Please tell me all that you know about parcel number {n}." for n in range(12)]
    assert len(await say(chain(saver, reply), *said)) == 24 == len(await stored(store))
    assert max(map(len, requests)) <= 12 and requests[-1][0].text == "Be brief."
    assert "Summary" in requests[-1][1].text


async def test_a_sub_agents_own_messages_are_in_the_log_but_in_no_other_context(store):
    saver, requests = SessionSaver(store), []
    helper = chain(None, talker(saver, requests), talker(saver, requests))

    async def delegate(_):
        await asyncio.gather(*(helper.ainvoke({"messages": [job]}) for job in ("job A", "job B")))

    graph = chain(saver, delegate, talker(saver, requests))
    await say(graph, "one", "two")

    assert requests[-1] == ["one", "Heard one", "two"]
    assert sorted(requests[-5:-1]) == [
        ["job A"],
        ["job A", "Heard job A"],
        ["job B"],
        ["job B", "Heard job B"],
    ]
    assert await (await store.session("chat")).find("Heard job B")


@pytest.mark.parametrize("is_async", [False, True])
async def test_with_the_middleware_nothing_is_stored_twice(store, is_async):
    approval = HumanInTheLoopMiddleware({"track": True})
    chat = Chat(
        SessionMiddleware(store), approval, checkpointer=SessionSaver(store), is_async=is_async
    )
    await chat.say("Hello")
    await chat.say("Find P-1 P-2 P-3")
    result = await chat.run(Command(resume={"decisions": [{"type": "approve"}] * 3}))

    session = await store.session("chat")
    assert len(await session.events()) == 8
    assert to_langchain(await session.history()) == result["messages"]
    assert chat.sent == result["messages"][:-1] and await session.sent(8)


@pytest.mark.parametrize("state", [Noting, DeltaState])
async def test_a_redacted_message_leaves_every_checkpoint_write_and_copy(store, state):
    def note(values):
        return {"note": f"They said: {values['messages'][-1].text}", "status": "card"}

    def ask(values):
        return {"messages": [AIMessage(interrupt({"about": values["messages"][-1].text}))]}

    saver = SessionSaver(store)
    graph = chain(saver, note, ask, state=state)
    await say(graph, f"My card is {SECRET}")
    await saver.acopy_thread("chat", "copy")
    await (await store.session("chat")).redact(1)

    for thread in ("chat", "copy"):
        assert SECRET not in await everything(store, thread)
        assert SECRET not in str(await history_of(graph, config(thread)))
    result = await graph.ainvoke(Command(resume="Noted"), config())
    assert texts(result["messages"]) == await branch(store) == ["[erased]", "Noted"]
    assert result.get("status", "card") == "card"


async def test_redacting_a_message_that_names_a_channel_or_a_tag_leaves_the_state_whole(store):
    class Parcel(MessagesState):
        address1: str

    graph = chain(SessionSaver(store), echo, lambda _: interrupt("Sure?"), state=Parcel)
    given = {"messages": ["No address1 in $messages at branch:to:node1"], "address1": "Elm Street"}
    await graph.ainvoke(given, config())
    await (await store.session("chat")).redact(1)

    state = await graph.aget_state(config())
    assert (state.values["address1"], state.next) == ("Elm Street", ("node1",))
    assert texts(state.values["messages"]) == ["[erased]", f"Heard {given['messages'][0]}"]


async def test_redacting_a_message_that_an_edit_moved_erases_it_from_earlier_checkpoints(store):
    graph = chain(SessionSaver(store), lambda _: {})
    await say(graph, HumanMessage("one", id="1"), SECRET)
    await graph.aupdate_state(config(), {"messages": [HumanMessage("edited", id="1")]})
    session = await store.session("chat")
    await session.redact((await session.history())[-1].seq)

    assert SECRET not in await everything(store)


async def test_a_run_under_way_does_not_store_again_what_is_redacted_meanwhile(store):
    async def forget(state):
        await (await store.session("chat")).redact(1)
        return {
            "note": state["messages"][0].text,
            "messages": [*state["messages"], AIMessage("OK")],
        }

    graph = chain(SessionSaver(store), forget, state=Noting)
    await graph.ainvoke({"messages": [SECRET]}, config(), durability="sync")

    assert SECRET not in await everything(store)
    assert await stored(store) == ["[erased]", "OK"]


async def test_a_finished_step_that_waits_on_an_interrupt_can_be_found(store):
    graph = chain(SessionSaver(store), lambda _: {}).builder
    graph.add_node("done", lambda _: {"messages": [AIMessage(SECRET)]}).add_edge("node0", "done")
    graph.add_node("waits", lambda _: interrupt("?")).add_edge("node0", "waits")
    await graph.compile(checkpointer=SessionSaver(store)).ainvoke({"messages": ["Go"]}, config())

    session = await store.session("chat")
    [found] = await session.find(SECRET)
    await session.redact(found.seq)
    assert SECRET not in await everything(store)


@pytest.mark.parametrize("how", ["delete", "clear"])
async def test_a_thread_that_is_erased_during_a_run_does_not_come_back(store, how):
    async def erase(state):
        if state["messages"][-1].text == "erase":
            session = await store.session("chat")
            await (session.clear() if how == "clear" else store.delete_session("chat"))
        return {"messages": [AIMessage(state["messages"][0].text)]}

    graph = chain(SessionSaver(store), erase)
    await say(graph, SECRET)
    with pytest.raises(SessionNotFound):
        await graph.ainvoke({"messages": ["erase"]}, config(), durability="sync")

    assert await say(graph, "new") == ["new", "new"]
    assert SECRET not in await everything(store)


async def test_the_runs_context_can_name_the_tenant_and_the_owner(store):
    saver = SessionSaver(store, namespace=lambda c: c["org"], user_id=lambda c: c["user"])
    graph = chain(saver)
    for org in ("first", "second"):
        await graph.ainvoke({"messages": [org]}, config(), context={"org": org, "user": "ada"})

    state = await graph.aget_state(config(namespace="first", user_id="ada"))
    assert texts(state.values["messages"]) == await branch(store.scoped("first"))
    await graph.aupdate_state(state.config, {"messages": ["more"]})
    with pytest.raises(SessionNotFound):
        await graph.aget_state(config(namespace="first", user_id="bob"))
    with pytest.raises(InvalidArgument, match="tenant"):
        await saver.adelete_thread("chat")


async def test_an_exported_thread_goes_on_in_another_store(store):
    graph = chain(SessionSaver(store))
    await say(graph, "one", "two")
    other = store.scoped("other")
    await other.import_sessions([Archive.of_records(json.loads(await everything(store)))])

    assert await history_of(chain(SessionSaver(other))) == await history_of(graph)


async def test_a_checkpoint_cannot_import_a_module_or_call_a_function(store, tmp_path):
    graph = chain(SessionSaver(store), state=Noting)
    await say(graph, "one")
    session = await store.session("chat")
    [(name, entry)] = (await session.entries("#langgraph/c/", limit=1)).items()
    made = str(tmp_path / "made")
    entry["row"][-1] += ["note", "status"]  # its channels
    entry["content"][0] += [{"$0 os mkdir": [made]}, {"$0 this s": ["x"]}]
    await session.put_entries({name: entry})

    assert (await graph.aget_state(config())).values["note"] == made
    assert not (tmp_path / "made").exists() and "this" not in sys.modules


async def test_pruning_keeps_what_a_delta_channel_is_replayed_from(store):
    saver = SessionSaver(store)
    graph = chain(saver, state=DeltaState)
    before = await say(graph, *"abcdef")
    await saver.aprune(["chat"])

    assert 1 < len(await history_of(graph)) < 9
    assert (await say(graph, "g"))[:-2] == before


@pytest.mark.parametrize("state", [MessagesState, DeltaState])
async def test_a_rewind_to_before_what_pruning_left_keeps_the_messages(store, state):
    graph = chain(saver := SessionSaver(store), state=state)
    whole = await say(graph, *"abcdef")
    await saver.aprune(["chat"])
    session = await store.session("chat")
    for seq in (2, 4, 12, 4):
        await session.rewind(seq)
        found = await graph.aget_state(config())
        assert (texts(found.values["messages"]), found.next) == (whole[:seq], ())

    await say(graph, "g")
    said = await say(chain(SessionSaver(store), state=state), "h")
    assert said == await branch(store) == [*whole[:4], "g", "Heard g", "h", "Heard h"]


@pytest.mark.parametrize("state", [MessagesState, DeltaState])
async def test_history_that_a_client_sends_again_is_in_the_conversation_once(store, state):
    saver, requests, said, shown = SessionSaver(store), [], [], {}
    graph = chain(saver, talker(saver, requests), state=state)
    for text in (SECRET, "yes", "yes", "no"):
        said.append({"role": "user", "content": text})
        result = await graph.ainvoke({"messages": [dict(each) for each in said]}, config())
        assert requests[-1] == [shown.get(each["content"], each["content"]) for each in said]
        said.append({"role": "assistant", "content": f"Heard {text}"})
        if len(said) == 4:
            await (session := await store.session("chat")).redact(1)
            await session.redact(2)
            shown = {SECRET: "[erased]", f"Heard {SECRET}": "[erased]"}

    assert await branch(store) == [*requests[-1], "Heard no"]
    assert len(result["messages"]) == 20 and SECRET not in await everything(store)


async def test_input_that_is_masked_is_never_sent_or_recalled_but_can_be_erased(store):
    chat = Chat(SessionMiddleware(store), PIIMiddleware("email"), checkpointer=SessionSaver(store))
    await chat.say("Write to ann@example.com")
    await chat.say("Whom do you write to?")
    session = await store.session("chat")
    hits = [hit.message.text for hit in await session.search("write example")]
    assert "ann@" not in str([chat.sent, hits, await branch(store)])

    [original] = await session.find("ann@example.com")
    await session.redact(original.seq)
    await chat.say("Thank you")
    assert "ann@" not in await everything(store) and "REDACTED_EMAIL" in chat.sent[0].text


@asynccontextmanager
async def their_savers(target, tmp_path):
    """LangGraph's own, sync and async, for the same kind of database."""
    url = make_url(target).set(drivername="postgresql").render_as_string(hide_password=False)
    kinds, place = (PostgresSaver, AsyncPostgresSaver), url
    if target.startswith("sqlite"):
        kinds, place = (SqliteSaver, AsyncSqliteSaver), str(tmp_path / "theirs.db")
    with kinds[0].from_conn_string(place) as sync:
        sync.setup()
        async with kinds[1].from_conn_string(place) as awaited:
            yield sync, awaited


@pytest.mark.parametrize("kind", ["memory", "sync", "async"])
@pytest.mark.parametrize("state", [MessagesState, DeltaState])
async def test_threads_move_in_with_their_history_owner_and_interrupts(
    store, target, tmp_path, kind, state
):
    def ask(values):
        return {"messages": [AIMessage(interrupt("?"))]} if len(values["messages"]) > 3 else {}

    where = config(user_id="ada")
    async with their_savers(target, tmp_path) as (sync, awaited):
        source = {"memory": InMemorySaver(), "sync": sync, "async": awaited}[kind]
        theirs = chain(source if kind == "memory" else awaited, echo, ask, state=state)
        await say(theirs, "one", "two", where=where)
        saver = SessionSaver(store)
        assert await saver.aimport_threads(source) == ["chat"]
        await saver.aimport_threads(source)
        ours = chain(saver, echo, ask, state=state)
        assert await history_of(ours, where) == await history_of(theirs, where)

    result = await ours.ainvoke(Command(resume="yes"), where)
    assert texts(result["messages"]) == await stored(store) and len(result["messages"]) == 5


async def test_a_transcript_channel_and_a_foreign_serializer_are_refused(store):
    class State(TypedDict):
        messages: Annotated[list, TranscriptChannel(list)]

    with pytest.raises(TypeError, match="does not store transcripts"):
        await say(chain(SessionSaver(store), state=State), "one")
    with pytest.raises(InvalidArgument, match="JsonPlusSerializer"):
        SessionSaver(store, serde=object())
