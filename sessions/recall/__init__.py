"""Finding old messages, and handing them back to the model.

Importing this loads neither NumPy nor the stemmer: the modules that need them are imported later.
"""

from sessions.messages.hit import Hit
from sessions.recall.quoted_hits import quote_hits
from sessions.recall.tools import answer_call, recall_tools

__all__ = ["Hit", "answer_call", "quote_hits", "recall_tools"]
