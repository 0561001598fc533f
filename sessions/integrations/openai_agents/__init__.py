"""The OpenAI Agents SDK: a session, a filter for long runs, and an importer."""
# ruff: noqa: E402

from sessions.integrations import require

require("agents", extra="agents")

from sessions.integrations.openai_agents.budget import within_budget
from sessions.integrations.openai_agents.importing import (
    Imported,
    ImportIncomplete,
    import_sqlite_sessions,
)
from sessions.integrations.openai_agents.session import AgentsSession

__all__ = [
    "AgentsSession",
    "ImportIncomplete",
    "Imported",
    "import_sqlite_sessions",
    "within_budget",
]
