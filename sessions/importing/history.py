"""A file of conversations: telling whose it is, checking it, and reading it."""

import codecs
import os
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import mkstemp
from typing import IO, Any, cast

from sessions.errors import InvalidArgument, InvalidMessage, LimitExceeded
from sessions.importing.conversation import Conversation
from sessions.importing.files import Refused, TextFile, copy_to, text_files
from sessions.importing.readers import READERS
from sessions.importing.source import Found, Hints, Source
from sessions.limits import check_name
from sessions.messages.formats import FORMATS
from sessions.messages.parts import FormatName

Progress = Callable[[int, int], object]  # given the bytes read so far, and how many there are

_SAMPLE = 50  # records that are enough to tell whose a file is
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class History:
    """A file of conversations that has been checked, and is ready for `Store.import_history()`.

    Iterating it reads the file again, and gives one conversation at a time. `columns`, `roles` and
    `day_first` are for tables.

    `file` is a path or a binary stream. `source` and `description` say what it was recognised as,
    and `passed_over` counts what was no message. Each `Conversation` has an `id`, a `title`, a
    `format` and its current branch's `messages`. A full export gives an `Archive` instead.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] | IO[bytes],
        *,
        format: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        roles: Mapping[str, str] | None = None,
        day_first: bool | None = None,
        progress: Progress | None = None,
    ) -> None:
        if not (format is None or format in FORMATS or format in READERS):
            names = ", ".join([*FORMATS, *READERS])
            raise InvalidArgument(f"format must be one of {names}, not {format!r}.")
        self.name, path = self._located(file)
        self._files, others = text_files(path, self.name, _checked_encoding(encoding))
        provider = cast(FormatName, format) if format in FORMATS else None
        self._hints = Hints(provider, columns or {}, roles or {}, day_first)
        self.source = self._recognised(self._files[0], "messages" if provider else format)
        self.passed_over: Counter[str] = +Counter({"other files in the zip": others})
        self.conversations = 0  # without sub-agents' threads
        found = 0
        for each in self._read(self.passed_over, progress):
            self.conversations += (
                not each.thread if isinstance(each, Conversation) else bool(each.id)
            )
            found += 1
        if not found:
            raise Refused(f"{self.name}, line 1", "There are no messages here.")

    @property
    def description(self) -> str:
        """What the file was recognised as, in words."""
        return READERS[self.source].TITLE

    def __iter__(self) -> Iterator[Found]:
        return self.read()

    def read(self, progress: Progress | None = None) -> Iterator[Found]:
        return self._read(Counter(), progress)

    def _located(self, file: str | os.PathLike[str] | IO[bytes]) -> tuple[str, Path]:
        if isinstance(file, str | os.PathLike):
            if Path(file).is_file():
                return str(file), Path(file)
            with open(file, "rb") as pipe:
                return str(file), self._located(pipe)[1]
        handle, copy = mkstemp()
        os.close(handle)
        weakref.finalize(self, os.unlink, copy)
        copy_to(Path(copy), file, "stdin")
        return "stdin", Path(copy)

    def _recognised(self, file: TextFile, asked: str | None) -> str:
        with file.open() as text:
            start = text.read(2**16).lstrip("\ufeff \t\r\n")[:1]
        if not start:
            raise InvalidMessage(f"{file.name} is empty. Nothing was stored.")
        found = ["csv"]
        if start in "[{" or file.name.lower().endswith(_JSON_SUFFIXES):
            sample = islice(Source(file, self._hints), _SAMPLE)
            found = next(filter(None, map(_claimants, sample)), ["messages"])
        titles = " or ".join(f"{READERS[name].TITLE} (format={name!r})" for name in found)
        if asked is None and len(found) > 1:
            raise Refused(file.name, f"This could be {titles}. Say which.")
        if asked is None or asked in found:
            return asked or found[0]
        given = self._hints.format or asked
        looks = "doesn't look like that" if found == ["messages"] else f"looks like {titles}"
        raise Refused(file.name, f"The format was given as {given}, but the file {looks}.")

    def _read(self, passed_over: Counter[str], progress: Progress | None) -> Iterator[Found]:
        done, total = 0, sum(file.size for file in self._files)
        for file in self._files:
            source = Source(file, self._hints, passed_over, self._check_record)
            if progress:
                source.progress = partial(_report, progress, done, total)
            with self._blaming(source):
                for each in READERS[self.source].read(source):
                    if not isinstance(each, Conversation) or _is_worth_storing(each, source):
                        yield each
            done += file.size

    def _check_record(self, record: Any) -> None:
        if (found := _claimants(record)) and self.source not in found:
            raise InvalidMessage(
                f"This belongs to {READERS[found[0]].TITLE}, and what comes before it to "
                f"{self.description}. Put each in a file of its own."
            )

    @contextmanager
    def _blaming(self, source: Source) -> Iterator[None]:
        """Gives a reader's errors their place in the file."""
        try:
            yield
        except Refused:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            reason = str(error)
            if not isinstance(error, InvalidMessage | InvalidArgument):
                fault = f"has no {error}" if type(error) is KeyError else "has another shape"
                reason = f"This was read as part of {self.description}, but it {fault}."
            refusal = Refused(f"{source.file.name}, line {source.line}", reason)
            raise (LimitExceeded(refusal) if type(error) is LimitExceeded else refusal) from error


def _claimants(record: Any) -> list[str]:
    return [name for name, reader in READERS.items() if reader.recognises(record)]


def _is_worth_storing(conversation: Conversation, source: Source) -> bool:
    source.passed_over.update(conversation.passed_over)
    for name in ("id", "user_id", "agent_id"):
        if (value := getattr(conversation, name)) is not None:
            check_name(f"Its {name}", value)
    if not conversation.entries:
        source.pass_over("empty conversations")
    return bool(conversation.entries)


def _report(progress: Progress, done: int, total: int, more: int) -> None:
    progress(done + more, total)


def _checked_encoding(name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise InvalidArgument(f"There is no encoding {name!r}. Try cp1252 or shift_jis.") from None
