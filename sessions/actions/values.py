"""Changing a session's state, which is rewound, and its metadata, which is not."""

from collections.abc import Iterable

from sessions.actions.appending import check_expected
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
from sessions.storage.session_log import SessionLog, apply_change


async def update_state(
    access: Access, values: Json, remove: Iterable[str], expect: int | None
) -> int:
    is_list = isinstance(remove, Iterable) and not isinstance(remove, str)
    removed = list(remove) if is_list else [remove]
    if not all(isinstance(name, str) for name in removed):
        raise InvalidArgument("remove must be a list of the state's keys, which are strings.")
    body: Json = {"values": encode_object(values, "The state")[1], "removed": removed}

    def build(head: Snapshot, whole: Json | None = None) -> Written:
        log = access.log
        check_expected(log, head, expect)
        # A change made from a state that was read at `expect` must not undo a later one.
        if expect is not None and head.state_seqs and head.state_seqs[-1] > expect:
            raise Conflict(log.record.name, expect, head.state_seqs[-1])
        return writing.event(head, rows.STATE, body if whole is None else {**body, "whole": whole})

    async def change(log: SessionLog, head: Snapshot) -> Written:
        if len(head.state_seqs) < writing.STATE_CHAIN:
            return build(head)
        whole = await log.state(head)
        apply_change(whole, body)
        return build(head, whole)

    def shortcut(head: Snapshot) -> Written:
        if len(head.state_seqs) >= writing.STATE_CHAIN:
            raise LookupError("The whole state must be read first.")
        return build(head)

    return (await access.backend.writer.write(access.log, change, shortcut))[0]


async def update_metadata(
    access: Access, values: Json, seq: int | None, only_if: Json | None
) -> Json | None:
    """The metadata afterwards, or None if `only_if` didn't hold."""
    given, record = encode_object(values, "metadata")[1], access.log.record
    needed = {} if only_if is None else encode_object(only_if, "only_if")[1]

    async def work(db: Driver) -> Json | None:
        log = access.log.on(db)
        head = await log.current(lock=True)
        if seq is None:
            present = (await catalog.describe(db, record.key, record.name)).metadata
        else:
            present = (await log.messages([await message_row(log, head, seq)]))[0].metadata
        if any(present.get(name) != value for name, value in needed.items()):
            return None
        text, merged = encode_object(present | given, "metadata")
        if seq is None:
            await db.run(statements.set_metadata, [{"session": record.key, "text": text}])
        else:
            note = {"session": record.key, "seq": seq, "first": seq, "last": seq, "metadata": text}
            await db.run(statements.drop_annotations, [note])
            await db.run(statements.add_annotation, [note])
        return merged

    return await access.backend.database.transaction(work)
