"""`KeyFacts`."""

from collections.abc import Sequence

from sessions.compression.keyfacts.choosing import Choice
from sessions.compression.keyfacts.links import link
from sessions.compression.keyfacts.priorities import rank
from sessions.compression.keyfacts.skimming import worth_reading
from sessions.compression.keyfacts.state import current
from sessions.compression.keyfacts.summary_text import LEGEND, NOTHING
from sessions.compression.keyfacts.talk import Talk
from sessions.compression.keyfacts.transcript import lines_of
from sessions.messages.message import Message
from sessions.tokens.cost import Count
from sessions.tokens.estimate import Estimate

_ESTIMATE = Estimate().count
_USERS_SHARE = 0.6  # of the room, before anything else competes with the user's words
_ROOM_FOR_LEGEND = 700  # tokens


class KeyFacts:
    """Summarises by quoting: offline, deterministic, and in any language.

    - The user's messages stay whole and in order, and get 60% of the room first. The oldest go
      first, so nothing stays without what the user said later. Only formulaic messages and
      pleasantries are skipped.
    - Pasted output is cut to its ends and its errors. A message that would take half of the room
      keeps its first and last sentences, and those that sound like an objection.
    - Replies are quoted in whole sentences, without code. A turn's closing report replaces what was
      said on the way, which until then is marked `mid-task`.
    - A plan or a record stays in its newest version, and a file as one line with its last change.
    - An error stays until the same thing is tried again. A command's or a file's lapses after three
      turns.
    - Talk between named people keeps dated sentences from each speaker, with their corrections.

    Each line names its seq, except in a rollover or from `compile_budget`. `|` separates the rows
    of a list, and a closing `…` marks a cut. Whether a tool only reads is guessed from its English
    name, and an unknown one counts as a change. It reads the two ends of a text of over 20,000
    characters, and 200 rows of a result. Of over 5,000 messages at once it reads the newest 4,000,
    and the user's last 1,000 before those that aren't formulaic, or more for a large summary.
    """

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
        window: they are never quoted, but the records that they speak of are favoured. So are
        sentences that share words with `instructions`.
        """
        if not messages:
            return ""
        legend = f"{LEGEND}\n" if max_tokens >= _ROOM_FOR_LEGEND else ""
        room = max_tokens - count(legend)
        lines = lines_of(worth_reading(messages, room), upcoming, room)
        talk = Talk(current(lines), upcoming, room, count)
        link(talk)
        rank(talk, instructions or "")
        orders = [talk.cores[s] for s in talk.speeches if talk.directs(s) and s not in talk.routine]
        choice = Choice(talk)
        choice.take_in_order([core[0] for core in reversed(orders) if core], _USERS_SHARE)
        choice.take_best([piece for line in talk.lines for piece in line.pieces])
        text = choice.text()
        return legend + text if text else NOTHING if count(NOTHING) <= max_tokens else "-"

    def __repr__(self) -> str:
        return "KeyFacts()"
