"""Putting a message in its draft's place, in one transaction."""

from typing import NamedTuple

from sessions.actions.live.lapsed import DRAFT, INTERRUPTED
from sessions.log import rows
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import decode
from sessions.storage.live import drafts
from sessions.storage.session_log import SessionLog


class Fate(NamedTuple):
    """What becomes of the message. Unless it is dropped, it takes the place of any `stored` one."""

    is_dropped: bool = False
    stored: Row | None = None  # a message that was already made from this draft


class Ending(NamedTuple):
    draft: int
    seen: Snapshot  # the session when the draft began

    async def remove(self, log: SessionLog, head: Snapshot) -> Fate:
        """Under the session's lock."""
        is_rewound = head.rewind_seq > self.seen.tip
        if await drafts.take(log.db, log.record.key, self.draft) is not None:
            return Fate(is_rewound)
        newer = await log.since(self.seen, head)
        # If this process stalled past its lease, another has stored the text as interrupted.
        for row in reversed(newer or ()):
            extra = decode(row.extra or "{}")
            if row.kind == rows.MESSAGE and extra.get(DRAFT) == self.draft:
                is_open = row.seq == head.move_seq and extra.get("metadata") == INTERRUPTED
                return Fate(not is_open, row)
        return Fate(newer is None or is_rewound)
