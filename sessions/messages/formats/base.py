"""What every format provides, and the pieces that they share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from sessions.messages.codec import as_object, as_text, is_object
from sessions.messages.formats.links import IMAGE_TYPES, embedded
from sessions.messages.parts import (
    Call,
    FormatName,
    Json,
    Media,
    Opaque,
    Part,
    Result,
    Role,
    Text,
)

T = TypeVar("T")
Reading = tuple[Role, tuple[Part, ...]]

NO_OUTPUT = "(no output)"
INTERRUPTED = "The call was interrupted before it returned a result."

# Part types that give a message away as being in one format.
OWN_PARTS = {
    "openai": {"image_url", "file", "input_audio", "refusal"},
    "responses": {"input_text", "input_image", "input_file", "input_audio"}
    | {"output_text", "refusal", "function_call", "function_call_output"},
    "anthropic": {"image", "document", "tool_use", "tool_result", "redacted_thinking"}
    | {"server_tool_use", "search_result", "compaction"},
}
FOREIGN_PARTS = {name: set().union(*OWN_PARTS.values()) - own for name, own in OWN_PARTS.items()}

_ENCRYPTED = ("encrypted_content", "encrypted_index", "signature", "thoughtSignature", "data")
_UNREAD = {"type", "id", "tool_use_id", "call_id", "status", "thought_signature", *_ENCRYPTED}
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


class Malformed(Exception):
    """Why a payload is not a message of the format. It quotes none of the payload's text."""


class Format(ABC):
    """Reads a provider's payloads into parts, and writes parts as its payloads."""

    name: FormatName
    roles: Mapping[str | None, Role]  # what each value of a payload's "role" means
    merges_results = False  # all of a step's results go in one message
    lists_system = True  # system messages stand among the others
    repeats_ids = True  # a request may use a call id twice
    repeats_item_ids = True  # two of its messages may have the same "id"
    calls_follow_user = False  # a turn with calls can't come after one of the model's
    takes_late_results = False  # a call may stay open, and be answered in a later turn
    ignores_before_compaction = False  # the provider reads nothing before its own compaction

    @abstractmethod
    def read(self, payload: Json) -> Reading:
        """The role and parts of a payload, or `Malformed`."""

    @abstractmethod
    def read_call(self, raw: Json) -> Call:
        """One tool call as this provider writes it."""

    @abstractmethod
    def write(self, role: Role, parts: Sequence[Part], original: Json | None) -> list[Json]:
        """Payloads that the provider accepts. With role `tool`, the results come first.

        `original` is the payload that the parts were read from, if it is in this format. Where it
        and they need no repair, it is what comes back.
        """

    @abstractmethod
    def request(self, prompt: list[Json], messages: list[Json], tools: list[Any]) -> Json:
        """The keywords of the SDK's call. `prompt` is empty where `lists_system` holds."""

    def needs_no_repair(self, payload: Json, parts: Sequence[Part]) -> bool:
        """A shortcut for the commonest payloads: True only if `write` would change nothing."""
        return len(payload) == 2 and "role" in payload and type(payload.get("content")) is str

    def accepts_id(self, call: Call) -> bool:
        return True

    def result_to_append(self, result: Result) -> Json:
        """One message for a session to store, with the result's attachments in it."""
        return self.write("tool", [result], None)[0]

    def takes(self, media: Media) -> bool:
        """False for a type of file that the provider refuses even in its own format."""
        return media.kind != "image" or not media.data or media.mime in (*IMAGE_TYPES, None)

    def mend_call(self, call: Call) -> Call:
        """The call with a name and arguments that the provider takes. A model may write any."""
        return call

    def close_hosted(self, call: Opaque) -> Json:
        """The model's payload that ends a hosted call as failed."""
        raise NotImplementedError(f"The {self.name} format has no hosted call that stays open.")

    def settings(self, payload: Json) -> set[str]:
        """What a message changes from there on, such as one tool. The payload may be unchecked."""
        return set()

    def is_temporary(self, payload: Json) -> bool:
        """Whether a system message is meant only for the request that it ends."""
        return False

    def mend_reply(self, payloads: list[Json], *, is_whole: bool) -> Sequence[Json | None]:
        """One reply's payloads, made to agree with each other. None leaves one out.

        A reply is not whole if some of it was erased or empty.
        """
        return payloads

    def mark_cache(self, request: Json, summary: int | None, quotation: int | None) -> None:
        """Switch on the provider's prompt cache, where that isn't automatic.

        `summary` and `quotation` are where those are among the request's messages.
        """


