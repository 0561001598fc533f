"""What a reader is given, and what it must be."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import TextIOWrapper
from typing import IO, Any, Protocol, cast

from sessions.actions.owners.checking import Member
from sessions.actions.transfer import Archive
from sessions.importing.conversation import Conversation
from sessions.importing.files import TextFile
from sessions.importing.json_records import Record, records_of
from sessions.messages.parts import FormatName

Found = Conversation | Archive | Member  # in a file


@dataclass(frozen=True)
class Hints:
    """What the user said about the file."""

    format: FormatName | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None


@dataclass
class Source:
    """One reading of a file. An error that a reader raises is reported at `line`."""

    file: TextFile
    hints: Hints
    passed_over: Counter[str] = field(default_factory=Counter)
    check: Callable[[Any], None] = lambda data: None  # sees each record before the reader does
    progress: Callable[[int], None] = lambda bytes_read: None
    line: int = 1
    _text: TextIOWrapper | None = None

    def __iter__(self) -> Iterator[Any]:
        return (record.data for record in self.records())

    def records(self) -> Iterator[Record]:
        with self.open() as text:
            for record in records_of(text, self.file.name):
                self.reach(record.line)
                self.check(record.data)
                yield record

    @contextmanager
    def open(self) -> Iterator[TextIOWrapper]:
        with self.file.open() as self._text:
            yield self._text

    @contextmanager
    def without_progress(self) -> Iterator[None]:
        """For a look ahead, after which the reading begins again."""
        progress, self.progress = self.progress, lambda bytes_read: None
        yield
        self.progress = progress

    def reach(self, line: int) -> None:
        self.line = line
        if self._text and not self._text.closed:
            self.progress(cast(IO[bytes], self._text.buffer).tell())

    def pass_over(self, what: str, kind: object = None) -> None:
        """Count something that is not stored, as "lines" or "lines of type summary"."""
        self.passed_over[what if kind is None else f"{what} of type {str(kind)[:40]}"] += 1


class Reader(Protocol):
    """A module that knows one program's files."""

    TITLE: str  # what such a file is, as in "a ChatGPT export"

    def recognises(self, record: Any) -> bool:
        """Whether this value could come from that program, and from no other."""

    def read(self, source: Source) -> Iterator[Found]:
        """It takes the shapes for granted: a missing key is reported as the file's fault."""
