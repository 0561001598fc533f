"""One stored message."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace
from pydantic_core import CoreSchema, core_schema

from sessions.errors import InvalidArgument
from sessions.messages.codec import copy
from sessions.messages.formats.base import as_words, optional
from sessions.messages.parts import (
    ADK_EVENT,
    Call,
    FormatName,
    Json,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
    text_of,
)

# Beside real messages, a window shows text of the library's own, in the user's role.
Origin = Literal["message", "summary", "recall", "note"]

NO_EXTRA: Json = {}  # shared, as most messages have nothing beside their payload
_EXPORTED = (
    *("seq", "role", "text", "payload", "format"),
    *("usage", "metadata", "pinned", "created_at"),
)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def moment(micros: int) -> datetime:
    return EPOCH + micros * MICROSECOND


def micros_of(what: str, value: object) -> int:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise InvalidArgument(
            f"{what} must be a datetime with a time zone, such as datetime.now(UTC): without one, "
            "machines disagree about the moment that it names."
        )
    if not 1 < value.year < 9999:
        raise InvalidArgument(f"{what} must be in the years 2 to 9998.")
    return (value - EPOCH) // MICROSECOND


def micros_since(what: str, value: object) -> int:
    """A moment, given as itself or as how long ago. None is before every other."""
    if value is None:
        return -(2**63)
    if isinstance(value, datetime):
        return micros_of(what, value)
    if isinstance(value, timedelta) and value >= timedelta(0):
        return max(0, now() - value // MICROSECOND)
    raise InvalidArgument(f"{what} must be a timedelta of zero or more, or a datetime.")


class Message(Struct, frozen=True, gc=False):
    """A message as it was appended. Each read of a dict-valued attribute gives a fresh copy."""

    seq: int
    role: Role
    format: FormatName
    parts: tuple[Part, ...]
    raw: Json  # shared with `parts` and with caches: never changed, never handed to users
    micros: int  # since 1970
    extra: Json  # what was stored beside the payload
    size: int = 0  # characters, as stored
    origin: Origin = "message"
    alternatives: Sequence["Alternative"] = ()  # if `history` was asked for them

    @classmethod
    def of_text(cls, seq: int, text: str, micros: int, origin: Origin) -> "Message":
        payload = {"role": "user", "content": text}
        return cls(seq, "user", "openai", (Text(text),), payload, micros, {}, len(text), origin)

    @property
    def text(self) -> str:
        """What was said or returned, without reasoning, calls or attachments."""
        return text_of(self.parts)

    @property
    def transcript(self) -> str:
        """The text, with calls, failures and attachments written out in words."""
        return "\n".join(filter(None, map(_transcribed, self.parts)))

    @property
    def reasoning(self) -> list[str]:
        """The text of each piece of the model's reasoning. An encrypted one's is empty."""
        return [part.text for part in self.parts if type(part) is Reasoning]

    @property
    def payload(self) -> Json:
        payload: Json = copy(self.raw)
        return payload

    @property
    def usage(self) -> Json | None:
        usage: Json | None = copy(self.extra.get("usage"))
        return usage

    @property
    def metadata(self) -> dict[str, Any]:
        metadata: Json = copy(self.extra.get("metadata", {}))
        return metadata

    @property
    def pinned(self) -> bool:
        return "pinned" in self.extra

    @property
    def erased(self) -> bool:
        return "erased" in self.extra

    @property
    def is_summary(self) -> bool:
        return self.origin == "summary"

    @property
    def created_at(self) -> datetime:
        return moment(self.micros)

    @property
    def name(self) -> str | None:
        """The speaker's name, in the format that has one."""
        is_speaker = "name" in self.raw and self.format == "openai" and self.role != "tool"
        return optional(self.raw, "name") if is_speaker else None

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if type(part) is Result]

    def with_extra(self, **values: Any) -> "Message":
        return replace(self, extra={**self.extra, **values})

    def __hash__(self) -> int:
        return hash((self.seq, self.micros))

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """As for a pydantic model, so that `dict(message)` works, and with it FastAPI's encoder."""
        yield from ((name, getattr(self, name)) for name in _EXPORTED)
        if self.alternatives:
            yield "alternatives", [_exported(each) for each in self.alternatives]

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        as_dict = core_schema.plain_serializer_function_ser_schema(
            dict, return_schema=core_schema.dict_schema()
        )
        return core_schema.is_instance_schema(cls, serialization=as_dict)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"Message({shown})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        """No text, since a repr ends up in logs."""
        return [("seq", self.seq), ("role", self.role), ("format", self.format)]


@dataclass(frozen=True, slots=True)
class Alternative:
    """A message that was tried in some place. Rewinding to `tip` resumes where its branch ended.

    `messages` has every item of a reply of several, such as reasoning and a message.
    """

    message: Message
    tip: int
    messages: list[Message] = field(default_factory=list, repr=False, hash=False)

    @property
    def seq(self) -> int:
        return self.message.seq


def _exported(alternative: Alternative) -> dict[str, Any]:
    return {
        "message": dict(alternative.message),
        "tip": alternative.tip,
        "messages": [dict(each) for each in alternative.messages],
    }


def _transcribed(part: Part) -> str:
    if type(part) is Result:
        text = "\n".join(map(as_words, part.content))
        return f"[failed] {text}" if part.failed else text
    return "" if type(part) is Reasoning else as_words(part)


def is_private(message: Message) -> bool:
    """ADK keeps the events of one branch from the other agents."""
    event = message.raw.get(ADK_EVENT)
    return isinstance(event, dict) and bool(event.get("branch"))
