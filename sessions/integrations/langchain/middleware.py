"""The middleware. Each sync hook runs the same coroutine as its async twin."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain_core.messages import HumanMessage
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from sessions import (
    Compression,
    Context,
    Estimate,
    InvalidArgument,
    Memory,
    Model,
    Session,
    Store,
    blocking,
)
from sessions.integrations import async_store, count_saved, model_for, save_new
from sessions.integrations.langchain.messages import NAME, encode
from sessions.integrations.langchain.request import messages_in, model_name, tools_of

T = TypeVar("T")
Name = str | Callable[[Any], str | None] | None  # a function is given the run's `context`

_MAX_RUNNING = 4096
_PROMPT_FRAMING = 4  # tokens that a message takes beside its text

_caller: ContextVar[Session | None] = ContextVar("caller", default=None)  # whose tool is running


class _Place(NamedTuple):
    namespace: str | None
    id: str
    owner: str | None


class SessionMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Saves an agent's messages in a session, and sends the model that session's context.

    The session is the config's `thread_id`, and its owner must be the config's `user_id`, even if
    there is none. `session_id`, `user_id` and a tenant's `namespace` may instead be given here, as
    strings or as functions of the run's `context`. `budget` bounds every request's tokens.
    Without a `model`, the agent's sets the rules.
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
        memory: Memory | None = None,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
    ) -> None:
        self._store = async_store(store, "SessionMiddleware")
        self._session_id, self._user_id, self._namespace = session_id, user_id, namespace
        self._agent_id, self._compression, self._memory = agent_id, compression, memory
        self._model, self._budget, self._reserve = model, budget, reserve_for_output
        self._asked: dict[_Place, Context] = {}  # each run's request, until its reply is saved
        # Each run's handle, with the id and seq of the last message that it saved. A run keeps its
        # handle so that it fails if the session is deleted, and doesn't create it again.
        self._running: dict[_Place, tuple[Session, str | None, int]] = {}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]
    ) -> T:
        place = self._place(request.runtime)
        prepared = blocking.run(self._prepared(place, request))
        try:
            return handler(prepared)
        except Exception as error:
            if not blocking.run(self._recover(place, error)):
                raise
        return handler(blocking.run(self._prepared(place, request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        place = self._place(request.runtime)
        prepared = await self._prepared(place, request)
        try:
            return await handler(prepared)
        except Exception as error:
            if not await self._recover(place, error):
                raise
        return await handler(await self._prepared(place, request))

    # Saved just before the tool runs, so that the record has other middleware's edits to the call.
    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]
    ) -> T:
        session, _ = blocking.run(self._save(self._place(request.runtime), request.state))
        with _called_by(session):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T:
        session, _ = await self._save(self._place(request.runtime), request.state)
        with _called_by(session):
            return await handler(request)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        blocking.run(self._finish(self._place(runtime), state))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._finish(self._place(runtime), state)

    def _place(self, runtime: Any) -> _Place:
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
        if self._namespace is None:
            return _Place(None, id, owner)
        return _Place(resolved(self._namespace) or "", id, owner)  # scoped() refuses an empty one

    async def _save(self, place: _Place, state: AgentState[Any]) -> tuple[Session, int]:
        """The session, and the seq of the state's last message."""
        messages, asked = state["messages"], self._asked.pop(place, None)
        session, last_id, last_seq = self._running.pop(place, (None, None, 0))
        saved = count_saved(messages, lambda message: message.id == last_id) if session else 0
        if not (session and saved):
            store = self._store if place.namespace is None else self._store.scoped(place.namespace)
            session = await store.session(
                place.id,
                create=True,
                user_id=place.owner,
                agent_id=self._agent_id,
                format="openai",
                compression=self._compression,
                memory=self._memory,
            )
            await _check_not_the_callers(session)
        seq = (
            await save_new(
                session, messages, encode, name=NAME, skip=saved, context=asked if saved else None
            )
            or last_seq
        )
        if len(self._running) > _MAX_RUNNING:  # runs that failed never finish
            self._running.clear()
            self._asked.clear()
        self._running[place] = session, messages[-1].id if messages else None, seq
        return session, seq

    async def _finish(self, place: _Place, state: AgentState[Any]) -> None:
        await self._save(place, state)
        self._running.pop(place, None)

    async def _prepared(self, place: _Place, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if request.messages != request.state["messages"]:
            raise InvalidArgument(
                "Middleware listed before SessionMiddleware has edited the request's messages, and "
                "the session's context would replace those edits. List SessionMiddleware first."
            )
        session, seq = await self._save(place, request.state)
        context = await self._context(session, request)
        for last in request.state["messages"][-1:]:
            is_missing = seq not in context.originals and str(last.content).strip()
            if is_missing and isinstance(last, HumanMessage):  # it was rewound, and is asked again
                payload, fields = encode(last)
                seq = await session.append(payload, metadata={NAME: fields})
                self._running[place] = session, last.id, seq
                context = await self._context(session, request)
        context.request()  # raises if it doesn't fit
        prompt = request.system_message.text if request.system_message else None
        self._asked[place] = context.extended(instructions=prompt, tools=tools_of(request))
        messages: list[Any] = messages_in(context)
        return request.override(messages=messages)

    async def _context(self, session: Session, request: ModelRequest[Any]) -> Context:
        model = model_for(self._model, model_name(request), self._budget)
        if self._budget is None and self._model is None:
            return await session.prepare(model=model, count=False)
        # The agent's system prompt joins the reserve, since it is sent beside any stored one.
        prompt = request.system_message
        reserve = self._reserve + (Estimate().count(prompt.text) + _PROMPT_FRAMING if prompt else 0)
        return await session.prepare(
            model=model, budget=self._budget, reserve_for_output=reserve, tools=tools_of(request)
        )

    async def _recover(self, place: _Place, error: Exception) -> bool:
        context, run = self._asked.pop(place, None), self._running.get(place)
        return bool(run and await run[0].recover(error, context=context))


@contextmanager
def _called_by(session: Session) -> Iterator[None]:
    token = _caller.set(session)
    try:
        yield
    finally:
        _caller.reset(token)


async def _check_not_the_callers(session: Session) -> None:
    """An agent that a tool calls inherits the config, and with it the `thread_id`."""
    caller = _caller.get()
    if not (caller and caller.id == session.id):
        return
    # Another tenant or database may have a session of the same id.
    if (await caller.info()).created_at == (await session.info()).created_at:
        raise InvalidArgument(
            f"An agent that was called from a tool would write into its caller's session "
            f"{session.id!r}. Give its SessionMiddleware a session_id of its own."
        )
