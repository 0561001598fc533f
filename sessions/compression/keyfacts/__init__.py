"""The default compressor, which quotes and needs no model.

The previous summary and the new messages become `lines`, each made of pieces. `state` removes the
calls that later ones outdated, `links` ties each piece to those that it can't stand without,
`priorities` ranks the pieces, and `choosing` takes the best that fit.
"""

from sessions.compression.keyfacts.compressor import KeyFacts
from sessions.compression.keyfacts.summary_text import without_seqs

__all__ = ["KeyFacts", "without_seqs"]
