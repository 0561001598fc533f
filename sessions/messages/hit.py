"""A message that a search found, or that memory quotes."""

from dataclasses import dataclass, field

from sessions.messages.message import Message


@dataclass(frozen=True, slots=True)
class Hit:
    """Scores are positive, and comparable within one search. `snippet` is the part that matched."""

    message: Message
    score: float
    session_id: str = ""
    snippet: str = field(default="", repr=False)  # a repr ends up in logs
