"""Storing the sessions of an owner's export, with their ties."""

from collections import defaultdict

from msgspec import json
from msgspec.structs import replace

from sessions.actions.entries import encoded as encoded_entries
from sessions.actions.erasure import sources
from sessions.actions.erasure.family import Family
from sessions.actions.owners.checking import Member
from sessions.errors import InvalidMessage
from sessions.log.archive import owners
from sessions.log.branches import Span
from sessions.log.writing import Written
from sessions.messages.codec import dump
from sessions.messages.message import micros_of
from sessions.recall.quotation import Reference
from sessions.storage import catalog, entries, names, owned, prompts, statements
from sessions.storage import erasure_statements as sql
from sessions.storage.catalog import SessionInfo
from sessions.storage.driver import Driver, Duplicate
from sessions.storage.live import drafts
from sessions.storage.live.lines import Lines
from sessions.storage.quotations import STORED
from sessions.storage.tables import escape
from sessions.storage.writer.locked import store


class Restorer:
    """For one export, in one transaction."""

    def __init__(self, db: Driver, namespace: str) -> None:
        self._db, self._namespace = db, namespace
        # By number. A session may be named before it comes, as one that memory quoted is.
        self._keys: defaultdict[int, int] = defaultdict(catalog.new_key)

    async def add(self, new: Member, name: str, user_id: str | None) -> SessionInfo | None:
        """None for a deleted session, which has no name."""
        db, header, written = self._db, new.header, new.log.written
        key = self._keys[header.number]
        parents = {"forked_from": header.forked_from, "rolled_from": header.rolled_from}
        info = await catalog.add(
            db,
            self._namespace,
            name or f"deleted-{key}",
            user_id=user_id or new.user_id,
            agent_id=header.agent_id,
            format=header.format,
            metadata=dump(header.metadata),
            state=dump(header.state),
            created_at=micros_of("created_at", header.created_at),
            beginning={
                **{column: self._keys[number] for column, number in parents.items() if number},
                "id": key,
                "head": new.inherited,
                "source_seq": header.source_seq,
                "active_at": micros_of("updated_at", header.updated_at),
                "erased_through": min(header.erased_through, len(written.rows)),
            },
        )
        start = replace(catalog.empty_log(info), tip=new.inherited)
        await store(db, key, start, Written(written.rows[new.inherited :], written.snapshot))
        for seq, bodies in new.log.prompts.items():
            await prompts.add(db, key, seq, bodies)
        try:
            await self._add_beside(key, new.beside)
        except Duplicate:
            raise InvalidMessage("This export repeats a record. Nothing was stored.") from None
        await sources.record_stored(db, key)  # those of a session from before they were recorded
        if name:
            return await catalog.describe(db, key, name)
        await names.release(db, await Family(db).lock([key]))
        await db.run(sql.hide, sql.hiding([key], header.deleted))
        return None

    async def _add_beside(self, key: int, beside: list[owners.Beside]) -> None:
        own, found = {"session": key}, []
        values, spans, notes, quotations = {}, dict[str, Span](), [], []
        for record in beside:
            match record:
                case owners.Entry():
                    values[record.name] = record.value
                    spans |= {record.name: record.sources} if record.sources else {}
                case owners.Annotation():
                    notes.append({**own, "seq": record.seq, "metadata": dump(record.metadata)})
                case owners.Quotation():
                    refs = json.encode(list(map(self._reference, record.quoted))).decode()
                    quotations.append({**own, "seq": record.seq, "asked": STORED, "refs": refs})
                case owners.Source():
                    fields = record.model_dump(exclude={"kind", "session"})
                    found.append(sql.Source(self._keys[record.session], key, **fields))
                case owners.Draft():
                    await self._add_draft(key, record)
        await entries.write(self._db, key, encoded_entries(values), spans)
        await sources.save(self._db, found)
        await self._db.run(statements.add_annotation, notes)
        await self._db.run(owned.add_quotation, quotations)

    def _reference(self, quoted: owners.Quoted) -> Reference:
        session, owner = (each and self._keys[each] for each in (quoted.session, quoted.owner))
        return replace(Reference(**quoted.model_dump()), session=session, owner=owner)

    async def _add_draft(self, key: int, draft: owners.Draft) -> None:
        """It has lapsed, so it is stored as an interrupted reply when its session is next used."""
        id, name = drafts.new_id(), draft.key and escape(draft.key)
        stored = drafts.StoredDraft(
            key, id, draft.seq, draft.after, draft.expect, name, draft.format
        )
        lines = Lines(key, id, await self._db.vault.key_to_write(key)).of(draft.text, 0)
        await drafts.add(self._db, stored, lines, lease=-1)
