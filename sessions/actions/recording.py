"""Recording which request a reply answers."""

from collections.abc import Iterable
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.options import Origin
from sessions.context.result import Context
from sessions.errors import InvalidArgument
from sessions.log import requests
from sessions.log.branches import Span
from sessions.log.requests import Request
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage
from sessions.messages.codec import dump, stored_form
from sessions.messages.steps import StoredStep
from sessions.models import rules_for
from sessions.storage.catalog import Record


class Recording(Struct, frozen=True):
    """A reply's prompt and tools, which are stored beside the log."""

    at: int  # the place of the message that refers to them, among those appended
    bodies: dict[str, str]  # JSON, by digest

    def is_stored(self, log: Record, head: Snapshot) -> bool:
        """True only if the previous reply shows that the session has them."""
        if not self.bodies:
            return True
        for step in reversed(head.window.steps):
            if step.kind == "assistant":
                reply = next(m for m in reversed(step.messages) if m.role != "tool")
                is_own = log.owner_of(reply.seq) == log.key
                return is_own and self.bodies.keys() <= requests.digests_in(reply.extra)
        return False


def checked_context(log: Record, given: object) -> Context:
    if not isinstance(given, Context):
        raise InvalidArgument(f"context must be a Context, not {type(given).__name__}.")
    origin = given._options.origin
    ends = dict(zip(log.owners, log.ends, strict=True))
    if origin is None or given.seq > ends.get(origin.session, -1):
        raise InvalidArgument(
            f"This context was not made by session {log.name!r}. Pass the one that its prepare() "
            "returned, or leave context= out."
        )
    return given


def point_after(context: Context, after: int) -> int:
    """Where the reply goes: past the checkpoints that the request used, if it was made there."""
    origin = context._options.origin
    seqs = [m.seq for step in context._steps[-2:] for m in step.messages if m.origin == "message"]
    is_there = after in seqs[-1:] or (origin and origin.move_seq <= after <= context.seq)
    return context.seq if is_there else after


def record(context: Context, messages: list[NewMessage], at: int) -> Recording:
    """Put the record on the message at that place, and a pointer to it on the rest of its reply."""
    options, bodies = context._options, {}

    def digest(value: object) -> str:
        body = dump(value)
        bodies[key := requests.digest_of(body)] = body
        return key

    request = replace(
        _shown(context),
        system_prompt=None if options.system_prompt is None else digest(options.system_prompt),
        tools=digest(options.tools) if options.tools else None,
    )
    stored: object = stored_form(request)
    place = at
    while place == at or (place >= 0 and messages[place].role == "assistant"):
        extra = {**messages[place].extra, requests.KEY: at - place or stored}
        messages[place], place = replace(messages[place], extra=extra), place - 1
    return Recording(at, bodies)


def _shown(context: Context) -> Request:
    options, origin = context._options, context._options.origin
    assert origin is not None
    rules, prompt = options.renderer.rules, origin.window.prompt
    steps = [step for step in context._steps[len(prompt) :] if step.seq]
    listed = _start_of_unbroken_run(steps, origin)
    usual_bytes = rules_for(context.format, options.model).max_request_bytes
    return Request(
        seq=context.seq,
        format=context.format,
        model=options.model.stated() if options.model else None,
        budget=context.tokens.budget,
        prompt=_spans(prompt),
        steps=_spans(steps[:listed]),
        since=steps[listed].seq if listed < len(steps) else 0,
        checkpoint=origin.checkpoint_seq,
        clipped=[(s.seq, s.clipped_to or 0) for s in options.clipped_steps if s in steps],
        omitted=context.omitted,
        surplus=int(context.tokens.total - context._size.counted),
        stale_through=requests.ALL_STALE
        if context._stale_through == inf
        else int(context._stale_through),
        keep_reasoning=bool(options.keep_reasoning),
        max_request_bytes=None
        if rules.max_request_bytes == usual_bytes
        else rules.max_request_bytes,
        linked_files_after=rules.linked_files_after,
    )


def _start_of_unbroken_run(steps: list[StoredStep], origin: Origin) -> int:
    """From this place on, the steps are all that the branch has. So one seq stands for them."""
    start = len(steps)
    for step in reversed(origin.window.steps[origin.window.tail :]):
        if not start or step.seq != steps[start - 1].seq or step.seq <= origin.checkpoint_seq:
            break
        start -= 1
    return start


def _spans(steps: Iterable[StoredStep]) -> list[Span]:
    """The seqs of their messages, in the order shown."""
    spans: list[Span] = []
    for seq in (message.seq for step in steps for message in step.messages):
        if spans and spans[-1][1] == seq - 1:
            spans[-1] = spans[-1][0], seq
        else:
            spans.append((seq, seq))
    return spans
