"""Telling the application, and the log, what an erasure took."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Literal

from sessions.errors import InvalidArgument
from sessions.storage.erasure_statements import Relative
from sessions.storage.tables import unescape
from sessions.telemetry import logger

Call = Literal["redact", "clear", "delete_session", "delete_user", "prune"]


@dataclass(frozen=True)
class Erasure:
    """What one committed erasure took from one namespace. It holds no text.

    `deleted` has the ids of the sessions whose whole log went, by deletion or by `clear()`. `seqs`
    has the events that were erased in each of the others, summaries and forks' inherited ones too.
    """

    call: Call
    namespace: tuple[str, ...] = ()  # as given to `scoped()`, outermost first
    user_id: str | None = None  # only for `delete_user`
    deleted: list[str] = field(default_factory=list)
    seqs: dict[str, list[int]] = field(default_factory=dict)


OnErase = Callable[[Erasure], object]


def check_callback(on_erase: OnErase | None) -> OnErase | None:
    if not (on_erase is None or callable(on_erase)):
        raise InvalidArgument(f"on_erase must be a function, not {type(on_erase).__name__}.")
    return on_erase


def described(
    call: Call,
    user: tuple[str, str] | None,
    deleted: Iterable[Relative],
    erased: Iterable[tuple[Relative, set[int]]],
) -> list[Erasure]:
    """One for each namespace reached. A deleted `user` is reported even if it had no session."""
    ids: defaultdict[str, list[str]] = defaultdict(list, {user[0]: []} if user else {})
    seqs: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    gone = {session.id: session for session in deleted}
    for session in gone.values():
        ids[session.namespace].append(unescape(session.name))
    for session, own in erased:
        if own and not session.deleted and session.id not in gone:
            seqs[session.namespace][unescape(session.name)] = sorted(own)
    return [
        Erasure(
            call,
            tuple(map(unescape, path.split("/")[1:])),
            user[1] if user and user[0] == path else None,
            sorted(ids[path]),
            seqs[path],
        )
        for path in sorted({*ids, *seqs})
    ]


async def report(erasures: list[Erasure], on_erase: OnErase | None) -> None:
    for erasure in erasures:
        logger.info("Erased: %s", line := json.dumps(asdict(erasure)))
        try:
            if on_erase and inspect.isawaitable(result := on_erase(erasure)):
                await result
        except Exception as error:  # it is committed, and a retry would find nothing to erase
            logger.error("on_erase raised %s for %s", type(error).__name__, line)
