"""The Session: one conversation."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from sessions.actions import (
    appending,
    branching,
    compressing,
    entries,
    history,
    measuring,
    pinning,
    recalling,
    recovering,
    replaying,
    rewinding,
    timeline,
    updating,
    usage,
    viewing,
)
from sessions.actions.alternatives import alternatives_of, messages_with_alternatives
from sessions.actions.backend import Access, Scope
from sessions.actions.erasure import deleting, redacting
from sessions.actions.erasure.after_clear import following_clears
from sessions.actions.live import following, lapsed
from sessions.actions.live.drafting import Draft
from sessions.actions.live.following import Delta
from sessions.actions.live.handle import Handle
from sessions.actions.measuring import Metrics
from sessions.actions.opening import new_id
from sessions.actions.rewinding import Point
from sessions.actions.timeline import Moment
from sessions.actions.usage import Usage
from sessions.compression.settings import Compression
from sessions.compression.strategies.hybrid import check_strategy
from sessions.compression.window import Strategy
from sessions.context.fit import Fitter
from sessions.context.result import Context
from sessions.errors import InvalidArgument
from sessions.limits import MAX_VALUE_BYTES, check_count, check_text
from sessions.log.events import Checkpoint, Event, Rewind, rewind_of
from sessions.messages import get_format
from sessions.messages.codec import copy
from sessions.messages.message import Alternative, Message, micros_since
from sessions.messages.parts import FormatName
from sessions.metrics import measured
from sessions.models import Model
from sessions.recall import Hit, answer_call
from sessions.recall.settings import Memory
from sessions.storage import catalog
from sessions.storage.catalog import Record, SessionInfo
from sessions.storage.session_log import SessionLog
from sessions.telemetry import span


@measured
@following_clears
class Session:
    """A handle on one conversation, from a Store. Any number of handles may share a session."""

    def __init__(
        self,
        scope: Scope,
        info: SessionInfo,
        record: Record,
        format: FormatName,
        compression: Compression | None,
        memory: Memory | None,
    ) -> None:
        self._scope, self._record, self._format = scope, record, get_format(format)
        self._info, self._metadata, self._compression = info, info.metadata, compression
        self._memory = memory

    @property
    def id(self) -> str:
        return self._record.name

    @property
    def user_id(self) -> str | None:
        return self._info.user_id

    @property
    def agent_id(self) -> str | None:
        return self._info.agent_id

    @property
    def format(self) -> FormatName:
        return self._format.name

    @property
    def metadata(self) -> dict[str, Any]:
        """As this handle last saw it. `info()` reads it afresh."""
        metadata: dict[str, Any] = copy(dict(self._metadata))
        return metadata

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    async def info(self) -> SessionInfo:
        """The session's record as it is now."""
        info = await catalog.describe((await self._access()).log.db, self._record.key, self.id)
        self._metadata = copy(info.metadata) if type(info.metadata) is dict else info.metadata
        return info

    async def append(
        self,
        *messages: Any,
        format: FormatName | None = None,
        pin: bool = False,
        key: str | None = None,
        expect: int | None = None,
        after: int | None = None,
        usage: Any = None,
        context: Context | None = None,
        metadata: dict[str, Any] | None = None,
        created_at: datetime | None = None,
        sources: Iterable[int] | Mapping[int, Iterable[int]] = (),
    ) -> int:
        """Store all of the messages or none, durably, and return the last one's seq.

        The same `key` again stores nothing. `expect` raises `Conflict` if a message or rewind came
        after that seq. `after` continues from that seq, rewinding first if need be. `sources` are
        the seqs of messages whose text these repeat, and with which they are to be erased.
        `context` records the request that a reply answers, for `sent()`.

        `sources` may be a dict that gives each message its own, by its index from 0. In it, `-n`
        means the message `n` places earlier in the same append. With `after`, `context` also keeps
        the checkpoint that the request used. `usage` goes with the last model message.
        """
        with span("append", self._record.name):
            access = await self._access()
            seq, snapshot = await appending.append(
                access,
                messages,
                self._format if format is None else get_format(format),
                pin=pin,
                key=key,
                expect=expect,
                after=after,
                usage=usage,
                context=context,
                metadata=metadata,
                created_at=created_at,
                sources=sources,
            )
            if snapshot and self._compression:
                await compressing.after_append(access, snapshot)
            return seq

    def draft(
        self, *, key: str | None = None, after: int | None = None, expect: int | None = None
    ) -> Draft:
        """A reply being streamed, for `async with`. The options are those of `append`.

        Its text is stored however the block ends, and even if the process dies.
        """
        return Draft(Handle(self._access, self._follow_clearing), key, after, expect)

    def follow(self, *, after: int) -> AsyncGenerator[Event | Delta, None]:
        """Each event past that seq, from any process, and between them the text of drafts."""
        handle = Handle(self._access, self._follow_clearing)
        return following.follow(handle, check_count("after", after), self._abandoned)

    async def context(
        self,
        *,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
        tools: Iterable[Any] | None = None,
        system_prompt: str | None = None,
        format: FormatName | None = None,
        at: Point | None = None,
        keep_reasoning: bool = False,
    ) -> Context:
        """What the model would be sent, now or just after `at`. It writes nothing."""
        with span("context", self._record.name):
            fitter = self._fitter(
                model, budget, reserve_for_output, tools, system_prompt, format, keep_reasoning
            )
            access = await self._access()
            return await viewing.context(access, fitter, await self._seq_of(access, at))

    async def prepare(
        self,
        *,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
        tools: Iterable[Any] | None = None,
        system_prompt: str | None = None,
        format: FormatName | None = None,
        at: Point | None = None,
        keep_reasoning: bool = False,
        count: bool = True,
        upcoming: str | None = None,
    ) -> Context:
        """The context for the next request: compressed if need be, and with what memory quotes.

        `upcoming` is the text of a user's message that isn't stored yet, for frameworks that read
        the history first. Memory's quotation then ends the context, room is left for the message,
        and the choice holds once it is appended.

        With `at`, it is the request that was first made from there, and nothing is written. With no
        other option, it takes those that the first attempt recorded.

        With `count=False`, text is counted only if a budget or compression needs that. Otherwise
        the token figures leave it out, and a first read is quicker.
        """
        with span("context", self._record.name):
            fitter = self._fitter(
                model, budget, reserve_for_output, tools, system_prompt, format, keep_reasoning
            )
            if not (
                count
                or fitter.budget is not None
                or (self._compression and self._compression.enabled)
            ):
                fitter.skip_counting()
            if upcoming is not None:
                check_text("upcoming", upcoming, MAX_VALUE_BYTES)
                if at is not None:
                    raise InvalidArgument("upcoming can't be given with at=.")
            access = await self._access()
            if (point := await self._seq_of(access, at)) is None:
                return await viewing.prepare(access, fitter, upcoming=upcoming)
            tip, reply = await replaying.first_attempt(access, point)
            given = (model, budget, tools, system_prompt, format)
            has_options = reserve_for_output or keep_reasoning or given != (None,) * len(given)
            recorded = await replaying.sent(access, reply) if reply and not has_options else None
            return recorded or await viewing.prepare(access, fitter, tip)

    async def sent(self, seq: int) -> Context | None:
        """The request that this reply answered, less what was erased since. None if unrecorded."""
        return await replaying.sent(await self._access(), seq)

    async def recover(self, error: BaseException, *, context: Context | None = None) -> bool:
        """Whether a provider refused the request as too long. If so, the next one is small enough.

        `context` is the refused one. Without it, that is the last that this process made.

        If the refusal states a limit, requests keep within 90% of it. If not, the next is half of
        the refused one, and later ones three quarters of it, but at least 2,000 tokens. After a
        refusal of too many bytes, attachments are replaced by their names to halve the bytes. This
        binds only the same model and format. If no model was named, a larger budget ends it.
        """
        return await recovering.recover(await self._access(), error, context)

    async def history(
        self,
        *,
        limit: int | None = None,
        before: int | None = None,
        at: Point | None = None,
        alternatives: bool = False,
    ) -> list[Message]:
        """The branch's original messages, oldest first. `limit` takes the newest.

        With `alternatives`, each has its `.alternatives`.
        """
        access = await self._access()
        limit, before = _optional_count("limit", limit), _optional_count("before", before)
        read = messages_with_alternatives if alternatives else history.messages
        return await read(access.log, limit, before, await self._seq_of(access, at))

    async def message(self, seq: int) -> Message:
        """One message, from any branch."""
        return await history.message((await self._access()).log, seq)

    async def events(self, *, after: int | None = None, limit: int | None = None) -> list[Event]:
        """Every event, rewound ones too, oldest first."""
        start, limit = _optional_count("after", after) or 0, _optional_count("limit", limit)
        return await history.events((await self._access()).log, start, limit, self._abandoned)

    async def still_holds(self, version: str) -> bool:
        """Whether the log still begins with the events that it had at that `SessionInfo.version`.

        After an erasure, a restore or a failover it may not, and a cache of them must be dropped.
        """
        return await history.still_holds((await self._access()).log, version)

    async def timeline(self) -> list[Moment]:
        """Every event with the context just after it, far sooner than `context(at=)` for each."""
        return await timeline.timeline(await self._access(), self._abandoned)

    async def export(self) -> list[dict[str, Any]]:
        """A header and every event, as JSON data that `Archive.of_records()` reads."""
        from sessions.actions import transfer  # which needs pydantic, a slow import

        await lapsed.recover_for_reader(access := await self._access())
        return await transfer.export(access)

    async def compress(
        self,
        strategy: Strategy | None = None,
        *,
        instructions: str | None = None,
        dry_run: bool = False,
    ) -> Checkpoint | None:
        """Compress now. None when nothing would be saved, or when another change overtook it."""
        if strategy is not None:
            check_strategy(strategy)
        if not (instructions is None or isinstance(instructions, str)):
            raise InvalidArgument(
                f"instructions must be a string, not {type(instructions).__name__}."
            )
        return await compressing.manual(
            await self._access(), strategy, instructions, dry_run=dry_run
        )

    async def checkpoints(self) -> list[Checkpoint]:
        """The branch's checkpoints, oldest first."""
        log = (await self._access()).log
        return await measuring.checkpoints(log, await log.current())

    async def metrics(self) -> Metrics:
        """What compression has saved on this branch."""
        return await measuring.metrics(await self._access())

    async def rewind(
        self,
        to: Point | None = None,
        *,
        undo: int | None = None,
        summarize: bool = False,
        expect: int | None = None,
    ) -> Rewind:
        """Go on as if the session had stopped just after a seq, checkpoint or label.

        `undo=n` takes back the last n turns. `summarize` carries a note of what was tried.
        """
        row = await rewinding.rewind(await self._access(), to, undo, expect, summarize=summarize)
        return rewind_of(row, self._abandoned)

    async def alternatives(self, seq: int) -> list[Alternative]:
        """The messages that were tried in this one's place, itself included, oldest first."""
        return await alternatives_of((await self._access()).log, seq)

    async def pin(self, seq: int, pinned: bool = True) -> int:
        """Pin or unpin a message of the branch, and return the event's seq.

        A pinned message that had been compressed is shown again.

        Its calls and results stay with it. If it is unpinned before the next checkpoint, it leaves
        the window again at once. `history()` and `message()` show the pins in force, while
        `events()` and search hits show each message as it was appended.
        """
        return await pinning.pin(await self._access(), seq, pinned)

    async def usage(self, *, since: datetime | timedelta | None = None) -> Usage:
        """What its replies and summaries used, even rewound or erased, but not a fork's past."""
        return await usage.of_session((await self._access()).log, micros_since("since", since))

    async def label(self, name: str) -> int:
        """Name this point, and return the label's seq. The newest use of a name wins."""
        return await rewinding.label(await self._access(), name)

    async def fork(self, at: Point | None = None, *, id: str | None = None) -> "Session":
        """A new session that shares the past up to `at`, with the same seqs, and copies nothing."""
        made = await branching.fork(await self._access(), at, new_id(id))
        return Session(self._scope, *made, self.format, self._compression, self._memory)

    async def rollover(self, *, id: str | None = None) -> "Session":
        """A new session with this one's system prompt, summary, recent turns and state."""
        made = await branching.rollover(await self._access(), new_id(id))
        return Session(self._scope, *made, self.format, self._compression, self._memory)

    async def state(self, *, at: Point | None = None) -> dict[str, Any]:
        """A JSON dict that follows rewind and fork."""
        log = (await self._access()).log
        head = await log.current()
        seq = head.tip if at is None else await rewinding.resolve(log, head, at)
        return await log.state(await log.at(seq, head))

    async def update_state(
        self,
        values: dict[str, Any] | None = None,
        *,
        remove: Iterable[str] = (),
        expect: int | None = None,
    ) -> int:
        """Remove and set top-level keys of the state, and return the change's seq."""
        given = {} if values is None else values
        return await updating.update_state(await self._access(), given, remove, expect)

    async def update_metadata(
        self,
        values: dict[str, Any],
        *,
        remove: Iterable[str] = (),
        seq: int | None = None,
        only_if: dict[str, Any] | None = None,
    ) -> bool:
        """Remove and set top-level keys of the session's metadata, or of a message's.

        It is never rewound. Returns False, and changes nothing, unless the keys of `only_if` have
        those values.
        """
        merged = await updating.update_metadata(await self._access(), values, remove, seq, only_if)
        if seq is None and merged is not None:
            self._metadata = merged
        return merged is not None

    async def entries(
        self, prefix: str = "", *, before: str | None = None, limit: int | None = None
    ) -> dict[str, dict[str, Any]]:
        """The entries whose names begin with `prefix` and sort before `before`, the last first."""
        return await entries.read((await self._access()).log, prefix, before, limit)

    async def put_entries(
        self,
        values: Mapping[str, dict[str, Any] | None],
        *,
        erasures: int | None = None,
        sources: Mapping[str, range] | None = None,
    ) -> str | None:
        """Set a framework's own records beside the log, all or none. A value of None deletes one.

        An entry is erased with any message in its range of `sources`. Returns the session's
        `version`, or None with nothing saved if `erasures` is no longer that of `info()`.
        """
        return await entries.write(await self._access(), values, erasures, sources)

    async def search(self, query: str, *, limit: int = 10, literal: bool = False) -> list[Hit]:
        """The branch's messages that best match plain text, compressed or not, best first.

        `literal` finds only those that hold the words, the last of which may be unfinished.
        """
        return await recalling.search(await self._access(), query, limit, literal=literal)

    async def recall(self, query: str, *, max_tokens: int = 1_000) -> list[Hit]:
        """Show the best messages from outside the window, until the next checkpoint."""
        return await recalling.recall(await self._access(), query, max_tokens)

    async def run_tool(self, call: Any, *, format: FormatName | None = None) -> dict[str, Any]:
        """The result message for the model's call to one of `recall_tools()`, ready to append.

        `call` is the provider's dict, the SDK's object or one of `context.pending_calls`. A bad
        argument gives the model a failed result that says what to change.
        """
        access = await self._access()
        return await answer_call(
            call,
            format=format or self.format,
            search=lambda query, limit: recalling.search_for_model(access, query, limit),
            read=lambda seq: recalling.message_on_branch(access, seq),
            key=access.log.record.key,
        )

    async def find(self, text: str) -> list[Message]:
        """Every message that holds this exact text in any field, on any branch: what to redact.

        It reads the whole log. In a rollover it also returns the summary that was carried over, and
        for a recorded system prompt or tool, the replies that had it. For an entry, it returns one
        of its `sources`.
        """
        await lapsed.recover_for_reader(access := await self._access())
        return await redacting.find(access.log, text)

    async def clear(self) -> None:
        """Erase the whole log and start again at seq 0. Its forks and rollovers stay whole.

        It keeps its id, owner, metadata and first state. Every handle keeps working, but a call
        that names an old seq is refused. Its forks and rollovers no longer name it as their origin.
        """
        await deleting.clear(await self._access())
        await self._follow_clearing()

    async def redact(self, seq: int) -> None:
        """Erase a message's content and all derived from it, in every session that shares it."""
        await redacting.redact(await self._access(), seq)

    async def _follow_clearing(self) -> bool:
        """Move to the row that `clear()` gave this session, if that is why it wasn't found."""
        database = (await self._scope.backend()).database
        info = await catalog.find(database, self._scope.namespace, self.id)
        if info is None or info._first_key != self._info._first_key:
            return False
        self._record = await catalog.record_of(database, info)
        return True

    async def _access(self) -> Access:
        scope = self._scope
        backend = await scope.backend()
        log = SessionLog(backend.database, self._record, backend.cache)
        return Access(
            backend,
            log,
            scope.namespace,
            self._format,
            scope.backends.renderers,
            self._compression,
            self._memory,
            self.user_id,
            self.agent_id,
        )

    def _fitter(
        self,
        model: str | Model | None,
        budget: int | None,
        reserve: int,
        tools: Iterable[Any] | None,
        system_prompt: str | None,
        format: FormatName | None,
        keep_reasoning: bool,
    ) -> Fitter:
        name = self._format.name if format is None else get_format(format).name
        return Fitter(
            self._scope.backends.renderers[name],
            model=model,
            budget=budget,
            reserve_for_output=reserve,
            tools=tools,
            system_prompt=system_prompt,
            keep_reasoning=keep_reasoning,
        )

    async def _seq_of(self, access: Access, point: Point | None) -> int | None:
        if point is None or type(point) is int:
            return point
        return await rewinding.resolve(access.log, await access.log.current(), point)

    async def _abandoned(self, previous: int, to: int) -> list[Message]:
        return await history.abandoned((await self._access()).log, previous, to)


def _optional_count(what: str, value: int | None) -> int | None:
    return None if value is None else check_count(what, value)
