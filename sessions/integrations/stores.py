"""For adapters that serve both a framework's sync and its async calls."""

from sessions import InvalidArgument, Store, blocking


def async_store(given: Store | blocking.Store, taker: str) -> Store:
    store = given.aio if isinstance(given, blocking.Store) else given
    if not isinstance(store, Store):
        raise InvalidArgument(
            f"{taker} takes a Store, not {type(given).__name__}. Write {taker}(Store(path_or_url))."
        )
    return store
