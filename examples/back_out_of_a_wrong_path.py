"""An agent tries a fix, finds that it fails, and goes back with only a note of what it learnt."""

import asyncio
import json

from sessions import Session, Store

# What a model would try, and what the tests would say.
ATTEMPTS = {
    "Raise TIMEOUT_SECONDS to 60 in upload.py": "FAILED test_upload: bad checksum at byte 4096",
    "Open the file in binary mode in upload.py": "41 passed",
}


async def attempt(session: Session, change: str) -> bool:
    call = {"name": "edit_and_test", "arguments": json.dumps({"change": change})}
    await session.append(
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": ATTEMPTS[change]},
    )
    await session.update_state({"changes": [*(await session.state())["changes"], change]})
    return "FAILED" not in ATTEMPTS[change]


async def main() -> None:
    async with Store(":memory:") as store:
        session = await store.new_session(state={"changes": []})
        await session.append({"role": "user", "content": "Make test_upload pass."})
        await session.label("before the fix")

        for change in ATTEMPTS:
            if await attempt(session, change):
                break
            # The messages and the state go back. Files and other effects are yours to restore.
            rewind = await session.rewind("before the fix", summarize=True)
            print(f"Backed out of {len(await rewind.abandoned())} messages, which stay in the log.")

        print("\nThe model now sees:")
        for message in (await session.context()).messages:
            print(f"{message['role']}: {message.get('content') or message['tool_calls']}")
        print(f"\nState: {await session.state()}")


asyncio.run(main())
