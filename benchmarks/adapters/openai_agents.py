"""`AgentsSession`, and the SDK's `SQLiteSession` or `SQLAlchemySession`."""

from functools import partial

from agents import Agent, Runner, SQLiteSession
from agents.extensions.memory import SQLAlchemySession
from agents.testing import ScriptedModel, assistant_message
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.adapters import IDS, NEWEST, QUESTIONS, REPLIES, path_of
from benchmarks.timing import support_messages
from sessions import Store
from sessions.integrations.openai_agents import AgentsSession


async def run(session):
    reply = assistant_message(next(REPLIES), item_id=f"msg_{next(IDS)}")
    agent = Agent(name="support", model=ScriptedModel([[reply]]))
    await Runner.run(agent, next(QUESTIONS), session=session)


async def support_items(size):
    """Converted by the library, since the data is in the Chat Completions format."""
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append(*support_messages(size + 1)[1:])
        return (await session.context(format="responses")).messages


async def start(open_session, size):
    await (session := open_session(next(IDS))).add_items(await support_items(size))
    return partial(run, session)


def ours(store):
    return partial(start, partial(AgentsSession, store=store))


async def peer(url, stack):
    limited = {"session_settings": {"limit": NEWEST}}

    def on_sqlite(id):
        stack.callback((session := SQLiteSession(id, path_of(url), **limited)).close)
        return session

    if url.startswith("sqlite"):
        return partial(start, on_sqlite)
    engine = create_async_engine(url.replace("://", "+asyncpg://"))
    stack.push_async_callback(engine.dispose)
    await SQLAlchemySession("tables", engine=engine, create_tables=True).get_items()
    return partial(start, partial(SQLAlchemySession, engine=engine, **limited))
