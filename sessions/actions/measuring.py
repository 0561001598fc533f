"""What compression has done on a branch."""

import asyncio
from dataclasses import dataclass
from itertools import starmap

from sessions.actions.backend import Access
from sessions.log import rows
from sessions.log.events import Checkpoint, checkpoint_of
from sessions.log.snapshot import Snapshot
from sessions.storage import statements
from sessions.storage.session_log import SessionLog


@dataclass(frozen=True, slots=True)
class Metrics:
    """What compression has done on the branch. Tokens leave out the system prompt."""

    original_tokens: int
    compressed_tokens: int
    messages_removed: int
    summaries_created: int

    @property
    def compression_ratio(self) -> float:
        return self.compressed_tokens / self.original_tokens if self.original_tokens else 1.0


async def checkpoints(log: SessionLog, head: Snapshot) -> list[Checkpoint]:
    spans = (await log.branches(head)).spans(head.tip)
    found = sorted(starmap(rows.Row, await log.select(statements.checkpoints_between, spans)))
    made = (checkpoint_of(row, log.record.owner_of(row.seq)) for row in found)
    return [checkpoint for checkpoint in made if not checkpoint.erased]


async def metrics(access: Access) -> Metrics:
    snapshot = await access.log.whole()
    made = await checkpoints(access.log, snapshot)
    steps, strip = snapshot.window.steps, snapshot.strip_through
    tokens = await asyncio.to_thread(access.renderer.tokens, steps, strip)
    return Metrics(
        tokens + sum(each.tokens_before - each.tokens_after for each in made),
        tokens,
        sum(each.messages_removed for each in made),
        sum(each.summarized for each in made),
    )
