"""The rows that each change adds to a log, and the snapshot that follows them."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.log import attachments, rows
from sessions.log.outline import OUTLINE_EVERY, outline_of
from sessions.log.rows import MESSAGE, VERSION, Row
from sessions.log.snapshot import Lift, Snapshot
from sessions.messages.codec import dump
from sessions.messages.formats import Accepted
from sessions.messages.message import Message, now
from sessions.messages.parts import FormatName, Json, Part, Role
from sessions.messages.steps import StoredStep, size_of

STATE_CHAIN = 32  # changes between two copies of the whole state
_FORMAT_CODES = {name: code for code, name in enumerate(rows.FORMAT_NAMES)}


class Written(Struct, frozen=True):
    """New rows, and the session as it is after them."""

    rows: list[Row]
    snapshot: Snapshot

    def then(self, later: "Written") -> "Written":
        return Written(self.rows + later.rows, later.snapshot)

    def with_digest(self, value: int) -> "Written":
        return Written(self.rows, replace(self.snapshot, digest=value))


class NewMessage(Struct, frozen=True, gc=False):
    """A checked message that has no seq yet."""

    accepted: Accepted
    format: FormatName
    micros: int
    extra: Json
    key: str | None = None

    @classmethod
    def copy_of(cls, message: Message, extra: Json) -> "NewMessage":
        accepted = dump(message.raw), message.raw, message.role, message.parts
        return cls(accepted, message.format, message.micros, extra)

    @property
    def body(self) -> str:
        return self.accepted[0]

    @property
    def payload(self) -> Json:
        return self.accepted[1]

    @property
    def role(self) -> Role:
        return self.accepted[2]

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.accepted[3]

    def message(self, seq: int) -> Message:
        body, payload, role, parts = self.accepted
        return Message(seq, role, self.format, parts, payload, self.micros, self.extra, len(body))


def messages(snapshot: Snapshot, new_messages: Iterable[NewMessage], keep: int) -> Written:
    """`keep` is how many steps are worth holding in memory."""
    written: list[Row] = []
    unfolded: list[Message] = []
    until_outline = _outline_interval(snapshot) - snapshot.events_since_outline
    for seq, new in enumerate(new_messages, snapshot.tip + 1):
        unfolded.append(new.message(seq))
        code, extra = _FORMAT_CODES[new.format], dump(new.extra) if new.extra else None
        row = Row(seq, seq - 1, MESSAGE, VERSION, code, new.micros, new.key, None, extra, new.body)
        if len(unfolded) >= until_outline:
            row, snapshot = _with_outline(row, snapshot.then(unfolded))
            snapshot, unfolded = snapshot.within(keep), []
            until_outline = _outline_interval(snapshot)
        written.append(row)
    return Written(written, snapshot.then(unfolded) if unfolded else snapshot)


def event(snapshot: Snapshot, kind: int, body: Json, name: str | None = None) -> Written:
    """A label, a state change, a recall or a refusal."""
    row = replace(_row(snapshot.tip + 1, snapshot.tip, kind, body), name=name)
    snapshot = snapshot.then([row])
    if snapshot.events_since_outline >= _outline_interval(snapshot):
        row, snapshot = _with_outline(row, snapshot)
    return Written([row], snapshot)


def pin(snapshot: Snapshot, body: Json, found: Mapping[int, Row]) -> Written:
    row = _row(snapshot.tip + 1, snapshot.tip, rows.PIN, body)
    row, snapshot = _with_outline(row, snapshot.then([row], found))
    return Written([row], snapshot)


def rewind(
    head: Snapshot, target: Snapshot, summary: str | None = None, usage: Sequence[Json] = ()
) -> Written:
    """`usage` is that of the requests for its note."""
    body = {"summary": summary, "usage": list(usage)}
    row = _row(head.tip + 1, target.tip, rows.REWIND, {k: v for k, v in body.items() if v})
    row, snapshot = _with_outline(row, target.in_log_of(head).then([row]))
    return Written([row], snapshot)


def checkpoint(
    snapshot: Snapshot, steps: Sequence[StoredStep], figures: Json, lift: Lift | None = None
) -> Written:
    """`steps` is the whole window from now on, and its summary becomes this checkpoint's."""
    seq, kept = snapshot.tip + 1, list(steps)
    body = dict(figures)
    if clips := [[at, texts] for step in steps for at, texts in step.clips.items()]:
        body["clips"] = clips
    places = [at for at, step in enumerate(steps) if step.kind == "summary"]
    for at in places:
        body["summary"] = steps[at].messages[0].text
    row = _row(seq, snapshot.tip, rows.CHECKPOINT, body)
    for at in places:
        kept[at] = StoredStep.of([Message.of_text(seq, body["summary"], row.created_at, "summary")])
    size = size_of(kept)
    if lift and not lift.before:
        saved = figures["tokens_before"] - figures["tokens_after"]
        lift = Lift(lift.budget, snapshot.tip, int(saved), figures["messages_removed"])
    window = LazyWindow(snapshot.window.prompt, tuple(kept), size=size)
    after = replace(
        snapshot,
        window=window,
        tip=seq,
        checkpoint_seq=seq,
        strategy=figures["strategy"],
        learned=snapshot.learned.after_checkpoint(),
        lift=lift,
        lacks_bytes=snapshot.lacks_bytes or attachments.are_lacking(kept),
        events_since_outline=0,
    )
    return Written([replace(row, outline=outline_of(after, window))], after)


def _row(seq: int, parent: int, kind: int, body: Json) -> Row:
    return Row(seq, parent, kind, VERSION, None, now(), None, None, None, dump(body))


def _outline_interval(snapshot: Snapshot) -> int:
    """An outline lists every pin, so with many pins outlines come more rarely."""
    return max(OUTLINE_EVERY, snapshot.outline_size)


def _with_outline(row: Row, snapshot: Snapshot) -> tuple[Row, Snapshot]:
    least = snapshot.window.trimmed(0)
    listed = size_of((*least.prompt, *least.steps))
    row = replace(row, outline=outline_of(snapshot, least))
    return row, replace(snapshot, events_since_outline=0, outline_size=listed)
