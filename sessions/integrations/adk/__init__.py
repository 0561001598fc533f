"""Google ADK: a session service that keeps its sessions in a Store."""
# ruff: noqa: E402

from sessions.integrations import require

require("google.adk", extra="adk")

from sessions.integrations.adk.plugin import SessionPlugin
from sessions.integrations.adk.service import SessionService

__all__ = ["SessionPlugin", "SessionService"]
