"""Committing changes with no lock: each is built on a snapshot, and stored if that still stands."""

from msgspec import Struct

from sessions.log.snapshot import Snapshot
from sessions.messages.message import now
from sessions.storage.driver import Appender, Claim
from sessions.storage.loading import read_since
from sessions.storage.writer.jobs import Job, Undecided


class Bid(Struct):
    """One session's share of a commit."""

    key: int
    jobs: list[Job]
    base: Snapshot
    keep: int  # steps worth holding in memory
    claim: Claim | None = None  # None while it has to catch up first
    is_won: bool = False
    is_far_behind: bool = False

    def build(self) -> bool:
        """Make its claim, if the base allows. False if any of the jobs needs the lock."""
        snapshot, claim = self.base, Claim(self.key, self.base.tip, self.base.erasures, [])
        for job in self.jobs:
            if job.shortcut is None:
                return False
            try:
                job.built = job.shortcut(snapshot)
            except Undecided:
                return True
            except Exception:  # the snapshot may be stale, so this is no verdict yet
                return False
            snapshot = job.built.snapshot
            claim.rows.extend(job.built.rows)
        self.claim = claim
        return True


async def send(db: Appender, bids: list[Bid]) -> None:
    """Store what can be. A bid that is behind reads what it missed, and goes once more."""
    if behind := [bid for bid in bids if not bid.claim]:
        await _catch_up(db, behind)
    if lost := await _append(db, bids):
        await _catch_up(db, lost)
        await _append(db, lost)


async def _append(db: Appender, bids: list[Bid]) -> list[Bid]:
    """Returns those whose claims no longer held."""
    claims = [bid.claim for bid in bids if bid.claim]
    won = await db.append(claims, now()) if claims else set()
    lost = []
    for bid in bids:
        if bid.key in won:
            bid.is_won = True
        elif bid.claim:
            bid.claim = None
            lost.append(bid)
    return lost


async def _catch_up(db: Appender, bids: list[Bid]) -> None:
    """Erasures need no asking after, since the claim fails if there was one."""
    missed = await read_since(db, {bid.key: bid.base.tip for bid in bids})
    for bid in bids:
        if events := missed.get(bid.key):
            bid.base = bid.base.then(events)
            bid.build()
        else:
            bid.is_far_behind = bid.key in missed
