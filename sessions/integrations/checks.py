"""Checking what an adapter needs: its framework, and a Store."""

from importlib.util import find_spec

from sessions import InvalidArgument, SessionsError, Store, blocking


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


def async_store(given: Store | blocking.Store, adapter: str) -> Store:
    """The async Store behind either kind. `adapter` is the name that an error uses."""
    store = given.aio if isinstance(given, blocking.Store) else given
    if not isinstance(store, Store):
        raise InvalidArgument(
            f"{adapter} takes a Store, not {type(given).__name__}. Write "
            f"{adapter}(Store(path_or_url))."
        )
    return store
