"""Whatever a graph does, its state and history are what LangGraph's own saver gives."""

import asyncio
import random
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

import pytest
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from sessions.integrations.langgraph import SessionSaver
from tests.saver.graphs import (
    DeltaState,
    StateWithoutIds,
    branch,
    chain,
    config,
    echo,
    history_of,
    stored,
    texts,
    without_ids,
)


def obey(state):
    """Changes the messages as the last one says."""
    messages = state["messages"]
    order, _, number = messages[-1].text.partition(" ")
    chosen = messages[int(number) % len(messages)]
    changes = {
        "say": [],
        "edit": [chosen.model_copy(update={"content": f"Edited {number}"})],
        "remove": [RemoveMessage(chosen.id)],
        "trim": [RemoveMessage(each.id) for each in messages[:-3]],
        "sum": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage(f"Sum {number}"), *messages[-2:]],
        "wipe": [RemoveMessage(REMOVE_ALL_MESSAGES)],
    }[order]
    return {"messages": [*changes, AIMessage(f"Done {number}")]}


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
@pytest.mark.parametrize("state", [MessagesState, DeltaState])
async def test_random_edits_restarts_and_time_travel_give_the_same_history(
    store, state, durability
):
    histories = []
    for new_saver in (lambda: SessionSaver(store), lambda kept=InMemorySaver(): kept):  # noqa: B008
        chance, graph = random.Random(f"{state}{durability}"), chain(new_saver(), obey, state=state)
        for turn in range(24):
            where = config()
            if chance.random() < 0.2:
                graph = chain(new_saver(), obey, state=state)
            if turn and chance.random() < 0.2:
                ends = [s async for s in graph.aget_state_history(where) if not s.next]
                where = chance.choice(ends).config
            order = chance.choice([*["say"] * 5, "edit", "edit", "remove", "trim", "sum", "wipe"])
            given = {"messages": [HumanMessage(f"{order} {turn}")]}
            if chance.random() < 0.5:
                result = await graph.ainvoke(given, where, durability=durability)
            else:
                result = await asyncio.to_thread(graph.invoke, given, where, durability=durability)
            if not histories:
                said = [text for text in texts(result["messages"]) if not text.startswith("Sum")]
                assert (await branch(store))[-len(said) :] == said
        histories.append(await history_of(chain(new_saver(), obey, state=state)))

    assert histories[0] == histories[1]


@pytest.mark.parametrize("state", [MessagesState, DeltaState, StateWithoutIds])
async def test_each_message_is_stored_once_and_no_checkpoint_repeats_it(store, state):
    graph = chain(SessionSaver(store), state=state)
    for text in ("first words", "yes", "yes", *map(str, range(4))):
        await graph.ainvoke({"messages": [HumanMessage(text)]}, config())

    session = await store.session("chat")
    assert (await stored(store))[:6] == [
        "first words",
        "Heard first words",
        *["yes", "Heard yes"] * 2,
    ]
    assert len(await session.events()) == 14
    assert "first words" not in str(await session.entries())


@pytest.mark.parametrize(
    "given", ["Hello there", ("user", "Hello there"), {"role": "user", "content": "Hello there"}]
)
async def test_input_in_any_shape_is_not_kept_a_second_time(store, given):
    await chain(SessionSaver(store)).ainvoke({"messages": [given]}, config())
    assert "Hello there" not in str(await (await store.session("chat")).entries())


class Colour(Enum):
    RED = "red"


class Order(BaseModel):
    total: Decimal
    colour: Colour


@dataclass
class Parcel:
    order: Order
    note: Any


class Anything(MessagesState):
    value: Any


async def test_other_channels_and_unusual_messages_come_back_exactly(store):
    order = Order(total=Decimal("1.10"), colour=Colour.RED)
    messages = [
        SystemMessage("Be brief.", id="s"),
        HumanMessage([{"type": "text", "text": "Hi"}], id="h", mood="glad"),
        AIMessage("", id="a", tool_calls=[{"name": "buy", "args": {"n": 1.5}, "id": "c"}]),
        ToolMessage("Bought", id="t", tool_call_id="c", artifact=order),
    ]
    value = {
        "objects": [
            Parcel(order, messages[0]),
            datetime(2020, 1, 2, tzinfo=UTC),
            {1, 2},
            b"\0\xff",
        ],
        "keys": {1: "one", (2, 3): "pair", "$messages": "text"},
        "numbers": [float("inf"), 2**70, 0.1, True],
        "large": "x" * 10_000,
        "private": [AIMessageChunk("In no conversation", id="p")],
    }
    graph = chain(SessionSaver(store), lambda _: {}, state=Anything)
    await graph.ainvoke({"messages": messages, "value": value}, config())
    for _ in range(3):
        await graph.ainvoke({"messages": []}, config())

    for each in (graph, chain(SessionSaver(store), lambda _: {}, state=Anything)):
        assert (await each.aget_state(config())).values == {"messages": messages, "value": value}
    assert len(await branch(store)) == 4
    entries = await (await store.session("chat")).entries()
    assert str(entries).count("x" * 10_000) == 3  # the input, its write, and the channel


