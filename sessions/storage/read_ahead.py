"""Saving round trips, by sending reads that will soon be needed along with an earlier one."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from sessions.errors import EncryptionError
from sessions.storage.clauses import Statement, Values
from sessions.storage.driver import Read, Runner

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey


class ReadAhead:
    """Its first read takes the `planned` ones along, and each of those is answered once from that.

    A wrong plan costs only time: a read that differs in any value goes to the database.
    """

    def __init__(self, db: Runner, planned: Iterable[Read]) -> None:
        self._db, self._planned = db, list(planned)
        self.is_distributed, self.has_key = db.is_distributed, db.has_key
        self._answers: list[tuple[Read, list[Any]]] = []

    async def run(self, statement: Statement, batch: Sequence[Values]) -> list[Any]:
        if len(batch) != 1:
            return await self._db.run(statement, batch)
        return (await self.run_together([(statement, batch[0])]))[0]

    async def run_together(self, reads: Sequence[Read]) -> list[list[Any]]:
        known = [read for read, _ in self._answers]
        if unanswered := [read for read in reads if read not in known]:
            ahead, self._planned = [read for read in self._planned if read not in unanswered], []
            try:
                found = await self._db.run_together(unanswered + ahead)
            except EncryptionError:  # it may be a planned read's, whose caller can do without
                if not ahead:
                    raise
                found = await self._db.run_together(unanswered)
            self._answers += zip(unanswered + ahead, found, strict=False)
        return [self._take(read) for read in reads]

    async def key_of(self, session: int, seen: int) -> "DataKey | None":
        return await self._db.key_of(session, seen)

    def discard(self) -> None:
        """Let go of the answers that nobody asked for, which would grow stale."""
        self._planned, self._answers = [], []

    def _take(self, read: Read) -> list[Any]:
        at = next(at for at, (answered, _) in enumerate(self._answers) if answered == read)
        return self._answers.pop(at)[1]
