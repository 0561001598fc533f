"""The shapes of an archive's records: a header, then one for each event."""

from typing import Annotated, Any, Literal, TypeVar

from msgspec import convert
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from sessions.errors import InvalidMessage
from sessions.limits import MAX_NAME_CHARS
from sessions.log import rows
from sessions.log.requests import Request
from sessions.log.rows import Row
from sessions.log.snapshot import Lift
from sessions.messages.codec import decode, stored_form
from sessions.messages.message import Message, moment
from sessions.messages.parts import FormatName, Json
from sessions.tokens.learned import Bill, Ceiling
from sessions.tokens.usage import check_count_name

T = TypeVar("T")

MARK, VERSION = "sessions_archive", 1  # the header's first key, and its value

Count = Annotated[int, Field(ge=0, le=2**53)]
CountName = Annotated[str, AfterValidator(check_count_name)]
Time = Annotated[AwareDatetime, Field(strict=False)]


def _shaped(struct: type) -> AfterValidator:
    """Checks a value that is stored as it stands, and later read as that struct."""
    return AfterValidator(lambda value: stored_form(convert(value, struct)))


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)
    created_at: Time


class Header(_Record):
    sessions_archive: Literal[1]
    id: str
    user_id: str | None = None
    agent_id: str | None = None
    format: FormatName
    metadata: Json = {}
    state: Json = {}  # before the first change
    events: Count  # so that a file cut short is noticed
    erased_through: Count = 0
    entries: dict[str, Json] = {}
    entry_sources: dict[str, Annotated[tuple[Count, Count], Field(strict=False)]] = {}


class _Event(_Record):
    seq: Count


class MessageRecord(_Event):
    kind: Literal["message"]
    format: FormatName
    payload: Json
    key: str | None = None
    pinned: bool = False
    erased: bool = False
    traits: list[Literal["reasons", "unfinished", "wordless", "compacts"]] | None = None
    usage: Json | None = None
    spent: (
        list[Annotated[tuple[str | None, dict[CountName, Count]], Field(strict=False)]] | None
    ) = None
    surplus: Count | None = None
    bill: Annotated[Json, _shaped(Bill)] | None = None
    request: Count | Annotated[Json, _shaped(Request)] | None = None
    prompts: dict[str, str | list[Json]] = {}  # by digest, where this reply is the first with one
    metadata: Json | None = None
    source: Count | None = None  # the seq that a rollover copied, in an owner's export
    sources: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] | None = None


class CheckpointRecord(_Event):
    kind: Literal["checkpoint"]
    strategy: str
    tokens_before: Count
    tokens_after: Count
    messages_removed: int
    summarized: bool = False
    read_all: bool | None = None
    quoted: list[Count] = []
    fallback: str | None = None
    usage: list[dict[str, Any]] = []
    erased: bool = False
    summary: str | None = None
    window: list[Annotated[list[Count], Field(min_length=1)]] = []  # its steps; itself the summary
    clips: list[Annotated[tuple[Count, list[str | None]], Field(strict=False)]] = []
    lift: Annotated[Json, _shaped(Lift)] | None = None


class RewindRecord(_Event):
    kind: Literal["rewind"]
    to: Count
    usage: list[dict[str, Any]] = []
    summary: str | None = None


class LabelRecord(_Event):
    kind: Literal["label"]
    name: str


class StateRecord(_Event):
    kind: Literal["state"]
    values: Json
    removed: list[str]
    whole: Json | None = None


class RecallRecord(_Event):
    kind: Literal["recall"]
    seqs: list[Count]
    text: str = ""


class RefusalRecord(_Event):
    kind: Literal["refusal"]
    ceiling: Annotated[Json, _shaped(Ceiling)]
    bill: Annotated[Json, _shaped(Bill)] | None = None


class PinRecord(_Event):
    kind: Literal["pin"]
    target: Count
    pinned: bool
    step: list[Count]


Event = (
    MessageRecord
    | CheckpointRecord
    | RewindRecord
    | LabelRecord
    | StateRecord
    | RecallRecord
    | RefusalRecord
    | PinRecord
)

_HEADER = TypeAdapter(Header)
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
# The keys of a message's `extra` that are exported.
EXTRA_KEYS = (
    "pinned",
    "erased",
    "traits",
    "usage",
    "spent",
    "surplus",
    "bill",
    "request",
    "metadata",
    "sources",
)


def read_header(record: object) -> Header:
    if isinstance(record, dict) and type(record.get(MARK)) is int and record[MARK] > VERSION:
        raise InvalidMessage("This was exported by a newer version. Upgrade llm-sessions.")
    return validated(_HEADER, record)


def read_event(record: object) -> Event:
    return validated(_EVENT, record)


def record_of(row: Row, message: Message | None, key: str | None, *, is_own: bool) -> Json:
    """`message` is the row's own, with its metadata as last updated.

    What a fork inherited or a rollover copied was paid for elsewhere, so its usage doesn't count.
    """
    time = moment(row.created_at).isoformat()
    record: Json = {"seq": row.seq, "kind": rows.KINDS[row.kind], "created_at": time}
    if message:
        record |= {"format": message.format, "payload": message.raw}
        record |= {name: message.extra[name] for name in EXTRA_KEYS if name in message.extra}
        if record.keys() & {"usage", "spent"} and (not is_own or "source" in message.extra):
            record["spent"] = []
        return record | ({"key": key} if key else {})
    if row.kind == rows.REWIND:
        record["to"] = row.parent
    elif row.kind == rows.CHECKPOINT and row.outline:
        outline = decode(row.outline)
        record["window"] = outline.get("steps", [])
        record |= {"lift": outline["lift"]} if outline.get("lift") else {}
    stored = {name: value for name, value in rows.fields(row).items() if value is not None}
    return record | {name: value for name, value in stored.items() if is_own or name != "usage"}


def validated(shape: TypeAdapter[T], record: object) -> T:
    try:
        return shape.validate_python(record)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:MAX_NAME_CHARS]
        reason = f"{place}: {fault['msg']}" if place else "it is of no known kind"
        raise InvalidMessage(f"This record is damaged: {reason}.") from None
