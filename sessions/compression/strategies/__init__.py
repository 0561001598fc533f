"""The strategies that come with the library."""

from sessions.compression.strategies.clip import ClipToolResults
from sessions.compression.strategies.hierarchical import Hierarchical
from sessions.compression.strategies.hybrid import Hybrid
from sessions.compression.strategies.importance import Importance
from sessions.compression.strategies.progressive import Progressive
from sessions.compression.strategies.summary import Summary
from sessions.compression.strategies.topics import Topics
from sessions.compression.strategies.truncate import Truncate

__all__ = [
    "ClipToolResults",
    "Hierarchical",
    "Hybrid",
    "Importance",
    "Progressive",
    "Summary",
    "Topics",
    "Truncate",
]
