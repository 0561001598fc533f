"""Ranks the messages of a conversation."""

from collections.abc import Iterator

import numpy as np

from sessions.recall.index import Conversation
from sessions.recall.query import Query


def rank(chat: Conversation, text: str) -> Iterator[tuple[int, float]]:
    """The seqs and scores of the messages that bear on a query, best first."""
    if not len(chat):
        return
    scores = np.zeros(len(chat))
    norm = 1.2 * (0.6 + 0.4 * chat.words / chat.words.mean())
    for term in Query.parse(text).terms:
        counts = chat.counts(term)
        scores += (
            np.log((len(chat) + 1) / (np.count_nonzero(counts) + 0.5)) * counts / (counts + norm)
        )
    for place in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]:
        yield int(chat.seqs[place]), float(scores[place])
