"""A step of the model's: its replies, each followed by exactly one result for each call.

A hosted call whose result comes in a later reply is one step with everything between them. After an
`anthropic` result with `status: "running"`, or a `responses` call with `async`, the call stays open
while the conversation goes on. A later result is sent as a result while its call is in the request,
and as quoted text after that, or in another format.
"""

from collections.abc import Sequence
from itertools import groupby
from zlib import crc32

from msgspec.structs import replace

from sessions.context.step_writer import Outgoing, StepWriter
from sessions.context.tool_results import Calls, Rest, as_user_message, results_of
from sessions.messages.formats.base import as_words, without
from sessions.messages.message import Message
from sessions.messages.parts import Call, Opaque, Part, Reasoning, Text
from sessions.messages.steps import caller_of

Adapted = list[tuple[Message, list[Part]]]


def exchanges(writer: StepWriter) -> list[Outgoing]:
    """There are several while a hosted call, such as a program, goes on across replies."""
    adapted = [(message, writer.parts(message)) for message in writer.step.messages]
    still_open = _pair_hosted(adapted, writer.step.hosted)
    ids, open_calls = _CallIds(writer), dict(writer.variant.open_calls)
    runs = [list(run) for _, run in groupby(adapted, lambda pair: pair[0].role == "tool")]
    # While a hosted call is open, the user's turns may hold only results. The rest comes after it.
    is_hosting = any(type(p) is Opaque and p.opens for _, parts in adapted for p in parts)
    deferred: Rest | None = [] if still_open or (is_hosting and len(runs) > 2) else None
    shown: list[Outgoing] = []
    for replies, results in zip(runs[::2], [*runs[1::2], []], strict=False):
        calls = ids.mend(replies)
        if not writer.rules.tools:
            replies = [(message, list(map(_without_call, parts))) for message, parts in replies]
        shown += _reply(writer, replies, has_calls=bool(calls) and writer.rules.tools)
        shown += results_of(writer, calls, results, open_calls, deferred)
    if deferred or not writer.variant.is_last:
        shown += [Outgoing(None, writer.format.close_hosted(call)) for call in still_open]
    return shown + as_user_message(writer, deferred or [])


def _pair_hosted(adapted: Adapted, open_ids: Sequence[str]) -> list[Opaque]:
    """Turn into text each hosted call or result that lost its other half. Returns the open ones."""
    answered = {p.closes for _, parts in adapted for p in parts if type(p) is Opaque}
    calls: dict[str, Opaque] = {}
    for _, parts in adapted:
        for at, part in enumerate(parts):
            if (caller := caller_of(part)) and caller not in calls:
                part = parts[at] = replace(part, raw=without(part.raw or {}, "caller"))
            if type(part) is not Opaque:
                continue
            if part.opens and (part.opens in answered or part.opens in open_ids):
                calls[part.opens] = part
            elif part.opens or (part.closes and part.closes not in calls):
                parts[at] = Text(as_words(part))
    return [call for id, call in calls.items() if id in open_ids]


def _reply(writer: StepWriter, replies: Adapted, *, has_calls: bool) -> list[Outgoing]:
    format, rules = writer.format, writer.rules
    is_whole = all(_is_whole(message, parts) for message, parts in replies)
    while replies and all(type(part) is Reasoning for part in replies[-1][1]):
        replies = replies[:-1]  # reasoning that led to nothing
    while replies and type(last := replies[-1][1][-1]) is Reasoning and last.signed:
        replies[-1][1].pop()
    if len(replies) > 1 and not writer.is_native(replies[0][0]):
        replies = _gathered(writer, replies, has_calls=has_calls)
    if has_calls and not rules.text_beside_calls:
        writer.rewritten += [m.seq for m, parts in replies if all(_text_then_calls(parts))]
        replies = [(m, list(run)) for m, parts in replies for run in _text_then_calls(parts)]
    shown = [each for m, parts in replies for each in writer.written(m, "assistant", parts)]
    payloads = [each.payload for each in shown]
    if (mended := format.mend_reply(payloads, is_whole=is_whole)) is payloads:
        return shown
    return [Outgoing(each.seq, new) for each, new in zip(shown, mended, strict=True) if new]


def _is_whole(message: Message, parts: Sequence[Part]) -> bool:
    """False if it was erased, or is empty, or lost its own item by becoming text."""
    became_text = bool(parts) and type(message.parts[0]) is Opaque and type(parts[0]) is Text
    return bool(parts) and not (message.erased or became_text)


def _gathered(writer: StepWriter, replies: Adapted, *, has_calls: bool) -> Adapted:
    """A converted reply with all its calls in one message, which its results directly follow."""
    calling = [at for at, (_, parts) in enumerate(replies) if Call in map(type, parts)]
    if not (has_calls or writer.rules.alternates):
        return replies
    first = calling[0] if calling else 0
    start = 0 if writer.format.calls_follow_user or writer.rules.alternates else first
    rest = [part for _, parts in replies[start:] for part in parts]
    return [*replies[:start], (replies[first][0], rest)]


def _text_then_calls(parts: Sequence[Part]) -> tuple[list[Part], list[Part]]:
    return [p for p in parts if type(p) is not Call], [p for p in parts if type(p) is Call]


def _without_call(part: Part) -> Part:
    return Text(as_words(part)) if type(part) is Call else part


class _CallIds:
    """Gives a step's calls ids, names and arguments that the provider takes."""

    def __init__(self, writer: StepWriter) -> None:
        self._writer, self._taken, self._count = writer, set(writer.variant.taken_ids), 0

    def mend(self, replies: Adapted) -> Calls:
        """Changes the parts in place."""
        calls = []
        for _, parts in replies:
            for at, part in enumerate(parts):
                if type(part) is Call:
                    parts[at] = sent = self._mended(part)
                    calls.append((part, sent))
        return calls

    def _mended(self, call: Call) -> Call:
        format, id = self._writer.format, call.id
        is_short = len(id) == 9 and id.isascii() and id.isalnum()
        is_refused = not format.accepts_id(call) or (
            self._writer.rules.short_call_ids and not is_short
        )
        while is_refused or id in self._taken:
            # Nine letters or digits suit every provider, and these are the same on every request.
            id = f"c{crc32(f'{self._writer.step.seq}.{self._count}'.encode()):08x}"
            is_refused, self._count = False, self._count + 1
        if id:
            self._taken.add(id)
        if not call.name:
            call = Call(id, "unnamed", call.arguments)
        return format.mend_call(call if id == call.id else replace(call, id=id))
