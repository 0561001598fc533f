"""New sessions that begin from an old one."""

from math import inf

from sessions.actions import compressing
from sessions.actions.backend import Access
from sessions.actions.rewinding import Point, resolve
from sessions.compression.strategies import Summary
from sessions.context.clip import clipped
from sessions.log import writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Draft, Written
from sessions.messages.codec import dump
from sessions.messages.message import Message
from sessions.messages.steps import Step
from sessions.storage import catalog
from sessions.storage.catalog import Record, SessionInfo
from sessions.storage.driver import Driver
from sessions.storage.writer import store


async def fork(access: Access, at: Point | None, name: str) -> tuple[SessionInfo, Record]:
    record = access.log.record

    async def work(db: Driver) -> tuple[SessionInfo, Snapshot]:
        log = access.log.on(db)
        head = await log.current(lock=True)  # so that it isn't erased meanwhile
        seq = head.tip if at is None else await resolve(log, head, at)
        start = await log.at(seq, head)
        start = start._replace(erased_through=min(head.erased_through, seq))
        erased = {"erasures": start.erasures, "erased_through": start.erased_through}
        columns = {"forked_from": record.key, "source_seq": seq, "head": seq, **erased}
        return await _add_like(access, db, name, "{}", columns), start

    info, start = await access.backend.database.transaction(work)
    # It starts with the parent's steps, which are already decoded and counted.
    access.log.cache.remember(info._key, start)
    return info, record.forked(info._key, name, info.seq)


async def rollover(access: Access, name: str) -> tuple[SessionInfo, Record]:
    while (info := await _roll(access, name)) is None:
        pass
    return info, catalog.root(info._key, name)


async def _roll(access: Access, name: str) -> SessionInfo | None:
    """None when an erasure overtook it."""
    seen = await compressing.whole(access.log)
    steps = list(seen.window.steps)
    run = await compressing.run_for(access, seen, access.compression or compressing.DEFAULT)
    summarizer = compressing.summarizer_for(access, falls_back=True)
    needs_summary = run.is_due() or not seen.window.summary
    if needs_summary and (outcome := await run.outcome(Summary(), summarizer)):
        steps = outcome.steps
    steps = [step for step in steps if step.kind not in ("recall", "note")]
    written = _carried(access, seen, steps, summarizer.fallback)
    state = dump(await access.log.state(seen))

    async def work(db: Driver) -> SessionInfo | None:
        if (await access.log.on(db).current(lock=True)).erasures != seen.erasures:
            return None
        columns = {"rolled_from": access.log.record.key, "source_seq": seen.tip}
        info = await _add_like(access, db, name, state, columns)
        await store(db, info._key, Snapshot(), written)
        return info

    return await access.backend.database.transaction(work)


def _carried(access: Access, seen: Snapshot, steps: list[Step], fallback: str | None) -> Written:
    """Copies of the window's messages, then a checkpoint with its summary and clips."""
    verbatim = [step for step in (*seen.window.prompt, *steps) if step.kind != "summary"]
    drafts = [_copy(message) for step in verbatim for message in step.messages]
    written = writing.messages(Snapshot(), drafts, keep=len(drafts))
    seq, renderer = len(seen.window.prompt), access.renderer
    renumbered = []
    for step in steps:
        if step.kind != "summary":
            copies = Step(
                [drafts[seq + at].message(seq + at + 1) for at in range(len(step.messages))]
            )
            seq += len(step.messages)
            sizes = [
                renderer.count(text) for texts in step.clips.values() for text in texts if text
            ]
            step = clipped(copies, max(sizes), renderer) if sizes else copies
        renumbered.append(step)
    tokens = renderer.tokens(renumbered, inf)
    figures = {
        "strategy": "Rollover",
        "tokens_before": tokens,
        "tokens_after": tokens,
        "messages_removed": 0,
        "fallback": fallback,
    }
    # Without a checkpoint, reasoning signed for the longer history would be sent again.
    is_cut = seen.checkpoint or len(verbatim) < len(seen.window.prompt) + len(seen.window.steps)
    return (
        written.then(writing.checkpoint(written.snapshot, renumbered, figures))
        if is_cut
        else written
    )


def _copy(message: Message) -> Draft:
    extra = {key: value for key, value in message.extra.items() if key != "surplus"}
    accepted = dump(message.raw), message.raw, message.role, message.parts
    return Draft(accepted, message.format, message.micros, {**extra, "source": message.seq})


async def _add_like(
    access: Access, db: Driver, name: str, state: str, columns: dict[str, int]
) -> SessionInfo:
    source = await catalog.describe(db, access.log.record.key, access.log.record.name)
    return await catalog.add(
        db,
        access.namespace,
        name,
        user_id=source.user_id,
        agent_id=source.agent_id,
        format=access.format.name,
        state=state,
        beginning=columns,
    )
