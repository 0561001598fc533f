"""Storing a turn's references, finding them again, and reading what they refer to."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from zlib import crc32

from sessions.actions.backend import Access
from sessions.errors import StorageError
from sessions.log.branches import Branches, as_spans
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep
from sessions.recall.quotation import Passage, Reference, passage_of
from sessions.storage import attachments, quotations, searched
from sessions.storage.catalog import Record
from sessions.storage.driver import Read
from sessions.storage.quotations import NOTHING, STORED, Stored
from sessions.telemetry import logger

NEAR = 8  # events that a framework may store ahead of the message that it announced
_USUAL_WINDOW = 2_048  # events
_PATIENCE = 2  # seconds that a request waits for its references to be stored


def reads_for(record: Record, oldest: int, newest: int) -> list[Read]:
    """Those of `stored_for`, for a window with its first and last turns at these seqs."""
    return quotations.reads_of_newest(record, *_range(oldest, newest))


def _range(oldest: int, newest: int) -> tuple[int, int, int]:
    """It seldom depends on `oldest`, so that it can be read before the window is."""
    return min(oldest - NEAR, newest - _USUAL_WINDOW), newest - NEAR, newest


async def stored_for(
    access: Access, steps: Sequence[StoredStep], branches: Branches, digest: int
) -> tuple[Stored | None, int]:
    """The choice for the window's newest turn, and the seq at which an older one last left."""
    turns = [step.messages[0] for step in steps if step.kind == "user"]
    seqs, message = [each.seq for each in turns], turns[-1]
    log, own = access.log, None
    for each in await quotations.newest(log.db, log.record, *_range(seqs[0], message.seq)):
        if each.seq < seqs[0] - NEAR:
            break
        # If a rewind took the seq of an upcoming message, that choice was for another branch.
        if each.seq in branches.parents or not branches.leads_to(each.seq, message.seq):
            continue
        turn = bisect_left(seqs, each.seq)
        if turn < len(seqs) - 1:
            if each.refs != NOTHING:
                return own, seqs[turn + 1]
        elif own is None and (
            each.asked == STORED or each.asked == await _checksum(access, message, digest)
        ):
            own = each
    return own, 0


async def store(access: Access, message: Message, references: str, head: Snapshot) -> Stored:
    """The turn's choice: this one, unless another came first. It serves even if unstored."""
    asked = STORED if message.seq <= head.tip else await _checksum(access, message, head.digest)
    record, new = access.log.record, Stored(message.seq, asked, references)
    try:
        async with asyncio.timeout(_PATIENCE):
            return await quotations.add(access.backend.database, record, new, head)
    except (StorageError, TimeoutError) as error:
        logger.info("A quotation was not stored: %s", str(error) or "timed out.")
        return new


async def resolved(
    access: Access, references: Sequence[Reference], *, rewound_too: bool = False
) -> list[Passage]:
    """They are read afresh each time, so what was erased or rewound in any process is missing."""
    db, record = access.log.db, access.log.record
    others = await quotations.live(db, {each.session for each in references} - {0})
    seqs = defaultdict(list)
    for each in references:
        seqs[each.owner or record.owner_of(each.seq)].append(each.seq)
    pieces = [(owner, *span) for owner, own in seqs.items() for span in as_spans(own)]
    found, passages = await searched.messages_in(db, pieces), []
    found = dict(zip(found, await attachments.filled(db, list(found.values())), strict=True))
    for each in references:
        name, other = record.name, others.get(each.session)
        if each.session:
            if not (other and (rewound_too or other.branches.leads_to(each.seq, other.head))):
                continue
            name = other.name
        message = found.get((each.owner or record.owner_of(each.seq), each.seq))
        if message:
            passages.append(passage_of(each, message, name))
    return passages


async def _checksum(access: Access, message: Message, digest: int) -> int:
    """It is keyed if the log with that `digest` is encrypted, or it would confirm a guess."""
    text = "".join(message.text.split()).encode(errors="replace")
    key = await access.backend.database.key_of(access.log.record.key, digest)
    return crc32(key.digest([b"asked ", text]) if key else text) & 0xFFFF or 1
