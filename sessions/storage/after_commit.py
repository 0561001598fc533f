"""Doing something once the application has committed its own transaction."""

from collections.abc import Awaitable, Callable
from weakref import WeakKeyDictionary, ref

from sqlalchemy import Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.util import await_only

Action = Callable[[], Awaitable[None]]


class _Waiting:
    """One connection's actions. Each is dropped if its transaction or savepoint is rolled back."""

    def __init__(self, connection: Connection) -> None:
        self.actions: list[Action] = []
        self._savepoints: list[int] = []  # how many actions there were when each began
        self._connection = ref(connection)
        event.listen(connection, "savepoint", self._begin_savepoint)
        event.listen(connection, "release_savepoint", self._end_savepoint)
        event.listen(connection, "rollback_savepoint", self._roll_back_savepoint)
        event.listen(connection, "rollback", self._take)
        # SQLAlchemy's own event comes before the commit, which may yet fail.
        connection._commit_impl = self._commit  # type: ignore[method-assign]

    def _begin_savepoint(self, *_: object) -> None:
        self._savepoints.append(len(self.actions))

    def _end_savepoint(self, *_: object) -> int:
        return self._savepoints.pop() if self._savepoints else 0  # it began before any action

    def _roll_back_savepoint(self, *_: object) -> None:
        del self.actions[self._end_savepoint() :]

    def _take(self, *_: object) -> list[Action]:
        actions, self.actions, self._savepoints = self.actions, [], []
        return actions

    def _commit(self) -> None:
        connection, actions = self._connection(), self._take()
        assert connection
        if actions and _has_failed(connection):
            actions = []
        type(connection)._commit_impl(connection)
        for action in actions:
            await_only(action())


_waiting: WeakKeyDictionary[Connection, _Waiting] = WeakKeyDictionary()


def after_commit(connection: Connection, action: Action) -> None:
    """The application's `commit()` returns when the action has been done."""
    if connection not in _waiting:
        _waiting[connection] = _Waiting(connection)
    _waiting[connection].actions.append(action)


def _has_failed(connection: Connection) -> bool:
    """After a failed statement, PostgreSQL answers a commit by rolling back, with no error."""
    try:
        connection.exec_driver_sql("SELECT 1")
    except DBAPIError as error:
        if error.connection_invalidated:
            raise
        return True
    return False
