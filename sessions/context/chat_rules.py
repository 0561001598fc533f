"""What some Chat Completions servers demand of a step of the model's, once it is written."""

from sessions.context.step_writer import Outgoing, StepWriter
from sessions.messages.formats import gateways
from sessions.messages.parts import Json, Role, Text

# What stands in for a turn that the provider needs and the conversation lacks.
STAND_INS: dict[Role, str] = {"user": "[The conversation continues.]", "assistant": "Go on."}


def under_chat_rules(writer: StepWriter, shown: list[Outgoing]) -> list[Outgoing]:
    rules = writer.rules
    if rules.max_calls:
        shown = _in_batches(writer, shown, rules.max_calls)
    if rules.reasoning == "required":
        shown = [Outgoing(seq, _with_reasoning(payload)) for seq, payload in shown]
    if rules.signed_calls:
        shown = [Outgoing(seq, gateways.with_signed_call(payload)) for seq, payload in shown]
    return _alternating(writer, shown) if rules.alternates else shown


def _in_batches(writer: StepWriter, shown: list[Outgoing], most: int) -> list[Outgoing]:
    """A reply with too many calls becomes several, each followed by the results of its own."""
    sizes = (len(each.payload.get("tool_calls") or ()) for each in shown)
    if (at := next((at for at, size in enumerate(sizes) if size > most), None)) is None:
        return shown
    writer.rewritten += [message.seq for message in writer.step.messages]
    (seq, reply), following = shown[at], shown[at + 1 :]
    calls = reply["tool_calls"]
    results = {each.payload["tool_call_id"]: each for each in following[: len(calls)]}
    batches: list[Outgoing] = []
    for start in range(0, len(calls), most):
        batch = calls[start : start + most]
        batches.append(Outgoing(seq, {**reply, "tool_calls": batch}))
        batches += [results[call["id"]] for call in batch]
        reply = {"role": "assistant", "content": None}
    return [*shown[:at], *batches, *_in_batches(writer, following[len(calls) :], most)]


def _with_reasoning(payload: Json) -> Json:
    if payload.get("tool_calls") and not payload.get("reasoning_content"):
        return {**payload, "reasoning_content": " "}  # some servers take "" for missing
    return payload


def _alternating(writer: StepWriter, shown: list[Outgoing]) -> list[Outgoing]:
    """With a stand-in wherever one side would speak twice. Results count as the user's turn."""
    spaced = shown[:1]
    for each in shown[1:]:
        roles = spaced[-1].payload.get("role"), each.payload.get("role")
        if roles in (("tool", "user"), ("assistant", "assistant")):
            role: Role = "assistant" if roles[1] == "user" else "user"
            spaced += writer.written_afresh(None, role, [Text(STAND_INS[role])])
        spaced.append(each)
    return spaced
