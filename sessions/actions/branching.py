"""New sessions that begin from an old one."""

from math import inf

from msgspec.structs import replace

from sessions.actions import compressing
from sessions.actions.backend import Access
from sessions.actions.erasure import sources
from sessions.actions.rewinding import Point, resolve
from sessions.compression.keyfacts import without_seqs
from sessions.compression.strategies import Summary
from sessions.compression.window import summary_step
from sessions.context.clip import clipped
from sessions.context.lazy_window import LazyWindow
from sessions.log import writing
from sessions.log.branches import Branches
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage, Written
from sessions.messages.codec import dump
from sessions.messages.message import Message
from sessions.messages.parts import Json
from sessions.messages.steps import StoredStep
from sessions.storage import catalog
from sessions.storage.catalog import LogVersion, Record, SessionInfo
from sessions.storage.driver import Driver
from sessions.storage.writer.locked import store

_NOT_COPIED = ("surplus", "bill", "request", "sources")  # they name its own session's events


async def fork(access: Access, at: Point | None, name: str) -> tuple[SessionInfo, Record]:
    record = access.log.record

    async def work(db: Driver) -> tuple[SessionInfo, Snapshot]:
        log = access.log.on(db)
        head = await log.current(lock=True)  # so that it isn't erased meanwhile
        seq = head.tip if at is None else await resolve(log, head, at)
        start = await log.at(seq, head)
        start = replace(start, erased_through=min(head.erased_through, seq), branches=Branches())
        version = LogVersion(seq, start.erasures, start.erased_through, start.digest)
        columns = {"forked_from": record.key, "source_seq": seq, **version._asdict()}
        return await _add_like(access, db, name, "{}", columns), start

    info, start = await access.backend.database.transaction(work, access.log.record.key)
    # It starts with the parent's steps, which are already decoded and counted.
    access.log.cache.remember(info._key, start)
    return info, record.forked(info._key, name, info.seq)


async def rollover(access: Access, name: str) -> tuple[SessionInfo, Record]:
    while (info := await _roll(access, name)) is None:
        pass
    return info, catalog.root(info._key, name)


async def _roll(access: Access, name: str) -> SessionInfo | None:
    """None when an erasure overtook it."""
    seen = await access.log.whole()
    steps, read_all = list(seen.window.steps), False
    run = await compressing.run_for(access, seen, access.compression or compressing.DEFAULT)
    summarizer = compressing.summarizer_for(access, falls_back=True)
    needs_summary = run.is_due() or not seen.window.summary
    if needs_summary and (outcome := await run.outcome(Summary(), summarizer)):
        steps, read_all = outcome.steps, outcome.read_all
    steps = [step for step in steps if step.kind not in ("recall", "note")]
    written = _carried(access, seen, steps, {**summarizer.figures(), "read_all": read_all})
    state = dump(await access.log.state(seen))

    async def work(db: Driver) -> SessionInfo | None:
        log = access.log.on(db)
        if await log.since(seen, await log.current(lock=True)) is None:
            return None
        columns = {"rolled_from": access.log.record.key, "source_seq": seen.tip}
        info = await _add_like(access, db, name, state, columns)
        await store(db, info._key, catalog.empty_log(info), written)
        await sources.record_stored(db, info._key)
        return info

    return await access.backend.database.transaction(work, access.log.record.key)


def _carried(
    access: Access, seen: Snapshot, steps: list[StoredStep], about_summary: Json
) -> Written:
    """Copies of the window's messages, then a checkpoint with its summary and clips."""
    new_messages: list[NewMessage] = []

    def copied(step: StoredStep) -> StoredStep:
        if step.kind == "summary":
            return summary_step(without_seqs(step.messages[0].text))  # they are the old session's
        start = len(new_messages)
        new_messages.extend(map(_copy, step.messages))
        copies = StoredStep.of(
            [each.message(seq) for seq, each in enumerate(new_messages[start:], start + 1)]
        )
        # A clip names its seq, so it is made again.
        clips = [text for texts in step.clips.values() for text in texts if text]
        renderer = access.renderer
        return clipped(copies, max(map(renderer.count, clips)), renderer) if clips else copies

    prompt, carried = tuple(map(copied, seen.window.prompt)), list(map(copied, steps))
    written = writing.messages(Snapshot(), new_messages, keep=len(new_messages))
    if not seen.checkpoint_seq and steps == list(seen.window.steps):
        return written
    # Even with no summary, a checkpoint stops reasoning signed for the longer history.
    tokens = access.renderer.tokens(carried, inf)
    figures = {
        "strategy": sources.ROLLOVER,
        "tokens_before": tokens,
        "tokens_after": tokens,
        "messages_removed": 0,
        **about_summary,
    }
    before = replace(written.snapshot, window=LazyWindow(prompt))
    return written.then(writing.checkpoint(before, carried, figures))


def _copy(message: Message) -> NewMessage:
    extra = {key: value for key, value in message.extra.items() if key not in _NOT_COPIED}
    return NewMessage.copy_of(message, {**extra, "source": message.seq})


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
        source=source.id,
    )
