"""An agent in each framework, under its real runner, with a new secret in all that is said.

In a turn the model reasons and calls two tools. `track` runs at once and `pay` waits for an
approval. Once that is given, the model replies. `during_tool` is awaited inside `track`.
"""

from itertools import count

import agents
import pydantic_ai as pai
from agents.testing import ScriptedModel, assistant_message, function_call
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.tools import FunctionTool, ToolContext
from google.genai.types import Content, FunctionCall, FunctionResponse, Part
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai.types.responses import ResponseReasoningItem
from pydantic_ai.models.function import FunctionModel

from sessions.integrations.adk import SessionService
from sessions.integrations.langchain import SessionMiddleware, to_langchain
from sessions.integrations.langgraph import SessionSaver
from sessions.integrations.openai_agents import AgentsSession
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory
from tests.integrations import langchain_script
from tests.integrations.adk_script import KEYS, said


class SecretAgent:
    session_id = "chat"

    def __init__(self, store):
        self.store, self.secrets, self.requests = store, [], []
        self.during_tool, self._ids = None, count()

    def secret(self, kind):
        self.secrets.append(f"{kind}{7919 * (len(self.secrets) + 1000)}Q")
        return self.secrets[-1]

    def new_id(self, kind):
        return f"{kind}_{next(self._ids)}"

    async def tracked(self):
        if hook := self.during_tool:
            self.during_tool = None
            await hook()
        return f"It is at gate {self.secret('RESULT')}."

    def question(self):
        return f"Remember that my code is {self.secret('USER')}."

    def reply(self):
        return f"Your receipt is {self.secret('REPLY')}."

    async def turn(self):
        await self.approve(await self.ask())

    def start_again(self):
        """After its session was deleted."""


class OpenAIAgents(SecretAgent):
    def __init__(self, store):
        super().__init__(store)
        self.session = AgentsSession("chat", store, user_id="ada")

    async def ask(self):
        @agents.function_tool
        async def track(parcel: str) -> str:
            return await self.tracked()

        @agents.function_tool(needs_approval=True)
        async def pay(card: str) -> str:
            return self.secret("PAID")

        thought = {"type": "summary_text", "text": self.secret("THOUGHT")}
        first = [ResponseReasoningItem(id=self.new_id("rs"), type="reasoning", summary=[thought])]
        for name, key in ("track", "parcel"), ("pay", "card"):
            ids = {"call_id": self.new_id("call"), "item_id": self.new_id("fc")}
            first.append(function_call(name, {key: self.secret(key.upper())}, **ids))
        agent = agents.Agent(name="clerk", model=ScriptedModel([first]), tools=[track, pay])
        return agent, await self._run(agent, self.question())

    async def approve(self, waiting):
        agent, result = waiting
        state = result.to_state()
        state.approve(result.interruptions[0])
        agent.model = ScriptedModel([[assistant_message(self.reply(), item_id=self.new_id("msg"))]])
        await self._run(agent, state)

    async def _run(self, agent, given):
        result = await agents.Runner.run(agent, given, session=self.session)
        self.requests += [str(call.input) for call in agent.model.calls]
        return result

    async def reads(self):
        session = AgentsSession("chat", self.store, user_id="ada")
        return await session.get_items(), await session.get_items(limit=1_000)

    def start_again(self):
        self.session = AgentsSession("chat", self.store, user_id="ada")


class Adk(SecretAgent):
    session_id = "depot/ada/chat"

    def __init__(self, store):
        super().__init__(store)
        script = self

        class Model(BaseLlm):
            async def generate_content_async(self, llm_request, stream=False):
                script.requests.append(str([each.model_dump() for each in llm_request.contents]))
                yield LlmResponse(content=Content(role="model", parts=script.next_parts()))

        async def track(parcel: str, tool_context: ToolContext) -> dict:
            """Find a parcel."""
            tool_context.state["last"] = self.secret("STATE")
            return {"route": await self.tracked()}

        def pay(card: str) -> dict:
            """Pay for it."""
            return {"paid": self.secret("PAID")}

        self.service = SessionService(store)
        tools = [track, FunctionTool(pay, require_confirmation=True)]
        agent = LlmAgent(name="clerk", model=Model(model="scripted"), tools=tools)
        self.runner = Runner(
            app_name="depot", agent=agent, session_service=self.service, auto_create_session=True
        )

    async def ask(self):
        self.next_parts = lambda: [
            Part(text=self.secret("THOUGHT"), thought=True),
            Part(function_call=FunctionCall(name="track", args={"parcel": self.secret("PARCEL")})),
            Part(function_call=FunctionCall(name="pay", args={"card": self.secret("CARD")})),
        ]
        events = await self._run(said(self.question()))
        calls = [call for event in events for call in event.get_function_calls()]
        return next(call for call in calls if call.name == "adk_request_confirmation")

    async def approve(self, call):
        self.next_parts = lambda: [Part(text=self.reply())]
        answer = {"confirmed": True, "payload": self.secret("APPROVAL")}
        response = FunctionResponse(id=call.id, name=call.name, response=answer)
        await self._run(Content(role="user", parts=[Part(function_response=response)]))

    async def _run(self, message):
        run = self.runner.run_async(user_id="ada", session_id="chat", new_message=message)
        return [event async for event in run]

    async def reads(self):
        listed = await self.service.list_sessions(app_name="depot")
        found = [await self.service.get_session(**KEYS), *listed.sessions]
        return [session.model_dump() for session in found if session]


