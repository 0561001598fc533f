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


def sweep(path: str, patience: float) -> int:
    """Every erasure must already be in the main file, and not only in its write-ahead log."""
    with (
        open(path, "r+b", buffering=0) as file,  # first, so that it is closed last
        closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as locker,
        closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as checkpointer,
    ):
        if not (page_size := _page_size(file)):
            return UNSUITED
        dirty = list(_dirty_pages(file, page_size))
        deadline = time.monotonic() + patience
        while dirty:
            locker.execute("BEGIN IMMEDIATE")
            if _page_size(file) != page_size:
                return UNSUITED
            if _is_current(checkpointer):
                _zero(file, page_size, dirty[:_ZEROED_AT_ONCE])
                dirty, deadline = dirty[_ZEROED_AT_ONCE:], time.monotonic() + patience
                # Any write makes other connections drop their cached copies of those pages.
                [(version,)] = locker.execute("PRAGMA user_version")
                locker.execute(f"PRAGMA user_version = {version:d}")
            elif time.monotonic() > deadline:
                return BUSY
            locker.execute("COMMIT")
            time.sleep(_PAUSE if dirty else 0)
    return 0


def _page_size(file: BinaryIO) -> int | None:
    """None unless the file is one whose pages can be told apart by their first byte."""
    file.seek(0)
    magic, size, reserved, auto_vacuum = struct.unpack(">16sH2xB31xI", file.read(56))
    size = 2**16 if size == 1 else size
    is_plain = magic == b"SQLite format 3\0" and not reserved and not auto_vacuum
    return size if is_plain and os.fstat(file.fileno()).st_size < size * _MOST_PAGES else None


def _dirty_pages(file: BinaryIO, page_size: int) -> Iterator[int]:
    """Their offsets. It takes no lock, so each is read again before it is changed."""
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


def _is_current(checkpointer: sqlite3.Connection) -> bool:
    """Whether the main file has every page's newest version. An older reader can prevent it."""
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
    sys.exit(sweep(sys.argv[1], float(sys.argv[2])))
