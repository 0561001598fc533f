"""The messages that one search ranks: what some branches show of the indexed sessions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sessions.recall.term_keys import KeyRange
from sessions.recall.vectors import Vectors
from sessions.recall.words import Array, Entries, Postings, spread_out

T = TypeVar("T", Postings, Vectors)

# A message's address is its seq, with the number of its session in this search above it.
_SEQ_BITS = 40


def address_of(number: int, seq: int) -> int:
    return number << _SEQ_BITS | seq


def split_address(address: int) -> tuple[int, int]:
    """The session's number, and the seq."""
    return divmod(address, 1 << _SEQ_BITS)


class Addressed(NamedTuple, Generic[T]):
    """Blocks that have been read, with the ascending addresses of their messages."""

    blocks: T
    addresses: Array

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self.blocks.size + self.addresses.nbytes)


def addressed(blocks: T, numbers: Sequence[int]) -> Addressed[T]:
    """`numbers` has the session's number for each block."""
    each = np.array(numbers, np.int64).repeat(np.diff(blocks.block_starts))
    return Addressed(blocks, each << _SEQ_BITS | blocks.seqs)


class Corpus:
    """Each array has an element for each message, in order of address. Its index is its *place*.

    `spans` are the ascending, inclusive ranges of addresses to take. The sessions from number
    `own_from` on make up one conversation: a fork, after its ancestors.
    """

    def __init__(
        self,
        indexed: Sequence[Addressed[Postings]],
        spans: Array,
        own_from: int,
    ) -> None:
        self._postings = [each.blocks for each in indexed]
        self._own_from = own_from
        addresses = np.concatenate([each.addresses for each in indexed])
        firsts, lasts = spans.T
        starts, ends = addresses.searchsorted(firsts), addresses.searchsorted(lasts, "right")
        taken: Array | slice = slice(None)
        self._taken: Array | None = None
        self._place_of: Array | None = None  # among those taken, for each that is indexed, or -1
        if (ends - starts).sum() < len(addresses):
            self._taken = taken = spread_out(starts, ends)
            self._place_of = np.full(len(addresses), -1)
            self._place_of[taken] = np.arange(len(taken))
        self.addresses: Array = addresses[taken]
        self.days, self.words, self.flags = (
            np.concatenate([each.facts[name] for each in self._postings])[taken]
            for name in ("day", "words", "flags")
        )

    def __len__(self) -> int:
        return len(self.addresses)

    @cached_property
    def first_own(self) -> int:
        """The place from which the messages are of the conversation itself."""
        return int(self.addresses.searchsorted(address_of(self._own_from, 0)))

    def threads(self, places: Array) -> Array:
        """A number that is the same for the messages of one conversation."""
        threads: Array = np.minimum(self.addresses[places] >> _SEQ_BITS, self._own_from)
        return threads

    def are_one_conversation(self, one: int, other: int) -> bool:
        first, second = (int(self.addresses[each]) >> _SEQ_BITS for each in (one, other))
        return min(first, self._own_from) == min(second, self._own_from)

    def places_of(self, addresses: Array) -> Array:
        """The place of each address, or -1."""
        if not len(self):
            return np.full(len(addresses), -1)
        places = self.addresses.searchsorted(addresses).clip(max=len(self) - 1)
        return np.where(self.addresses[places] == addresses, places, -1)

    def keys_at(self, place: int) -> list[int]:
        """The keys of one message's terms."""
        if self._taken is not None:
            place = int(self._taken[place])
        for postings in self._postings:
            if place < len(postings.facts):
                break
            place -= len(postings.facts)
        keys: list[int] = postings.keys_at(place).tolist()
        return keys

    def entries(self, ranges: Sequence[KeyRange], most: float = np.inf) -> Entries:
        """The messages that hold each range of keys, once each, by range and then by place.

        Where that would be more than `most` entries, the commonest ranges are left out.
        """
        located = [postings.locate(ranges) for postings in self._postings]
        sizes = np.sum([(each[..., 1] - each[..., 0]).sum(axis=0) for each in located], axis=0)
        order = sizes.argsort(kind="stable")
        before = sizes[order].cumsum() - sizes[order]
        too_common = order[(before > 0) & (before + sizes[order] > most)]
        cells, counts, start = [], [], 0
        for postings, each in zip(self._postings, located, strict=True):
            each[:, too_common] = 0
            found = postings.read(each)
            places = found.places + start
            if self._place_of is not None:
                places = self._place_of[places]
            cells.append((found.ranges * len(self) + places)[places >= 0])
            counts.append(found.counts[places >= 0])
            start += len(postings.facts)
        unique, cell_of = np.unique(np.concatenate(cells), return_inverse=True)
        numbers, places = np.divmod(unique, max(len(self), 1))
        return Entries(numbers, places, np.bincount(cell_of, np.concatenate(counts)))

    def similarities(self, indexed: Addressed[Vectors], queries: Array) -> Array:
        """For each query, each message's cosine with it, or NaN if it has no vector yet."""
        similarities = np.full((len(self), len(queries)), np.nan, np.float32)
        places = self.places_of(indexed.addresses)
        similarities[places[places >= 0]] = indexed.blocks.similarities(queries)[places >= 0]
        return similarities.T
