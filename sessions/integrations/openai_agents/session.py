"""The SDK's `Session` protocol, over a Store."""

from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypedDict, Unpack, cast
from weakref import ref

from agents import ItemHelpers, TResponseInputItem
from agents import Model as AgentsModel
from agents.memory import (
    SessionSettings,
    await_session_mutation,
    coerce_session_settings,
    resolve_session_limit,
)
from agents.run import CallModelData

from sessions import (
    Compression,
    Compressor,
    Conflict,
    Context,
    InvalidArgument,
    Memory,
    Message,
    Model,
    Session,
    Store,
    parse_message,
)
from sessions.integrations import count_resent, is_spoken, model_for, recovered
from sessions.integrations.limits import Limits
from sessions.integrations.openai_agents.recovery import Recovering
from sessions.integrations.openai_agents.requests import (
    function_tools,
    name_of,
    prompt_of,
    schemas_of,
)
from sessions.integrations.openai_agents.running import Run, calling_run, upcoming_items, users_text

# The session that the runner last used in this task, with which a filter finds it.
_in_use: ContextVar["ref[AgentsSession] | None"] = ContextVar("in_use", default=None)


class Options(TypedDict, total=False):
    """The keywords of `Store.session`. A `user_id` that is passed, even None, must own it."""

    create: bool
    user_id: str | None
    agent_id: str | None
    metadata: dict[str, Any] | None
    state: dict[str, Any] | None
    compression: Compression | None
    memory: Memory | None


