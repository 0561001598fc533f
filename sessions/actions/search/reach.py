"""What one search covers: whose rows, and which of them some current branch shows."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sessions.actions.backend import Access, Backend
from sessions.log.branches import Branches, Span, without
from sessions.log.snapshot import Snapshot
from sessions.storage import search_index
from sessions.storage.catalog import LARGEST, Record, root
from sessions.storage.driver import Runner
from sessions.storage.search_index import Listed
from sessions.storage.statements import Values
from sessions.storage.tables import escape, unescape

_PER_SOURCE = 600  # bytes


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
        """Under which what is made from it is cached."""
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
    version = key, await search_index.version_of(backend.database, owner, key)
    known, reach = backend.index_cache.get(name := tuple(owner.values()), (None, None))
    if known != version:
        reach = await _read(backend.database, owner, root_key)
        keys = [source.key for source in reach.sources]
        backend.index_cache.put(name, (version, reach), _PER_SOURCE * len(keys), keys)
    found: Reach = reach
    return found


async def _read(db: Runner, owner: Values, but_for: int) -> Reach:
    listed = await search_index.sessions_of(db, owner)
    rewinds = defaultdict(list)
    for key, seq, parent in await search_index.rewinds_of(db, owner):
        rewinds[key].append((seq, parent))
    by_key = {each.key: each for each in listed}
    shown: defaultdict[int, list[Shown]] = defaultdict(list)
    for each in listed:
        if each.deleted or not each.head or each.key == but_for:
            continue
        name = unescape(each.name)
        if each.forked_from is None and each.key not in rewinds:  # most are
            shown[each.key].insert(0, Shown(1, each.head, (each.key,), name))
        elif (record := _record_of(each, by_key)).owners[0] != but_for:
            for piece in record.pieces(_branch_of(record, each.head, rewinds)):
                shown[piece["session"]].append(
                    Shown(piece["first"], piece["last"], record.owners, name)
                )
    sources = [_source_of(each, shown[each.key]) for each in listed if each.key in shown]
    return Reach(sources, len(sources), owner)


def whole(listed: Listed) -> Source:
    return Source(listed.key, _first_own(listed), listed.head, [])


def _first_own(listed: Listed) -> int:
    return 1 if listed.forked_from is None else listed.source_seq + 1


def _record_of(listed: Listed, by_key: dict[int, Listed]) -> Record:
    line = [listed]
    while (parent := line[-1].forked_from) in by_key:
        line.append(by_key[parent])
    record = root(line.pop().key, "")
    for fork in reversed(line):
        record = record.forked(fork.key, "", fork.source_seq)
    return record


def _branch_of(record: Record, head: int, rewinds: dict[int, list[Span]]) -> list[Span]:
    inherited = (
        rewind
        for owner, end in zip(record.owners, record.ends, strict=True)
        for rewind in rewinds.get(owner, ())
        if rewind[0] <= end
    )
    return Branches(inherited).spans(head)


def _source_of(listed: Listed, shown: Sequence[Shown]) -> Source:
    """A message that forks share goes to the first that shows it, which is the oldest."""
    parts = list(shown[:1])
    for each in shown[1:]:
        covered = [(part.first, part.last) for part in parts]
        parts += [each._replace(first=a, last=b) for a, b in without([each[:2]], covered)]
        parts.sort()
    return Source(listed.key, _first_own(listed), parts[-1].last, parts)
