"""An agent answers from a detail that was compressed away 500 messages earlier.

The model is scripted, so that this runs offline. Like a real one, it sees only the request.
"""

import asyncio
import json
import re

from sessions import Compression, Store, Truncate, recall_tools

QUESTION = "What was the code for the lockbox at the cabin?"


def model(messages, tools):
    """Answers if the request holds the code, and otherwise searches for it."""
    if code := re.search(r"\b\d{4}-[A-Z]\b", json.dumps(messages)):
        return {"role": "assistant", "content": f"The code is {code[0]}."}
    if not tools or messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": "I don't know."}
    search = {"name": "search_history", "arguments": json.dumps({"query": "cabin lockbox code"})}
    return {
        "role": "assistant",
        "tool_calls": [{"id": "call_1", "type": "function", "function": search}],
    }


async def answer(session, tools=None):
    while True:
        context = await session.prepare(budget=4_000, tools=tools)
        reply = model(context.messages, tools)
        await session.append(reply)
        if "tool_calls" not in reply:
            return reply["content"]
        for call in reply["tool_calls"]:
            await session.append(await session.run_tool(call))


async def main():
    compression = Compression(threshold=40, strategy=Truncate())
    async with Store(":memory:", compression=compression) as store:
        session = await store.new_session()
        await session.append(
            {"role": "assistant", "content": "Did the owner say how to open the cabin's lockbox?"},
            {"role": "user", "content": "Yes, it's 4821-K."},
        )
        for day in range(1, 251):
            await session.append(
                {"role": "user", "content": f"Suggest a walk for day {day}."},
                {"role": "assistant", "content": f"Try trail {day}, along the river."},
            )

        await session.append({"role": "user", "content": QUESTION})

        forgetful = await answer(await session.fork())
        print("From the window alone:", forgetful)

        searching = await answer(await session.fork(), recall_tools("openai"))
        print("With the history tools:", searching)

        await session.recall(QUESTION, max_tokens=300)
        reminded = await answer(session)
        print("After recall():", reminded)

        assert "4821-K" not in forgetful
        assert searching == reminded == "The code is 4821-K."


asyncio.run(main())