async def test_a_message_that_is_edited_in_place_changes_only_later_checkpoints(store):
    def shout(state):
        state["messages"][0].content += "!"
        state["messages"][0].additional_kwargs["loud"] = True
        return {"messages": [state["messages"][0]]}

    graph = chain(SessionSaver(store), shout)
    for _ in range(2):
        result = await graph.ainvoke(
            {"messages": [HumanMessage("Hi")]}, config(), durability="sync"
        )
    result["messages"][1].response_metadata["mine"] = 1

    history = [s.values["messages"] async for s in graph.aget_state_history(config())]
    assert [texts(each[:1]) for each in history] == [["Hi!!"], *[["Hi!"]] * 3, ["Hi"], []]
    assert history[0][1].response_metadata == history[-2][0].additional_kwargs == {}


def fanning_out(saver):
    def approve(state):
        return {"messages": [AIMessage(f"Approved: {interrupt('May I?')}")]}

    inner = chain(None, echo, approve)
    builder = StateGraph(MessagesState).add_node("inner", inner).add_node("echo", echo)
    builder.add_conditional_edges(START, lambda state: [Send("echo", state), "inner"])
    return builder.compile(checkpointer=saver)


async def test_an_interrupt_in_a_subgraph_resumes_after_a_restart_without_redoing_work(store):
    seen = []
    for new_saver in (lambda: SessionSaver(store), lambda kept=InMemorySaver(): kept):  # noqa: B008
        where = config(user_id="ada")
        await fanning_out(new_saver()).ainvoke({"messages": ["Go on"]}, where)
        graph = fanning_out(new_saver())
        waiting = await graph.aget_state(where, subgraphs=True)
        [inner] = [task.state for task in waiting.tasks if task.state]
        await graph.ainvoke(Command(resume="yes"), where)
        seen.append([without_ids(inner.values), inner.next, await history_of(graph, where)])

    assert seen[0] == seen[1]
    assert await branch(store) == texts((await graph.aget_state(where)).values["messages"])


async def test_the_functional_api_keeps_finished_tasks_across_a_failure(store):
    calls = []

    @task
    def double(number):
        calls.append(number)
        return 2 * number

    @entrypoint(checkpointer=SessionSaver(store))
    def work(number):
        doubled = double(number).result()
        calls.append("after")
        if len(calls) == 2:
            raise ConnectionError
        return doubled

    with pytest.raises(ConnectionError):
        work.invoke(21, config())
    assert work.invoke(None, config()) == 42 and calls == [21, "after", "after"]


async def test_two_processes_can_take_turns_on_one_thread(store):
    graphs = [chain(SessionSaver(store)) for _ in range(2)]
    for turn in range(4):
        result = await graphs[turn % 2].ainvoke({"messages": [str(turn)]}, config())

    assert texts(result["messages"]) == await stored(store) and len(result["messages"]) == 8


async def test_runs_that_race_on_one_thread_each_keep_their_own_state(store):
    graphs = [chain(SessionSaver(store)) for _ in range(3)]
    await graphs[0].ainvoke({"messages": ["Start"]}, config())
    start = (await graphs[0].aget_state(config())).config
    await asyncio.gather(*(g.ainvoke({"messages": [str(n)]}, start) for n, g in enumerate(graphs)))

    ends = [
        s.values["messages"] async for s in graphs[0].aget_state_history(config()) if not s.next
    ]
    assert sorted(texts(each[2:]) for each in ends) == [[], *([n, f"Heard {n}"] for n in "012")]


@pytest.mark.parametrize("state", [Anything, DeltaState])
async def test_a_copy_of_a_checkpoint_has_all_that_its_last_step_wrote(store, state):
    def reply(values):
        return {**echo(values), "value": values["messages"][-1].text * 300}

    graph = chain(SessionSaver(store), reply, state=state)
    for text in ("one", "two"):
        await graph.ainvoke({"messages": [text]}, config())
    original = await graph.aget_state(config())
    copy = await graph.aupdate_state(original.config, None, as_node="__copy__")

    assert (await graph.aget_state(copy)).values == original.values
    assert await branch(store) == ["one", "Heard one", "two", "Heard two"]


async def test_a_reply_whose_blocks_have_no_text_comes_back_exactly(store):
    blocks = [{"type": "reasoning", "reasoning": None}, {"type": "text", "text": None}]
    reply = AIMessage(blocks, id="a")
    await chain(SessionSaver(store), lambda _: {}).ainvoke({"messages": [reply]}, config())

    assert (await chain(SessionSaver(store)).aget_state(config())).values["messages"] == [reply]
