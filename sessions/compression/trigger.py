"""The limits on a window, and the quick test of them that follows every append."""

from collections.abc import Iterable
from math import inf

from sessions.compression.plan import Target
from sessions.compression.settings import Compression
from sessions.context.compaction import without_ignored
from sessions.context.render import Renderer
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import StoredStep, last_index
from sessions.tokens.cost import PER_REQUEST
from sessions.tokens.learned import Bill

_MOST_ON_LOOP = 100_000  # characters; counting more would hold up the event loop
_PER_MESSAGE = 300  # characters that take as long to count as a message takes to render


def limit_of(
    settings: Compression | None,
    snapshot: Snapshot,
    renderer: Renderer,
    room: float = inf,
    bill: Bill | None = None,
) -> Target:
    """The size that the window may have, given the `room` that a budget leaves for it.

    `bill` is that of the request. Without one, it is the newest in the format.
    """
    messages = settings.message_limit if settings else None
    bill = bill or snapshot.learned.newest_bill(renderer.format.name)
    most = room
    if settings and settings.max_tokens:
        most = min(most, settings.max_tokens // bill.ratio - PER_REQUEST)
    if most == inf:
        return Target(None, messages)
    window, surplus = snapshot.window, bill.hidden
    if window.unread or (window.steps and window.steps[0].kind == "assistant"):
        most, room = most - renderer.opening.tokens, room - renderer.opening.tokens
    # What is billed beyond the count may be a fixed cost, which compressing would not lower.
    most = max(most - surplus, most / 2)
    if room - surplus < most:
        # A budget must hold even so. But one bill may be wrong, so ask for only an ordinary run.
        present = renderer.tokens(window.steps, snapshot.strip_through)
        most = min(most, max(room - surplus, present - 1))
    return Target(max(1, int(most)), messages)


def may_be_past(settings: Compression, snapshot: Snapshot, renderer: Renderer, key: int) -> bool:
    """False only for a window within its limits. `key` is the session's."""
    limit = limit_of(settings, snapshot, renderer)
    tokens = 0 if limit.tokens is None else _running_total(snapshot, renderer, key)
    if limit.allows(tokens, snapshot.window.size):
        return False
    read = without_ignored(snapshot.window, renderer.format)  # what the provider reads
    if read is snapshot.window or read.unread or is_slow_to_count(read.steps, renderer):
        return True
    return not limit.allows(renderer.tokens(read.steps, snapshot.strip_through), read.size)


def is_slow_to_count(steps: Iterable[StoredStep], renderer: Renderer) -> bool:
    """Whether the steps that haven't been counted yet are large enough to need a thread."""
    return sum([_characters_of(step) for step in steps if not renderer.knows(step)]) > _MOST_ON_LOOP


def window_version(snapshot: Snapshot) -> tuple[int, ...]:
    """While this stays the same, the window only grows at its end."""
    return snapshot.rewind_seq, snapshot.checkpoint_seq, snapshot.erasures, snapshot.pins.newest


def _characters_of(step: StoredStep) -> int:
    characters = 0
    for message in step.messages:
        characters += message.size + _PER_MESSAGE
    return characters


def _running_total(snapshot: Snapshot, renderer: Renderer, key: int) -> float:
    """The window's tokens, or infinity where they can't be had quickly.

    The total so far is left on the newest step that can't change, so the work doesn't depend on
    the window's length.
    """
    window, strip = snapshot.window, snapshot.strip_through
    steps, settled = window.steps, last_index(window.steps) - 1
    version = key, renderer, window_version(snapshot)  # forks share steps
    tokens = unsettled = characters = 0
    for at in range(len(steps) - 1, window.tail - 1, -1):
        subtotal = steps[at].memo.get(_running_total)
        if subtotal and subtotal[0] == version:
            tokens += subtotal[1]
            break
        if (
            not renderer.knows(steps[at])
            and (characters := characters + _characters_of(steps[at])) > _MOST_ON_LOOP
        ):
            return inf
        tokens += renderer.render(steps[at], strip).tokens
        if at > settled:
            unsettled = tokens
    else:
        if window.unread:
            return inf
    if settled >= window.tail:
        steps[settled].memo[_running_total] = version, tokens - unsettled
    return tokens
