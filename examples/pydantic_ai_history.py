"""A Pydantic AI agent gets a history that is durable, compressed and rewindable.

The model is scripted, so that this runs offline.
"""

import asyncio

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sessions import Compression, Store
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory


def model(messages, info):
    """Looks the order up, and then says what it was sent."""
    last = messages[-1].parts[-1]
    if last.part_kind == "user-prompt":
        return ModelResponse([ToolCallPart("track", {"order": int(last.content.split()[-1])})])
    opening = messages[0].parts[0].content
    return ModelResponse(
        [TextPart(f"I was sent {len(messages)} messages. First:\n{opening}"[:160])]
    )


def track(order: int) -> str:
    """Where an order is."""
    return f"Order {order} is in the Leeds depot."


async def main():
    async with Store("chat.db", compression=Compression(threshold=12)) as store:
        history = SessionHistory(store, budget=8_000)
        agent = Agent(FunctionModel(model), tools=[track], capabilities=[history])
        whose = {"conversation_id": "chat-1", "user_id": "user-1"}
        for order in range(48213, 48219):
            result = await agent.run(f"Please find order {order}", **whose)
        print(result.output)
        stored = await SessionConversationStore(store).load("chat-1", scope="user-1")
        print(f"\nAll {len(stored.messages)} messages are still stored.")

        await (await store.session("chat-1")).rewind(undo=5)
        print("\nAfter the rewind:", (await agent.run("Please find order 50000", **whose)).output)


asyncio.run(main())
