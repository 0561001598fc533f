"""The record of the request that a reply answers. It holds no text, only references to some."""

from hashlib import sha256

from msgspec import Struct, convert

from sessions.log.branches import Span
from sessions.messages.parts import FormatName, Json

# In a reply's `extra`. The last message of a reply has the record; any other has the number of
# seqs from itself to that one.
KEY = "request"
ALL_STALE = -1
BY_DIGEST = ("system_prompt", "instructions", "tools")


class Request(Struct, omit_defaults=True):
    """Its fields are stored under their names."""

    seq: int  # the event that it was made after
    format: FormatName
    model: Json | None = None  # the keywords of a `Model`
    budget: int | None = None  # less the reserve
    system_prompt: str | None = None  # a digest, if the call gave one
    instructions: str | None = None  # a digest of what a framework sent before the system prompt
    tools: str | None = None  # a digest
    prompt: list[Span] = []  # the stored system prompt
    steps: list[Span] = []  # the events that it showed first, in that order
    since: int = 0  # from this seq to `seq`, it showed the whole branch
    # Set if a framework also sent the messages between `seq` and this reply: the reply's length.
    reply_length: int = 0
    checkpoint: int = 0  # whose clips it showed
    clipped: list[tuple[int, int]] = []  # the seq and tokens of each step clipped for it alone
    quoted: tuple[int, str] | None = None  # its quotation's seq, and in hex a bit for each shown
    omitted: int = 0
    surplus: int = 0
    stale_through: int = 0
    keep_reasoning: bool = False
    max_request_bytes: int | None = None  # these two where bills or refusals changed the rules
    linked_files_after: int = 0


def request_in(extra: Json) -> Request | None:
    return convert(extra[KEY], Request) if isinstance(extra.get(KEY), dict) else None


def digests_in(extra: Json) -> set[str]:
    """Those of the system prompt and tools that a reply's record refers to."""
    stored = extra.get(KEY)
    found = map(stored.get, BY_DIGEST) if isinstance(stored, dict) else ()
    return set(filter(None, found))


def digest_of(body: str) -> str:
    return sha256(body.encode()).hexdigest()[:32]
