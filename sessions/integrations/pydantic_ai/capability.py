"""The capability that loads, compresses and saves an agent's conversations."""

from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic_ai import AgentRunResult, RetryModelRequest, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.conversation_store import ConversationEntry, ConversationRecord
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestContext

from sessions import Compression, InvalidArgument, Memory, Model, SessionNotFound, Store
from sessions.integrations.pydantic_ai import quoting, revoking
from sessions.integrations.pydantic_ai.budget import Requests
from sessions.integrations.pydantic_ai.conversations import SessionConversationStore
from sessions.integrations.pydantic_ai.decoding import messages_of, stored_in
from sessions.integrations.pydantic_ai.records import Place
from sessions.integrations.pydantic_ai.stored_history import StoredHistory


@dataclass
class SessionHistory(AbstractCapability[Any]):
    """Continues the session that a run's `conversation_id` names, and saves what the run adds.

    The run's `user_id`, or what `owner` returns, must be the session's owner, even if it is None.
    `store` may be a function, to choose a tenant's view. `budget` bounds every request's tokens.
    Without a `model`, the agent's sets the rules.
    With `save=False` it only compresses, and a `SessionConversationStore` loads and saves.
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
        self._usage_before, self._was_given = copy(ctx.usage), bool(ctx.messages)
        self._quotation: str | None = None
        self._requests = Requests(self.model, self.budget, self.reserve_for_output)
        self._history = StoredHistory(await self._compressed(ctx))
        if self.save and not self._was_given:
            ctx.messages[:] = self._history.messages
        elif self.save and self._history.count_stored(ctx.messages) is None:
            raise InvalidArgument(
                f"The run's message history doesn't continue conversation {id!r} as it is stored. "
                "Pass only conversation_id=, and the history is loaded for you."
            )

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self._was_given:
            request_context.messages = self._history.compressed(request_context.messages)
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
        if not self.save:
            return result
        ended, head = result.conversation, self._record.head_id
        entries = []
        for message in self._history.unsaved(ended.messages) or result.new_messages():
            entries.append(ConversationEntry(parent_id=head, message=message))
            head = entries[-1].id
        record = replace(
            self._record,
            head_id=head,
            usage=self._record.usage + (ended.usage - self._usage_before),
            deferred_tool_requests=ended.deferred_tool_requests,
            updated_at=datetime.now(UTC),
        )
        await self._conversations.write_record(
            record,
            new_entries=entries,
            expected_revision=self._revision,
            request=self._requests.context,
        )
        return result

    async def _compressed(self, ctx: RunContext[Any]) -> list[ModelMessage]:
        """The window. Memory's quotation is kept apart, so that no history of the run holds it."""
        if self._revision is not None:
            session = await self._conversations.session_at(Place.parse(self._revision))
        elif self.save and (begun := await self._conversations.session_to_begin(self._record)):
            session = begun
        else:
            return []
        upcoming = quoting.upcoming_text(ctx)
        context = await self._requests.prepare(session, ctx.model.model_name, upcoming=upcoming)
        self._quotation = context.quotation
        shown = [each for each in stored_in(context) if not quoting.is_quotation(each, context)]
        window = [message for _, message in messages_of(shown)]
        return revoking.restored(revoking.listed(each.payload for each in shown), window)
