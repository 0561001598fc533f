"""The capability that loads, compresses and saves an agent's conversations."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate, chain
from typing import Any, NoReturn

from pydantic_ai import (
    AgentRunResult,
    DeferredToolRequests,
    RetryModelRequest,
    RunContext,
    RunUsage,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.conversation_store import (
    ConversationConflict,
    ConversationEntry,
    ConversationRecord,
)
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestContext

from sessions import (
    Compression,
    Context,
    InvalidArgument,
    Memory,
    Model,
    SessionNotFound,
    Store,
    parse_message,
)
from sessions.integrations import count_resent
from sessions.integrations.limits import Limits
from sessions.integrations.pydantic_ai import quoting, revoking
from sessions.integrations.pydantic_ai.conversations import SessionConversationStore
from sessions.integrations.pydantic_ai.decoding import messages_of, stored_in
from sessions.integrations.pydantic_ai.encoding import payloads_of
from sessions.integrations.pydantic_ai.records import Address
from sessions.integrations.pydantic_ai.requests import Requests
from sessions.integrations.pydantic_ai.stored_history import StoredHistory


@dataclass
class SessionHistory(AbstractCapability[Any]):
    """Continues the session that a run's `conversation_id` names, and saves what the run adds.

    The run's `user_id`, or what `owner` returns, must be the session's owner, even if it is None.
    `store` may be a function, to choose a tenant's view. `budget` bounds every request's tokens.
    Without a `model`, the agent's sets the rules.
    With `save=False` it only compresses, and a `SessionConversationStore` loads and saves.

    With `save=False`, or once a run has been compressed, the session's context stands for all
    messages up to the last stored response. So a small `limit` hides nothing from the model, and
    history processors apply only to what is newer. A reply has no recorded request if that was
    shortened beyond what the session stores, as for a retry.
    """

    store: Store | Callable[[RunContext[Any]], Store]
    _: KW_ONLY
    owner: Callable[[RunContext[Any]], str | None] | None = None
    compression: Compression | None = None
    memory: Memory | None = None
    model: str | Model | None = None
    budget: int | None = None
    reserve_for_output: int = 0
    save: bool = True

    def __post_init__(self) -> None:
        if not callable(self.store):
            self._conversations = SessionConversationStore(
                self.store, compression=self.compression, memory=self.memory
            )

    @classmethod
    def get_serialization_name(cls) -> None:
        """A Store can't be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> "SessionHistory":
        return replace(self, store=self.store(ctx)) if callable(self.store) else copy(self)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        id = str(ctx.conversation_id)
        owner = self.owner(ctx) if self.owner else ctx.user_id
        record = await self._conversations.read_record(id)
        if self.save and record and record.scope != owner:
            raise SessionNotFound(id)
        self._revision = record.revision if record else None
        self._record = record or ConversationRecord(conversation_id=id, head_id=None, scope=owner)
        self._usage_before = copy(ctx.usage)
        self._shows_window = bool(ctx.messages)  # in place of the run's own history
        self._quotation: str | None = None
        self._requests = Requests(Limits(self.model, self.budget, self.reserve_for_output))
        self._context: Context | None = None
        self._window = self._saved = StoredHistory(
            await self._compressed(ctx, quoting.upcoming_text(ctx))
        )
        self._saved_new = 0  # how many of the run's own messages
        if self.save and not self._shows_window:
            ctx.messages[:] = self._window.messages
        elif self.save and self._saved.count_stored(ctx.messages) is None:
            ctx.messages[:] = [*self._window.messages, *await self._not_resent(id, ctx.messages)]

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if await self._save_steps(ctx):
            earlier = self._context
            self._window = StoredHistory(await self._compressed(ctx, None))
            self._shows_window |= _has_changed(earlier, self._context)
            if self._shows_window and not self._window.count_stored(request_context.messages):
                request_context.messages = self._window.messages
        if self._shows_window:
            request_context.messages = self._window.compressed(request_context.messages)
        if self._quotation:
            request_context.messages = quoting.with_quotation(
                request_context.messages, self._quotation
            )
        self._has_retried = False
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        request_context.messages = await self._requests.fitted(request_context)
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if self._has_retried or not await self._requests.recover(request_context, error):
            raise error
        self._has_retried = True
        raise RetryModelRequest

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        if self.save:
            ended = result.conversation
            unsaved = self._saved.unsaved(ended.messages)
            if unsaved is None or not (unsaved or self._saved_new):
                unsaved = result.new_messages()[self._saved_new :]
            await self._write(unsaved, ended.usage, ended.deferred_tool_requests)
        return result

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> NoReturn:
        if hasattr(self, "_saved") and not isinstance(error, ConversationConflict):
            with suppress(ConversationConflict):  # the run's own error says more
                await self._save_steps(ctx, has_failed=True)
        raise error

    async def _save_steps(self, ctx: RunContext[Any], *, has_failed: bool = False) -> bool:
        """Save the run so far, if a tool has been called since the last save."""
        unsaved = self._saved.unsaved(ctx.messages) if self.save else None
        kinds = {part.part_kind for message in unsaved or () for part in message.parts}
        if not unsaved or kinds.isdisjoint(("tool-call", "tool-return")):
            return False
        if has_failed and isinstance(last := unsaved[-1], ModelResponse):  # so its calls are closed
            unsaved[-1] = replace(last, state="interrupted")
        await self._write(unsaved, ctx.usage, None)
        self._saved = StoredHistory(list(ctx.messages))
        self._saved_new = sum(message.run_id == ctx.run_id for message in ctx.messages)
        return True

    async def _write(
        self, messages: list[ModelMessage], usage: RunUsage, waiting: DeferredToolRequests | None
    ) -> None:
        entries, head = [], self._record.head_id
        for message in messages:
            entries.append(ConversationEntry(parent_id=head, message=message))
            head = entries[-1].id
        record = replace(
            self._record,
            head_id=head,
            usage=self._record.usage + (usage - self._usage_before),
            deferred_tool_requests=waiting,
            updated_at=datetime.now(UTC),
        )
        await self._conversations.write_record(
            record,
            new_entries=entries,
            expected_revision=self._revision,
            request=self._requests.context,
        )
        self._record, self._revision, self._usage_before = record, record.revision, copy(usage)

    async def _not_resent(self, id: str, messages: list[ModelMessage]) -> list[ModelMessage]:
        """What follows the history, which a client has sent again without its timestamps."""
        groups = payloads_of(messages)
        session = await self._conversations.session_at(Address.parse(self._revision or ""))
        resent = await count_resent(session, [parse_message(each) for each in chain(*groups)])
        ends = accumulate(map(len, groups))
        rest = [message for message, end in zip(messages, ends, strict=True) if end > resent]
        if not resent or any(isinstance(message, ModelResponse) for message in rest):
            raise InvalidArgument(
                f"The run's message history doesn't continue conversation {id!r} as it is stored. "
                "Pass only conversation_id=, and the history is loaded for you."
            )
        return rest

    async def _compressed(self, ctx: RunContext[Any], upcoming: str | None) -> list[ModelMessage]:
        """The window. Memory's quotation is kept apart, so that no history of the run holds it."""
        if self._revision is not None:
            session = await self._conversations.session_at(Address.parse(self._revision))
        elif self.save and (begun := await self._conversations.session_to_begin(self._record)):
            session = begun
        else:
            return []
        context = await self._requests.prepare(session, ctx.model.model_name, upcoming=upcoming)
        self._context, self._quotation = context, context.quotation
        shown = [each for each in stored_in(context) if not quoting.is_quotation(each, context)]
        revoked = revoking.in_force(await session.state(), context.seq)
        return [message for _, message in revoking.restored(revoked, messages_of(shown))]


def _has_changed(earlier: Context | None, later: Context | None) -> bool:
    """Whether compression or an erasure has made the window more than the run's own messages."""
    if later is None:
        return False
    before = earlier.originals if earlier else {}
    now = later.originals
    if later.summary != (earlier.summary if earlier else None) or not before.keys() <= now.keys():
        return True
    is_erased = any(
        each.erased and not (seq in before and before[seq].erased) for seq, each in now.items()
    )
    return is_erased or bool(later.omitted) or any(item.clipped for item in later.items)
