"""The middleware. Each sync hook runs the same coroutine as its async twin."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from sessions import (
    Compression,
    Context,
    InvalidArgument,
    Memory,
    Model,
    Session,
    Store,
    blocking,
)
from sessions.integrations import async_store, count_saved, save_new
from sessions.integrations.langchain.checkpointed import (
    MarkedState,
    follow_checkpointer,
    is_first_request,
    is_under_way,
    left_behind,
    marks_for_run,
    may_start_over,
    rewind_to_before,
)
from sessions.integrations.langchain.messages import NAME, encode
from sessions.integrations.langchain.places import Name, Naming, Place, SharedLog
from sessions.integrations.langchain.request import messages_in, prepare_request
from sessions.integrations.langchain.runs import Run, called_by, check_not_the_callers, remember
from sessions.integrations.limits import Limits

T = TypeVar("T")

_RECENT_CHECKPOINTS = 16  # enough to reach past this run's own to those of the last


class _Call(NamedTuple):
    """Where one hook is being called."""

    place: Place
    config: RunnableConfig
    shared: SharedLog | None  # the checkpointer, if it stores the messages in this same session
    has_other_checkpointer: bool

    @property
    def checkpointer(self) -> Any:
        return self.config["configurable"]["__pregel_checkpointer"]

    @property
    def graph(self) -> RunnableConfig:
        """Names the agent's own checkpoints. A node's namespace is its graph's, then its name."""
        named = self.config["configurable"]
        whose: dict[str, Any] = {
            key: named[key]
            for key in ("thread_id", "user_id", "namespace", "__pregel_runtime")
            if key in named
        }
        return {
            "configurable": {**whose, "checkpoint_ns": named["checkpoint_ns"].rpartition("|")[0]}
        }


