"""`KeyFacts`, and the same machinery put to mending a model's summary."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial

from sessions.compression.keyfacts.choosing import choose
from sessions.compression.keyfacts.notes import all_facts, write
from sessions.compression.keyfacts.reading import read
from sessions.compression.keyfacts.sentences import one_line
from sessions.compression.keyfacts.terms import identifiers
from sessions.compression.keyfacts.weighing import weigh
from sessions.messages.message import Message
from sessions.tokens.cost import Count
from sessions.tokens.estimate import Estimate

_ESTIMATE = Estimate().count
_SHOWN = 1_500  # characters; the middle of a longer result may be clipped from the window


class KeyFacts:
    """Summarises by quoting: offline, deterministic, and in any language."""

    def compress(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int = 1000,
        instructions: str | None = None,
        count: Count = _ESTIMATE,
        upcoming: Sequence[Message] = (),
    ) -> str:
        """Bullet lines that stand for `messages`, within `max_tokens` as `count` measures them.

        The first message may be the previous summary. `upcoming` are the messages that stay in the
        window. Facts that share words with `instructions` are favoured.
        """
        if not messages:
            return ""
        notes = read(messages, upcoming)
        weigh(notes, read(upcoming, longest=_SHOWN), instructions or "")
        summary = choose(all_facts(notes), partial(write, notes), max_tokens, count)
        return summary or _opening_words(messages, max_tokens, count)

    def __repr__(self) -> str:
        return "KeyFacts()"


def restore_identifiers(
    summary: str, messages: Sequence[Message], *, max_tokens: int, count: Count = _ESTIMATE
) -> str:
    """`summary`, then bullet lines with the identifiers in `messages` that it lacks.

    They are added, best first, while the whole stays within `max_tokens`.
    """
    notes = read(messages)
    weigh(notes, [], "")
    facts = all_facts(notes)
    dropped = set(identifiers("\n".join([fact.text for fact in facts]))) - set(identifiers(summary))
    for fact in facts:
        fact.offers = {term: worth for term, worth in fact.offers.items() if term in dropped}
    whole = choose(
        facts,
        lambda chosen: f"{summary.rstrip()}\n{write(notes, chosen)}".lstrip(),
        max_tokens,
        count,
    )
    return whole or summary


def _opening_words(messages: Sequence[Message], max_tokens: int, count: Count) -> str:
    """For when there is no fact, or no room for a whole one."""
    texts = (one_line(message.text[:200]).removeprefix("- ") for message in messages)
    line = "- " + next(filter(None, texts), "(no text)")
    fitting = bisect_right(range(1, len(line) + 1), max_tokens, key=lambda end: count(line[:end]))
    return line[: max(fitting, 1)].rstrip()
