"""Each framework under its real runner, behind one interface, with only the model scripted.

`say(text, *script)` runs a turn. Each step of the script answers one request: a text, a list of
pages for the tool `read`, or an exception. A new object is a restart.
"""

from itertools import count

import agents
import pydantic_ai as pai
from agents.testing import ScriptedModel, assistant_message, function_call
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.genai.types import Content, FunctionCall, Part
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.models.function import FunctionModel

from sessions.integrations.adk import SessionPlugin, SessionService
from sessions.integrations.langchain import SessionMiddleware
from sessions.integrations.langgraph import SessionSaver
from sessions.integrations.openai_agents import AgentsSession, within_budget
from sessions.integrations.pydantic_ai import SessionHistory

_ids = count()


def page_text(page):
    lines = (f"Line {n} of page {page} is about the freight charges." for n in range(40))
    return f"Page {page} has invoice INV-{7000 + page}.\n" + "\n".join(lines)


class Framework:
    def __init__(self, store, *, budget=None, chat="chat", user="ada"):
        self.store, self.budget, self.chat, self.user = store, budget, chat, user
        self.session_id = chat
        self.requests = []  # each is a list of texts, one for each of its messages
        self.during_tool = None

        async def read(page: int) -> str:
            """Read a page."""
            return await self.during_tool(page) if self.during_tool else page_text(page)

        self.read = read

    async def say(self, text, *script):
        self.script = list(script or ["Fine."])
        await self.run(text)

    async def session(self):
        return await self.store.session(self.session_id)

    async def said(self):
        return [each.text for each in await (await self.session()).history() if each.text]

    def answer(self, request):
        """A text, or each call's id and arguments."""
        self.requests.append(list(map(str, request)))
        if isinstance(step := self.script.pop(0), Exception):
            raise step
        return step if isinstance(step, str) else [(f"c{next(_ids)}", {"page": n}) for n in step]


class OpenAIAgents(Framework):
    async def run(self, given):
        framework = self

        class Model(ScriptedModel):
            async def get_response(self, system_instructions, input, *rest, **options):
                step = framework.answer(input)
                if isinstance(step, str):
                    output = [assistant_message(step, item_id=f"msg_{next(_ids)}")]
                else:
                    output = [
                        function_call("read", a, call_id=id, item_id=f"fc_{id}") for id, a in step
                    ]
                return await ScriptedModel([output]).get_response(
                    system_instructions, input, *rest, **options
                )

        session = AgentsSession(self.chat, self.store, user_id=self.user)
        tools = [agents.function_tool(self.read, failure_error_function=None)]
        model = session.recovering(Model([]))
        agent = agents.Agent(name="clerk", instructions="Be exact.", model=model, tools=tools)
        config = agents.RunConfig(call_model_input_filter=within_budget(self.budget))
        await agents.Runner.run(agent, given, session=session, run_config=config, max_turns=200)


class Adk(Framework):
    def __init__(self, store, **options):
        super().__init__(store, **options)
        self.session_id = f"depot/{self.user}/{self.chat}"
        self.service = SessionService(store, budget=self.budget)

    def agent(self, name="clerk"):
        framework = self

        class Model(BaseLlm):
            async def generate_content_async(self, llm_request, stream=False):
                step = framework.answer(
                    c.model_dump(exclude_none=True) for c in llm_request.contents
                )
                if isinstance(step, str):
                    parts = [Part(text=step)]
                else:
                    parts = [Part(function_call=FunctionCall(name="read", args=a)) for _, a in step]
                yield LlmResponse(content=Content(role="model", parts=parts))

        return LlmAgent(
            name=name, model=Model(model="scripted"), instruction="Be exact.", tools=[self.read]
        )

    async def run(self, text, agent=None):
        app = App(
            name="depot", root_agent=agent or self.agent(), plugins=[SessionPlugin(self.service)]
        )
        runner = Runner(app=app, session_service=self.service, auto_create_session=True)
        message = Content(role="user", parts=[Part(text=text)])
        async for _ in runner.run_async(
            user_id=self.user, session_id=self.chat, new_message=message
        ):
            pass


class LangChain(Framework):
    def __init__(self, store, **options):
        super().__init__(store, **options)
        framework = self

        class Model(BaseChatModel):
            @property
            def _llm_type(self):
                return "scripted"

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                step = framework.answer(
                    (m.type, m.content, getattr(m, "tool_calls", "")) for m in messages
                )
                if isinstance(step, str):
                    reply = AIMessage(step)
                else:
                    reply = AIMessage(
                        "", tool_calls=[{"name": "read", "args": a, "id": id} for id, a in step]
                    )
                return ChatResult(generations=[ChatGeneration(message=reply)])

        self.graph = self.build(Model())

    def build(self, model):
        middleware = SessionMiddleware(self.store, session_id=self.chat, budget=self.budget)
        return create_agent(model, [self.read], system_prompt="Be exact.", middleware=[middleware])

    async def run(self, given):
        config = {
            "configurable": {"thread_id": self.chat, "user_id": self.user},
            "recursion_limit": 999,
        }
        await self.graph.ainvoke({"messages": given}, config)


class LangGraph(LangChain):
    def build(self, model):
        saver = SessionSaver(self.store, budget=self.budget)

        async def ask(state):
            options = {"system_prompt": "Be exact.", "tools": [self.read], "model": model}
            return {
                "messages": [
                    await model.ainvoke(await saver.acontext(state["messages"], **options))
                ]
            }

        async def reply(state):
            try:
                return await ask(state)
            except Exception as error:
                if not await saver.arecover(error):
                    raise
            return await ask(state)

        builder = StateGraph(MessagesState).add_node(reply).add_node(ToolNode([self.read]))
        builder.add_edge(START, "reply").add_edge("tools", "reply")
        return builder.add_conditional_edges("reply", tools_condition).compile(saver)


class LangChainWithSaver(LangChain):
    def build(self, model):
        middleware = SessionMiddleware(self.store, budget=self.budget)
        options = {"middleware": [middleware], "checkpointer": SessionSaver(self.store)}
        return create_agent(model, [self.read], system_prompt="Be exact.", **options)


class PydanticAI(Framework):
    async def run(self, given):
        async def model(messages, _):
            parts = [part for message in messages for part in message.parts]
            step = self.answer((p.part_kind, getattr(p, "content", None) or p.args) for p in parts)
            if isinstance(step, str):
                return pai.ModelResponse([pai.TextPart(step)])
            return pai.ModelResponse([pai.ToolCallPart("read", a, id) for id, a in step])

        history = None
        if isinstance(given, list):
            *earlier, given = (each["content"] for each in given)
            history = [
                pai.ModelResponse([pai.TextPart(text)])
                if at % 2
                else pai.ModelRequest.user_text_prompt(text)
                for at, text in enumerate(earlier)
            ]
        capabilities = [SessionHistory(self.store, budget=self.budget)]
        agent = pai.Agent(
            FunctionModel(model),
            instructions="Be exact.",
            tools=[self.read],
            capabilities=capabilities,
        )
        await agent.run(
            given,
            message_history=history or None,
            conversation_id=self.chat,
            user_id=self.user,
            usage_limits=pai.UsageLimits(request_limit=None),
        )


FRAMEWORKS = [OpenAIAgents, Adk, LangChain, LangGraph, LangChainWithSaver, PydanticAI]
