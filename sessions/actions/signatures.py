"""Telling from the records of earlier requests whose signed thinking this one can't send."""

from operator import attrgetter

from sessions.context.options import Options
from sessions.log import requests
from sessions.log.snapshot import Snapshot
from sessions.messages.codec import dump

_REASONS = attrgetter("reasons")


def stale_through(snapshot: Snapshot, options: Options) -> int:
    """The newest seq whose reasoning followed another history than this request's.

    Checkpoints and erasures change the history. So does another system prompt, other tools, or a
    cut that was made for one request alone, and those show only in a reply's record.
    """
    steps, known = snapshot.window.steps, snapshot.strip_through
    if not any(map(_REASONS, steps)):
        return known
    prefix = None
    for step in filter(_REASONS, reversed(steps)):
        if step.seq <= known:
            break
        for message in step.messages:
            stored = message.extra.get(requests.KEY)
            # A framework's own additions are in its record, but not in these options.
            if isinstance(stored, dict) and "reply_length" not in stored:
                prefix = prefix or _prefix(options)
                omitted = snapshot.displaced if "quoted" in stored else 0  # now as well
                was_cut = stored.get("omitted", 0) != omitted or "clipped" in stored
                if was_cut or (stored.get("system_prompt"), stored.get("tools")) != prefix:
                    return step.seq
    return known


def _prefix(options: Options) -> tuple[str | None, ...]:
    given = options.system_prompt, options.tools or None
    return tuple(None if each is None else requests.digest_of(dump(each)) for each in given)
