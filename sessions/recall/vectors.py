"""The index by meaning: blocks of the messages' vectors, with one byte for each dimension."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct, msgpack

from sessions.errors import EmbedderError
from sessions.limits import MAX_DIMENSIONS
from sessions.recall.words import Array

_ROWS_AT_ONCE = 256  # converted to floats


class _Block(Struct, array_like=True):
    width: int
    seqs: bytes
    scales: bytes  # what gives each vector a length of 1
    vectors: memoryview  # so that reading a block copies none of them


_DECODER = msgpack.Decoder(_Block)


def checked(answer: object, count: int) -> Array:
    """An embedder's answer for `count` texts, as rows of length 1."""
    try:
        vectors = np.array(answer, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not np.isfinite(vectors).all():
        raise EmbedderError(
            f"The embedder was given {count} texts. It must return one vector for each, all of "
            "the same length, and of finite numbers."
        )
    if not 0 < vectors.shape[1] <= MAX_DIMENSIONS:
        raise EmbedderError(
            f"The embedder's vectors have {vectors.shape[1]:,} numbers; the limit is 1 to "
            f"{MAX_DIMENSIONS:,}."
        )
    unit: Array = vectors * _inverse_lengths(vectors)[:, None]
    return unit


def block_of(seqs: Sequence[int], vectors: Array) -> bytes:
    peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-9)
    rounded = np.rint(vectors * 127 / peaks)
    return _encoded(np.array(seqs), _inverse_lengths(rounded), rounded)


def joined(blocks: Sequence[bytes], without: Collection[int] = ()) -> bytes:
    """Consecutive blocks of one session as one, less the messages with the seqs in `without`."""
    read = Vectors(blocks)
    rows = np.concatenate(read.rows) if read.rows else np.empty((0, 0))
    stays = ~np.isin(read.seqs, list(without))
    return _encoded(read.seqs[stays], read.scales[stays], rows[stays])


class Vectors:
    """Blocks side by side."""

    def __init__(self, blocks: Sequence[bytes]) -> None:
        read = [_DECODER.decode(block) for block in blocks]
        widths = {block.width for block in read if block.seqs}
        _check_alike(widths)
        self.block_starts: Array = np.cumsum([0, *(len(block.seqs) // 8 for block in read)])
        self.seqs: Array = np.frombuffer(b"".join(block.seqs for block in read), "<i8")
        self.scales: Array = np.frombuffer(b"".join(block.scales for block in read), "<f4")
        self.rows: list[Array] = [  # each block's
            np.frombuffer(block.vectors, "i1").reshape(-1, block.width)
            for block in read
            if block.seqs
        ]

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(array.nbytes for array in (self.seqs, self.scales, *self.rows))

    def check_fits(self, vector: Array) -> None:
        if self.rows:
            _check_alike({self.rows[0].shape[1], len(vector)})

    def sum_of(self, places: Array) -> Array:
        """Of the vectors at these places, each of length 1."""
        starts = np.unique(self.block_starts)  # without those of empty blocks
        blocks = starts.searchsorted(places, "right") - 1
        rows = [self.rows[n][at - starts[n]] for n, at in zip(blocks, places, strict=True)]
        total: Array = self.scales[places] @ np.array(rows)
        return total

    def similarities(self, queries: Array) -> Array:
        """Each row's cosines with some vectors of length 1."""
        products = [
            rows[start : start + _ROWS_AT_ONCE].astype(np.float32) @ queries.T
            for rows in self.rows
            for start in range(0, len(rows), _ROWS_AT_ONCE)
        ]
        empty = np.empty((0, len(queries)), np.float32)
        cosines: Array = np.concatenate([empty, *products]) * self.scales[:, None]
        return cosines


def _check_alike(widths: set[int]) -> None:
    if len(widths) > 1:
        raise EmbedderError(
            f"Under one name, the embedder has given vectors of {min(widths)} and of "
            f"{max(widths)} numbers. Give each model a name of its own."
        )


def _inverse_lengths(vectors: Array) -> Array:
    inverse: Array = 1 / np.maximum(np.linalg.norm(vectors, axis=1), 1e-9)
    return inverse


def _encoded(seqs: Array, scales: Array, rows: Array) -> bytes:
    numbers = memoryview(rows.astype("i1").tobytes())
    return msgpack.encode(
        _Block(rows.shape[1], seqs.astype("<i8").tobytes(), scales.astype("<f4").tobytes(), numbers)
    )
