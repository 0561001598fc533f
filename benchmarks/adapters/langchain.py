"""`SessionMiddleware`, and LangGraph's checkpointers, under an agent that calls one tool."""

from functools import partial

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from benchmarks.adapters import IDS, QUESTIONS, REPLIES
from benchmarks.adapters.langgraph import checkpointer
from sessions.integrations.langchain import SessionMiddleware


class Model(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        call = {"name": "book", "args": {}, "id": f"call-{next(IDS)}"}
        reply = AIMessage(next(REPLIES), tool_calls=[] if messages[-1].type == "tool" else [call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def book() -> str:
    """Book the flight."""
    return "Booked, in seat 14C."


async def start(agent, size):
    config = {"configurable": {"thread_id": next(IDS)}}

    async def run(*earlier):
        await agent.ainvoke({"messages": [*earlier, HumanMessage(next(QUESTIONS))]}, config)

    turns = ((HumanMessage(next(QUESTIONS)), AIMessage(next(REPLIES))) for _ in range(size // 2))
    await run(*(message for turn in turns for message in turn))
    return run


def ours(store):
    return partial(start, create_agent(Model(), [book], middleware=[SessionMiddleware(store)]))


async def peer(url, stack):
    saver = await checkpointer(url, stack)
    return partial(start, create_agent(Model(), [book], checkpointer=saver))
