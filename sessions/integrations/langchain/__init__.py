"""LangChain: middleware that gives an agent from `create_agent` its history."""
# ruff: noqa: E402

from sessions.integrations import require

require("langchain", extra="langchain")

from sessions.integrations.langchain.messages import from_langchain, to_langchain
from sessions.integrations.langchain.middleware import SessionMiddleware

__all__ = ["SessionMiddleware", "from_langchain", "to_langchain"]
