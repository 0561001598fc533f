"""Writing a conversation's new entries and its record."""

from collections.abc import Sequence
from itertools import accumulate

from pydantic_ai.conversation_store import ConversationEntry, ConversationRecord
from pydantic_ai.messages import ModelMessage

from sessions import Context, Json, Session
from sessions.integrations.pydantic_ai import records, revoking
from sessions.integrations.pydantic_ai.encoding import NATIVE, payloads_of
from sessions.integrations.pydantic_ai.records import Address


async def save(
    session: Session,
    record: ConversationRecord,
    entries: Sequence[ConversationEntry],
    expected: Address,
    parent: int,
    context: Context | None,
) -> None:
    """Go on from the message at seq `parent`, and give the record and entries their ids."""
    # A rewind to where the branch already ends would undo the checkpoints made there.
    stays = parent == expected.seq or parent == await _head(session)
    if not entries:
        dumped = await records.dump(session, record, parent)
        moved = await session.rewind(expected.seq if stays else parent, expect=expected.seq)
        seq = await session.update_state({NATIVE: dumped}, expect=moved.seq)
        record.revision = expected.revision(seq)
        return
    messages = [entry.message for entry in entries]
    groups = payloads_of(messages)
    payloads = [payload for group in groups for payload in group]
    payloads[-1][NATIVE]["record"] = await records.dump(session, record, parent, payloads)
    expect, after = expected.seq, None if stays else parent
    if revoking.are_changed_by(messages):
        if after is not None:
            expect, after = (await session.rewind(after, expect=expect)).seq, None
        await _note_revocations(session, messages, groups, expect)
    last = await session.append(*payloads, expect=expect, after=after, context=context)
    record.head_id, record.revision = expected.at(last), expected.revision(last)
    seq = last - len(payloads)
    for entry, group in zip(entries, groups, strict=True):
        seq += len(group)
        # Entries are frozen, but `ConversationStore.save` returns these very objects.
        vars(entry).update(id=expected.at(seq), parent_id=expected.entry(parent))
        parent = seq


async def _head(session: Session) -> int:
    return next((message.seq for message in await session.history(limit=1)), 0)


async def _note_revocations(
    session: Session, messages: list[ModelMessage], groups: list[list[Json]], expect: int
) -> None:
    """Just before the messages, so that no failure leaves a revocation in them alone."""
    tip = (await session.info()).seq
    ends = (tip + 1 + count for count in accumulate(map(len, groups)))
    revoked = revoking.in_force(await session.state(), tip)
    if changes := revoking.after(revoked, list(zip(ends, messages, strict=True))):
        await session.update_state({revoking.STATE: changes}, expect=expect)
