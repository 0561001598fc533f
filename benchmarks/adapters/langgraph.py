"""`SessionSaver`, and LangGraph's own checkpointers, under a graph of one node that replies."""

from functools import partial
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer

from benchmarks.adapters import IDS, QUESTIONS, REPLIES, path_of
from sessions.integrations.langgraph import SessionSaver


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


async def checkpointer(url, stack):
    kind = AsyncSqliteSaver if url.startswith("sqlite") else AsyncPostgresSaver
    saver = await stack.enter_async_context(kind.from_conn_string(path_of(url)))
    await saver.setup()
    return saver


async def reply(_):
    return {"messages": [AIMessage(f"{next(REPLIES)} {next(REPLIES)}")]}


async def start(state, saver, size):
    """Turn by turn, since each leaves checkpoints."""
    graph = StateGraph(state).add_node(reply).add_edge(START, "reply").compile(saver)
    config = {"configurable": {"thread_id": next(IDS)}}

    async def run():
        question = f"{next(QUESTIONS)} {next(QUESTIONS)}"
        await graph.ainvoke({"messages": [("user", question)]}, config)

    for _ in range(size // 2):
        await run()
    return run


def ours(store):
    return partial(start, MessagesState, SessionSaver(store))


async def peer(url, stack):
    return partial(start, MessagesState, await checkpointer(url, stack))


async def peer_with_deltas(url, stack):
    return partial(start, DeltaState, await checkpointer(url, stack))
