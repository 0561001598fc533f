"""What the model compressors share: all but the request and the reading of its reply.

The model is asked for three quarters of the summary's room, up to 2,000 tokens. A summary that is
somewhat too long is sent back once to be shortened, and after that is cut at its end.

A transcript that is too long goes in pieces, each with the summary so far, and if one fails the run
does. Pieces are halved, down to 200 tokens, while the server says that they are too long. A server
that drops the excess silently, as Ollama does, is noticed when the token count that it reports is a
power of two or far too low.

A reply that is cut off is asked for once more, with four times the limit and a smaller piece. These
are failures: a refusal, a tool call, an empty reply or only headings, a few words with no bullet
for a long transcript, and a reply over three times too long.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

from sessions.compression import model_usage
from sessions.compression.live import LiveRequest
from sessions.compression.models import failures, prompts
from sessions.compression.models.failures import CutOff, Overflow
from sessions.compression.models.transcript import SUMMARY, Position, Transcript
from sessions.compression.summarizer import FAR_TOO_MUCH, cut_to
from sessions.context.result import key_points
from sessions.errors import InvalidArgument
from sessions.limits import check_count
from sessions.messages.message import Message
from sessions.messages.parts import Json
from sessions.telemetry import logger
from sessions.threads import result_of
from sessions.tokens.cost import Count
from sessions.tokens.estimate import Estimate

MODEL_SHARE = 0.75  # of a summary's room, since models overshoot
LONGEST_SUMMARY = 2_000  # tokens: a longer one takes a model minutes to write
REASONING_ROOM = 2_000  # tokens
MORE_ROOM = 4  # times the first limit, after a reply that was cut off
SMALLEST_PIECE = 200  # tokens

_LEAST_PROSE = 12  # tokens; a shorter reply with no bullet can't stand for a long transcript
_LONG_TRANSCRIPT = 2_000  # characters
_ESTIMATE = Estimate().count
_OWN_KEYWORDS = frozenset(
    {"model", "messages", "stream", "tools", "max_tokens", "max_completion_tokens"}
)


class ModelCompressor(ABC):
    _METHOD: ClassVar[str]  # where the client keeps the call
    _CLIENTS: ClassVar[str]
    _FORMATS: ClassVar[tuple[str, ...]]  # of the live requests that the client can send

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
        live: LiveRequest | None = None,
    ) -> str:
        """The model's summary, as it was written. One past `max_tokens` is sent back to shorten."""
        share = max(1, int(check_count("max_tokens", max_tokens, least=1) * MODEL_SHARE))
        if not messages:
            return ""
        tokens = min(share, LONGEST_SUMMARY)
        summary = live and await self._summarize_live(live, messages, tokens, instructions)
        summary = summary or await self._summarize(messages, tokens, instructions)
        if count(summary) > FAR_TOO_MUCH * max(max_tokens, SMALLEST_PIECE):
            raise failures.too_long(count(summary), max_tokens)
        if count(summary) > max_tokens:  # cutting off its end would lose whole sections
            overlong = Message.of_text(0, summary, 0, "summary")
            summary = await self._summarize([overlong], tokens * 3 // 4, instructions)
        return cut_to(summary, max_tokens, count)

    async def ask(self, instructions: str, material: str, *, max_tokens: int) -> str:
        """The model's answer, expected in `max_tokens`, to instructions about quoted material.

        The material is sent whole. A reply that is no answer raises `CompressionError`.
        """
        limit = check_count("max_tokens", max_tokens, least=1) + REASONING_ROOM
        request = prompts.quoting(instructions, prompts.escaped(material))
        try:
            return await self._answer(request, limit)
        except CutOff:
            return await self._answer(request, limit * MORE_ROOM)

    async def _summarize_live(
        self, live: LiveRequest, messages: Sequence[Message], tokens: int, wishes: str | None
    ) -> str | None:
        """None where the messages have to be quoted afresh."""
        if live.model != self.model or live.format not in self._FORMATS:
            return None
        if (missing := await live.load(messages)) is None:
            return None
        piece = await asyncio.to_thread(
            Transcript(missing).piece, Position(), self.max_input_tokens
        )
        if piece.rest:
            return None
        instruction = prompts.live_instruction(tokens, wishes, piece.entries)
        request = await asyncio.to_thread(live.keywords, instruction)
        try:
            reply = await self._answer(request, tokens + REASONING_ROOM)
        except Exception as error:
            if not failures.is_about_the_request(error):
                raise
            logger.info("The live request gave no summary (%s).", type(error).__name__)
            return None
        live.was_used = prompts.has_the_form(reply) and not prompts.says_nothing(reply)
        return reply if live.was_used else None

    async def _summarize(self, messages: Sequence[Message], tokens: int, wishes: str | None) -> str:
        """Each request holds the summary so far, and the next piece of the transcript."""
        transcript = await asyncio.to_thread(Transcript, messages)
        instructions = prompts.summary_instructions(tokens, wishes)
        position: Position | None = Position()
        summary, size, room, was_cut_off = "", self.max_input_tokens, REASONING_ROOM, False
        while position:
            piece = await asyncio.to_thread(transcript.piece, position, size)
            so_far = [prompts.entry(SUMMARY, summary)] if summary else []
            material = "\n".join(so_far + piece.entries)
            request = prompts.quoting(instructions, material, prompts.SUMMARY_REMINDER)
            limit = (tokens + room) * (MORE_ROOM if was_cut_off else 1)
            try:
                summary, position = await self._answer(request, limit), piece.rest
                if prompts.says_nothing(summary):
                    raise failures.empty()
                is_curt = not key_points(summary) and _ESTIMATE(summary) < _LEAST_PROSE
                if is_curt and len(material) > _LONG_TRANSCRIPT and tokens > 2 * _LEAST_PROSE:
                    raise failures.no_summary()  # it has answered the transcript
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

    async def _answer(self, request: Json, limit: int) -> str:
        try:
            text = await self._reply(request, min(limit, self.max_output_tokens or limit))
        except Exception as error:
            if failures.is_overflow(error):
                raise Overflow from error
            raise
        return failures.answer_in(text)

    async def _send(self, create: Callable[..., Any], request: Json, **options: Any) -> Any:
        """Retries are the SDK's own. A sync client waits in a thread."""
        reply = await result_of(
            partial(create, **options | self._request | request, model=self.model)
        )
        model_usage.record(self.model, reply)
        return reply

    @abstractmethod
    async def _reply(self, request: Json, limit: int) -> str:
        """The text of a reply that ended normally. Any other raises."""
