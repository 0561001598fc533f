"""A LangChain agent whose history is compressed, outlives a restart and is rewound."""

from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from sessions import Compression
from sessions.blocking import Store
from sessions.integrations.langchain import SessionMiddleware

CONFIG = {"configurable": {"thread_id": "chat", "user_id": "ada"}}


class OfflineModel(BaseChatModel):
    """Stands in for a name such as "openai:gpt-4o"."""

    @property
    def _llm_type(self):
        return "offline"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        if (text := messages[-1].text).startswith("Track"):
            call = {"name": "track", "args": {"parcel": text.split()[-1]}, "id": uuid4().hex}
            reply = AIMessage("", tool_calls=[call])
        else:
            knows = "holds" if "ZX-4471" in str(messages) else "lacks"
            reply = AIMessage(f"My request has {len(messages)} messages, and {knows} your code.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def track(parcel: str) -> str:
    """Find a parcel."""
    return f"{parcel} left the depot this morning."


def start(store):
    return create_agent(OfflineModel(), [track], middleware=[SessionMiddleware(store)])


def say(agent, text):
    print(f"{text:<28} {agent.invoke({'messages': [text]}, CONFIG)['messages'][-1].text}")


with Store("chat.db", compression=Compression(threshold=12)) as store:
    agent = start(store)
    say(agent, "My booking code is ZX-4471.")
    for number in range(1, 7):
        say(agent, f"Track P-{number}")

with Store("chat.db", compression=Compression(threshold=12)) as store:
    agent = start(store)
    say(agent, "After a restart?")
    store.session("chat").rewind(undo=7)
    say(agent, "After a rewind?")
