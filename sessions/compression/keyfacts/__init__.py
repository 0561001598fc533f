"""The default compressor: it extracts what a later turn will need, without a model.

Messages and the previous summary are read into one shape (`notes`), each fact in it is given a
worth (`weighing`), and the facts that say the most per token are written out (`choosing`).
"""

from sessions.compression.keyfacts.compressor import KeyFacts, restore_identifiers

__all__ = ["KeyFacts", "restore_identifiers"]