class SessionMiddleware(AgentMiddleware[MarkedState, Any, Any]):
    """Saves an agent's messages in a session, and sends the model that session's context.

    The session is the config's `thread_id`, and its owner must be the config's `user_id`, even if
    there is none. `session_id`, `user_id` and a tenant's `namespace` may instead be given here, as
    strings or as functions of the run's `context`. `budget` bounds every request's tokens.
    Without a `model`, the agent's sets the rules.

    Each message is stored in the `openai` format, with LangChain's own fields in its metadata.
    Objects inside those come back as JSON data. History that a client resends without ids is known
    by its text, if it repeats a whole exchange at the end of the conversation, or more than one at
    its start. Beside another checkpointer it keeps two message ids in the agent's state, as
    `session_marks`, to follow that one's time travel.
    """

    state_schema = MarkedState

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
        self._naming = Naming("SessionMiddleware", session_id, user_id, namespace)
        self._agent_id, self._compression, self._memory = agent_id, compression, memory
        self._limits = Limits(model, budget, reserve_for_output)
        self._running: dict[Place, Run] = {}

    def before_agent(self, state: MarkedState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if not (call := self._call()).has_other_checkpointer:
            return None
        update = marks_for_run(state)
        if may_start_over(state, call.config):
            newest = call.checkpointer.list(call.graph, limit=_RECENT_CHECKPOINTS)
            blocking.run(self._start_over(call, left_behind(newest, update["session_marks"])))
        return update

    async def abefore_agent(
        self, state: MarkedState, runtime: Runtime[Any]
    ) -> dict[str, Any] | None:
        if not (call := self._call()).has_other_checkpointer:
            return None
        update = marks_for_run(state)
        if may_start_over(state, call.config):
            newest = [
                each
                async for each in call.checkpointer.alist(call.graph, limit=_RECENT_CHECKPOINTS)
            ]
            await self._start_over(call, left_behind(newest, update["session_marks"]))
        return update

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]
    ) -> T:
        call = self._call()
        prepared = blocking.run(self._prepared(call, request))
        try:
            return handler(prepared)
        except Exception as error:
            if not blocking.run(self._recover(call, error)):
                raise
        return handler(blocking.run(self._prepared(call, request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        call = self._call()
        prepared = await self._prepared(call, request)
        try:
            return await handler(prepared)
        except Exception as error:
            if not await self._recover(call, error):
                raise
        return await handler(await self._prepared(call, request))

    # Saved just before the tool runs, so that the record has other middleware's edits to the call.
    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]
    ) -> T:
        if (call := self._call()).shared:
            return handler(request)
        with called_by(blocking.run(self._save(call, request.state)).session):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T:
        if (call := self._call()).shared:
            return await handler(request)
        with called_by((await self._save(call, request.state)).session):
            return await handler(request)

    def after_agent(self, state: MarkedState, runtime: Runtime[Any]) -> None:
        blocking.run(self._finish(self._call(), state))

    async def aafter_agent(self, state: MarkedState, runtime: Runtime[Any]) -> None:
        await self._finish(self._call(), state)

    def _call(self) -> _Call:
        """The user's functions are called here, in the agent's own thread."""
        config = get_config()
        place = self._naming.place(config)
        saver = config["configurable"].get("__pregel_checkpointer")
        if isinstance(saver, SharedLog) and saver.keeps(self._store, place, config):
            return _Call(place, config, saver, False)
        return _Call(place, config, None, bool(saver))

    async def _open(self, place: Place, *, create: bool) -> Session:
        store = self._store if place.namespace is None else self._store.scoped(place.namespace)
        return await store.session(
            place.id,
            create=create,
            user_id=place.owner,
            agent_id=self._agent_id,
            format="openai",
            compression=self._compression,
            memory=self._memory,
        )

    async def _start_over(self, call: _Call, abandoned: set[str]) -> None:
        if abandoned:
            await rewind_to_before(await self._open(call.place, create=True), abandoned)

    async def _save(self, call: _Call, state: Any) -> Run:
        messages, run = state["messages"], self._running.pop(call.place, None)
        last_id = run.last_id if run else None
        saved = count_saved(messages, lambda message: message.id == last_id) if run else 0
        if run and saved and not (call.has_other_checkpointer and is_first_request(state)):
            session, last_seq = run.session, run.last_seq
            seq = await save_new(
                session, messages, encode, name=NAME, skip=saved, context=run.asked
            )
        else:
            is_resumed = call.has_other_checkpointer and is_under_way(state)
            session, last_seq = await self._open(call.place, create=not is_resumed), 0
            await check_not_the_callers(session)
            if call.has_other_checkpointer:
                messages = await follow_checkpointer(session, state)
            seq = await save_new(session, messages, encode, name=NAME)
        last_id = state["messages"][-1].id if state["messages"] else None
        run = Run(session, last_id, seq or last_seq)
        remember(self._running, call.place, run)
        return run

    async def _finish(self, call: _Call, state: MarkedState) -> None:
        if not call.shared:
            await self._save(call, state)
            self._running.pop(call.place, None)

    async def _prepared(self, call: _Call, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if request.messages != request.state["messages"]:
            raise InvalidArgument(
                "Middleware listed before SessionMiddleware has edited the request's messages, and "
                "the session's context would replace those edits. List SessionMiddleware first."
            )
        if call.shared:

            async def prepare(_: Session, at: int | None) -> Context:
                return await self._context(await self._open(call.place, create=False), request, at)

            context = await call.shared.shared_context(call.config, request.messages, prepare)
        else:
            context = await self._own_context(call, request)
        messages: list[Any] = messages_in(context)
        return request.override(messages=messages)

    async def _own_context(self, call: _Call, request: ModelRequest[Any]) -> Context:
        run = await self._save(call, request.state)
        context = await self._context(run.session, request)
        for last in request.messages[-1:]:
            is_missing = run.last_seq not in context.originals and str(last.content).strip()
            if is_missing and isinstance(last, HumanMessage):  # it was rewound, and is asked again
                payload, fields = encode(last)
                run = run._replace(
                    last_seq=await run.session.append(payload, metadata={NAME: fields})
                )
                context = await self._context(run.session, request)
        remember(self._running, call.place, run._replace(asked=context))
        return context

    async def _context(
        self, session: Session, request: ModelRequest[Any], at: int | None = None
    ) -> Context:
        prompt = request.system_message.text if request.system_message else None
        return await prepare_request(
            self._limits, session, request.model, prompt, request.tools, at
        )

    async def _recover(self, call: _Call, error: Exception) -> bool:
        if call.shared:
            return await call.shared.shared_recover(call.config, error)
        run = self._running.get(call.place)
        return bool(run and await run.session.recover(error, context=run.asked))
