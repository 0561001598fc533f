"""Pydantic AI: a capability that gives an agent its history, and a `ConversationStore`."""
# ruff: noqa: E402

from sessions.integrations import require

require("pydantic_ai", extra="pydantic-ai")

from sessions.integrations.pydantic_ai.capability import SessionHistory
from sessions.integrations.pydantic_ai.conversations import SessionConversationStore

__all__ = ["SessionConversationStore", "SessionHistory"]
