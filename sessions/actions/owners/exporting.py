"""An owner's sessions as records, read a page at a time."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from itertools import starmap

from msgspec.structs import asdict

from sessions.errors import Busy
from sessions.log import archive, rows
from sessions.log.archive.owners import MARK, VERSION
from sessions.log.requests import digests_in
from sessions.messages.codec import decode
from sessions.messages.message import moment
from sessions.messages.parts import Json
from sessions.recall import quotation
from sessions.storage import attachments, catalog, owned, prompts
from sessions.storage import erasure_statements as sql
from sessions.storage.database import Database
from sessions.storage.live import drafts
from sessions.storage.live.lines import Lines
from sessions.storage.loading import read_rows
from sessions.storage.owned import Listed
from sessions.storage.tables import unescape


class Export:
    """Each event is given once, with the session that stores it. The search index is left out."""

    def __init__(self, db: Database, namespace: str, user_id: str) -> None:
        self._db, self._namespace, self._user_id = db, namespace, user_id
        self._numbers: dict[int, int] = {}  # by key

    async def records(self) -> AsyncIterator[Json]:
        listed = await owned.listed(self._db, self._namespace, self._user_id)
        forked, count = {each.forked_from for each in listed}, 1
        yield {MARK: VERSION, "user_id": self._user_id}
        for session in _each_before_its_heirs(listed):
            async for record in self._session(session, has_forks=session.id in forked):
                count += 1
                yield record
        if not set(listed) <= set(await owned.listed(self._db, self._namespace, self._user_id)):
            raise _overtaken()
        yield {"kind": "end", "records": count}

    def _number(self, key: int | None) -> int | None:
        return key and self._numbers.setdefault(key, len(self._numbers) + 1)

    async def _stored(self, key: int) -> owned.Stored:
        if not (found := await owned.stored(self._db, key)):
            raise _overtaken()
        return found

    async def _session(self, session: Listed, *, has_forks: bool) -> AsyncIterator[Json]:
        key, row = session.id, await self._stored(session.id)
        # A deleted fork's log may have been cut to less than it inherited.
        source_seq = min(row.source_seq, row.head) if session.forked_from else row.source_seq
        yield {
            "kind": "session",
            "number": self._number(key),
            "id": None if row.deleted else unescape(row.name),
            "deleted": row.deleted,
            "agent_id": row.agent_id and unescape(row.agent_id),
            "format": row.format,
            "created_at": moment(row.created_at).isoformat(),
            "updated_at": moment(row.active_at).isoformat(),
            "metadata": dict(catalog.metadata_of(row.metadata)),
            "state": decode(row.state),
            "forked_from": self._number(session.forked_from),
            "rolled_from": self._number(session.rolled_from),
            "source_seq": source_seq,
            "has_forks": has_forks,
            "erased_through": row.erased_through,
        }
        async for _, name, first, last, body in owned.entries_of(self._db, key):
            span = first and [first, last]
            yield {"kind": "entry", "name": name, "value": decode(body), "sources": span}
        # Entries and drafts come first, so that the events have all that they name or became.
        async for record in self._drafts(key):
            yield record
        head = (await self._stored(key)).head
        async for record in self._events(key, source_seq + 1 if session.forked_from else 1, head):
            yield record
        async for record in self._beside(key, head, is_live=not row.deleted):
            yield record

    async def _events(self, key: int, first: int, head: int) -> AsyncIterator[Json]:
        written: set[str] = set()  # the digests of prompts
        for start in range(first, head + 1, owned.PAGE):
            span = start, min(start + owned.PAGE - 1, head)
            for row in await read_rows(self._db, catalog.root(key, ""), [span]):
                found = [rows.message_of(row)] if row.kind == rows.MESSAGE else []
                message = next(iter(await attachments.filled(self._db, found)), None)
                name = row.name and unescape(row.name)
                record = archive.record_of(row, message, name, is_own=True)
                if message and "source" in message.extra:
                    record["source"] = message.extra["source"]
                for digest in sorted(digests_in(message.extra) - written) if message else ():
                    if body := await prompts.read(self._db, key, digest):
                        record.setdefault("prompts", {})[digest] = decode(body)
                    written.add(digest)
                yield record

    async def _drafts(self, key: int) -> AsyncIterator[Json]:
        for draft in await drafts.of_sessions(self._db, [key]):
            asked = [{"session": key, "draft": draft.id, "start": 0}]
            for lines in (await drafts.lines_from(self._db, asked)).values():
                data_key = await self._db.key(draft.data_key) if draft.data_key else None
                yield {
                    "kind": "draft",
                    **{name: getattr(draft, name) for name in ("seq", "after", "expect", "format")},
                    "key": draft.name and unescape(draft.name),
                    "text": Lines(key, draft.id, data_key).text_of(lines),
                }

    async def _beside(self, key: int, head: int, *, is_live: bool) -> AsyncIterator[Json]:
        """Less what is about events that have come since."""
        async for _, seq, metadata in owned.rows_of(self._db, owned.ANNOTATIONS, key):
            if seq <= head:
                yield {"kind": "annotation", "seq": seq, "metadata": decode(metadata)}
        async for _, seq, _, refs in owned.rows_of(self._db, owned.QUOTATIONS, key):
            quoted = [
                {**asdict(r), "session": self._number(r.session), "owner": self._number(r.owner)}
                for r in quotation.decoded(refs)
            ]
            if seq <= head + 1:
                yield {"kind": "quotation", "seq": seq, "quoted": quoted}
        found = await self._db.run(sql.sources_of_session, [{"session": key}])
        for source in sorted(starmap(sql.Source, found), key=lambda each: each[2:]):
            if source.seq <= head or not is_live:  # a deleted one's still pass erasures on
                fields = {
                    name: value for name, value in source._asdict().items() if name != "holder"
                }
                yield {"kind": "source", **fields, "session": self._number(source.session)}


def _each_before_its_heirs(listed: list[Listed]) -> Iterator[Listed]:
    """Depth first, so that a reader needs to hold only a session's ancestors."""
    heirs: defaultdict[int | None, list[Listed]] = defaultdict(list)
    keys = {each.id for each in listed}
    for each in reversed(listed):
        parent = each.forked_from or each.rolled_from
        heirs[parent if parent in keys else None].append(each)
    waiting = heirs[None]
    while waiting:
        yield (session := waiting.pop())
        waiting += heirs[session.id]


def _overtaken() -> Busy:
    return Busy("An erasure reached this user during the export, so it is not whole. Try again.")