class AgentsSession:
    """Pass it as `Runner.run(..., session=)`. It opens or creates its session on first use.

    `budget` bounds the tokens of the history that a run starts from. Without a `model`, the run's
    sets the rules.

    Input that repeats the stored history is stored and sent once. A reply has no recorded request
    if the run has an input filter other than `within_budget()`, a handoff filter or a limit on
    items, or was retried. A run that is under way when the session is cleared ends with
    `EventNotFound`, so that it can't store what it had read.
    """

    session_settings: SessionSettings | None

    def __init__(
        self,
        session_id: str,
        store: Store,
        *,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(store, Store):
            raise InvalidArgument(
                f"AgentsSession takes a sessions.Store, not {type(store).__name__}. Make one "
                "Store(path_or_url) for the application, and pass it to every session."
            )
        if unknown := options.keys() - Options.__optional_keys__:
            raise InvalidArgument(
                f"AgentsSession has no option {min(unknown)!r}. It takes model, budget, "
                f"reserve_for_output, session_settings, {', '.join(Options.__annotations__)}."
            )
        self.session_id = session_id
        self.session_settings = coerce_session_settings(session_settings or {})
        self._store, self._limits = store, Limits(model, budget, reserve_for_output)
        self._options: Options = {"create": True, **options}
        self._session: Session | None = None
        self._asked: Context | None = None  # what the present run's requests began with
        self._run: Run | None = None
        self._resent = 0  # how many items of the run's input are stored already
        self._first_request = 0  # how many items the run's first request has, unless it is filtered

    def __repr__(self) -> str:
        return f"AgentsSession({self.session_id!r})"

    async def open(self) -> Session:
        """The session underneath, for rewind, fork, search and the rest."""
        if self._session is None:
            self._session = await self._store.session(
                self.session_id, format="responses", **self._options
            )
        return self._session

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The compressed view or, with a limit, the newest items exactly as they were added."""
        session = await self.open()
        limit = resolve_session_limit(limit, self.session_settings)
        self._first_request = self._resent = 0
        if limit is not None:
            self._run = None
            newest = await session.history(limit=max(limit, 0))
            return cast("list[TResponseInputItem]", [message.payload for message in newest])
        run, upcoming = self._note_run(), upcoming_items()
        context = await self._limits.prepare(
            session, run and run.model_name, upcoming=users_text(upcoming)
        )
        items = context.messages
        if len(upcoming) > 1:
            given = [parse_message(item, "responses") for item in upcoming]
            self._resent = await count_resent(session, given)
            items = _without_last(items, sum(map(is_spoken, given[: self._resent])))
        if run:
            is_whole = run.sends_history_whole() and not self._resent
            self._asked = _extended(context, run) if is_whole else None
            self._first_request = len(items) + len(upcoming)
        return cast("list[TResponseInputItem]", items)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Store all of the items or none. A cancelled call waits until it knows which."""
        if run := self._note_run():
            items, self._resent = items[self._resent :], 0
        if items:
            context = self._asked if run else None
            await await_session_mutation((await self.open()).append(*items, context=context))

    async def context_for(
        self, call: CallModelData[Any], limits: Limits, summarizer: Compressor | None
    ) -> Context | None:
        """For `within_budget`. None unless the request is this session's whole conversation."""
        given, session = call.model_data, await self.open()
        items: list[Any] = given.input
        newest = await session.history(limit=1)
        if not (items and newest and _identity(newest[0].payload) == _identity(items[-1])):
            return None
        # An agent that a tool calls may be asked the very words that its caller was.
        if "call_id" not in items[-1] and len(items) != self._first_request:
            return None
        self._first_request = 0
        if summarizer:
            settings = self._options.get("compression") or self._store.compression
            session = await self._store.session(
                self.session_id,
                format="responses",
                compression=replace(
                    settings or Compression(threshold=10**9), compressor=summarizer
                ),
                memory=self._options.get("memory"),
            )
        model, budget, reserve = limits  # the filter's, which override the session's own
        if budget is None:
            budget, reserve = self._limits.budget, reserve or self._limits.reserve_for_output
        tools = schemas_of(call.agent)
        context = await Limits(model or self._limits.model, budget, reserve).prepare(
            session, name_of(call.agent.model), given.instructions, tools=tools
        )
        context.request()  # raises if it doesn't fit
        self._asked = context.extended(instructions=given.instructions, tools=tools)
        return context

    def recovering(self, model: AgentsModel) -> AgentsModel:
        """The model, made to try once more with a shorter input if one is refused as too long.

        The session learns of the refusal, so later runs start from a history that is short enough.
        """

        async def shorten(error: Exception, instructions: str | None, input: Any) -> Any:
            prompt = prompt_of(instructions)
            messages = [*prompt, *ItemHelpers.input_to_new_input_list(input)]
            options: Any = {
                "format": "responses",
                "model": model_for(self._limits.model, name_of(model), None),
            }
            if not (shorter := await recovered(await self.open(), error, messages, **options)):
                return None
            self._asked = None
            return shorter.messages[len(prompt) :]

        return Recovering(model, shorten)

    async def pop_item(self) -> TResponseInputItem | None:
        """Rewind past the newest item, and return it. It stays in the log."""
        self._asked = None
        popped = await await_session_mutation(_pop(await self.open()))
        return cast("TResponseInputItem", popped.payload) if popped else None

    async def clear_session(self) -> None:
        """Erase every item for good. The session lives on, empty, and its forks stay whole."""
        self._asked = None
        await await_session_mutation((await self.open()).clear())

    def close(self) -> None:
        """Does nothing, since the Store owns the connections. `SQLiteSession` has it too."""

    def _note_run(self) -> Run | None:
        if run := calling_run():
            self._run = run
            _in_use.set(ref(self))
        return run

    def is_sent_whole(self, filter: object) -> bool:
        """Whether its run has this filter, and nothing else that limits or edits the history."""
        if not (run := self._run) or run.config.call_model_input_filter is not filter:
            return False
        limits = (
            each.limit for each in (self.session_settings, run.config.session_settings) if each
        )
        return run.sends_history_whole(filter) and all(limit is None for limit in limits)


def session_of_run(filter: object) -> AgentsSession | None:
    session = found() if (found := _in_use.get()) else None
    return session if session and session.is_sent_whole(filter) else None


def _identity(item: dict[str, Any]) -> object:
    return (item.get("type"), item["call_id"]) if "call_id" in item else item.get("content")


def _without_last(items: list[Any], spoken: int) -> list[Any]:
    """The history before its last few spoken messages, which the run's input repeats."""
    end = len(items)
    while spoken and end:
        end -= 1
        spoken -= is_spoken(parse_message(items[end], "responses"))
    return items[:end]


def _extended(context: Context, run: Run) -> Context:
    """After a handoff, or from a function, the instructions and tools can't be known here."""
    agent = run.agent
    if agent.handoffs or callable(agent.instructions):
        return context.extended()
    return context.extended(instructions=agent.instructions, tools=function_tools(agent))


async def _pop(session: Session) -> Message | None:
    while True:
        tip = (await session.info()).seq
        if not (newest := await session.history(limit=1, at=tip)):
            return None
        try:
            await session.rewind(newest[0].seq - 1, expect=tip)
        except Conflict:  # another writer came first, so the newest item is now a different one
            continue
        return newest[0]
