"""A capability that the application revoked stays revoked when that message is summarised.

Pydantic AI reads revocations from the history. So each save's last payload lists those in force,
and a window that no longer shows one gets it back.
"""

from collections.abc import Iterable
from dataclasses import replace

from pydantic_ai.messages import CapabilityLoadDeltaPart, ModelMessage, ModelRequest

from sessions import Json
from sessions.integrations.pydantic_ai.encoding import NATIVE


def listed(payloads: Iterable[Json]) -> list[str]:
    """The ids of the revoked capabilities, as the newest save among the payloads lists them."""
    saves = [each[NATIVE] for each in payloads if "record" in each.get(NATIVE, ())]
    return saves[-1].get("revoked", []) if saves else []


def after(revoked: Iterable[str], messages: Iterable[ModelMessage]) -> list[str]:
    """The ids that are revoked once these messages have followed."""
    ids = set(revoked)
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, CapabilityLoadDeltaPart):
            if part.reloadable is False:
                ids.update(part.unloaded)
            ids.difference_update(part.loaded)
    return sorted(ids)


def restored(revoked: list[str], window: list[ModelMessage]) -> list[ModelMessage]:
    """The window, with a part that repeats any revocation which it no longer shows."""
    if not revoked or not (lost := sorted({*revoked} - {*after((), window)})):
        return window
    part = CapabilityLoadDeltaPart(unloaded=lost, reloadable=False)
    if isinstance(first := window[0], ModelRequest):
        return [replace(first, parts=[*first.parts, part]), *window[1:]]
    return [ModelRequest([part]), *window]
