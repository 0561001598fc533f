"""Changing a session's state, which is rewound, and its metadata, which is not."""

from collections.abc import Iterable

from sessions.actions.appending import check_expected, is_as_expected
from sessions.actions.backend import Access
from sessions.actions.history import message_row
from sessions.errors import Conflict, InvalidArgument
from sessions.log import rows, writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.codec import encode_object
from sessions.messages.parts import Json
from sessions.storage import catalog, statements
from sessions.storage.driver import Driver
from sessions.storage.event_reader import apply_change
from sessions.storage.session_log import SessionLog


async def update_state(
    access: Access, values: Json, remove: Iterable[str], expect: int | None
) -> int:
    removed = _keys(remove)
    body: Json = {"values": encode_object(values, "The state")[1], "removed": removed}

    def is_newer_than_expected(head: Snapshot) -> bool:
        """A change made from a state that was read at `expect` must not undo a later one."""
        return expect is not None and max(head.state_seqs, default=0) > expect

    def build_from_cache(head: Snapshot) -> Written | None:
        needs_whole = len(head.state_seqs) >= writing.STATE_CHAIN
        if needs_whole or not is_as_expected(head, expect) or is_newer_than_expected(head):
            return None
        return writing.event(head, rows.STATE, body)

    async def build(log: SessionLog, head: Snapshot) -> Written:
        check_expected(log, head, expect)
        if is_newer_than_expected(head):
            raise Conflict(log.record.name, expect or 0, head.state_seqs[-1])
        if len(head.state_seqs) < writing.STATE_CHAIN:
            return writing.event(head, rows.STATE, body)
        whole = await log.state(head)
        apply_change(whole, body)
        return writing.event(head, rows.STATE, {**body, "whole": whole})

    return (await access.backend.writer.write(access.log, build, build_from_cache)).rows[-1].seq


async def update_metadata(
    access: Access, values: Json, remove: Iterable[str], seq: int | None, only_if: Json | None
) -> Json | None:
    """The metadata afterwards, or None if `only_if` didn't hold."""
    given, record = encode_object(values, "metadata")[1], access.log.record
    removed = set(_keys(remove))
    needed = {} if only_if is None else encode_object(only_if, "only_if")[1]

    async def work(db: Driver) -> Json | None:
        log = access.log.on(db)
        head = await log.current(lock=True)
        if seq is None:
            present = (await catalog.describe(db, record.key, record.name)).metadata
        else:
            present = (await log.messages([await message_row(log, head, seq)]))[0].metadata
        if not has_values(present, needed):
            return None
        kept = {name: value for name, value in present.items() if name not in removed}
        text, merged = encode_object(kept | given, "metadata")
        if seq is None:
            await db.run(statements.set_metadata, [{"session": record.key, "text": text}])
        else:
            note = {"session": record.key, "seq": seq, "first": seq, "last": seq, "metadata": text}
            await db.run(statements.drop_annotations, [note])
            await db.run(statements.add_annotation, [note])
        return merged

    return await access.backend.database.transaction(work, record.key)


def has_values(metadata: Json, wanted: Json) -> bool:
    """As JSON compares them, where true is not 1."""
    return all(
        metadata.get(name) == value and (type(metadata.get(name)) is bool) == (type(value) is bool)
        for name, value in wanted.items()
    )


def _keys(remove: Iterable[str]) -> list[str]:
    is_list = isinstance(remove, Iterable) and not isinstance(remove, str)
    keys = list(remove) if is_list else [remove]
    if not all(isinstance(name, str) for name in keys):
        raise InvalidArgument("remove must be a list of keys, which are strings.")
    return list(map(str, keys))
