"""The text files behind a path: the file itself, or the conversations inside a zip."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from sessions.errors import InvalidMessage, LimitExceeded
from sessions.limits import MAX_FILE_BYTES

_ZIP_MARK = b"PK\x03\x04"
_EXPORTED = re.compile(r"conversations(-\d+)?\.json")  # ChatGPT splits a large export
_READABLE = re.compile(r"\A[^.].{0,255}\.(jsonl?|ndjson|csv|tsv)")
_ENCRYPTED = 1  # a flag of a zip's member


class Refused(InvalidMessage):
    """An error that already says where in the file it arose."""

    def __init__(self, place: str, reason: str) -> None:
        super().__init__(place, reason)

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.args[1]} Nothing was stored."


@dataclass(frozen=True)
class TextFile:
    """It can be read any number of times."""

    path: Path
    name: str  # for errors
    size: int
    encoding: str | None
    member: ZipInfo | None = None

    @contextmanager
    def open(self) -> Iterator[TextIOWrapper]:
        try:
            with self._open(errors="strict") as text:
                yield text
        except UnicodeError:
            with self._open(errors="replace") as text:
                line = next((n for n, each in enumerate(text, 1) if "\ufffd" in each), 1)
            raise Refused(
                f"{self.name}, line {line}",
                f"This is not {self.encoding or 'UTF-8'} text. Save the file as UTF-8, or name "
                "its encoding, as in encoding='cp1252'.",
            ) from None
        except (BadZipFile, zlib.error, EOFError) as error:
            raise _damaged(self.name) from error

    @contextmanager
    def _open(self, errors: str) -> Iterator[TextIOWrapper]:
        with ExitStack() as held:
            data: IO[bytes] = held.enter_context(self.path.open("rb"))
            if self.member:
                data = held.enter_context(ZipFile(data)).open(self.member)
            encoding = self.encoding or json.detect_encoding(data.read(4))
            data.seek(0)
            yield held.enter_context(TextIOWrapper(data, encoding, errors))


def text_files(path: Path, name: str, encoding: str | None) -> tuple[list[TextFile], int]:
    """The files to read, and how many others a zip holds."""
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_MARK)) == _ZIP_MARK
    if not is_zip:
        _check_size(name, path.stat().st_size)
        return [TextFile(path, name, path.stat().st_size, encoding)], 0
    try:
        with ZipFile(path) as archive:
            members = [each for each in archive.infolist() if not each.is_dir()]
    except (BadZipFile, NotImplementedError) as error:
        raise _damaged(name) from error
    chosen = _named(members, _EXPORTED) or _named(members, _READABLE)
    if not chosen or (len(chosen) > 1 and not _named(chosen, _EXPORTED)):
        is_workbook = any(each.filename in ("xl/workbook.xml", "content.xml") for each in members)
        advice = "Save the sheet as CSV." if is_workbook else "Unpack it, and import a file."
        raise Refused(name, f"This is a zip with no conversations.json. {advice}")
    # With these two methods, `zipfile` never unpacks more than the size that a member declares.
    if any(
        each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or each.flag_bits & _ENCRYPTED
        for each in chosen
    ):
        raise Refused(name, "This zip has a password or unusual compression. Unpack it first.")
    _check_size(f"{name}, once unpacked,", sum(each.file_size for each in chosen))
    files = [TextFile(path, f"{name}/{m.filename}", m.file_size, encoding, m) for m in chosen]
    return files, len(members) - len(chosen)


def copy_to(path: Path, stream: IO[bytes], name: str) -> None:
    """A stream can be read only once, and an import reads twice."""
    with path.open("wb") as copy:
        while block := stream.read(2**20):
            copy.write(block)
            _check_size(name, copy.tell())


def _named(members: list[ZipInfo], pattern: re.Pattern[str]) -> list[ZipInfo]:
    found = [each for each in members if pattern.fullmatch(PurePosixPath(each.filename).name)]
    return sorted(found, key=lambda each: each.filename)


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitExceeded(f"{name} is over {MAX_FILE_BYTES // 2**20} MiB. Split it.")


def _damaged(name: str) -> Refused:
    return Refused(name, "This zip is damaged or cut short. Download it again.")
