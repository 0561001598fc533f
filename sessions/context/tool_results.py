"""Tool results, paired with their calls."""

from collections.abc import Sequence

from msgspec.structs import replace

from sessions.context.step_writer import Outgoing, StepWriter, quoted
from sessions.messages.formats.base import INTERRUPTED
from sessions.messages.message import Message
from sessions.messages.parts import Call, Media, Part, Result, Text
from sessions.messages.steps import answered

Calls = list[tuple[Call, Call]]  # each as it was stored, and as it is sent
Rest = list[tuple[int | None, Part]]  # what stands beside results, each with its seq
_STILL_RUNNING = "The call is still running. Its result will come later."


def results_of(
    writer: StepWriter,
    calls: Calls,
    adapted: Sequence[tuple[Message, list[Part]]],
    open_calls: dict[str, bool],
    deferred: Rest | None = None,
) -> list[Outgoing]:
    """The results of `calls`, then those of `open_calls`, then whatever else the messages hold.

    `open_calls` is as in `Variant`, and is brought up to date. If `deferred` is given, what is no
    result is added to that instead.
    """
    format, messages = writer.format, [message for message, _ in adapted]
    waiting, places = [stored for stored, _ in calls], list(range(len(calls)))
    found: dict[int, tuple[int | None, Result]] = {}
    late: list[tuple[int | None, Result]] = []
    rest: Rest = []
    for message, parts in adapted:
        for part in parts:
            if type(part) is not Result:
                rest.append((message.seq, part))
            elif (at := answered(part, waiting)) is not None:
                del waiting[at]
                found[places.pop(at)] = message.seq, part
            elif part.raw and open_calls.get(part.id):
                late.append((message.seq, part))
                open_calls[part.id] = False  # one turn holds one result for a call
            else:
                rest.append((message.seq, quoted(part, has_call=part.id in open_calls)))
    # Providers take their own results in any order, so a whole history is left as it is.
    keeps_order = (
        not places
        and not (format.merges_results and len(messages) > 1)
        and all(map(writer.is_native, writer.step.messages))
    )
    for place in places:
        stored, sent = calls[place]
        is_left_open = sent.is_async and sent.raw is not None and sent.id == stored.id
        if stored.is_async:
            open_calls[stored.id] = is_left_open
        if not is_left_open:
            text = _STILL_RUNNING if stored.is_async else INTERRUPTED
            found[place] = None, Result("", (Text(text),), failed=not stored.is_async)
    results = []
    for place in found if keeps_order else sorted(found):
        (seq, result), call = found[place], calls[place][1]
        results.append((seq, replace(result, id=call.id, name=call.name, call=call)))
    return _written(writer, [*results, *late], rest, messages, deferred)


def as_user_message(writer: StepWriter, rest: Rest) -> list[Outgoing]:
    return writer.written_afresh(rest[0][0], "user", [part for _, part in rest]) if rest else []


def _written(
    writer: StepWriter,
    results: list[tuple[int | None, Result]],
    rest: Rest,
    messages: list[Message],
    deferred: Rest | None,
) -> list[Outgoing]:
    format = writer.format
    parts: list[Part] = []
    for seq, result in results:
        # Anthropic takes nothing but text in a failure.
        is_text_only = not (writer.rules.media_in_results and writer.rules.tools) or (
            result.failed and format.merges_results
        )
        if is_text_only and (media := [part for part in result.content if type(part) is Media]):
            rest += [(seq, each) for each in media]
            content = [Text(p.note) if type(p) is Media else p for p in result.content]
            result = replace(result, content=tuple(content), edited=True)
        parts.append(result)
    if not writer.rules.tools:
        quotations = [(seq, quoted(result, has_call=True)) for seq, result in results]
        results, rest = [], [*quotations, *rest]
    if deferred is not None:
        deferred += rest
        rest = []
    if not results:
        return as_user_message(writer, rest)
    seqs = [seq for seq, _ in results]
    known = [seq for seq in seqs if seq is not None]
    if format.merges_results:
        seqs = [known[0] if known else None]
    seqs.append(rest[0][0] if rest else known[-1] if known else None)
    has_original = format.merges_results and messages and writer.is_native(messages[0])
    parts += [part for _, part in rest]
    payloads = format.write("tool", parts, messages[0].raw if has_original else None)
    return [Outgoing(*pair) for pair in zip(seqs, payloads, strict=False)]
