"""An agent's turn with SessionMiddleware, and with LangGraph's SQL checkpointers.

python -m benchmarks.adapter_langchain [sqlite] [postgresql] [--quick] [--cpu]

Every commit reaches the disk, on both sides, and both save at each step of a run.
"""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from uuid import uuid4

from benchmarks.side_by_side import OURS, main
from benchmarks.timing import after_restart, endless_messages, with_setup

# isort: split
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from sessions import Compression, Store, blocking
from sessions.integrations.langchain import SessionMiddleware

SAVERS = {
    "sqlite": (SqliteSaver, AsyncSqliteSaver),
    "postgresql": (PostgresSaver, AsyncPostgresSaver),
}


class Model(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        call = {"name": "book", "args": {}, "id": f"call-{messages[-1].id}"[:30]}
        reply = AIMessage("Done.", tool_calls=[call] if messages[-1].text == "Book it." else [])
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def book() -> str:
    """Book the flight."""
    return "Booked, in seat 14C."


def history(size):
    users, replies = endless_messages("user"), endless_messages("assistant")
    return convert_to_messages([next(replies if n % 2 else users) for n in range(size - 1)])


async def turn(agent, is_async, messages, thread="chat"):
    arguments = {"messages": messages}, {"configurable": {"thread_id": thread}}
    await (agent.ainvoke(*arguments) if is_async else asyncio.to_thread(agent.invoke, *arguments))


def rival(agent, is_async, text, size):
    """A short session is made anew for each turn, so that it stays short."""

    @with_setup
    async def on_a_new_session():
        await turn(agent, is_async, history(size), thread := uuid4().hex)
        return partial(turn, agent, is_async, [text], thread)

    return on_a_new_session if size < 100 else partial(turn, agent, is_async, [text])


async def measure(kind, new_url, size):
    for is_async, saver_class in enumerate(SAVERS[kind]):
        async with AsyncExitStack() as stack:
            opening = saver_class.from_conn_string(new_url().removeprefix("sqlite:///"))
            if is_async:
                store = await stack.enter_async_context(Store(new_url()))
                saver = await stack.enter_async_context(opening)
                await saver.setup()
            else:
                store = stack.enter_context(blocking.Store(new_url()))
                saver = stack.enter_context(opening)
                saver.setup()
            agents = {
                OURS: create_agent(Model(), [book], middleware=[SessionMiddleware(store)]),
                saver_class.__name__: create_agent(Model(), [book], checkpointer=saver),
            }
            for agent in agents.values():
                await turn(agent, is_async, history(size))
            if is_async:
                rivals = {name: rival(each, True, "Hello.", size) for name, each in agents.items()}
                yield (
                    "ainvoke, after a restart",
                    rivals | {OURS: after_restart(store, rivals[OURS])},
                )
            compressing = SessionMiddleware(store, compression=Compression())
            for job, text, ours in (
                ("a reply", "Hello.", agents[OURS]),
                ("a tool call", "Book it.", agents[OURS]),
                (
                    "ours compressed",
                    "Book it.",
                    create_agent(Model(), [book], middleware=[compressing]),
                ),
            ):
                rivals = agents | {OURS: ours}
                yield (
                    f"{'ainvoke' if is_async else 'invoke'}, {job}",
                    {name: rival(each, is_async, text, size) for name, each in rivals.items()},
                )


if __name__ == "__main__":
    main(__doc__, measure, rounds=(60, 21))