class LangChain(SecretAgent):
    """Approvals need a checkpointer. It keeps its own copy, so each turn gets a new one."""

    def __init__(self, store):
        super().__init__(store)
        self.middleware = SessionMiddleware(store, user_id="ada")

    def checkpointer(self):
        return InMemorySaver()

    async def ask(self):
        async def track(parcel: str) -> str:
            """Find a parcel."""
            return await self.tracked()

        async def pay(card: str) -> str:
            """Pay for it."""
            return self.secret("PAID")

        thought = {"type": "thinking", "thinking": self.secret("THOUGHT"), "signature": "c2ln"}
        script = []
        for name, key in ("track", "parcel"), ("pay", "card"):
            call = {"name": name, "args": {key: self.secret(key.upper())}, "id": self.new_id("c")}
            script.append(AIMessage([thought] if name == "track" else "", tool_calls=[call]))
        chat = langchain_script.Chat(
            self.middleware,
            HumanInTheLoopMiddleware({"pay": True}),
            script=script,
            tools=[track, pay],
            checkpointer=self.checkpointer(),
        )
        await self._run(chat, {"messages": [self.question()]})
        return chat

    async def approve(self, chat):
        chat.model.script.append(AIMessage(self.reply()))
        await self._run(chat, Command(resume={"decisions": [{"type": "approve"}]}))

    async def _run(self, chat, given):
        chat.model.requests.clear()
        await chat.run(given)
        self.requests += map(str, chat.model.requests)

    async def reads(self):
        return to_langchain(await (await self.store.session("chat", create=True)).history())


class LangGraph(LangChain):
    """The same agent, with every checkpoint in the session."""

    def __init__(self, store):
        super().__init__(store)
        self.saver = SessionSaver(store, user_id="ada")

    def checkpointer(self):
        return self.saver

    async def reads(self):
        return [
            each
            async for each in self.saver.alist({"configurable": {"thread_id": "chat"}}, limit=20)
        ]


class PydanticAI(SecretAgent):
    def __init__(self, store):
        super().__init__(store)

        async def model(messages, info):
            self.requests.append(str(messages))
            return pai.ModelResponse(self.next_parts())

        async def track(parcel: str) -> str:
            return await self.tracked()

        async def pay(ctx: pai.RunContext, card: str) -> str:
            if not ctx.tool_call_approved:
                raise pai.ApprovalRequired({"card": card, "note": self.secret("APPROVAL")})
            return self.secret("PAID")

        self.conversations = SessionConversationStore(store)
        self.agent = pai.Agent(
            FunctionModel(model),
            tools=[track, pay],
            output_type=[str, pai.DeferredToolRequests],
            capabilities=[SessionHistory(store)],
        )

    async def ask(self):
        self.next_parts = lambda: [
            pai.ThinkingPart(self.secret("THOUGHT")),
            pai.ToolCallPart("track", {"parcel": self.secret("PARCEL")}, self.new_id("call")),
            pai.ToolCallPart("pay", {"card": self.secret("CARD")}, self.new_id("call")),
        ]
        return (await self.agent.run(self.question(), conversation_id="chat", user_id="ada")).output

    async def approve(self, waiting):
        self.next_parts = lambda: [pai.TextPart(self.reply())]
        results = waiting.build_results(approve_all=True)
        await self.agent.run(conversation_id="chat", user_id="ada", deferred_tool_results=results)

    async def reads(self):
        return await self.conversations.load("chat"), await self.conversations.list_conversations()


AGENTS = [OpenAIAgents, Adk, LangChain, LangGraph, PydanticAI]
