"""Messages with their alternatives, in the same few queries however many there are."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from sessions.actions import history
from sessions.log.branches import Branches
from sessions.log.pins import Pins
from sessions.log.snapshot import Snapshot
from sessions.log.tree import Alternatives, MessageTree
from sessions.messages.message import Alternative, Message
from sessions.storage import attachments, tree
from sessions.storage.session_log import SessionLog

# Guesses at how much to read. Where one is too low, that takes another query.
_REPLY_MESSAGES = 12
_EVENTS_PER_MESSAGE = 16


async def messages_with_alternatives(
    log: SessionLog, limit: int | None, before: int | None, at: int | None
) -> list[Message]:
    head, rewinds, pins = await tree.turning_points(log.db, log.record)
    branches = Branches(rewinds)
    tip = head if at is None else log.check(at, Snapshot(tip=head))
    end = head if before is None else before - 1
    count = head if limit is None else min(limit, head)

    def backwards() -> Iterable[int]:
        return (n for a, b in branches.backwards(tip) for n in range(min(b, end), a - 1, -1))

    events = (count + _REPLY_MESSAGES) * _EVENTS_PER_MESSAGE
    while True:
        first = next(islice(backwards(), events, None), 0)
        others = await tree.other_events(log.db, log.record, first)
        found = (seq for seq in islice(backwards(), events + 1) if seq not in others)
        seqs = list(islice(found, count + _REPLY_MESSAGES))
        if first and len(seqs) < count + _REPLY_MESSAGES:
            events *= _EVENTS_PER_MESSAGE
            continue
        shape = MessageTree(branches, others, head)
        messages = await _with_alternatives(log, shape, seqs, count, first, tip)
        if messages is not None:
            break
        events *= _EVENTS_PER_MESSAGE
    in_force = Pins.of(each for each in pins if branches.leads_to(each[0], tip))
    return list(map(in_force.applied_to, messages))


async def alternatives_of(log: SessionLog, seq: int) -> list[Alternative]:
    await history.message_row(log, await log.current(), seq)  # raises for anything else
    [message] = await messages_with_alternatives(log, 1, None, seq)
    return list(message.alternatives)


async def _with_alternatives(
    log: SessionLog, shape: MessageTree, seqs: list[int], count: int, first: int, tip: int
) -> list[Message] | None:
    """For the newest `count` of `seqs`. None if a reply began before the event `first`."""
    shown, known = seqs[:count][::-1], dict[int, Message]()
    # What is not on the page is only a guess at what the replies will need.
    wanted = (
        shape.around(seqs[:-1] if first else seqs, _REPLY_MESSAGES).union(seqs) if shown else set()
    )
    replies: dict[int, list[list[int]]] = {}
    finder = Alternatives(shape, known)
    while wanted:
        if min(wanted) < first:
            return None
        known.update(await tree.messages(log.db, log.record, wanted))
        finder.lacking.clear()
        replies = {seq: finder.of(seq) for seq in shown}
        finder.lacking.update({n for each in replies.values() for r in each for n in r})
        wanted = finder.lacking - known.keys()
    used = {seq for each in replies.values() for reply in each for seq in reply}
    whole = {m.seq: m for m in await attachments.filled(log.db, [known[seq] for seq in used])}
    return [
        replace(whole[seq], alternatives=finder.described(replies[seq], seq, whole, tip))
        for seq in shown
    ]
