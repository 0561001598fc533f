"""What messages are made of, whatever their format.

A part read from a payload keeps the provider's own dict as `raw`, so that a repair in the same
format loses no field that we don't know. Parts are shared and never changed. They hold no
reference cycles, so the garbage collector doesn't track them.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
FormatName = Literal["openai", "responses", "anthropic", "gemini"]
MediaKind = Literal["image", "audio", "video", "file"]

# Where adapters keep a framework's own fields in a payload. No provider takes these keys.
PYDANTIC_AI, ADK_EVENT, ADK_FOLLOWS = "pydantic_ai", "adk_event", "adk_follows"
HOLDS_COMPACTION = "holds_compaction"  # true if the framework's own message holds one
ADAPTER_KEYS = frozenset({PYDANTIC_AI, ADK_EVENT, ADK_FOLLOWS, HOLDS_COMPACTION})


class Text(Struct, frozen=True, gc=False):
    text: str
    raw: Json | None = None
    encrypted: int = 0  # characters of its signature; a signed text is kept even if blank


class Media(Struct, frozen=True, gc=False):
    """An attachment. With neither `data` nor `url`, only its own provider can fetch it."""

    kind: MediaKind
    mime: str | None = None
    data: str | bytes | None = None  # base64 text, or the bytes themselves
    url: str | None = None
    name: str | None = None
    raw: Json | None = None
    detail: str | None = None  # OpenAI's choice of resolution

    @property
    def note(self) -> str:
        return f"[{self.kind}: {self.name or self.url or self.mime or 'attachment'}]"


class Reasoning(Struct, frozen=True, gc=False):
    text: str
    encrypted: int = 0  # characters of its encrypted form, if the provider reads that
    raw: Json | None = None
    signed: bool = False  # as Claude signs, so it is valid only after the same history


class Opaque(Struct, frozen=True, gc=False):
    """A hosted tool's record, a provider's compaction, or a type that we don't know."""

    type: str
    text: str  # what can be read of it
    encrypted: int = 0  # characters of the rest, which only its provider can read
    raw: Json | None = None
    media: tuple[Media, ...] = ()  # the attachments inside it
    opens: str = ""  # the id of the hosted call that it is, whose result may be in a later reply
    closes: str = ""  # the id of the hosted call that it answers


class Call(Struct, frozen=True, gc=False):
    id: str  # empty where the format allows a call without one
    name: str
    arguments: str  # as the model wrote them: usually, but not always, JSON
    raw: Json | None = None
    encrypted: int = 0  # characters of the encrypted reasoning that it carries
    is_async: bool = False  # the model goes on without waiting for its result


class Result(Struct, frozen=True, gc=False):
    id: str
    content: tuple["Part", ...]
    name: str = ""
    failed: bool = False
    raw: Json | None = None
    edited: bool = False  # `content` no longer matches `raw`
    call: Call | None = None  # what it answers, once the two have been paired
    running: bool = False  # more results will follow for the same call

    @property
    def text(self) -> str:
        return text_of(self.content)


Part = Text | Media | Reasoning | Opaque | Call | Result

COMPACTION = "compaction"  # the type of a provider's own stand-in for earlier history
FAILED_COMPACTION, OUTPUT_CONFIG = "failed_compaction", "output_config"
# These speak to the provider's server, so they mean nothing as text.
SERVER_ONLY = frozenset(
    {FAILED_COMPACTION, OUTPUT_CONFIG, "fallback", "compaction_trigger", "configuration_update"}
)


def text_of(parts: Sequence[Part]) -> str:
    """What was said or returned, without reasoning, calls or attachments."""
    return "\n".join([part.text for part in parts if isinstance(part, Text | Result)])


def media_in(parts: Sequence[Part]) -> Iterator[Media]:
    """Every attachment, wherever it stands."""
    for part in parts:
        if type(part) is Media:
            yield part
        elif type(part) is Result:
            yield from media_in(part.content)
        elif type(part) is Opaque:
            yield from part.media


def is_empty(parts: Sequence[Part]) -> bool:
    return not parts or (is_blank(parts[0]) and all(map(is_blank, parts)))


def is_blank(part: Part) -> bool:
    return type(part) is Text and not part.encrypted and (not part.text or part.text.isspace())