def field(holder: Json, key: str, kind: type[T], default: T | None = None) -> T:
    value = holder.get(key)
    if isinstance(value, kind):
        return value
    if value is None and default is not None:
        return default
    raise Malformed(f"its {key!r} is {_described(value)}, where a {kind.__name__} is needed")


def _described(value: object) -> str:
    return "missing" if value is None else f"of type {type(value).__name__}"


def optional(holder: Json, key: str) -> str | None:
    value = holder.get(key)
    return value if isinstance(value, str) and value else None


def objects(value: object, key: str) -> list[Json]:
    if not isinstance(value, list):
        raise Malformed(f"its {key!r} is {_described(value)}, where a list is needed")
    for each in value:
        if type(each) is not dict:
            raise Malformed(f"its {key!r} has a {type(each).__name__}, where a dict is needed")
    return value


def role_of(payload: Json, roles: Mapping[str | None, Role]) -> Role:
    role = payload.get("role")
    if (role is None or isinstance(role, str)) and role in roles:
        return roles[role]
    is_word = isinstance(role, str) and role.isalpha() and len(role) < 20
    found = "missing" if role is None else repr(role) if is_word else "unknown"
    raise Malformed(f"its role is {found}, and must be one of {', '.join(filter(None, roles))}")


def type_of(part: Json, format: str) -> str:
    kind = field(part, "type", str)
    if kind in FOREIGN_PARTS[format]:
        raise Malformed(f"it has a part of type {kind!r}")
    return kind


def refuse_keys(payload: Json, *keys: str) -> None:
    for key in keys:
        if payload.get(key) is not None:
            raise Malformed(f"it has the key {key!r}")


def without(holder: Json, *keys: str) -> Json:
    if holder.keys().isdisjoint(keys):
        return holder
    return {key: value for key, value in holder.items() if key not in keys}


def opaque(kind: str, raw: Json, *, opens: str = "", closes: str = "") -> Opaque:
    encrypted: list[int] = []
    media: list[Media] = []

    def readable(value: Any) -> Any:
        if found := embedded(value):
            media.append(found)
            return found.note
        if isinstance(value, list):
            return [readable(each) for each in value]
        if not isinstance(value, dict):
            return value
        encrypted.extend(len(v) for k in _ENCRYPTED if isinstance(v := value.get(k), str | bytes))
        return {k: readable(v) for k, v in value.items() if k not in _UNREAD and v is not None}

    shown = readable(raw)
    text = as_text(shown) if shown else ""
    return Opaque(kind, text, sum(encrypted), raw, tuple(media), opens, closes)


@lru_cache(256)
def valid_name(name: str, most: int = 64) -> str:
    """A tool's name in the letters that OpenAI and Anthropic allow."""
    return _NOT_IN_NAMES.sub("_", name)[:most]


def valid_arguments(call: Call) -> str:
    """As a JSON object. Servers that render a chat template refuse anything else."""
    return call.arguments if is_object(call.arguments) else as_text(arguments_object(call))


def as_words(part: Part) -> str:
    """A part where only text can stand."""
    match part:
        case Media():
            return part.note
        case Opaque():
            return f"[{part.type}] {part.text}".rstrip()
        case Call():
            return f"[call] {part.name}({part.arguments})"
    return part.text


def only_text(parts: Sequence[Part]) -> str | None:
    """The text, if that is all there is and it came from no block of this format."""
    if len(parts) == 1 and type(part := parts[0]) is Text and part.raw is None:
        return part.text
    return None


def arguments_object(call: Call) -> Json:
    if not call.arguments.strip():
        return {}
    found = as_object(call.arguments)
    return {"input": call.arguments} if found is None else found
