"""A capability that the application revoked stays revoked when that message is no longer shown.

Pydantic AI reads revocations from the history, where a summary or a redaction can take them. So
they are also in the session's state, which follows rewinds and forks, and which no redaction
changes. Messages that have lost one get it back.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic_ai.messages import CapabilityLoadDeltaPart, ModelMessage, ModelRequest

from sessions import Json

STATE = "pydantic_ai_revoked"  # by capability, the seq that "revoked" it and any that "loaded" it

Numbered = list[tuple[int, ModelMessage]]  # each message with the seq of its last payload


def in_force(state: Json, at: int) -> dict[str, int]:
    """The capabilities that are revoked at that seq, each with the seq that revoked it."""
    changes = state.get(STATE, {}).items()
    return {id: seqs["revoked"] for id, seqs in changes if seqs.get("loaded", at + 1) > at}


def after(revoked: dict[str, int], messages: Numbered) -> Json:
    """The value for the state, once these messages have followed."""
    changes = {id: {"revoked": seq} for id, seq in revoked.items()}
    for seq, part in _deltas(messages):
        for id in part.unloaded if part.reloadable is False else ():
            changes[id] = {"revoked": seq}
        for id in changes.keys() & part.loaded:
            changes[id].setdefault("loaded", seq)
    return changes


def are_changed_by(messages: Iterable[ModelMessage]) -> bool:
    return any(_deltas(enumerate(messages)))


def restored(revoked: dict[str, int], messages: Numbered) -> Numbered:
    """The messages, with each revocation that they have lost back where it was made."""
    shown, messages = after({}, messages), list(messages)
    for id, revoked_at in sorted(revoked.items()):
        if id in shown and "loaded" not in shown[id]:
            continue
        part = CapabilityLoadDeltaPart(unloaded=[id], reloadable=False)
        requests = [at for at, (_, each) in enumerate(messages) if isinstance(each, ModelRequest)]
        if not requests:
            messages.insert(0, (0, ModelRequest([part])))
            continue
        # A load that came before it must not seem to follow it.
        earlier = (at for at, (seq, _) in enumerate(messages) if 0 < seq < revoked_at)
        last_earlier = max(earlier, default=-1)
        place = next((at for at in requests if at > last_earlier), requests[-1])
        seq, request = messages[place]
        assert isinstance(request, ModelRequest)
        messages[place] = seq, replace(request, parts=[*request.parts, part])
    return messages


def _deltas(
    messages: Iterable[tuple[int, ModelMessage]],
) -> Iterator[tuple[int, CapabilityLoadDeltaPart]]:
    for seq, message in messages:
        yield from ((seq, p) for p in message.parts if isinstance(p, CapabilityLoadDeltaPart))
