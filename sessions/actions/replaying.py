"""Making a past request again, from its record."""

import asyncio
import dataclasses
from math import inf
from typing import Any

from msgspec.structs import replace

from sessions.actions import history
from sessions.actions.backend import Access
from sessions.actions.memory.showing import as_recorded
from sessions.context.clip import clipped
from sessions.context.fit import Fitter
from sessions.context.lazy_window import LazyWindow
from sessions.context.options import Origin
from sessions.context.result import Context
from sessions.log import requests, rows
from sessions.log.branches import as_spans
from sessions.log.pins import NO_PINS
from sessions.log.requests import Request
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import decode
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep, steps_of
from sessions.models import Model
from sessions.storage import attachments, prompts
from sessions.storage.session_log import SessionLog
from sessions.tokens.learned import Bill


async def sent(access: Access, seq: int) -> Context | None:
    log, head = access.log, await access.log.current()
    found = await _record_of(log, head, rows.message_of(await history.message_row(log, head, seq)))
    return found and await _replayed(access, head, *found)


async def first_attempt(access: Access, at: int) -> tuple[int, int | None]:
    """The event after which the first request from that point was made, and the reply's seq.

    That request saw the checkpoints and recalls that directly followed the point. The reply is
    given only if it recorded its request.
    """
    log, head = access.log, await access.log.current()
    tip = log.check(at, head)
    async for page in log.walk([(at + 1, head.tip)], backwards=False, first_page=4):
        for row in page:
            if row.kind == rows.MESSAGE:
                found = await _record_of(log, head, rows.message_of(row))
                return (found[1].seq, row.seq) if found and found[1].seq >= at else (tip, None)
            if row.kind == rows.REWIND:
                return tip, None
            tip = row.seq
    return tip, None


async def _record_of(log: SessionLog, head: Snapshot, reply: Message) -> tuple[int, Request] | None:
    """The record of the reply's request, after the seq of the message that holds it."""
    if type(ahead := reply.extra.get(requests.KEY)) is int and reply.seq + ahead <= head.tip:
        reply = rows.message_of(await history.message_row(log, head, reply.seq + ahead))
    request = requests.request_in(reply.extra)
    return (reply.seq, request) if request and request.seq < reply.seq else None


async def _replayed(access: Access, head: Snapshot, seq: int, request: Request) -> Context:
    log = access.log
    texts = await _prompt_and_tools(log, seq, request)
    instructions = texts.pop("instructions", None)
    fitter = _fitter_of(access, request, texts)
    window = await _window(log, head, request)
    if instructions:
        window = replace(window, prompt=(fitter.renderer.prompt_step(instructions), *window.prompt))
    if request.reply_length:  # a framework's request also had what was stored since the context
        window = window.then(
            await _messages_between(log, head, request.seq, seq - request.reply_length)
        )
    shown, quoted = await as_recorded(access, window, request.quoted)
    strip = inf if request.stale_through == requests.ALL_STALE else request.stale_through

    def fit() -> Context:
        sizes, steps = dict(request.clipped), list(shown.steps)
        for at, step in enumerate(steps):
            if step.seq in sizes:
                steps[at] = clipped(step, sizes[step.seq], fitter.renderer)
                fitter.clipped_steps.append(steps[at])
        context = fitter.fit(
            replace(shown, steps=tuple(steps)), seq=request.seq, strip_through=strip
        )
        assert context is not None  # nothing is unread
        tokens = dataclasses.replace(context.tokens, budget=request.budget)
        return quoted.noted_in(
            dataclasses.replace(context, tokens=tokens, _omitted=request.omitted)
        )

    # The window is only what was shown, so the next record must list its steps again.
    tail = sum([step.seq < (request.since or inf) for step in window.steps])
    fitter.origin = Origin(
        log.record.key,
        access.log.record.name,
        replace(window, tail=tail),
        request.checkpoint,
        request.seq,
    )
    return await asyncio.to_thread(fit)


async def _prompt_and_tools(log: SessionLog, seq: int, request: Request) -> dict[str, Any]:
    """Those that the request had and that are still stored, by their names in `Request`."""
    texts = {}
    for name in ("system_prompt", "instructions", "tools"):
        digest = getattr(request, name)
        if digest and (body := await prompts.read(log.db, log.record.owner_of(seq), digest)):
            texts[name] = decode(body)
    return texts


def _fitter_of(access: Access, request: Request, texts: dict[str, Any]) -> Fitter:
    """With the request's rules but no budget, as its record says what the budget left in."""
    fitter = Fitter(
        access.renderers[request.format],
        model=Model(**{**request.model, "sets_budget": False}) if request.model else None,
        keep_reasoning=request.keep_reasoning,
        **texts,
    )
    rules = fitter.renderer.rules
    most_bytes = request.max_request_bytes or rules.max_request_bytes
    fitter.renderer = fitter.renderer.under(
        replace(rules, max_request_bytes=most_bytes, linked_files_after=request.linked_files_after)
    )
    fitter.bill = Bill(fixed=request.surplus)
    return fitter


async def _messages_between(log: SessionLog, head: Snapshot, after: int, tip: int) -> list[Message]:
    """On the branch that leads to `tip`."""
    spans = (await log.branches(head)).spans(max(tip, 0), after)
    return await log.messages(await log.rows(spans))


async def _window(log: SessionLog, head: Snapshot, request: Request) -> LazyWindow:
    """What the request showed. An erased summary shows nothing, and an erased message a blank."""

    def seqs_in(spans: list[tuple[int, int]]) -> list[int]:
        return [
            n for first, last in spans for n in range(max(first, 1), min(last, request.seq) + 1)
        ]

    since = []
    if request.since:
        since = seqs_in((await log.branches(head)).spans(request.seq, after=request.since - 1))
    prompt, shown = seqs_in(request.prompt), list(dict.fromkeys(seqs_in(request.steps) + since))
    checkpoint = seqs_in([(request.checkpoint, request.checkpoint)])
    found = {row.seq: row for row in await log.rows(as_spans([*prompt, *shown, *checkpoint]))}
    clips = dict(rows.fields(found[checkpoint[0]]).get("clips", ())) if checkpoint else {}
    pins = await log.pins_at(request.seq, head) if clips else NO_PINS
    bare = await asyncio.to_thread(list, filter(None, map(rows.shown_of, found.values())))
    whole = {message.seq: message for message in await attachments.filled(log.db, bare)}

    def messages(seqs: list[int]) -> list[Message]:
        return [whole[seq] for seq in seqs if seq in whole]

    def window() -> LazyWindow:
        steps = tuple(
            pins.step_of(s.messages, clips, request.checkpoint) for s in steps_of(messages(shown))
        )
        system = tuple(StoredStep.of([message]) for message in messages(prompt))
        return LazyWindow(system, steps, size=sum([len(step.messages) for step in steps]))

    return await asyncio.to_thread(window)
