"""The strategies that come with the library."""

from sessions.compression.strategies.clip import ClipToolResults
from sessions.compression.strategies.hybrid import Hybrid
from sessions.compression.strategies.summary import Summary
from sessions.compression.strategies.truncate import Truncate

__all__ = ["ClipToolResults", "Hybrid", "Summary", "Truncate"]
