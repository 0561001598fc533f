"""The priorities of calls and of their records' fields, on the scale of `priorities`."""

from collections import Counter
from collections.abc import Iterable
from math import sqrt

from sessions.compression.keyfacts.calls import (
    acts_on_file,
    is_named_as_a_change,
    only_looks,
    runs_command,
)
from sessions.compression.keyfacts.lines import ToolUse
from sessions.compression.keyfacts.records import TIMESTAMP
from sessions.compression.keyfacts.sentences import ends
from sessions.compression.keyfacts.talk import Talk
from sessions.compression.terms import DATE, Terms, is_identifier

_PLAN, _CHANGE, _ERROR = 2.0, 1.0, 0.9
_RECORD_IN_USE, _RECORD, _COMMAND, _READ = 0.9, 0.7, 0.5, 0.3
# Shares of a record's priority: for rows that bring ids, other fields, and mere bookkeeping.
_NEW_IDS, _FIELD, _BOOKKEEPING = 0.95, 0.55, 0.25
_HALF_LIFE, _A_FEW = 15, 3  # calls
_SHORT_LIST = 8  # rows
_DESCRIBED = 2  # words of a row that the talk must hold, to single it out
_SHORT_ROW = 25  # tokens


def rank_calls(talk: Talk) -> None:
    ranker = _Ranker(talk)
    for age, use in enumerate(reversed(talk.uses)):
        use.pieces[0].priority = ranker.of_call(use, _HALF_LIFE / (_HALF_LIFE + age))
        ranker.rank_fields(use)


class _Ranker:
    def __init__(self, talk: Talk) -> None:
        self._talk, uses = talk, talk.uses
        self._stems = {piece: talk.stems_of(piece.text) for use in uses for piece in use.pieces}
        self._subjects = {use.subject for use in uses}
        self._times_called = Counter(use.tool for use in uses)
        # The list that first gave each id, which is where it is explained.
        rows = [piece for use in uses for piece in use.pieces[1:]]
        self._home = {stem: row.group for row in reversed(rows) for stem in self._stems[row]}
        texts = [
            use.arguments if only_looks(use) else f"{use.subject} {use.arguments}" for use in uses
        ]
        texts += [ends(message.transcript, 2_000) for message in talk.upcoming]
        self._mentioned = {*talk.spread, *(stem for text in texts for stem in talk.stems_of(text))}

    def of_call(self, use: ToolUse, fading: float) -> float:
        is_named = not self._mentioned.isdisjoint(self._talk.stems_of(use.subject))
        if use.is_plan and not use.failed:
            return _PLAN
        if runs_command(use):
            return fading * (_READ if only_looks(use) else _ERROR if use.failed else _COMMAND)
        if acts_on_file(use) and only_looks(use):
            return (_RECORD if is_named else _READ) * sqrt(fading)
        if use.failed:
            return _ERROR
        core = self._stems[use.pieces[0]]
        if not only_looks(use):
            names_nothing = not (use.subject or _ids(core) or is_named_as_a_change(use))
            if names_nothing and self._times_called[use.tool] > _A_FEW:
                return _READ * sqrt(fading)  # most likely a lookup with a name that isn't English
            # Of hundreds of clicks or queries, the replies tell more than the old calls do.
            is_routine = self._times_called[use.tool] > _HALF_LIFE and not acts_on_file(use)
            return _CHANGE - (0.7 if is_routine else 0.1) * (1 - fading)
        if is_named or (use.subject and self._times_called[use.tool] == 1):
            return _RECORD_IN_USE
        if use.subject or _ids(core):
            described = sqrt(self._share_mentioned(core))
            return _RECORD * sqrt(sqrt(fading)) + (_RECORD_IN_USE - _RECORD) * described
        return (_RECORD if use.pieces[1:] else _READ) * sqrt(fading)

    def rank_fields(self, use: ToolUse) -> None:
        """Rows that bring ids come first, and of a long list those that the talk describes."""
        # What was only looked up has yet to be acted on.
        base = use.pieces[0].priority if only_looks(use) or use.failed else _RECORD
        fields = use.pieces[1:]
        spread = Counter(stem for piece in fields for stem in self._stems[piece])
        sizes = Counter(piece.group for piece in fields)
        matches = {
            piece: sum(
                s in self._mentioned and spread[s] < sizes[piece.group] for s in self._stems[piece]
            )
            for piece in fields
        }
        best = max([_DESCRIBED, *matches.values()])
        for piece in fields:
            stems, size = self._stems[piece], sizes[piece.group]
            ids = [stem for stem in _ids(stems) if self._home[stem] == piece.group]
            priority = base * (_NEW_IDS if ids and piece.group and size <= _SHORT_LIST else _FIELD)
            if piece.text in self._subjects or (TIMESTAMP.search(piece.text) and not piece.group):
                priority = base * _BOOKKEEPING
            elif any(stem in self._mentioned and spread[stem] == 1 for stem in ids):
                priority = max(priority, _RECORD)
            elif ids and size > _SHORT_LIST:
                priority = max(priority, _RECORD_IN_USE * (matches[piece] / best) ** 2)
            piece.priority = priority * sqrt(
                min(1, _SHORT_ROW / (self._talk.count(piece.text) + 1))
            )

    def _share_mentioned(self, stems: Iterable[str]) -> float:
        found = [stem in self._mentioned for stem in stems]
        return sum(found) / (len(found) + 1)


def _ids(stems: Terms) -> list[str]:
    """A number of five digits is more likely an amount or a postcode."""
    heavy = (stem for stem, weight in stems.items() if weight >= DATE and is_identifier(stem))
    return [stem for stem in heavy if len(stem) > 5 or not stem.isdigit()]
