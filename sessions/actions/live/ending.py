"""Putting a message in its draft's place, in one transaction."""

from typing import NamedTuple

from sessions.actions.live.lapsed import DRAFT, INTERRUPTED, is_answered
from sessions.log import rows
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import decode
from sessions.storage.live import drafts
from sessions.storage.live.drafts import StoredDraft
from sessions.storage.session_log import SessionLog


class Fate(NamedTuple):
    """What becomes of the message. Unless it is dropped, it takes the place of any `stored` one."""

    is_dropped: bool = False
    stored: Row | None = None  # a message that was already made from this draft


class Ending(NamedTuple):
    draft: int
    seen: Snapshot  # the session when the draft began
    interrupted: StoredDraft | None = None  # the draft, if the message is only its text so far

    async def remove(self, log: SessionLog, head: Snapshot) -> Fate:
        """Under the session's lock."""
        is_rewound = head.rewind_seq > self.seen.tip
        if await drafts.take(log.db, log.record.key, self.draft) is not None:
            return Fate(is_rewound or await self._would_do_harm(log, head))
        newer = await log.since(self.seen, head)
        # If this process stalled past its lease, another has stored the text as interrupted.
        for row in reversed(newer or ()):
            if row.kind == rows.MESSAGE and decode(row.extra or "{}").get(DRAFT) == self.draft:
                is_open = row.seq == head.move_seq and _is_interrupted(row)
                return Fate(not is_open, row)
        return Fate(newer is None or is_rewound or await self._would_do_harm(log, head))

    async def _would_do_harm(self, log: SessionLog, head: Snapshot) -> bool:
        """Whether storing interrupted text would undo a retry or a message that came before it."""
        if not (own := self.interrupted):
            return False
        if await is_answered(log, own):
            return True
        rewinds = own.after is not None and head.move_seq > own.after
        others = await drafts.of_sessions(log.db, [own.session])
        alive = [each for each in others if not (each.has_lapsed or each.is_overtaken)]
        if any(rewinds or each.expect is not None for each in alive):
            return True
        newer = await log.rows([(own.seq + 1, head.tip)]) if rewinds else []
        return any(row.kind == rows.MESSAGE and not _is_interrupted(row) for row in newer)


def _is_interrupted(row: Row) -> bool:
    return bool(decode(row.extra or "{}").get("metadata") == INTERRUPTED)
