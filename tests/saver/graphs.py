"""Small graphs, and a view of a thread's history that can be compared between savers."""

import operator
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer, snapshot_frequency=5)]


class StateWithoutIds(TypedDict):
    messages: Annotated[list, operator.add]


def config(thread="chat", **more):
    return {"configurable": {"thread_id": thread, **more}}


def echo(state):
    return {"messages": [AIMessage(f"Heard {state['messages'][-1].text}")]}


def chain(saver, *nodes, state=MessagesState):
    named = [(f"node{n}", node) for n, node in enumerate(nodes or [echo])]
    builder = StateGraph(state)
    for name, node in named:
        builder.add_node(name, node, input_schema=state)
    for before, (name, _) in zip([START, *dict(named)], named, strict=False):
        builder.add_edge(before, name)
    return builder.compile(checkpointer=saver)


def texts(messages):
    return [message.text for message in messages]


async def stored(store, thread="chat"):
    """The text of every message in the log, on any branch."""
    events = await (await store.session(thread)).events()
    return [event.message.text for event in events if event.kind == "message"]


async def branch(store, thread="chat"):
    return texts(await (await store.session(thread)).history())


def without_ids(value):
    if isinstance(value, BaseMessage):
        return type(value), value.model_dump(exclude={"id"})
    if isinstance(value, dict):
        return {key: without_ids(inner) for key, inner in value.items()}
    return [without_ids(inner) for inner in value] if isinstance(value, list) else value


async def history_of(graph, where=None):
    return [
        without_ids([s.values, s.next, s.metadata["step"], [[t.name, t.result] for t in s.tasks]])
        async for s in graph.aget_state_history(where or config())
    ]
