"""What memory will read for a request, so that it can go with the read of the session's row."""

from sessions.actions.backend import Access
from sessions.actions.memory import turns
from sessions.actions.memory.by_default import wants_memory
from sessions.actions.memory.room import turn_in
from sessions.messages.steps import last_index
from sessions.storage import index_end, statements
from sessions.storage.driver import Read


def likely_reads(access: Access, *, chooses: bool, has_upcoming: bool) -> list[Read]:
    """Guessed from the cached snapshot, so right if that is current, as just after an append."""
    log, entry = access.log, access.log.cache_entry
    if not (snapshot := entry.snapshot):
        return []
    steps, reads = snapshot.window.steps, []
    if (turn := turn_in(steps)) < 0 and not has_upcoming:
        return []
    seq = snapshot.tip + 1 if has_upcoming else steps[turn].seq
    has_outside = snapshot.checkpoint_seq or snapshot.window.unread or entry.omits
    chooses &= has_upcoming or turn == last_index(steps)
    if chooses and (has_outside or access.draws_on_others) and wants_memory(access, snapshot):
        reads += index_end.reads(access.backend.index_cache, log.record.key, seq - 1)
    if reads or entry.has_quoted or len(log.record.owners) > 1:
        reads += turns.reads_for(log.record, seq, seq)
        unread = log.record.pieces([(snapshot.branches.newest + 1, snapshot.rewind_seq)])
        reads += [(statements.rewinds_between, piece) for piece in unread]
    # One round trip reaches one session's rows, so a fork's past is read apart.
    return [read for read in reads if read[1]["session"] == log.record.key]
