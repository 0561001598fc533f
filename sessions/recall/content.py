"""The text of a message as search sees it and recall shows it."""

from collections.abc import Iterator

from sessions.messages import escapes
from sessions.messages.message import Message, is_private
from sessions.messages.parts import Call, Media, Opaque, Part, Result, Text

SEARCH_TOOL = "search_history"
READ_TOOL = "read_message"
QUOTE_OPENING = "[Quoted history"  # how every answer of those two tools begins
QUOTE_CLOSING = "[End of quoted history]"
ERROR_OPENING = "The history tool says:"  # and every failure, after "Error: " in some formats
_OWN_RESULTS = (QUOTE_OPENING, ERROR_OPENING, f"Error: {ERROR_OPENING}")

MICROS_A_DAY = 86_400_000_000


def content_of(message: Message) -> str:
    """Text, calls, results and attachments' names, with JSON escapes resolved."""
    parts = () if message.erased else message.parts
    if len(parts) == 1 and type(parts[0]) is Text:  # most are, and this is five times quicker
        return _unescaped(parts[0].text)
    return "\n".join(filter(None, _pieces(parts)))


def spoken_text(message: Message) -> str:
    """What the user or the assistant said, without calls and results."""
    if message.erased or message.role not in ("user", "assistant"):
        return ""
    return "\n".join(part.text for part in message.parts if type(part) is Text).strip()


def is_quotable(message: Message) -> bool:
    """Whether memory may show it."""
    return message.role != "system" and not is_private(message)


def cut(text: str, part: tuple[int, int]) -> str:
    """That range of its characters, with a mark at each end that leaves some out."""
    start, end = part
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _pieces(parts: tuple[Part, ...]) -> Iterator[str]:
    # The model's own searches are left out: they would be the best match for the next one.
    for part in parts:
        match part:
            case Text() | Opaque():
                yield _unescaped(part.text)
            case Media():
                yield part.note
            case Call() if part.name not in (SEARCH_TOOL, READ_TOOL):
                yield f"{part.name}({_unescaped(part.arguments)})"
            case Result() if not part.text.startswith(_OWN_RESULTS):
                yield from _pieces(part.content)


def _unescaped(text: str) -> str:
    if not text.startswith(("{", "[", '"')):
        return text
    return escapes.resolved(text, escapes.WITHIN_STRINGS)
