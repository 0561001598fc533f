"""The fastest other stores, each used in its fastest way."""

import uuid
from contextlib import asynccontextmanager

import psycopg
from agents import SQLiteSession
from agents.extensions.memory import SQLAlchemySession
from langchain_core.messages import convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_postgres import PostgresChatMessageHistory
from sqlalchemy.ext.asyncio import create_async_engine

CONNECTIONS = 16


def trim(messages, budget):
    """LangChain's trimmer, on its own message objects."""
    return trim_messages(
        messages, max_tokens=budget, strategy="last", token_counter=count_tokens_approximately
    )


class AgentsPeer:
    """A session of the OpenAI Agents SDK, which stores any dict."""

    def __init__(self, session):
        self.append, self.read = session.add_items, session.get_items

    def convert(self, messages):
        return messages

    async def context(self, budget, limit):
        return trim(convert_to_messages(await self.read(limit)), budget)


class LangChainPeer:
    """LangChain's PostgreSQL history. It always reads every message, whatever the limit."""

    def __init__(self, history):
        self.append, self._history = history.aadd_messages, history

    def convert(self, messages):
        return convert_to_messages(messages)

    async def read(self, limit):
        return await self._history.aget_messages()

    async def context(self, budget, limit):
        return trim(await self.read(limit), budget)


@asynccontextmanager
async def sqlite_peers(new_database):
    """Yields, by each peer's name, a function from a session's id to that peer."""
    path, opened = new_database().removeprefix("sqlite:///"), []

    def agents(id):
        opened.append(SQLiteSession(id, path))
        return AgentsPeer(opened[-1])

    yield {"SQLiteSession": agents}
    for session in opened:
        session.close()


@asynccontextmanager
async def postgresql_peers(new_database):
    url = new_database()
    engine = create_async_engine(url.replace("://", "+asyncpg://"), pool_size=CONNECTIONS)
    await SQLAlchemySession("tables", engine=engine, create_tables=True).get_items()
    pool = [await psycopg.AsyncConnection.connect(url, autocommit=True) for _ in range(CONNECTIONS)]
    await PostgresChatMessageHistory.acreate_tables(pool[0], "history")

    def langchain(id):
        pool.append(pool.pop(0))  # sessions take the connections in rotation
        name = str(uuid.uuid5(uuid.NAMESPACE_OID, id))
        return LangChainPeer(PostgresChatMessageHistory("history", name, async_connection=pool[0]))

    yield {
        "SQLAlchemySession": lambda id: AgentsPeer(SQLAlchemySession(id, engine=engine)),
        "langchain-postgres": langchain,
    }
    await engine.dispose()
    for connection in pool:
        await connection.close()


BY_DATABASE = {"sqlite": sqlite_peers, "postgresql": postgresql_peers}
