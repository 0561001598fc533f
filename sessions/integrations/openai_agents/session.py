"""The SDK's `Session` protocol, over a Store."""

from typing import Any, TypedDict, Unpack, cast

from agents import ItemHelpers, TResponseInputItem
from agents import Model as AgentsModel
from agents.memory import (
    SessionSettings,
    await_session_mutation,
    coerce_session_settings,
    resolve_session_limit,
)

from sessions import (
    Compression,
    Conflict,
    Context,
    InvalidArgument,
    Memory,
    Message,
    Model,
    Session,
    Store,
)
from sessions.integrations import model_for, recovered
from sessions.integrations.openai_agents.budget import function_tools, name_of, prompt_of
from sessions.integrations.openai_agents.recovery import Recovering
from sessions.integrations.openai_agents.running import Run, calling_run, upcoming_text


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
        self._store, self._budget, self._reserve = store, budget, reserve_for_output
        self._options: Options = {"create": True, **options}
        self._model = model
        self._session: Session | None = None
        self._asked: Context | None = None  # what the present run's requests began with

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
        if limit is None:
            run = calling_run()
            context = await session.prepare(
                model=model_for(self._model, run and run.model_name, self._budget),
                budget=self._budget,
                reserve_for_output=self._reserve,
                count=False,
                upcoming=upcoming_text(),
            )
            items = context.messages
            if run:
                self._asked = _extended(context, run) if run.sends_history_whole else None
        else:
            items = [message.payload for message in await session.history(limit=max(limit, 0))]
        return cast("list[TResponseInputItem]", items)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Store all of the items or none. A cancelled call waits until it knows which."""
        if items:
            context = self._asked if self._asked and calling_run() else None
            await await_session_mutation((await self.open()).append(*items, context=context))

    def recovering(self, model: AgentsModel) -> AgentsModel:
        """The model, made to try once more with a shorter input if one is refused as too long.

        The session learns of the refusal, so later runs start from a history that is short enough.
        """

        async def shorten(error: Exception, instructions: str | None, input: Any) -> Any:
            prompt = prompt_of(instructions)
            messages = [*prompt, *ItemHelpers.input_to_new_input_list(input)]
            options: Any = {
                "format": "responses",
                "model": model_for(self._model, name_of(model), None),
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
