"""One step as payloads that a provider accepts. The stored messages are never changed."""

from sessions.context.adapting import Outgoing, StepWriter, has_foreign_id
from sessions.context.chat_rules import under_chat_rules
from sessions.context.replies import exchanges
from sessions.context.results import results_of
from sessions.messages.formats import Format
from sessions.messages.formats.base import as_words
from sessions.messages.parts import SERVER_ONLY, Call, Opaque, Result, Text
from sessions.messages.steps import StoredStep
from sessions.models import Rules

HEADINGS = {
    "summary": "[Summary of the earlier conversation]\n",
    "note": "[Summary of an attempt that was abandoned]\n",
    "recall": "",
}
_AS_SYSTEM = "[System message]"


def is_sound(step: StoredStep, format: Format, rules: Rules) -> bool:
    """Whether the stored payloads can be sent as they are. Most can, and this is quick to tell."""
    if step.kind not in ("user", "assistant") or step.waiting or step.clips:
        return False
    for message in step.messages:
        is_intact = message.format == format.name and not (message.extra and message.erased)
        if not (is_intact and format.is_sound(message.raw, message.parts)):
            return False
        if (not rules.names and message.name) or (rules.own_item_ids and has_foreign_id(message)):
            return False
    if len(step.messages) == 1:
        return True
    parts = [part for message in step.messages for part in message.parts]
    ids = {part.id for part in parts if type(part) is Call}
    results = [type(part) for part in parts].count(Result)
    return len(ids) == results <= (rules.max_calls or results)


def repair(writer: StepWriter) -> list[Outgoing]:
    step, first = writer.step, writer.step.messages[0]
    if step.kind == "assistant":
        return under_chat_rules(writer, exchanges(writer))
    if step.kind in HEADINGS:
        return writer.in_own_words(first.seq, "user", [Text(HEADINGS[step.kind] + first.text)])
    parts = writer.parts(first)
    if step.kind == "tool":
        return results_of(writer, [], [(first, parts)], dict(writer.variant.open_calls))
    if step.kind == "system" and not _keeps_system(writer):
        writer.rewritten.append(first.seq)
        lines = [as_words(p) for p in parts if not (type(p) is Opaque and p.type in SERVER_ONLY)]
        text = [Text("\n".join([_AS_SYSTEM, *lines]))] if lines else []
        return writer.in_own_words(first.seq, "user", text)
    return writer.written(first, first.role, parts)


def is_directive(step: StoredStep, format: Format) -> bool:
    """Whether a system message has more than text, and so needs its role to have its effect."""
    first = step.messages[0]
    has_more = "clear_at" in first.raw or any(type(part) is Opaque for part in first.parts)
    return first.format == format.name and has_more


def _keeps_system(writer: StepWriter) -> bool:
    if writer.variant.keep_system is not None:
        return writer.variant.keep_system
    rule = writer.rules.system
    if rule == "directives":
        return is_directive(writer.step, writer.format)
    return writer.format.name != "gemini" and rule in ("anywhere", "after_user")
