"""How much of a large backlog one run reads, and one call of the application's compressor gets.

A backlog is an import, or a history whose summaries a redaction erased. `KeyFacts` condenses its
older part, which the compressor gets as part of the previous summary.

After a redaction an automatic run also reads less, so that the turn doesn't stall. What it skips
leaves the window unsummarised, where memory can still quote it, and the checkpoint's figures
estimate its tokens from a sample. `compress()`, or any `preserve` rule, reads everything.
"""

from collections import Counter
from collections.abc import Sequence

from sessions.compression.plan import Target
from sessions.messages.message import Message
from sessions.messages.steps import StoredStep, always_kept

MOST_MESSAGES = 400
MOST_CHARACTERS = 400_000
# A run that starts at a limit replaces less than this multiple of it, so it is never a backlog.
_LIMITS = 2
_CHARACTERS_A_TOKEN = 5
_OLDER_MESSAGES = 500  # of the user's, that a run reads after an erasure
_FORMULA = 20  # if this many messages differ only in their numbers, none of them is read
_NO_DIGITS = str.maketrans("", "", "0123456789")


def worth_rereading(steps: Sequence[StoredStep], limit: Target) -> list[StoredStep]:
    """The part of a history to summarise again after its summaries were erased.

    That is its newest steps and, before those, what is always kept and the user's latest words.
    """
    older, newest = split_backlog([m for step in steps for m in step.messages], limit)
    if len(older) <= _OLDER_MESSAGES:
        return list(steps)
    said = [step for step in steps if step.kind == "user" and step.seq < newest[0].seq]
    texts = [step.messages[0].text for step in said]
    shapes = [text[:200].translate(_NO_DIGITS) for text in texts]
    counts = Counter(
        shape for shape, text in zip(shapes, texts, strict=True) if shape != text[:200]
    )
    told = [step.seq for step, shape in zip(said, shapes, strict=True) if counts[shape] < _FORMULA]
    wanted = {
        *told[-_OLDER_MESSAGES:],
        *(steps[at].seq for at in always_kept(steps, with_summary=True)),
    }
    return [step for step in steps if step.seq >= newest[0].seq or step.seq in wanted]


def split_backlog(
    messages: Sequence[Message], limit: Target | None
) -> tuple[Sequence[Message], Sequence[Message]]:
    """The older messages, which are too many to pass on, and the newest whole steps."""
    start, characters = len(messages), 0
    for at in reversed(range(len(messages))):
        characters += messages[at].size or len(messages[at].transcript)
        if start < len(messages) and not _is_ordinary(len(messages) - at, characters, limit):
            return messages[:start], messages[start:]
        if messages[at].role != "tool":
            start = at
    return (), messages


def _is_ordinary(messages: int, characters: int, limit: Target | None) -> bool:
    if messages <= MOST_MESSAGES and characters <= MOST_CHARACTERS:
        return True
    if limit is None or (limit.tokens is None and limit.messages is None):
        return False
    return limit.allows(characters / _CHARACTERS_A_TOKEN / _LIMITS, messages // _LIMITS)
