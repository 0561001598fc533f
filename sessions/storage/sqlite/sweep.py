"""Zeroing the unused space inside a SQLite file's pages, where erased text can linger.

`secure_delete` zeroes a row that is deleted. But when rows move between pages, SQLite leaves their
old bytes in the gap between a page's cell pointers and its cells, and only VACUUM clears that.
SQLite never reads those bytes, so overwriting them changes no data, even if it is interrupted.

This runs as a program, `python sweep.py FILE SECONDS`, because closing any descriptor of a file
drops all of that process's locks on it. It imports only the standard library.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import BinaryIO

BUSY, UNSUITED = 3, 4  # exit codes

# The size of each kind of b-tree page's header, by its first byte.
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
# Other pages begin with a page number. Below this many pages, its first byte is none of those.
_MOST_PAGES = 2**25
_ZEROS = memoryview(bytes(2**16))
_SCANNED_AT_ONCE = 2**22  # bytes
_ZEROED_AT_ONCE = 1_000  # pages, under one lock
_PAUSE = 0.12  # seconds between locks: SQLite's waiting writers retry every 0.1


def main(path: str, patience: float) -> int:
    """Every erasure must already be in the main file, and not only in its write-ahead log."""
    connect = partial(sqlite3.connect, path, timeout=patience, isolation_level=None)
    with (
        open(path, "r+b", buffering=0) as file,  # first, so that it is closed last
        closing(connect()) as writer,
        closing(connect()) as reader,
    ):
        _hold_still(reader)
        if not (page_size := _page_size(file)):
            return UNSUITED
        if reader.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
            return _sweep_beside_writers(file, page_size, writer, reader, patience)
        # With no write-ahead log, even a reader keeps writers waiting.
        reader.execute("COMMIT")
        writer.execute("BEGIN IMMEDIATE")
        if _page_size(file) != page_size:
            return UNSUITED
        _zero(file, page_size, list(_dirty_pages(file, page_size)))
        _commit(writer)
        return 0


def _sweep_beside_writers(
    file: BinaryIO,
    page_size: int,
    writer: sqlite3.Connection,
    reader: sqlite3.Connection,
    patience: float,
) -> int:
    """A write can move a page's bytes to another page. So whenever the lock is free, `reader` keeps
    every new write in the log, and the pages that the log names are swept too.
    """
    dirty = set(_dirty_pages(file, page_size))
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        writer.execute("BEGIN IMMEDIATE")
        written = set(_pages_in_log(f"{file.name}-wal", page_size))
        reader.execute("COMMIT")
        if is_current := _checkpoint(reader):
            written.update([dirty.pop() for _ in range(min(len(dirty), _ZEROED_AT_ONCE))])
            _zero(file, page_size, sorted(written))
            deadline = time.monotonic() + patience
        else:
            dirty |= written
        _hold_still(reader)
        _commit(writer)
        if is_current and not dirty:
            return 0
        time.sleep(_PAUSE)
    return BUSY


def _hold_still(reader: sqlite3.Connection) -> None:
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM sqlite_master").fetchall()


def _commit(writer: sqlite3.Connection) -> None:
    """With a write, since that makes other connections drop their cached copies of the pages."""
    [(version,)] = writer.execute("PRAGMA user_version")
    writer.execute(f"PRAGMA user_version = {version:d}")
    writer.execute("COMMIT")


def _pages_in_log(path: str, page_size: int) -> Iterator[int]:
    """Their offsets in the main file. After a header of 32 bytes, each has one of 24."""
    with open(path, "rb", buffering=0) as log:
        for start in range(32, os.fstat(log.fileno()).st_size - 4, 24 + page_size):
            log.seek(start)
            if (number := int.from_bytes(log.read(4))) > 1:
                yield (number - 1) * page_size


def _page_size(file: BinaryIO) -> int | None:
    """None unless the file is one whose pages can be told apart by their first byte."""
    file.seek(0)
    magic, size, reserved, auto_vacuum = struct.unpack(">16sH2xB31xI", file.read(56))
    size = 2**16 if size == 1 else size
    is_plain = magic == b"SQLite format 3\0" and not reserved and not auto_vacuum
    return size if is_plain and os.fstat(file.fileno()).st_size < size * _MOST_PAGES else None


def _dirty_pages(file: BinaryIO, page_size: int) -> Iterator[int]:
    """Their offsets. Each is read again under the lock before it is changed."""
    offset = file.seek(page_size)  # the first page holds only the schema
    while chunk := file.read(_SCANNED_AT_ONCE):
        for start in range(0, len(chunk) - page_size + 1, page_size):
            if chunk[start] in _HEADER_SIZES and _leftovers(chunk, start, page_size):
                yield offset + start
        offset += len(chunk)


def _leftovers(data: bytes, start: int, page_size: int) -> list[tuple[int, int]]:
    """The unused ranges of the b-tree page at `start` that are not all zeros."""
    free, cells, content = struct.unpack_from(">HHH", data, start + 1)
    unused = [(_HEADER_SIZES[data[start]] + 2 * cells, content or 2**16)]
    while unused[-1][1] <= free <= page_size - 4:  # free blocks are chained in ascending order
        following, size = struct.unpack_from(">HH", data, start + free)
        unused.append((free + 4, free + max(size, 4)))
        free = following
    return [
        (start + first, start + end)
        for first, end in unused
        if first < end <= page_size and not data.startswith(_ZEROS[: end - first], start + first)
    ]


def _checkpoint(checkpointer: sqlite3.Connection) -> bool:
    """Whether the main file now has every page's newest version. An older reader can prevent it."""
    for _ in range(20):
        [(is_blocked, logged, copied)] = checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)")
        if not is_blocked and logged == copied:
            return True
        time.sleep(0.005)
    return False


def _zero(file: BinaryIO, page_size: int, offsets: list[int]) -> None:
    for offset in offsets:
        file.seek(offset)
        page = file.read(page_size)
        if len(page) == page_size and page[0] in _HEADER_SIZES:
            for first, end in _leftovers(page, 0, page_size):
                file.seek(offset + first)
                file.write(_ZEROS[: end - first])
    os.fsync(file.fileno())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], float(sys.argv[2])))
