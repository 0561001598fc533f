"""`SessionHistory`, and the SQL stores of Pydantic AI Harness.

That package pins another version of Pydantic AI, so no extra installs it. Use
`pip install --no-deps pydantic-ai-harness==0.81.0`.
"""

from functools import partial

import asyncpg
from pydantic_ai import Agent, Conversation, ModelRequest, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from benchmarks.adapters import IDS, NEWEST, QUESTIONS, REPLIES, path_of
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory


async def reply(*_):
    return ModelResponse([TextPart(next(REPLIES))])


async def start(conversations, run, size):
    messages = []
    for _ in range(size // 2):
        messages += [ModelRequest.user_text_prompt(next(QUESTIONS)), await reply()]
    await conversations.save(Conversation(conversation_id=(id := next(IDS)), messages=messages))
    return partial(run, id)


def ours(store):
    agent = Agent(FunctionModel(reply), capabilities=[SessionHistory(store)])

    async def run(id):
        await agent.run(next(QUESTIONS), conversation_id=id)

    return partial(start, SessionConversationStore(store), run)


async def peer(url, stack):
    from pydantic_ai_harness import conversation_store as harness

    agent = Agent(FunctionModel(reply))
    if url.startswith("sqlite"):
        conversations = harness.SqliteConversationStore(database=path_of(url))
    else:
        pool = await stack.enter_async_context(asyncpg.create_pool(url, min_size=2))
        conversations = harness.PostgresConversationStore(pool)

    async def run(id):
        conversation = await conversations.load(id, limit=NEWEST)
        await conversations.save(await agent.run(next(QUESTIONS), conversation=conversation))

    return partial(start, conversations, run)
