"""Fit a plain list of messages to a token budget, with no database.

A support chat has grown past its budget. Each strategy makes a valid request of it, in which every
tool call still has its result.
"""

import asyncio
import json

from sessions import compile_budget

TRACK = {
    "name": "track",
    "description": "Finds a parcel.",
    "parameters": {"type": "object", "properties": {"parcel": {"type": "integer"}}},
}


def support_chat() -> list[dict]:
    messages = [
        {"role": "system", "content": "You help customers with their deliveries."},
        {"role": "user", "content": "My order is A-48213. Never leave parcels with a neighbour."},
        {"role": "assistant", "content": "Noted."},
    ]
    for parcel in range(1, 31):
        function = {"name": "track", "arguments": json.dumps({"parcel": parcel})}
        call = {"id": f"call_{parcel}", "type": "function", "function": function}
        messages += [
            {"role": "user", "content": f"Where is parcel {parcel}?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": '{"status": "in transit"}'},
            {"role": "assistant", "content": "It is on its way."},
        ]
    return [*messages, {"role": "user", "content": "What was my order number again?"}]


async def main() -> None:
    messages = support_chat()
    print(f"{len(messages)} messages, a budget of 1,500 tokens, and 300 of those for the reply\n")
    for strategy in ("drop-oldest", "sliding-window", "summarize"):
        compiled = await compile_budget(
            messages,
            budget=1_500,
            reserve_for_output=300,
            tools=[{"type": "function", "function": TRACK}],
            strategy=strategy,
            keep_recent=3,
        )
        request = compiled.request()  # client.chat.completions.create(model=..., **request)
        order = "kept" if "A-48213" in json.dumps(request) else "lost"
        print(
            f"{strategy:15} {compiled.tokens.total:5,} tokens, "
            f"{len(compiled.dropped):3} messages dropped, order number {order}"
        )
    print("\nThe summary begins:", *compiled.key_points[:3], sep="\n  ")


if __name__ == "__main__":
    asyncio.run(main())
