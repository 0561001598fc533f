"""Adapters for agent frameworks. Each is a module that needs its own extra."""

from importlib.util import find_spec

from sessions.errors import SessionsError


class MissingExtra(SessionsError, ImportError):
    """An adapter was imported, but its framework is not installed."""


def require(module: str, *, extra: str) -> None:
    """Raise `MissingExtra` unless a framework's module can be imported."""
    parent = module.rpartition(".")[0]
    if parent:
        require(parent, extra=extra)
    if find_spec(module) is None:
        raise MissingExtra(
            f"This adapter needs the module {module!r}, which is not installed. Install it with: "
            f"pip install 'llm-sessions[{extra}]'",
            name=module,
        )
