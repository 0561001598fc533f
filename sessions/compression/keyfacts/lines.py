"""What a summary is made of: a line for each message or call, in pieces that can be left out."""

from dataclasses import dataclass, field

# The speakers, as a summary names them. The lines of another compressor's summary name none.
USER, SYSTEM, ASSISTANT, UNKNOWN = "user", "system", "assistant", ""
MID_TASK = "assistant, mid-task"  # said beside a call, so it may prove wrong
ABANDONED = "abandoned attempt"  # a rewind's note


@dataclass(eq=False, slots=True)
class Piece:
    """A sentence, an item of a list, or some fields of a record. It stays whole or goes."""

    text: str
    group: str = ""  # the list that it is an item of
    needs: list["Piece"] = field(default_factory=list)  # it would mislead without these
    priority: float = 0


@dataclass(eq=False, kw_only=True)
class Line:
    seq: int  # 0 where it is unknown
    day: str
    pieces: list[Piece]
    is_partial: bool = False  # some of it is already left out


@dataclass(eq=False, kw_only=True)
class Speech(Line):
    speaker: str
    name: str = ""

    @property
    def gives_orders(self) -> bool:
        return self.speaker in (USER, SYSTEM, UNKNOWN)

    @property
    def text(self) -> str:
        return " ".join([piece.text for piece in self.pieces])


@dataclass(eq=False, kw_only=True)
class ToolUse(Line):
    """A call and its result. The first piece, which may be empty, is the core of the result."""

    tool: str
    subject: str  # the id or path that it acts on, or a quoted command
    arguments: str  # the others
    failed: bool = False
    is_plan: bool = False  # the arguments are a list, such as of things to do, to be kept whole
