"""The locked commit: one session's changes, built in a transaction that holds its lock."""

from functools import partial

from sessions.errors import Busy, EncryptionError, SessionNotFound, StorageError
from sessions.log import digest
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.storage import attachments
from sessions.storage.database import Database
from sessions.storage.driver import Claim, Driver, Lost, Unreachable
from sessions.storage.sealing.events import sealed
from sessions.storage.session_log import SessionLog
from sessions.storage.writer.jobs import Job
from sessions.threads import off_loop_if

_ROWS_AT_ONCE = 2048  # to a statement, since encoding them holds the event loop
_QUICK_CHARS = 2**20  # more than this are sealed in a thread
_CHARS_PER_ROW = 2**12  # what sealing a row costs, apart from its text
# These would fail every job alike, so trying the jobs one by one would not help.
_FAILS_ALL = (Busy, EncryptionError, Lost, Unreachable, SessionNotFound)


async def commit_locked(database: Database, jobs: list[Job]) -> None:
    try:
        work = partial(_build_and_store, jobs)
        outcomes, snapshot = await database.transaction(work, jobs[0].log.record.key)
    except BaseException as error:
        if len(jobs) > 1 and isinstance(error, Exception) and not isinstance(error, _FAILS_ALL):
            for job in jobs:  # one at a time, so that only the job at fault fails
                await commit_locked(database, [job])
            return
        for job in jobs:
            job.fail(error)
        if not isinstance(error, Exception):
            raise
        return
    jobs[0].log.remember(snapshot)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, Exception):
            job.fail(outcome)
        else:
            job.succeed(outcome)


async def store(driver: Driver, key: int, base: Snapshot, written: Written) -> Written:
    """Add rows to a session that this transaction has locked. The result has their digest."""
    head, before = base.tip, base.digest
    data_key = await driver.vault.key_to_write(key)
    for start in range(0, len(written.rows), _ROWS_AT_ONCE):
        some = await attachments.store(driver, key, written.rows[start : start + _ROWS_AT_ONCE])
        after = digest.extended(before, some, data_key)
        is_slow = data_key and sum([len(row.body) + _CHARS_PER_ROW for row in some]) > _QUICK_CHARS
        stored = await off_loop_if(bool(is_slow), partial(sealed, data_key, key, some))
        if not await driver.append([Claim.of(key, head, before, after, stored)]):
            raise StorageError("The session changed while it was locked. Nothing was saved. Retry.")
        head, before = some[-1].seq, after
    return written.with_digest(before)


async def _build_and_store(
    jobs: list[Job], driver: Driver
) -> tuple[list[Written | Exception | None], Snapshot]:
    """Each job's outcome, and the snapshot after all of them."""
    log = jobs[0].log.on(driver)
    snapshot = await log.current(lock=True)
    outcomes: list[Written | Exception | None] = []
    for job in jobs:
        if job.unconfirmed and await _is_stored(log, snapshot, job.unconfirmed):
            outcomes.append(Written(job.unconfirmed.rows, snapshot))
            continue
        try:
            written = await job.build(log, snapshot)
        except StorageError:
            raise
        except Exception as refusal:  # such as a Conflict, which its caller is told
            outcomes.append(refusal)
            continue
        if written:
            written = await store(driver, log.record.key, snapshot, written)
            snapshot = written.snapshot
        outcomes.append(written)
    return outcomes, snapshot


async def _is_stored(log: SessionLog, head: Snapshot, written: Written) -> bool:
    last = written.rows[-1]
    return last.seq <= head.tip and await log.rows([(last.seq, last.seq)]) == [last]
