"""Appending messages that hold text from others, which may have been erased meanwhile."""

from collections.abc import Sequence

from msgspec.structs import replace

from sessions.actions.erasure import sources
from sessions.log import remains, rows
from sessions.log.writing import NewMessage
from sessions.messages.codec import decode
from sessions.messages.formats import FORMATS, accept
from sessions.messages.message import Message
from sessions.recall.references import quoted_in
from sessions.storage import catalog
from sessions.storage import erasure_statements as sql
from sessions.storage.erasure_statements import Relative, Source
from sessions.storage.session_log import SessionLog


def has_sources(message: NewMessage) -> bool:
    return "sources" in message.extra or (message.role == "tool" and bool(quoted_in(message.parts)))


async def checked(
    log: SessionLog, tip: int, messages: Sequence[NewMessage]
) -> tuple[list[NewMessage], list[Source]]:
    """The messages to store after `tip`, under the session's lock, and their sources.

    One whose source has been erased is blanked, as it would have been had it come first.
    """
    stored, found = list(messages), list[Source]()
    for at, new in enumerate(messages):
        if has_sources(new):
            message = new.message(tip + 1 + at)
            own = await _sources_of(log, message)
            if own is None or any([await _is_erased(log, source) for source in own]):
                payload, extra = remains.blanked(message)
                stored[at] = replace(
                    new, accepted=accept(payload, FORMATS[new.format]), extra=extra
                )
            elif any(source.last > tip for source in own):  # it is of this same append
                found += own
            else:
                found += await sources.noting_copy(log, message, list(own))
    return stored, found


async def _sources_of(log: SessionLog, message: Message) -> set[Source] | None:
    """None if it quotes a session that is gone."""
    others = {}
    quoted = {each.session for each in quoted_in(message.parts) if each.session}
    for key in quoted - {log.record.key}:
        if not await log.db.run(sql.relative, [{"session": key}]):
            return None
        others[key] = await catalog.record_by_key(log.db, key, "")
    return sources.of_message(log.record, message, others)


async def _is_erased(log: SessionLog, source: Source) -> bool:
    asked = [{"session": source.session, "first": source.first, "last": source.last}]
    if source.session != log.record.owner_of(source.last):
        # An erasure there doesn't take this session's lock, so take that one's.
        owner = await log.db.run(sql.lock, asked)
        if not owner or Relative(*owner[0]).head < source.last:  # it was deleted
            return True
    found = await log.db.run(sql.extras_between, asked)
    return any("erased" in decode(extra) for kind, extra in found if kind == rows.MESSAGE and extra)
