"""LangGraph: a checkpointer that keeps each thread in a session."""
# ruff: noqa: E402

from sessions.integrations import require

require("langgraph", extra="langgraph")
require("langchain", extra="langgraph")

from sessions.integrations.langgraph.saver import SessionSaver

__all__ = ["SessionSaver"]
