"""Saving the text of this process's drafts, and renewing their leases, all in one commit."""

import asyncio
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from sessions.errors import StorageError
from sessions.storage.database import Database
from sessions.storage.live import drafts
from sessions.storage.live.lines import Lines
from sessions.telemetry import warn

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

_PAUSE = 0.04  # seconds between commits
_LONGEST_PAUSE = 0.5
_RENEWALS = 4  # within one lease
_CHARACTERS_A_SECOND = 1_000_000  # each save rewrites the row, so a long draft is saved less often


@dataclass(eq=False)
class Kept:
    session: int
    id: int
    key: "DataKey | None" = None
    pieces: list[str] = field(default_factory=list)  # not yet sent
    unconfirmed: str = ""  # lines that were sent, and may not have been stored
    stored: int = 0  # characters of lines
    saved_at: float = field(default_factory=monotonic)
    is_gone: bool = False

    def is_due(self) -> bool:
        waited = monotonic() - self.saved_at
        if self.pieces or self.unconfirmed:
            return waited >= min(self.stored / _CHARACTERS_A_SECOND, _LONGEST_PAUSE)
        return waited >= drafts.LEASE / _RENEWALS


class Keeper:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.kept: dict[int, Kept] = {}  # by id
        self._has_text = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def keep(self, draft: Kept) -> None:
        """Call it again whenever the draft has more text."""
        self.kept[draft.id] = draft
        self._has_text.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run(), context=Context())

    def release(self, draft: Kept) -> None:
        self.kept.pop(draft.id, None)
        self._has_text.set()

    async def close(self) -> None:
        if self._task and not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        while self.kept:
            self._has_text.clear()
            try:
                await self._save([draft for draft in self.kept.values() if draft.is_due()])
            except StorageError as error:
                warn("Drafts were not saved, and will be tried again", error)
                await asyncio.sleep(_LONGEST_PAUSE)
            await asyncio.sleep(_PAUSE)
            if not any(draft.pieces or draft.unconfirmed for draft in self.kept.values()):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_text.wait(), drafts.LEASE / _RENEWALS / 4)

    async def _save(self, due: list[Kept]) -> None:
        if not due:
            return
        for draft in due:
            if draft.pieces:
                lines = Lines(draft.session, draft.id, draft.key)
                start = draft.stored + len(draft.unconfirmed)
                draft.unconfirmed += lines.of("".join(draft.pieces), start)
                draft.pieces.clear()
        changes = [
            {
                "session": each.session,
                "draft": each.id,
                "start": each.stored,
                "more": each.unconfirmed,
            }
            for each in due
        ]
        renewed, gone = await self._database.transaction(partial(drafts.renew, changes=changes))
        for draft in due:
            if draft.id in renewed:
                draft.stored += len(draft.unconfirmed)
                draft.unconfirmed, draft.saved_at = "", monotonic()
            elif draft.id in gone:
                draft.is_gone = True
                self.release(draft)
