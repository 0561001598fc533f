"""Rows from an archive's records, written as a live session would write them.

A file may come from anywhere. So each record is checked against those before it, and the outlines
from which a session is opened are never read from it.
"""

from collections.abc import Callable
from itertools import dropwhile

from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.errors import InvalidMessage
from sessions.limits import check_name
from sessions.log import rows, writing
from sessions.log.archive import records
from sessions.log.archive.records import CheckpointRecord, MessageRecord, read_event
from sessions.log.rows import Row
from sessions.log.snapshot import Lift, Snapshot
from sessions.log.writing import NewMessage, Written
from sessions.messages.codec import encode, encode_object
from sessions.messages.formats import accept, get_format
from sessions.messages.message import Message, micros_of
from sessions.messages.parts import Json, is_empty
from sessions.messages.steps import StoredStep, steps_of


class Rebuilder:
    """`escape` gives a key or a label as it is stored."""

    def __init__(self, escape: Callable[[str], str]) -> None:
        self._escape = escape
        self._rows: list[Row] = []
        self._by_seq: dict[int, Row] = {}
        self._head = Snapshot()
        self._outlined = {0: self._head}  # what a rewind starts from, as a reader would
        self._branch: dict[int, None] = {}  # the seqs that lead to the newest, in order
        self._keys: set[str] = set()
        self.prompts: dict[int, dict[str, str]] = {}  # by a reply's seq, then by digest

    @property
    def written(self) -> Written:
        return Written(self._rows, self._head)

    def forked(self, seq: int) -> "Rebuilder":
        """For a fork's own events. It begins with the rows up to that one."""
        fork = Rebuilder(self._escape)
        fork._rows = self._rows[: self._earlier(seq, least=0)]
        fork._by_seq = {row.seq: row for row in fork._rows}
        fork._outlined = {at: each for at, each in self._outlined.items() if at <= seq}
        fork._head = fork._as_of(seq).within(0)
        fork._return_to(seq)
        return fork

    def add(self, given: object) -> None:
        record, head = read_event(given), self._head
        if record.seq != head.tip + 1:
            raise InvalidMessage(f"Event {head.tip + 1} must come next, not {record.seq}.")
        time = micros_of("created_at", record.created_at)
        written = self._write(record, head, time)
        [row] = written.rows
        self._rows.append(replace(row, created_at=time))
        self._by_seq[row.seq] = self._rows[-1]
        self._head = written.snapshot.within(0)
        if row.outline:
            self._outlined[row.seq] = self._head
        self._branch[row.seq] = None

    def _write(self, record: records.Event, head: Snapshot, time: int) -> Written:
        match record:
            case MessageRecord():
                return writing.messages(head, [self._new_message(record, time)], keep=0)
            case CheckpointRecord():
                return self._checkpoint(record, head)
            case records.RewindRecord():
                self._return_to(self._earlier(record.to, least=0))
                return writing.rewind(head, self._as_of(record.to), record.summary, record.usage)
            case records.LabelRecord():
                stored = self._escape(check_name("A label", record.name))
                return writing.event(head, rows.LABEL, {"name": record.name}, stored)
            case records.StateRecord():
                return writing.event(head, rows.STATE, _body(record, "values", "removed", "whole"))
            case records.RecallRecord():
                for seq in record.seqs:
                    self._earlier(seq)
                return writing.event(head, rows.RECALL, _body(record, "seqs", "text"))
            case records.RefusalRecord():
                return writing.event(head, rows.REFUSAL, _body(record, "ceiling", "bill"))
            case records.PinRecord():
                return self._pin(record, head)

    def _pin(self, record: records.PinRecord, head: Snapshot) -> Written:
        found = [self._by_seq[seq] for seq in (record.target, *record.step) if seq in self._branch]
        messages = [rows.message_of(row) for row in found if row.kind == rows.MESSAGE]
        steps = [[each.seq for each in step.messages] for step in steps_of(messages[1:])]
        is_step = steps == [record.step] and record.target in record.step
        if len(messages) <= len(record.step) or (record.step and not is_step):
            raise InvalidMessage("This pin is not of a step of its branch.")
        return writing.pin(head, _body(record, "target", "pinned", "step"), self._by_seq)

    def _new_message(self, record: MessageRecord, time: int) -> NewMessage:
        key = None if record.key is None else self._escape(check_name("key", record.key))
        if key in self._keys:
            raise InvalidMessage("An earlier message has the same key.")
        self._keys.update([key] if key else [])
        for _, last in record.sources or ():
            self._earlier(last)
        if record.prompts:
            bodies = record.prompts.items()
            self.prompts[record.seq] = {key: encode(body, "A prompt")[0] for key, body in bodies}
        beside = _body(record, *records.EXTRA_KEYS, "source")
        extra = {name: value for name, value in beside.items() if value is not False}
        if record.spent:
            extra["spent"] = list(map(list, record.spent))
        accepted = accept(record.payload, get_format(record.format))
        return NewMessage(accepted, record.format, time, extra, key)

    def _checkpoint(self, record: CheckpointRecord, head: Snapshot) -> Written:
        if record.erased:  # it has no effect, so it has no outline
            body = _body(record, *rows.FIGURES, "usage", "erased")
            row = replace(writing.event(head, rows.CHECKPOINT, body).rows[0], outline=None)
            return Written([row], head.then([row]))
        listed = [seq for seqs in record.window for seq in seqs]
        if len(set(listed)) < len(listed):
            raise InvalidMessage("This checkpoint's window shows a message twice.")
        if bool(record.summary) != ([record.seq] in record.window):
            raise InvalidMessage("This checkpoint's summary and its window don't agree.")
        clips = dict(record.clips)
        steps = [step for seqs in record.window for step in self._steps(record, seqs, clips)]
        lift = Lift(**record.lift) if record.lift else None
        if lift and lift.before not in self._branch:
            raise InvalidMessage("This checkpoint would be lifted to what is not on its branch.")
        return writing.checkpoint(
            head,
            steps,
            _body(record, *rows.FIGURES, "summarized", "read_all", "quoted", "fallback", "usage"),
            lift,
        )

    def _steps(
        self, record: CheckpointRecord, seqs: list[int], clips: dict[int, list[str | None]]
    ) -> list[StoredStep]:
        if seqs == [record.seq]:
            return [
                StoredStep.of([Message.of_text(record.seq, record.summary or "", 0, "summary")])
            ]
        if not all(seq in self._branch for seq in seqs):
            raise InvalidMessage("This checkpoint's window shows what is not on its branch.")
        shown = filter(None, (rows.shown_of(self._rows[seq - 1]) for seq in seqs))
        messages = list(dropwhile(lambda each: is_empty(each.parts), shown))
        if any(each.is_summary for each in messages):
            raise InvalidMessage("This checkpoint's window shows another checkpoint.")
        # Grouped afresh, since only a real step can be made into a valid request.
        steps = (
            LazyWindow(steps=(StoredStep.of(messages[:1]),)).then(messages[1:]).steps
            if messages
            else ()
        )
        return [
            StoredStep.of(
                step.messages, {m.seq: clips[m.seq] for m in step.messages if m.seq in clips}
            )
            for step in steps
        ]

    def _earlier(self, seq: int, least: int = 1) -> int:
        if not least <= seq <= len(self._rows):
            raise InvalidMessage(f"This names event {seq}, which doesn't come before it.")
        return seq

    def _as_of(self, seq: int) -> Snapshot:
        later = []
        while seq not in self._outlined:
            later.append(self._rows[seq - 1])
            seq = later[-1].parent
        return self._outlined[seq].then(reversed(later), self._by_seq)

    def _return_to(self, seq: int) -> None:
        regained = []
        while seq and seq not in self._branch:
            regained.append(seq)
            seq = self._rows[seq - 1].parent
        while self._branch and next(reversed(self._branch)) != seq:
            self._branch.popitem()
        self._branch.update(dict.fromkeys(reversed(regained)))


def _body(record: records.Event, *names: str) -> Json:
    """Those of the fields that were given, checked as any stored value is."""
    given = {name: getattr(record, name) for name in names if name in record.model_fields_set}
    return {
        name: encode_object(value, name)[1] if isinstance(value, dict) else value
        for name, value in given.items()
        if value is not None
    }
