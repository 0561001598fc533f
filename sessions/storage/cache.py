"""What is remembered of recently used sessions, within a bound on memory."""

from collections import OrderedDict
from collections.abc import Iterable
from sys import getsizeof

from sessions.context.render import Renderer
from sessions.context.size import RequestSize
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep
from sessions.storage.catalog import Record

MAX_BYTES = 128 * 2**20
_PER_SESSION, _PER_MESSAGE, _PER_REWIND = 2_000, 1_800, 150  # bytes
_COPIES = 4  # of a payload: itself, and its renderings
_COPIES_PER_RENDERER = 2  # that each further format or model may add
_SMALL_MESSAGE = 1_000  # characters; below this, the length stands in for a walk of the payload
_FEW_OWNERS = 16  # the record of a deeper fork would weigh more than `_PER_SESSION` allows for
_FEW_STEPS = 512  # a session may keep this many, even if its requests need fewer


class CacheEntry:
    """What is remembered of one session. It is checked against the database before any use."""

    __slots__ = (
        "charge",
        "context_sizes",
        "has_drafts",
        "has_quoted",
        "name",
        "omits",
        "renderers",
        "snapshot",
        "steps_needed",
        "weight",
    )

    def __init__(self) -> None:
        self.name: tuple[str, str] | None = None  # with its namespace, once it has been opened
        self.snapshot: Snapshot | None = None
        self.steps_needed = 8  # the most that a read has used, so the number worth holding
        # The sizes of recent contexts, each with its snapshot's `move_seq`.
        self.context_sizes: list[tuple[int, RequestSize]] = []
        self.has_drafts = False  # as of the last read of the session's row
        self.has_quoted = True  # False once the database has said that it holds no quotation
        self.omits = False  # whether the last request's budget left steps out
        self.weight = 0  # bytes, with the renderings for one format and model
        self.renderers: set[Renderer] = set()  # those that have rendered its steps
        self.charge = 0  # bytes, with the renderings of all of those

    def keep(self, steps: int) -> None:
        self.steps_needed = max(self.steps_needed, steps)

    def note_need(self, steps: int, *, omits: bool = False) -> None:
        """A read has used that many steps. `omits` if its budget left older ones out."""
        self.omits = omits
        if omits and self.steps_needed > _FEW_STEPS:  # one whole read must not slow every turn
            self.steps_needed = max(_FEW_STEPS, self.steps_needed // 2)
        self.keep(steps * 5 // 4)  # later steps may be shorter


class Cache:
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[int, CacheEntry] = OrderedDict()
        self._records: dict[tuple[str, str], Record] = {}
        self._weight = 0

    def record_named(self, namespace: str, name: str) -> Record | None:
        """The session that last had this name here. It may have been deleted since."""
        return self._records.get((namespace, name))

    def note_name(self, namespace: str, record: Record) -> None:
        if len(record.owners) <= _FEW_OWNERS:
            name = self.of(record.key).name = namespace, record.name
            self._records[name] = record

    def of(self, key: int) -> CacheEntry:
        if entry := self._entries.get(key):
            self._entries.move_to_end(key)
            return entry
        entry = self._entries[key] = CacheEntry()
        self._weigh(entry, _PER_SESSION)
        return entry

    def remember(self, key: int, snapshot: Snapshot, replacing: Snapshot | None = None) -> None:
        """A newer snapshot stays, unless it is `replacing`, which the database has disproved."""
        entry = self.of(key)
        known = entry.snapshot
        is_newer = known and (known.erasures, known.tip) > (snapshot.erasures, snapshot.tip)
        if is_newer and known is not replacing:
            return
        entry.snapshot, weight = snapshot, entry.weight
        if known and (shared := _shared(known, snapshot)):
            weight -= _weight(known.window.steps[shared:]) + _rewinds_weight(known)
        else:
            shared, weight = 0, _PER_SESSION + _weight(snapshot.window.prompt)
        weight += _weight(snapshot.window.steps[shared:]) + _rewinds_weight(snapshot)
        self._weigh(entry, weight)

    def note_renderer(self, key: int, renderer: Renderer) -> None:
        """Steps remember a rendering for each format and model, which takes room too."""
        if renderer not in (entry := self.of(key)).renderers:
            entry.renderers.add(renderer)
            self._weigh(entry, entry.weight)

    def forget(self, key: int) -> None:
        if entry := self._entries.pop(key, None):
            self._weight -= entry.charge
            if entry.name:
                self._records.pop(entry.name, None)

    def clear(self) -> None:
        self._entries.clear()
        self._records.clear()
        self._weight = 0

    def _weigh(self, entry: CacheEntry, weight: int) -> None:
        copies = _COPIES + _COPIES_PER_RENDERER * max(len(entry.renderers) - 1, 0)
        charge = weight * copies // _COPIES
        self._weight += charge - entry.charge
        entry.weight, entry.charge = weight, charge
        while self._weight > self._max_bytes and len(self._entries) > 1:
            self.forget(next(iter(self._entries)))


def _shared(one: Snapshot, other: Snapshot) -> int:
    """How many steps both begin with, which spares weighing those again."""
    is_comparable = (
        one.checkpoint_seq == other.checkpoint_seq
        and one.erasures == other.erasures
        and one.window.unread == other.window.unread
    )
    ones, others = one.window.steps, other.window.steps
    count = min(len(ones), len(others)) if is_comparable else 0
    while count and ones[count - 1] is not others[count - 1]:
        count -= 1
    return count


def _rewinds_weight(snapshot: Snapshot) -> int:
    return len(snapshot.branches.parents) * _PER_REWIND


def _weight(steps: Iterable[StoredStep]) -> int:
    weight = 0
    for step in steps:
        if (known := step.memo.get(_weight)) is None:
            known = step.memo[_weight] = sum([_message_weight(each) for each in step.messages])
        weight += known
    return weight


def _message_weight(message: Message) -> int:
    payload = message.size if message.size < _SMALL_MESSAGE else _bytes_held(message.raw)
    return _PER_MESSAGE + _COPIES * payload + (_bytes_held(message.extra) if message.extra else 0)


def _bytes_held(value: object) -> int:
    """Many small values take far more room than their JSON does, so each is counted."""
    total, unseen = 0, [value]
    while unseen:
        total += getsizeof(each := unseen.pop())
        if type(each) is dict:
            unseen += (*each, *each.values())
        elif type(each) is list:
            unseen += each
    return total
