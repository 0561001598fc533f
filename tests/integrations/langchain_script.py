"""A LangChain agent with a scripted model, called sync or async."""

import asyncio

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool


class Model(BaseChatModel):
    """Plays `script`, and then calls `track` for all the parcels that the user names."""

    requests: list = []  # noqa: RUF012 - pydantic copies it
    script: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.requests.append(messages)
        words = messages[-1].text.split() if messages[-1].type == "human" else []
        calls = [
            call(word, id=f"call-{len(self.requests)}-{n}")
            for n, word in enumerate(words)
            if word.startswith("P-")
        ]
        reply = AIMessage("" if calls else "Done.", tool_calls=calls)
        reply = self.script.pop(0) if self.script else reply
        if isinstance(reply, Exception):
            raise reply
        return ChatResult(generations=[ChatGeneration(message=reply)])


def call(parcel, *, id, name="track"):
    return {"name": name, "args": {"parcel": parcel}, "id": id}


@tool
def track(parcel: str) -> str:
    """Find a parcel."""
    if parcel.endswith("crash"):
        raise RuntimeError("The depot is down.")
    scans = 400 if parcel.endswith("long") else 1
    return " ".join(f"{parcel} was scanned at gate {n}." for n in range(scans))


class Chat:
    def __init__(self, *middleware, is_async=True, script=(), tools=(track,), **options):
        self.model, self.is_async = Model(script=list(script)), is_async
        self.agent = create_agent(self.model, tools, middleware=middleware, **options)

    async def run(self, input, *, context=None, **configurable):
        config = {"configurable": {"thread_id": "chat", **configurable}}
        if self.is_async:
            return await self.agent.ainvoke(input, config, context=context)
        return await asyncio.to_thread(self.agent.invoke, input, config, context=context)

    async def say(self, *messages, **options):
        given = [HumanMessage(each) if isinstance(each, str) else each for each in messages]
        return await self.run({"messages": given}, **options)

    @property
    def sent(self):
        return self.model.requests[-1]

    @property
    def texts(self):
        return [message.text for message in self.sent]
