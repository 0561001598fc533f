"""Finding old messages, and handing them back to the model."""

from sessions.recall.quote import quote_hits
from sessions.recall.searcher import Searcher
from sessions.recall.tools import answer_call, recall_tools
from sessions.recall.types import Branch, Hit

__all__ = ["Branch", "Hit", "Searcher", "answer_call", "quote_hits", "recall_tools"]
