"""An agent of the OpenAI Agents SDK moves from SQLiteSession, is compressed, and is rewound.

The model is scripted, so that this runs offline.
"""

import asyncio

from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from sessions import Compression, Store
from sessions.integrations.openai_agents import (
    AgentsSession,
    import_sqlite_sessions,
    within_budget,
)

CONFIG = RunConfig(call_model_input_filter=within_budget(8_000), tracing_disabled=True)


@function_tool
def track(order: int) -> str:
    """Where an order is."""
    return f"Order {order} is in the Leeds depot."


async def ask(order, session):
    """Returns what the model was sent first."""
    model = ScriptedModel(
        [
            [function_call("track", {"order": order}, call_id=f"call_{order}")],
            [assistant_message("It is on its way.", item_id=f"msg_{order}")],
        ]
    )
    agent = Agent(name="Support", model=model, tools=[track])
    await Runner.run(agent, f"Where is order {order}?", session=session, run_config=CONFIG)
    return model.first_call.input


async def main():
    old = SQLiteSession("chat-1", "old.db")
    await ask(48213, old)
    old.close()

    async with Store("chat.db", compression=Compression(threshold=12)) as store:
        print(await import_sqlite_sessions("old.db", store, owner=lambda id: "user-1"))
        session = AgentsSession("chat-1", store, user_id="user-1")
        for order in range(48214, 48220):
            sent = await ask(order, session)
        print(f"The seventh turn sent {len(sent)} items, starting with:\n{sent[0]['content']}")

        await (await session.open()).rewind(undo=6)
        sent = await ask(50000, session)
        print(f"\nAfter the rewind it sent {len(sent)}, starting with:\n{sent[0]['content']}")


asyncio.run(main())
