"""Erasing what a session's entries repeat of erased messages."""

from sessions.log import rows
from sessions.log.rows import Row
from sessions.messages.codec import decode, dump
from sessions.messages.copies import Copies
from sessions.storage import attachments, entries
from sessions.storage.driver import Runner

CONTENT = "content"  # the key of an entry that may hold users' text


async def erase_copies(db: Runner, session: int, erased: list[Row]) -> None:
    """Only messages count. A summary that goes with one also quotes others, which stay."""
    messages = [row for row in erased if row.kind == rows.MESSAGE]
    if not messages:
        return
    copies = None  # made only if there are entries, as it reads the attachments
    async for page in entries.pages(db, session):
        copies = copies or Copies(await attachments.filled(db, [*map(rows.message_of, messages)]))
        changed = {}
        for name, body in page.items():
            entry = decode(body)
            if (left := copies.erased_from(entry.get(CONTENT))) != entry.get(CONTENT):
                changed[name] = dump({**entry, CONTENT: left})
        await entries.write(db, session, changed)
