"""The stated limits on input, and the checks of plain arguments."""

from sessions.errors import InvalidArgument, LimitExceeded

MAX_VALUE_BYTES = 64 * 2**20  # one message, state or metadata value, as JSON
MAX_BATCH_BYTES = 256 * 2**20
MAX_BATCH_MESSAGES = 100_000
MAX_FILE_BYTES = 512 * 2**20  # of an imported file, or of what is read from a zip
MAX_DRAFT_CHARS = 4 * 2**20
MAX_USAGE_BYTES = 2**20  # as JSON
MAX_QUERY_CHARS = 2**20  # of a search, a recall or a `find()`
MAX_LITERAL_CHARS = 2_000  # of a literal search, whose every word must be found
MAX_WHERE_KEYS = 64
MAX_DIMENSIONS = 16_384  # of an embedder's vectors
MAX_OPEN_DRAFTS = 256  # of one session
MAX_FOLLOWERS = 100_000  # of one Store, on one event loop
MAX_MODEL_NAME_CHARS = 2_048  # which a Bedrock ARN may have
MAX_NESTING = 128
MAX_NAME_CHARS = 255  # ids, namespaces, keys and labels


def check_name(what: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        got = "an empty one" if value == "" else type(value).__name__
        raise InvalidArgument(f"{what} must be a non-empty string, not {got}.")
    return check_text(what, value, MAX_NAME_CHARS, "Use its hash.")


def check_text(what: str, value: object, most: int, advice: str = "Shorten it.") -> str:
    if not isinstance(value, str):
        raise InvalidArgument(f"{what} must be a string, not {type(value).__name__}.")
    if len(value) > most:
        raise LimitExceeded(
            f"{what} has {len(value):,} characters; the limit is {most:,}. {advice}"
        )
    return value


def check_count(what: str, value: object, *, least: int = 0) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        got = value if isinstance(value, int | float) else type(value).__name__
        raise InvalidArgument(f"{what} must be a whole number of at least {least}, not {got}.")
    return value


def check_flag(what: str, value: object) -> None:
    if value not in (True, False):
        raise InvalidArgument(f"{what} must be True or False, not {value!r}.")


def check_seconds(what: str, value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool) or not value > 0:
        raise InvalidArgument(f"{what} must be a positive number of seconds, not {value!r}.")
    return value
