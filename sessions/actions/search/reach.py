"""What one search covers: whose rows, and which of them some current branch shows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from sessions.actions.backend import Access, Backend
from sessions.log.branches import Branches
from sessions.log.snapshot import Snapshot
from sessions.storage import searched
from sessions.storage.catalog import LARGEST, Record
from sessions.storage.clauses import Values
from sessions.storage.driver import Runner
from sessions.storage.searched import Listed
from sessions.storage.tables import escape, unescape

_PER_SOURCE = 600  # bytes
_UNBRANCHED = Branches()


class Shown(NamedTuple):
    """A range of seqs, and a session whose branch has it."""

    first: int
    last: int
    sessions: tuple[int, ...]  # its ancestors by fork, oldest first, and itself
    name: str


class Source(NamedTuple):
    """One session's own rows. A fork's past is in its ancestors'."""

    key: int
    first: int
    last: int
    shown: list[Shown]  # ascending

    def showing(self, seq: int) -> Shown:
        return next(each for each in self.shown if each.first <= seq <= each.last)


class Reach(NamedTuple):
    """Sources from `own_from` on are the searching session's: its ancestors', then its own."""

    sources: list[Source]
    own_from: int
    owner: Values | None = None  # whose sessions they all are, if there are others
    others: "Reach | None" = None  # those alone, which change less often

    @property
    def name(self) -> Hashable:
        """Its part of the cache keys of whatever is built from it."""
        whose = tuple(self.owner.values()) if self.owner else ()
        return whose if self.own_from == len(self.sources) else (whose, self.sources[-1].key)


def owner_of(namespace: str, user_id: str, agent_id: str | None, *, any_agent: bool) -> Values:
    return {
        "namespace": namespace,
        "user_id": escape(user_id),
        "agent_id": None if agent_id is None else escape(agent_id),
        "any_agent": int(any_agent),
    }


async def of_session(access: Access, head: Snapshot, through: int = LARGEST) -> Reach:
    """Its branch, up to a seq."""
    log = access.log
    record, by_key = log.record, dict[int, list[Shown]]()
    spans = [
        (first, min(last, through)) for first, last in (await log.branches(head)).spans(head.tip)
    ]
    for piece in record.pieces(spans):
        shown = Shown(piece["first"], piece["last"], record.owners, record.name)
        by_key.setdefault(piece["session"], []).append(shown)
    firsts = dict(zip(record.owners, (1, *(end + 1 for end in record.ends)), strict=False))
    own = [Source(key, firsts[key], shown[-1].last, shown) for key, shown in by_key.items()]
    return Reach(own, 0)


async def with_others(access: Access, reach: Reach) -> Reach:
    """With the owner's other sessions too, if that is the scope of the session's memory."""
    if not access.draws_on_others or access.user_id is None:
        return reach
    owner = owner_of(access.namespace, access.user_id, access.agent_id, any_agent=False)
    others = await of_owner(access.backend, owner, access.log.record)
    return Reach([*others.sources, *reach.sources], len(others.sources), owner, others)


async def of_owner(backend: Backend, owner: Values, asking: Record | None = None) -> Reach:
    """Every current branch of an owner's sessions, but for the asking one's family of forks.

    While none of them changes, it is the same object.
    """
    key, root_key = (asking.key, asking.owners[0]) if asking else (0, 0)
    version = key, await searched.version_of(backend.database, owner, key)
    known, reach = backend.index_cache.get(name := tuple(owner.values()), (None, None))
    if known != version:
        reach = await _read(backend.database, owner, root_key)
        keys = [source.key for source in reach.sources]
        backend.index_cache.put(name, (version, reach), _PER_SOURCE * len(keys), keys)
    found: Reach = reach
    return found


async def _read(db: Runner, owner: Values, but_for: int) -> Reach:
    listed = await searched.sessions_of(db, owner)
    tree = _EventTree(listed, await searched.rewinds_of(db, owner))
    # A message that forks share goes to the first that shows it, which is the oldest.
    for each in sorted(listed, key=lambda each: each.forked_from is not None):
        if not each.deleted and (line := tree.line_of(each.key))[0] != but_for:
            tree.add_branch(each, line)
    sources = [
        Source(each.key, _first_own(each), max(shown).last, sorted(shown))
        for each in listed
        if (shown := tree.shown.get(each.key))
    ]
    return Reach(sources, len(sources), owner)


class _EventTree:
    """The events of an owner's sessions, which forks and rewinds join into trees."""

    def __init__(self, listed: Iterable[Listed], rewinds: Iterable[tuple[int, int, int]]) -> None:
        self._by_key = {each.key: each for each in listed}
        by_session = defaultdict(list)
        for key, seq, parent in rewinds:
            by_session[key].append((seq, parent))
        self._branches = {key: Branches(own) for key, own in by_session.items()}
        self._lines: dict[int, tuple[int, ...]] = {}
        self._taken: dict[tuple[int, int], int] = {}  # the last seq shown, by key and run's start
        self.shown: defaultdict[int, list[Shown]] = defaultdict(list)

    def line_of(self, key: int) -> tuple[int, ...]:
        """The session's ancestors by fork, oldest first, and itself."""
        below = [key]
        while (parent := self._by_key[below[-1]].forked_from or 0) in self._by_key:
            if parent in self._lines:
                break
            below.append(parent)
        self._lines[key] = (*self._lines.get(parent, ()), *reversed(below))
        return self._lines[key]

    def add_branch(self, session: Listed, line: tuple[int, ...]) -> None:
        """It goes back only until it meets a branch added earlier, which has all the rest."""
        seq, name = session.head, unescape(session.name)
        for key in reversed(line):
            branches, first = self._branches.get(key, _UNBRANCHED), _first_own(self._by_key[key])
            while seq >= first:
                start = max(branches.run_start(seq), first)
                if seq > (taken := self._taken.get((key, start), 0)):
                    self.shown[key].append(Shown(max(start, taken + 1), seq, line, name))
                    self._taken[key, start] = seq
                if taken:
                    return
                seq = branches.parents.get(start, start - 1)


def whole(listed: Listed) -> Source:
    return Source(listed.key, _first_own(listed), listed.head, [])


def _first_own(listed: Listed) -> int:
    return 1 if listed.forked_from is None else listed.source_seq + 1
