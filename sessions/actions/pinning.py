"""Pinning and unpinning a message after it was appended."""

from sessions.actions.backend import Access
from sessions.actions.history import message_row
from sessions.errors import EventNotFound, InvalidArgument
from sessions.log import rows, writing
from sessions.log.branches import Branches, as_spans
from sessions.log.rows import Row
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.message import Message
from sessions.messages.steps import steps_of
from sessions.storage.session_log import SessionLog

_NEARBY = 8  # events, to begin with


async def pin(access: Access, seq: int, pinned: object) -> int:
    if not isinstance(pinned, bool):
        raise InvalidArgument(f"pinned must be True or False, not {type(pinned).__name__}.")

    async def build(log: SessionLog, head: Snapshot) -> Written:
        await message_row(log, head, seq)
        branches = await log.branches(head)
        if not branches.leads_to(seq, head.tip):
            raise EventNotFound(
                f"Message {seq} of session {log.record.name!r} was rewound. Pin one from history()."
            )
        is_prompt = any(step.seq == seq for step in head.window.prompt)
        step = [] if is_prompt else await _step_of(log, branches, head.tip, seq)
        found = {
            row.seq: row for row in await log.rows(as_spans({*step, head.checkpoint_seq} - {0}))
        }
        return writing.pin(head, {"target": seq, "pinned": pinned, "step": step}, found)

    return (await access.backend.writer.write(access.log, build)).rows[-1].seq


async def _step_of(log: SessionLog, branches: Branches, tip: int, seq: int) -> list[int]:
    """The messages that are kept or dropped with this one. None, if it is empty."""
    messages: list[Message] = []
    async for page in log.walk(branches.backwards(seq), backwards=True, first_page=_NEARBY):
        messages[:0] = _shown(page[::-1])
        # Whatever came before, the user's message begins a step.
        starts = [at for at, m in enumerate(messages) if m.role == "user" and m.text.strip()]
        if starts := [at for at in starts if messages[at].origin == "message"]:
            del messages[: starts[-1]]
            break
    async for page in log.walk(branches.spans(tip, after=seq), backwards=False, first_page=_NEARBY):
        messages += _shown(page)
        if any(s.seq > seq and s.messages[0].origin == "message" for s in steps_of(messages)):
            break
    steps = ([each.seq for each in step.messages] for step in steps_of(messages))
    return next((step for step in steps if seq in step), [])


def _shown(found: list[Row]) -> list[Message]:
    return [m for row in found if row.kind != rows.CHECKPOINT and (m := rows.shown_of(row))]
