"""What the model compressors share: all but the request and the reading of its reply."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

from sessions.compression.keyfacts import KeyFacts, restore_identifiers
from sessions.compression.models import prompts
from sessions.compression.models.failures import CutOff, Overflow, answer_in, empty, is_overflow
from sessions.compression.models.transcript import SUMMARY, Place, Transcript
from sessions.compression.summarizer import FAR_TOO_MUCH, call
from sessions.context.result import key_points
from sessions.errors import CompressionError, InvalidArgument
from sessions.limits import check_count
from sessions.messages.message import Message
from sessions.tokens.cost import Count
from sessions.tokens.estimate import Estimate

MODEL_SHARE = 0.75  # of a summary's room; the rest is for the identifiers that the model drops
LONGEST_SUMMARY = 2_000  # tokens: a longer one takes a model minutes to write
REASONING_ROOM = 2_000  # tokens
MORE_ROOM = 4  # times the first limit, after a reply that was cut off
SMALLEST_PIECE = 200  # tokens

_ROOM_FOR_A_FACT = 20  # tokens
_ESTIMATE = Estimate().count
_OWN_KEYWORDS = frozenset(
    {"model", "messages", "stream", "tools", "max_tokens", "max_completion_tokens"}
)


class ModelCompressor(ABC):
    _METHOD: ClassVar[str]  # where the client keeps the call
    _CLIENTS: ClassVar[str]

    def __init__(
        self,
        client: Any,
        model: str,
        *,
        max_input_tokens: int = 64_000,
        max_output_tokens: int | None = None,
        request: Mapping[str, Any] | None = None,
    ) -> None:
        """`max_input_tokens` bounds the transcript in one request, and `max_output_tokens` its
        reply, reasoning included. `request` holds further keywords for the SDK's call.
        """
        try:
            self._create: Callable[..., Any] = attrgetter(self._METHOD)(client)
        except AttributeError:
            raise InvalidArgument(
                f"client must be an instance of {self._CLIENTS}, not {type(client).__name__}."
            ) from None
        if not isinstance(model, str) or not model:
            raise InvalidArgument("model must be the model's name, as a string.")
        check_count("max_input_tokens", max_input_tokens, least=SMALLEST_PIECE)
        if max_output_tokens is not None:
            check_count("max_output_tokens", max_output_tokens, least=1)
        if not isinstance(request, Mapping | None) or _OWN_KEYWORDS.intersection(request or ()):
            raise InvalidArgument(
                "request must be a dict of further keywords for the SDK's call, without "
                f"{', '.join(sorted(_OWN_KEYWORDS))}."
            )
        self.client, self.model, self._request = client, model, dict(request or {})
        self.max_input_tokens, self.max_output_tokens = max_input_tokens, max_output_tokens

    def __repr__(self) -> str:
        return f"{type(self).__name__}(model={self.model!r})"

    async def compress(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int = 1000,
        instructions: str | None = None,
        count: Count = _ESTIMATE,
    ) -> str:
        """The model's summary and the identifiers that it dropped, within `max_tokens`."""
        share = max(1, int(check_count("max_tokens", max_tokens, least=1) * MODEL_SHARE))
        if not messages:
            return ""
        summary = await self._summarize(messages, min(share, LONGEST_SUMMARY), instructions)
        return await asyncio.to_thread(_mended, summary, messages, max_tokens, share, count)

    async def ask(self, instructions: str, material: str, *, max_tokens: int) -> str:
        """The model's answer, expected in `max_tokens`, to instructions about quoted material.

        The material is sent whole. A reply that is no answer raises `CompressionError`.
        """
        limit = check_count("max_tokens", max_tokens, least=1) + REASONING_ROOM
        prompt = prompts.prompt(instructions, prompts.escaped(material))
        try:
            return await self._answer(prompt, limit)
        except CutOff:
            return await self._answer(prompt, limit * MORE_ROOM)

    async def _summarize(self, messages: Sequence[Message], tokens: int, wishes: str | None) -> str:
        """Each request holds the summary so far, and the next piece of the transcript."""
        transcript = await asyncio.to_thread(Transcript, messages)
        instructions = prompts.summary_instructions(tokens, wishes)
        place: Place | None = Place()
        summary, size, room, was_cut_off = "", self.max_input_tokens, REASONING_ROOM, False
        while place:
            piece = await asyncio.to_thread(transcript.piece, place, size)
            so_far = [prompts.entry(SUMMARY, summary)] if summary else []
            material = "\n".join(so_far + piece.entries)
            prompt = prompts.prompt(instructions, material, prompts.SUMMARY_REMINDER)
            limit = (tokens + room) * (MORE_ROOM if was_cut_off else 1)
            try:
                summary, place = await self._answer(prompt, limit), piece.rest
                if prompts.says_nothing(summary):
                    raise empty()
            except Overflow as overflow:
                size = min(size, piece.tokens, overflow.window or size) // 2
                if size < SMALLEST_PIECE:
                    raise
                room = min(room, size)  # some servers count the reply's limit against the window
            except CutOff:
                if was_cut_off:
                    raise
                # Either the limit cut it off, or a full window did: give it more of both.
                was_cut_off, size = True, min(size, max(piece.tokens // 2, REASONING_ROOM))
        return summary

    async def _answer(self, prompt: str, limit: int) -> str:
        try:
            text = await self._reply(prompt, min(limit, self.max_output_tokens or limit))
        except Exception as error:
            if is_overflow(error):
                raise Overflow from error
            raise
        return answer_in(text)

    async def _send(self, prompt: str, **keywords: Any) -> Any:
        """Retries are the SDK's own. A sync client waits in a thread."""
        keywords |= {"model": self.model, "messages": [{"role": "user", "content": prompt}]}
        return await call(partial(self._create, **keywords | self._request))

    @abstractmethod
    async def _reply(self, prompt: str, limit: int) -> str:
        """The text of a reply that ended normally. Any other raises."""


def _mended(
    summary: str, messages: Sequence[Message], max_tokens: int, share: int, count: Count
) -> str:
    tokens = count(summary)
    if tokens > FAR_TOO_MUCH * max(max_tokens, SMALLEST_PIECE):
        raise CompressionError(
            f"The model wrote {tokens:,} tokens, far too many: there is room for {max_tokens:,}. "
            "Use a model that keeps to a length."
        )
    if tokens > max_tokens:  # cutting off its end would lose whole sections
        overlong = Message.of_text(0, summary, 0, "summary")
        summary = KeyFacts().compress([overlong], max_tokens=share, count=count)
    elif not key_points(summary) and (room := share - tokens - 1) >= _ROOM_FOR_A_FACT:
        # It ignored the form, so it may have ignored the task, and answered the transcript.
        summary += "\n" + KeyFacts().compress(messages, max_tokens=room, count=count)
    return restore_identifiers(summary, messages, max_tokens=max_tokens, count=count)
