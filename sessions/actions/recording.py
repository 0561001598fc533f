"""Recording which request a reply answers."""

from collections.abc import Iterable
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from sessions.context.options import Origin
from sessions.context.result import Context
from sessions.errors import InvalidArgument
from sessions.log import requests
from sessions.log.branches import Span, spans_in_order
from sessions.log.requests import Request
from sessions.log.snapshot import Snapshot
from sessions.log.writing import NewMessage
from sessions.messages.codec import dump, stored_form
from sessions.messages.steps import StoredStep
from sessions.models import rules_for
from sessions.storage.catalog import Record


class Recording(Struct, frozen=True):
    """A reply's prompt and tools, which are stored beside the log."""

    at: int  # the place of the first message that refers to them, among those appended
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


def checked_context(log: Record, given: object) -> Context | None:
    """None for one that the session made before it was cleared, as its messages are gone."""
    if not isinstance(given, Context):
        raise InvalidArgument(f"context must be a Context, not {type(given).__name__}.")
    origin = given._options.origin
    ends = dict(zip(log.owners, log.ends, strict=True))
    if origin and origin.session not in ends and origin.name == log.name:
        return None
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
    follows_last_message = after in seqs[-1:]
    has_nothing_between = origin is not None and origin.move_seq <= after <= context.seq
    return context.seq if follows_last_message or has_nothing_between else after


def record(context: Context, messages: list[NewMessage], last: int) -> Recording:
    """Put the record on the reply that ends at `last`, or on each reply of an extended context."""
    options, additions, bodies = context._options, context._additions, {}

    def digest(value: object) -> str:
        body = dump(value)
        bodies[key := requests.digest_of(body)] = body
        return key

    instructions = additions.instructions if additions else None
    tools = (additions and additions.tools) or options.tools
    request = replace(
        _request_of(context),
        system_prompt=None if options.system_prompt is None else digest(options.system_prompt),
        instructions=digest(instructions) if instructions else None,
        tools=digest(tools) if tools else None,
    )
    replies = _replies(messages) or [[last]]
    for reply in replies if additions else replies[-1:]:
        stored = stored_form(replace(request, reply_length=len(reply) if additions else 0))
        for at in reply:
            # A reply's last message holds the record. The others say how far ahead that is.
            value = stored if at == reply[-1] else reply[-1] - at
            messages[at] = replace(messages[at], extra={**messages[at].extra, requests.KEY: value})
    return Recording(replies[0][-1] if additions else last, bodies)


def _replies(messages: list[NewMessage]) -> list[list[int]]:
    """The places of each reply's messages. In `openai`, a reply is one message."""
    replies: list[list[int]] = []
    for at, message in enumerate(messages):
        if message.role != "assistant":
            continue
        if replies and replies[-1][-1] == at - 1 and message.format != "openai":
            replies[-1].append(at)
        else:
            replies.append([at])
    return replies


def _request_of(context: Context) -> Request:
    """Its record, without the digests of its prompt and tools."""
    options, origin = context._options, context._options.origin
    assert origin is not None
    rules, prompt = options.renderer.rules, origin.window.prompt
    steps = [step for step in context._steps[len(prompt) :] if step.seq]
    listed = _start_of_unbroken_run(steps, origin)
    most_bytes = rules.max_request_bytes
    is_usual = most_bytes == rules_for(context.format, options.model).max_request_bytes
    is_all_stale = context._stale_through == inf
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
        quoted=context._quoted,
        omitted=context.omitted,
        surplus=int(context.tokens.total - context._size.counted),
        stale_through=requests.ALL_STALE if is_all_stale else int(context._stale_through),
        keep_reasoning=bool(options.keep_reasoning),
        max_request_bytes=None if is_usual else most_bytes,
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
    return spans_in_order(message.seq for step in steps for message in step.messages)
