"""The middleware. Each sync hook runs the same coroutine as its async twin."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain_core.messages import HumanMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from sessions import Compression, Estimate, InvalidArgument, Session, Store, blocking
from sessions.integrations.langchain import saving
from sessions.integrations.langchain.window import shown_by

T = TypeVar("T")
Name = str | Callable[[Any], str | None] | None  # a function is given the run's `context`

_FRAMING = 4  # tokens around the system prompt


class SessionMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Saves an agent's messages in a session, and sends the model that session's context.

    The session is the config's `thread_id`, and its owner must be the config's `user_id`, even if
    there is none. `session_id`, `user_id` and a tenant's `namespace` may instead be given here, as
    strings or as functions of the run's `context`. `budget` bounds every request's tokens.
    """

    def __init__(
        self,
        store: Store | blocking.Store,
        *,
        session_id: Name = None,
        user_id: Name = None,
        namespace: Name = None,
        agent_id: str | None = None,
        compression: Compression | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
    ) -> None:
        self._store = store.aio if isinstance(store, blocking.Store) else store
        if not isinstance(self._store, Store):
            raise InvalidArgument(
                f"SessionMiddleware takes a Store, not {type(store).__name__}. Write "
                "SessionMiddleware(Store(path_or_url))."
            )
        self._session_id, self._user_id, self._namespace = session_id, user_id, namespace
        self._agent_id, self._compression = agent_id, compression
        self._budget, self._reserve = budget, reserve_for_output

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]
    ) -> T:
        return handler(blocking.run(self._prepared(self._opener(request.runtime), request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        return await handler(await self._prepared(self._opener(request.runtime), request))

    # A call is on record before its tool runs, as other middleware has left it.
    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]
    ) -> T:
        blocking.run(_save(self._opener(request.runtime), request.state))
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T:
        await _save(self._opener(request.runtime), request.state)
        return await handler(request)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        blocking.run(_save(self._opener(runtime), state))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await _save(self._opener(runtime), state)

    def _opener(self, runtime: Any) -> Callable[[], Awaitable[Session]]:
        """The user's functions are called here, in the agent's own thread."""

        def resolved(name: Name, key: str = "") -> Any:
            if name is None:
                name = get_config().get("configurable", {}).get(key)
            elif callable(name):
                name = name(runtime.context)
            return None if name is None else str(name)  # ids are often UUIDs or numbers

        id, owner = resolved(self._session_id, "thread_id"), resolved(self._user_id, "user_id")
        if id is None:
            raise InvalidArgument(
                "SessionMiddleware needs to know the conversation. Call the agent with "
                'config={"configurable": {"thread_id": ...}}, or give the middleware a session_id.'
            )
        store = self._store
        if self._namespace is not None:
            store = store.scoped(resolved(self._namespace))
        return lambda: store.session(
            id, create=True, user_id=owner, agent_id=self._agent_id, compression=self._compression
        )

    async def _prepared(
        self, open: Callable[[], Awaitable[Session]], request: ModelRequest[Any]
    ) -> ModelRequest[Any]:
        session, messages = await open(), request.state["messages"]
        seq = await saving.save(session, messages)
        options = self._limits(request)
        context = await session.prepare(format="openai", **options)
        is_missing = seq is not None and seq not in context.originals
        if is_missing and isinstance(messages[-1], HumanMessage) and messages[-1].text.strip():
            await saving.add(session, messages[-1])  # it was rewound, and is being asked again
            context = await session.prepare(format="openai", **options)
        context.request()  # raises if it doesn't fit
        shown: list[Any] = await shown_by(session, context)
        return request.override(messages=shown)

    def _limits(self, request: ModelRequest[Any]) -> dict[str, Any]:
        """The agent's system prompt joins the reserve: it is sent beside any stored one."""
        if self._budget is None:
            return {}
        prompt = request.system_message
        reserve = self._reserve + (Estimate().count(prompt.text) + _FRAMING if prompt else 0)
        tools = [t if isinstance(t, dict) else convert_to_openai_tool(t) for t in request.tools]
        return {"budget": self._budget, "reserve_for_output": reserve, "tools": tools}


async def _save(open: Callable[[], Awaitable[Session]], state: AgentState[Any]) -> None:
    await saving.save(await open(), state["messages"])
