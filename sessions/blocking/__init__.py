"""The whole API without `await`: a facade that runs the async one on a thread of its own."""

from sessions.blocking.facade import Rewind, Session, Store, compile_budget
from sessions.blocking.live import Draft
from sessions.blocking.loop import run

__all__ = ["Draft", "Rewind", "Session", "Store", "compile_budget", "run"]
