"""The shared commit: many sessions' changes in one round trip, with no lock taken beforehand."""

from msgspec import Struct

from sessions.errors import Busy, StorageError
from sessions.log import digest
from sessions.log.writing import Written
from sessions.storage.database import Pooled
from sessions.storage.driver import Claim, Collided, Lost, Unreachable
from sessions.storage.sealing.events import sealed_without_lock
from sessions.storage.sealing.keyring import Keyring
from sessions.storage.writer.jobs import Job


class Share(Struct):
    """One session's part of the commit: its jobs, what each built, and all of that as a claim."""

    jobs: list[Job]
    built: list[Written]
    claim: Claim


def share_of(jobs: list[Job], keyring: Keyring) -> Share | None:
    """Build one session's jobs on its cached snapshot. None if any of them needs the lock."""
    log = jobs[0].log
    if not (snapshot := log.cached):
        return None
    key = keyring.key_of(log.record.key) if snapshot.digest & digest.SEALED else None
    built: list[Written] = []
    for job in jobs:
        before = built[-1].snapshot if built else snapshot
        if not (job.build_from_cache and (written := job.build_from_cache(before))):
            return None
        built.append(written.with_digest(digest.extended(before.digest, written.rows, key)))
    rows = [row for written in built for row in written.rows]
    if (stored := sealed_without_lock(keyring, key, log.record.key, snapshot.digest, rows)) is None:
        return None
    claim = Claim.of(
        log.record.key, snapshot.tip, snapshot.digest, built[-1].snapshot.digest, stored
    )
    repeats_a_key = len(jobs) > 1 and len(set(claim.keys)) < len(claim.keys)
    return None if repeats_a_key else Share(jobs, built, claim)


async def commit_shared(database: Pooled, shares: list[Share]) -> list[Share]:
    """Returns the shares that must be tried again under their sessions' locks."""
    claims = [share.claim for share in shares]
    try:
        stored = await database.write(lambda driver: driver.append(claims))
    except StorageError as error:
        return _after_failure(shares, error)
    for share in shares:
        if share.claim.session in stored:
            share.jobs[0].log.remember(share.built[-1].snapshot)
            for job, written in zip(share.jobs, share.built, strict=True):
                job.succeed(written)
    return [share for share in shares if share.claim.session not in stored]


async def caught_up(jobs: list[Job]) -> bool:
    """Read what the cache lacks, once. True if the jobs deserve another try without the lock."""
    if any(job.has_caught_up or job.unconfirmed or not job.build_from_cache for job in jobs):
        return False
    for job in jobs:
        job.has_caught_up = True
    log, before = jobs[0].log, jobs[0].log.cached
    return await log.current(max(job.reach for job in jobs)) is not before


def _after_failure(shares: list[Share], error: StorageError) -> list[Share]:
    """The shares to try again under the lock, where only the job that caused the error fails."""
    is_final = isinstance(error, Busy | Unreachable) and not isinstance(error, Collided)
    for share in shares:
        for job, written in zip(share.jobs, share.built, strict=True):
            if is_final:
                job.fail(error)
            elif isinstance(error, Lost):
                job.unconfirmed = written
    return [] if is_final else shares
