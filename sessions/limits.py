"""The stated limits on input, and the checks of plain arguments."""

from sessions.errors import InvalidArgument, LimitExceeded

MAX_VALUE_BYTES = 64 * 2**20  # one message, state or metadata value, as JSON
MAX_BATCH_BYTES = 256 * 2**20
MAX_BATCH_MESSAGES = 100_000
MAX_FILE_BYTES = 512 * 2**20  # of an imported file, or of what is read from a zip
MAX_DRAFT_CHARS = 4 * 2**20
MAX_NESTING = 128
MAX_NAME_CHARS = 255  # ids, namespaces, keys and labels


def check_name(what: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        got = "an empty one" if value == "" else type(value).__name__
        raise InvalidArgument(f"{what} must be a non-empty string, not {got}.")
    if len(value) > MAX_NAME_CHARS:
        raise LimitExceeded(
            f"{what} has {len(value):,} characters; the limit is {MAX_NAME_CHARS}. Use its hash."
        )
    return value


def check_count(what: str, value: object, *, least: int = 0) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        got = value if isinstance(value, int | float) else type(value).__name__
        raise InvalidArgument(f"{what} must be a whole number of at least {least}, not {got}.")
    return value


def check_seconds(what: str, value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool) or not value > 0:
        raise InvalidArgument(f"{what} must be a positive number of seconds, not {value!r}.")
    return value
