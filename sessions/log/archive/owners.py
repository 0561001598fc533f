"""The records of an owner's export, which keeps sessions' ties and all that is beside their logs.

It opens, then has each session, and ends with a count. A session is a header, its entries, its own
events and the rest, and comes after the one that it was forked or rolled over from. Sessions name
each other by their `number`, since a deleted one that an heir still needs has no id.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from sessions.log.archive.records import Count, Time, validated
from sessions.messages.parts import FormatName, Json

MARK, VERSION = "sessions_user", 1  # the opening's first key, and its value


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


class Opening(_Record):
    sessions_user: Literal[1]
    user_id: str


class Header(_Record):
    kind: Literal["session"]
    number: Count
    id: str | None
    deleted: Literal[0, 1, 2]
    agent_id: str | None
    format: FormatName
    created_at: Time
    updated_at: Time
    metadata: Json
    state: Json  # before the first change
    forked_from: Count | None
    rolled_from: Count | None
    source_seq: Count
    has_forks: bool
    erased_through: Count


class Entry(_Record):
    kind: Literal["entry"]
    name: str
    value: Json
    sources: Annotated[tuple[Count, Count], Field(strict=False)] | None


class Annotation(_Record):
    kind: Literal["annotation"]
    seq: Count
    metadata: Json


class Quoted(_Record):
    seq: Count
    score: float
    corrects: bool
    start: Count
    end: Count
    session: Count  # 0 for its own, as is `owner`
    owner: Count


class Quotation(_Record):
    kind: Literal["quotation"]
    seq: Count
    quoted: list[Quoted]


class Draft(_Record):
    kind: Literal["draft"]
    seq: Count
    after: Count | None
    expect: Count | None
    key: str | None
    format: FormatName
    text: str


class Source(_Record):
    kind: Literal["source"]
    seq: Count
    relation: Annotated[int, Field(ge=0, le=6)]
    session: Count
    first: Count
    last: Annotated[int, Field(ge=0, lt=2**63)]


class End(_Record):
    kind: Literal["end"]
    records: Count  # before this one, so that a file that lost some is noticed


Beside = Entry | Annotation | Quotation | Draft | Source
Record = Header | Beside | End
KINDS = ("session", "entry", "annotation", "quotation", "draft", "source", "end")

_OPENING = TypeAdapter(Opening)
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


def read_opening(record: object) -> Opening:
    return validated(_OPENING, record)


def read(record: object) -> Record | None:
    """None for any other record, such as an event."""
    is_own = isinstance(record, dict) and record.get("kind") in KINDS
    return validated(_RECORD, record) if is_own else None
