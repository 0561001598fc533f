"""How much of a large backlog one call of the application's compressor is given."""

from collections.abc import Sequence

from sessions.compression.plan import Target
from sessions.messages.message import Message

MOST_MESSAGES = 400
MOST_CHARACTERS = 400_000
# A run that starts at a limit replaces less than this multiple of it, so it is never a backlog.
_LIMITS = 2
_CHARACTERS_A_TOKEN = 5


def split_backlog(
    messages: Sequence[Message], limit: Target | None
) -> tuple[Sequence[Message], Sequence[Message]]:
    """The older messages, which are too many to pass on, and the newest whole steps."""
    start, characters = len(messages), 0
    for at in reversed(range(len(messages))):
        characters += messages[at].size or len(messages[at].transcript)
        if start < len(messages) and not _is_ordinary(len(messages) - at, characters, limit):
            return messages[:start], messages[start:]
        if messages[at].role != "tool":
            start = at
    return (), messages


def _is_ordinary(messages: int, characters: int, limit: Target | None) -> bool:
    if messages <= MOST_MESSAGES and characters <= MOST_CHARACTERS:
        return True
    if limit is None or limit.tokens is limit.messages is None:
        return False
    return limit.allows(characters / _CHARACTERS_A_TOKEN / _LIMITS, messages // _LIMITS)
