"""The index by words: its blocks as they are stored, and several of them read for searching.

The index is our own because SQLite's FTS5 and PostgreSQL's `tsvector` split and rank text
differently from each other, and both store the words themselves.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from sessions.recall.term_keys import KEY_BITS, KeyRange

Array = NDArray[Any]

# What ranking knows of each message beside its terms. `offset` is from the block's first seq.
FACTS = np.dtype([("offset", "<u2"), ("day", "<i4"), ("words", "<u2"), ("flags", "u1")])
ASKS, TELLS_WHEN, CORRECTS, BY_USER, SPOKEN, UNQUOTABLE = (1 << bit for bit in range(6))

_COUNT_BITS = 3  # more repeats than 8 add little to a score
_MAX_COUNT = 1 << _COUNT_BITS


class _Block(Struct, array_like=True):
    """The stored form. An entry is a message's place in `facts` and how often it has a term."""

    first: int  # seq
    facts: bytes
    key_tops: bytes  # the upper 8 bits of each key, in ascending order of keys
    key_rests: bytes  # the lower 32
    entries: bytes  # by key, then by place
    opens_key: bytes  # a bit for each entry


_DECODER = msgpack.Decoder(_Block)


def _entry_type(messages: int) -> str:
    return "u1" if messages <= 256 >> _COUNT_BITS else "<u2"


def block_of(first: int, facts: Array, keys: Array, places: Array, counts: Array) -> bytes:
    """From entries in any order. Those of the same key and message are added up."""
    cells, cell_of = np.unique(keys.astype(np.int64) << 16 | places, return_inverse=True)
    counts = np.bincount(cell_of, counts).clip(max=_MAX_COUNT).astype(np.int64)
    entries = (cells & 0xFFFF) << _COUNT_BITS | counts - 1
    opens_key = np.diff(cells >> 16, prepend=-1) != 0
    keys = cells[opens_key] >> 16
    arrays = (
        facts,
        (keys >> 32).astype("u1"),
        keys.astype("<u4"),
        entries.astype(_entry_type(len(facts))),
        np.packbits(opens_key),
    )
    return msgpack.encode(_Block(first, *(array.tobytes() for array in arrays)))


def joined(blocks: Sequence[bytes], without: Collection[int] = ()) -> bytes:
    """Consecutive blocks of one session as one, less the messages with the seqs in `without`."""
    read = Postings(blocks)
    first, sizes = read.firsts[0], np.diff(read.starts)
    keys = read.keys.repeat(sizes)
    places = read.block_starts[keys >> KEY_BITS] + (read.entries >> _COUNT_BITS)
    counts = read.entries % _MAX_COUNT + 1
    facts = read.facts.copy()
    facts["offset"] = read.seqs - first
    stays = ~np.isin(read.seqs, list(without))
    kept, new_places = stays[places], stays.cumsum() - 1
    keys = keys[kept] % (1 << KEY_BITS)
    return block_of(first, facts[stays], keys, new_places[places[kept]], counts[kept])


class Entries(NamedTuple):
    """What was found for some ranges of keys. A message may appear twice for a wide range."""

    ranges: Array  # the index of the range
    places: Array
    counts: Array


class Postings:
    """Blocks side by side, so that one lookup covers them all. Places count through all of them."""

    def __init__(self, blocks: Sequence[bytes]) -> None:
        read = [_DECODER.decode(block) for block in blocks]
        messages = [len(block.facts) // FACTS.itemsize for block in read]
        entries = [
            np.frombuffer(block.entries, _entry_type(count))
            for block, count in zip(read, messages, strict=True)
        ]
        opens_key = [
            np.unpackbits(np.frombuffer(block.opens_key, "u1"), count=len(own))
            for block, own in zip(read, entries, strict=True)
        ]
        self.firsts = [block.first for block in read]
        self.block_starts: Array = np.cumsum([0, *messages])
        self.facts: Array = np.frombuffer(b"".join(block.facts for block in read), FACTS)
        self.seqs: Array = np.array(self.firsts, np.int64).repeat(messages) + self.facts["offset"]
        self.entries: Array = np.concatenate([np.empty(0, "u2"), *entries])
        # Where each key's entries start, and where the last ends.
        self.starts: Array = np.concatenate([*opens_key, np.ones(1, "u1")]).view(bool).nonzero()[0]
        # With the block's number above each key, all the keys are in one ascending order.
        self._numbers = np.arange(len(read), dtype=np.int64) << KEY_BITS
        tops = (self._numbers >> 32).astype("<u4").repeat([len(block.key_tops) for block in read])
        tops |= np.frombuffer(b"".join(block.key_tops for block in read), "u1")
        rests = np.frombuffer(b"".join(block.key_rests for block in read), "<u4")
        self.keys: Array = np.stack([rests, tops], axis=1).view("<i8").ravel()

    @property
    def size(self) -> int:
        """In bytes."""
        arrays = self.facts, self.seqs, self.entries, self.starts, self.keys
        return sum(array.nbytes for array in arrays)

    def keys_at(self, place: int) -> Array:
        """The keys of one message's terms. It looks through that message's block."""
        block = self.block_starts.searchsorted(place, "right") - 1
        start, end = self.starts[self.keys.searchsorted([block << KEY_BITS, block + 1 << KEY_BITS])]
        is_its = self.entries[start:end] >> _COUNT_BITS == place - self.block_starts[block]
        found = self.starts.searchsorted(start + np.flatnonzero(is_its), "right") - 1
        keys: Array = self.keys[found] % (1 << KEY_BITS)
        return keys

    def locate(self, ranges: Sequence[KeyRange]) -> Array:
        """Where each range's entries start and end, by block, range, and start or end."""
        bounds = self._numbers[:, None, None] + np.array(ranges, np.int64).reshape(-1, 2)
        located: Array = self.starts[self.keys.searchsorted(bounds)]
        return located

    def read(self, located: Array) -> Entries:
        blocks, ranges = (located[..., 0] < located[..., 1]).nonzero()
        starts, ends = located[blocks, ranges].T
        entries, sizes = self.entries[spread_out(starts, ends)], ends - starts
        places = self.block_starts[blocks].repeat(sizes) + (entries >> _COUNT_BITS)
        return Entries(ranges.repeat(sizes), places, entries % _MAX_COUNT + 1)


def spread_out(starts: Array, ends: Array) -> Array:
    """The numbers of all these half-open ranges, one range after another."""
    sizes = ends - starts
    numbers: Array = np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes)
    return numbers
