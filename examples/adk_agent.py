"""A Google ADK agent whose history is compressed, outlives a restart and is rewound."""

import asyncio

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.genai.types import ModelContent, Part, UserContent

from sessions import Compression, Store
from sessions.integrations.adk import SessionService

CHAT = {"user_id": "ada", "session_id": "chat"}


class OfflineModel(BaseLlm):
    """Stands in for a name such as "gemini-2.5-flash"."""

    model: str = "offline"

    async def generate_content_async(self, llm_request, stream=False):
        contents = llm_request.contents
        if (text := contents[-1].parts[0].text or "").startswith("Track"):
            part = Part.from_function_call(name="track", args={"parcel": text.split()[-1]})
        else:
            knows = "holds" if "ZX-4471" in str(contents) else "lacks"
            part = Part(text=f"My request has {len(contents)} messages, and {knows} your code.")
        usage = {"prompt_token_count": 0, "candidates_token_count": 0}
        yield LlmResponse(content=ModelContent([part]), usage_metadata=usage)


def track(parcel: str) -> dict:
    """Find a parcel."""
    return {"status": f"{parcel} left the depot this morning."}


def start(store):
    agent = LlmAgent(name="clerk", model=OfflineModel(), tools=[track])
    service = SessionService(store)  # in place of DatabaseSessionService(...)
    return Runner(app_name="depot", agent=agent, session_service=service, auto_create_session=True)


async def say(runner, text):
    events = [event async for event in runner.run_async(**CHAT, new_message=UserContent(text))]
    print(f"{text:<28} {events[-1].content.parts[0].text}")
    return events[-1].invocation_id


async def main():
    async with Store("chat.db", compression=Compression(threshold=12)) as store:
        runner = start(store)
        await say(runner, "My booking code is ZX-4471.")
        turns = [await say(runner, f"Track P-{number}") for number in range(1, 7)]

    async with Store("chat.db", compression=Compression(threshold=12)) as store:
        runner = start(store)
        await say(runner, "After a restart?")
        await runner.rewind_async(**CHAT, rewind_before_invocation_id=turns[0])
        await say(runner, "After a rewind?")


asyncio.run(main())
