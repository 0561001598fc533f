"""Every error the library raises. None of them quotes message text or a password."""


class SessionsError(Exception):
    """The base of all the library's errors."""


class InvalidArgument(SessionsError, ValueError):
    """An option has a value that cannot work."""


class InvalidMessage(SessionsError, ValueError):
    """Something given as a message is not one, or is in another format than the one named."""


class LimitExceeded(InvalidMessage, InvalidArgument):
    """A value is past a stated limit of size, nesting or count."""


class SessionNotFound(SessionsError, LookupError):
    """The session doesn't exist, was erased, or belongs to someone else."""

    def __init__(self, session_id: str) -> None:
        super().__init__(session_id)
        self.session_id = session_id

    def __str__(self) -> str:
        return (
            f"There is no session {self.session_id!r} for this namespace and owner; it may have "
            "been deleted. Check the id and user_id. Passing create=True starts a session only "
            "under an id that nobody has."
        )


class SessionExists(SessionsError):
    """The id is taken."""

    def __init__(self, session_id: str) -> None:
        super().__init__(session_id)
        self.session_id = session_id

    def __str__(self) -> str:
        return (
            f"A session {self.session_id!r} already exists, and nothing was written. "
            "Open it with store.session(), or choose another id."
        )


class SessionHasForks(SessionsError):
    """Deleting the session would take the past of its forks with it."""


class EventNotFound(SessionsError, LookupError):
    """A seq, label or checkpoint doesn't name an event of this session."""


class Conflict(SessionsError):
    """A write with `expect=` found that the conversation had moved on."""

    def __init__(self, session_id: str, expected: int, actual: int) -> None:
        super().__init__(session_id, expected, actual)
        self.session_id, self.expected, self.actual = session_id, expected, actual

    def __str__(self) -> str:
        return (
            f"Session {self.session_id!r} changed at seq {self.actual}, after the expected seq "
            f"{self.expected}. Nothing was saved. Read the session again, then retry."
        )


class ContextTooLarge(SessionsError):
    """What must always be kept is larger than the budget."""


class CompressionError(SessionsError):
    """A compressor or strategy failed, and no checkpoint was written."""


class TokenizerUnavailable(SessionsError):
    """A tokenizer's vocabulary could not be loaded."""


class EmbedderError(SessionsError):
    """An embedding model could not be loaded, or gave no usable vectors."""


class StorageError(SessionsError):
    """The database could not be reached, opened, read or written."""


class SchemaError(StorageError):
    """The database's tables are missing, or are of another version than this library's."""


class EncryptionError(StorageError):
    """A key is missing, wrong or out of reach, or an encrypted value was changed."""


class Busy(StorageError):
    """A wait for a lock, a connection or the write queue timed out. It is safe to retry."""
