"""A graph's turn and its database's size, with SessionSaver and with LangGraph's own savers.

python -m benchmarks.adapter_langgraph [sqlite] [postgresql] [--quick]

The graph has one node, which replies. Every commit reaches the disk, on all sides.
"""

import argparse
import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing
from itertools import cycle
from typing import Annotated, TypedDict

from benchmarks.timing import databases, endless_messages, race, row, table

# isort: split
import asyncpg
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer

from sessions import Store
from sessions.integrations.langgraph import SessionSaver

THEIRS = {"sqlite": AsyncSqliteSaver, "postgresql": AsyncPostgresSaver}
CONFIG = {"configurable": {"thread_id": "chat"}}
TIMED = 20  # the last turns
TABLES = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


def two(messages):
    return f"{next(messages)['content']} {next(messages)['content']}"


class NoSaver(BaseCheckpointSaver):
    """Hands back the very objects that it was last given: the least that a turn can cost."""

    last = None

    async def aget_tuple(self, config):
        return self.last

    async def aput(self, config, checkpoint, metadata, new_versions):
        named = {"configurable": {**CONFIG["configurable"], "checkpoint_id": checkpoint["id"]}}
        self.last = CheckpointTuple(named, checkpoint, metadata)
        return named

    async def aput_writes(self, *_, **__):
        pass


class Talk:
    def __init__(self, state, saver):
        users, replies = endless_messages("user"), endless_messages("assistant")
        self.turns = cycle([(two(users), two(replies)) for _ in range(300)])
        self.characters = 0

        async def reply(_):
            return {"messages": [AIMessage(self.answer)]}

        builder = StateGraph(state).add_node("reply", reply).add_edge(START, "reply")
        self.graph = builder.compile(checkpointer=saver)

    async def turn(self):
        question, self.answer = next(self.turns)
        self.characters += len(question) + len(self.answer)
        await self.graph.ainvoke({"messages": [("user", question)]}, CONFIG)


async def megabytes(url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            [(size,)] = db.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
    else:
        connection = await asyncpg.connect(url)
        size = await connection.fetchval(TABLES)
        await connection.close()
    return int(size) / 1e6


async def measure(kind, new_url, turns):
    talks, urls = {}, {}
    async with AsyncExitStack() as stack:
        for suffix, state in (("", MessagesState), (", DeltaChannel", DeltaState)):
            name = f"{THEIRS[kind].__name__}{suffix}"
            urls[name] = new_url()
            opening = THEIRS[kind].from_conn_string(urls[name].removeprefix("sqlite:///"))
            await (saver := await stack.enter_async_context(opening)).setup()
            talks[name] = Talk(state, saver)
            urls[name := f"SessionSaver{suffix}"] = new_url()
            talks[name] = Talk(
                state, SessionSaver(await stack.enter_async_context(Store(urls[name])))
            )
        rivals = {name: talk.turn for name, talk in talks.items()}
        rivals["Saving nothing"] = Talk(MessagesState, NoSaver()).turn
        early = await race(rivals, rounds=TIMED, warm_up=2)
        for _ in range(turns - 2 * TIMED - 3):
            await asyncio.gather(*(turn() for turn in rivals.values()))
        late = await race(rivals, rounds=TIMED)
    sizes = {name: await megabytes(url) for name, url in urls.items()}
    theirs = THEIRS[kind].__name__
    text = f"{kind}, {talks[theirs].characters / 1e6:.2f} MB of text"
    table(text, "First turns, ms", f"Turn {turns}, ms", "Times as fast", "MB", "Times smaller")
    for name in rivals:
        size = [sizes[name], sizes[theirs] / sizes[name]] if name in sizes else ["", ""]
        row(
            name,
            early[name].median,
            late[name].median,
            late[theirs].median / late[name].median,
            *size,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(THEIRS))
    parser.add_argument("--quick", action="store_true", help="50 turns in place of 300")
    options = parser.parse_args()
    for kind in options.kinds:
        with databases(kind) as new_url:
            asyncio.run(measure(kind, new_url, 50 if options.quick else 300))
