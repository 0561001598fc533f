"""One step as payloads that a provider accepts. The stored messages are never changed.

docs/formats.md lists the common repairs. The rest are these:

- Results that were appended one by one are joined into one turn, for `anthropic` and `gemini`.
- An interrupted hosted call gets a result that says it failed, and an unanswered MCP approval
  request is shown as refused.
- Arguments that are no JSON object become `{"input": "<the text>"}`.
- `_` replaces each character of a tool's name that the target refuses.
- A refused or repeated call id becomes nine letters or digits, the same on every request.
- More than 128 calls in one `openai` message become several replies, each with its results.
- What Claude wrote before a `fallback` block loses its thinking and calls.
- An `anthropic` failure that is empty or holds media, and a Gemini result with a `$ref` key, are
  rewritten in a form that the provider takes.
- A `responses` step loses its item ids and reasoning if it repeats an earlier item's id, or if the
  item after its reasoning is empty, erased or without its id.
- Reasoning that nothing follows, and unsigned `anthropic` thinking, are left out.
- A Gemini step whose first call is unsigned gets Google's placeholder signature.
- A spoken `openai` reply is sent as its audio's id until two minutes before `expires_at`, and then
  as its transcript. With no `expires_at`, it lasts an hour from its append.
- A speaker's name that the provider refuses is put before the text.
- A lone surrogate becomes U+FFFD, so that the request is UTF-8.
- Adapters' keys, and fields that only an SDK or an output has, are left out. The Agents SDK's
  `__fake_id__` and `provider_data` stay in `messages`, as it needs them back. `request()` leaves
  them out, with the reasoning items that have them.
"""

from sessions.context.chat_rules import under_chat_rules
from sessions.context.replies import exchanges
from sessions.context.step_writer import Outgoing, StepWriter, has_foreign_id
from sessions.context.tool_results import results_of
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
_SYSTEM_HEADING = "[System message]"


def needs_no_repair(step: StoredStep, format: Format, rules: Rules) -> bool:
    """Whether the stored payloads can be sent as they are. Most can, and this is quick to tell."""
    if step.kind not in ("user", "assistant") or step.waiting or step.clips:
        return False
    for message in step.messages:
        is_intact = message.format == format.name and not (message.extra and message.erased)
        if not (is_intact and format.needs_no_repair(message.raw, message.parts)):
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
        return writer.written_afresh(first.seq, "user", [Text(HEADINGS[step.kind] + first.text)])
    parts = writer.parts(first)
    if step.kind == "tool":
        return results_of(writer, [], [(first, parts)], dict(writer.variant.open_calls))
    if step.kind == "system" and not _keeps_system(writer):
        writer.rewritten.append(first.seq)
        lines = [as_words(p) for p in parts if not (type(p) is Opaque and p.type in SERVER_ONLY)]
        text = [Text("\n".join([_SYSTEM_HEADING, *lines]))] if lines else []
        return writer.written_afresh(first.seq, "user", text)
    return writer.written(first, first.role, parts)


def is_directive(step: StoredStep, format: Format) -> bool:
    """Whether a system message has more than text, and so needs its role to have its effect.

    Directives change tools or settings: `tool_addition`, `tool_removal` and `output_config` in
    `anthropic`, and `configuration_update` and `additional_tools` in `responses`. In `anthropic`
    one keeps its role unless the model refuses that, and moves after the user's next message if it
    must. A message with `clear_at` goes unchanged to models that know the field, and to others only
    until the conversation goes on. A `compaction_trigger` is sent only while it is last.
    """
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
