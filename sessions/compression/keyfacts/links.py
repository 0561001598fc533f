"""Ties each piece to those that it would mislead without.

Each of the user's messages needs the next, so what stays of them runs unbroken to the present. No
withdrawal can then be missed, whatever its words or language. Only routine messages are skipped.

People who talk among themselves say too much for that. Their sentences need what looks like a
correction: the speaker's next words if those seem to point back, and later ones on the subject.
"""

import re
from collections import defaultdict, deque
from itertools import groupby, pairwise, product
from math import sqrt

from sessions.compression.keyfacts.lines import Piece, Speech, ToolUse
from sessions.compression.keyfacts.sentences import is_question
from sessions.compression.keyfacts.talk import Talk
from sessions.compression.terms import FIGURE, NAME, is_unspaced

_POINTS_BACK = 40  # tokens; a longer message has a subject of its own
_BARE = 10  # tokens
_NEAR = 6  # seqs
_RARE = 5  # sentences that hold a word
_LOOKED_AHEAD = 4  # later sentences for each word
_SAME_SUBJECT = 2  # points: one for each shared word, and two for a rare one
_ALIKE = 0.4  # the cosine of two sentences' words
_SAME_SITTING = 24  # seqs
_NEW_WORDS = 1  # in an answer that adds nothing
_WHOLE_LIST = 4  # rows; a part of so short a list would pass for all of it
_PRONOUN = re.compile(r"(?:\w+, )?(?:its?|they|their|he|his|she|her|that|this|these|both)\b", re.I)


def link(talk: Talk) -> None:
    """Fills in the `needs` of every piece."""
    for use in talk.uses:
        _link_fields(use)
    for speech in talk.speeches:
        _link_sentences(talk, speech)
    _link_orders(talk)
    if talk.is_among_people:
        _link_afterthoughts(talk)
    _link_subjects(talk)
    if not talk.is_task:
        _link_figures(talk)
    _link_answers(talk)


def _together(pieces: list[Piece]) -> None:
    for piece, following in pairwise(pieces + pieces[:1]):
        piece.needs.append(following)


def _link_fields(use: ToolUse) -> None:
    for group, members in groupby(use.pieces[1:], key=lambda piece: piece.group):
        rows = list(members)
        for row in rows:
            row.needs.append(use.pieces[0])
        if group and len(rows) <= _WHOLE_LIST and sum(len(row.text) for row in rows) < 250:
            _together(rows)


def _link_sentences(talk: Talk, speech: Speech) -> None:
    if talk.directs(speech):
        _together(core := talk.cores[speech])
        for piece in speech.pieces:
            piece.needs += core[:1]
    for piece, following in pairwise(speech.pieces):
        if talk.is_among_people and following in talk.contrary:
            piece.needs.append(following)
        if _PRONOUN.match(following.text) and talk.stems[piece] and not following.group:
            following.needs.append(piece)


def _link_orders(talk: Talk) -> None:
    """In a task, a reply also needs the next order, which may say that it was wrong."""
    following: Speech | None = None
    next_order: list[Piece] = []
    for speech in reversed(talk.speeches):
        needs = next_order[:1] if talk.is_task or talk.directs(speech) else []
        if talk.directs(speech) and (core := talk.cores[speech]):
            # A routine message may still take back the one before it, unless they are of a kind.
            if following and talk.routine.get(following) != talk.routine.get(speech):
                others = talk.cores[following]
                if speech in talk.routine or not talk.contrary.isdisjoint(others):
                    needs += others
            following, next_order = speech, next_order if speech in talk.routine else core
        for piece in speech.pieces:
            piece.needs += needs


def _link_afterthoughts(talk: Talk) -> None:
    """Among people, a speaker's next few messages may take one back without naming it."""
    later: defaultdict[str, deque[Speech]] = defaultdict(lambda: deque(maxlen=3))
    for answer, speech in pairwise([None, *reversed(talk.speeches)]):
        assert speech
        following, needs = later[speech.name], []
        for other in (each for each in following if each.seq - speech.seq <= _NEAR):
            core = talk.cores[other]
            may_point_back = other is following[0] and talk.tokens(core) <= _POINTS_BACK
            if (
                may_point_back
                and answer
                and (answer is other or _adds_nothing(talk, speech, answer))
            ):
                needs += core
            needs += [piece for piece in core if piece in talk.contrary]
        following.appendleft(speech)
        for piece in speech.pieces:
            piece.needs += needs


def _adds_nothing(talk: Talk, speech: Speech, answer: Speech) -> bool:
    """Whether the answer only acknowledges or repeats. Otherwise the talk has moved on."""
    if answer.seq - speech.seq > 2:  # the real one has already been left out
        return False
    said, answered = ({s for p in each.pieces for s in talk.stems[p]} for each in (speech, answer))
    return len(answered - said) <= _NEW_WORDS or 2 * len(said & answered) > len(said)


def _link_subjects(talk: Talk) -> None:
    """To be understood from further off, a correction has to name what it corrects."""
    later: defaultdict[tuple[str, str], deque[Piece]] = defaultdict(deque)
    most_spread = max(2 * _RARE, len(talk.stems) // 10)
    for speech in reversed(talk.speeches):
        voice = talk.voice(speech)
        for piece in reversed(speech.pieces):
            stems = [s for s in talk.stems[piece] if 1 < talk.spread[s] <= most_spread]
            shared: defaultdict[Piece, list[str]] = defaultdict(list)
            for stem, whose in product(stems, dict.fromkeys((voice, ""))):  # the user corrects all
                for other in later.get((whose, stem), ()):
                    shared[other].append(stem)
            piece.needs += [p for p in shared if _may_correct(talk, speech, piece, p, shared[p])]
            for stem in stems:
                later[voice, stem].appendleft(piece)
                if len(later[voice, stem]) > _LOOKED_AHEAD:
                    del later[voice, stem][-2]  # the last word on it stays


def _may_correct(talk: Talk, speech: Speech, piece: Piece, other: Piece, shared: list[str]) -> bool:
    stems = talk.stems[piece]
    rare = [stem for stem in shared if talk.spread[stem] <= _RARE or stems[stem] > FIGURE]
    points = sum(map(_as_words, shared + rare))
    if points < _SAME_SUBJECT:
        return False
    is_contrary = other in talk.contrary
    if talk.directs(speech):  # only a routine message isn't needed already
        return is_contrary or not is_question(other.text)
    likeness = len(shared) / sqrt(len(stems) * len(talk.stems[other]))
    if not talk.is_among_people:
        return is_contrary or (likeness >= _ALIKE and points >= 2 * _SAME_SUBJECT)
    # Friends return to the same things for months without changing them, so this asks for more.
    is_near = talk.seqs[other] - speech.seq <= _SAME_SITTING
    is_pair = any(talk.spread[stem] == 2 or stems[stem] > FIGURE for stem in shared)
    signs = is_contrary + (is_near and is_pair)
    return any(stems[stem] > FIGURE for stem in shared) or likeness * 2**signs >= _ALIKE


def _as_words(stem: str) -> float:
    """In a script without spaces, overlapping pairs of characters count each word twice."""
    return 0.5 if is_unspaced(stem) else 1


def _link_answers(talk: Talk) -> None:
    """A reply needs what it replies to, and "yes" needs its question."""
    order: Speech | None = None
    for before, speech in pairwise([None, *talk.speeches]):
        assert speech
        is_near = before is not None and (talk.is_task or speech.seq - before.seq <= 1)
        if before and is_near and talk.voice(before) != talk.voice(speech):
            _link_bare_answer(talk, before, speech)
        if talk.directs(speech):
            order = speech
        elif order and (talk.is_task or is_near):
            # A reply that repeats an order must not outlast its withdrawal.
            ordered = {stem for piece in order.pieces for stem in talk.stems[piece]}
            for piece in speech.pieces:
                repeated = [stem for stem in talk.stems[piece] if stem in ordered]
                if talk.is_task or sum(map(_as_words, repeated)) >= 2:
                    piece.needs += talk.cores[order]


def _link_figures(talk: Talk) -> None:
    """A sentence like "It opens at 9:00" needs the last one that brought up a name."""
    subject: list[Piece] = []
    names: set[str] = set()
    for speech in talk.speeches:
        for piece in speech.pieces:
            weights = talk.stems[piece]
            omits_subject = is_unspaced(piece.text) or _PRONOUN.match(piece.text)
            if new := {stem for stem, weight in weights.items() if weight == NAME} - names:
                subject = [piece]
                names |= new
            elif omits_subject and max(weights.values(), default=0) > NAME:
                piece.needs += [] if talk.directs(speech) else subject


def _link_bare_answer(talk: Talk, before: Speech, speech: Speech) -> None:
    core = talk.cores[speech]
    if not core or is_question(core[0].text) or (talk.is_task and talk.tokens(core) > _BARE):
        return
    if len(talk.stems[core[0]]) <= 2 or _PRONOUN.match(core[0].text):
        questions = [piece for piece in before.pieces if is_question(piece.text)]
        is_only_a_value = talk.directs(speech) and " " not in speech.text and speech.text.isascii()
        for asking in (questions or before.pieces * is_only_a_value)[-1:]:
            core[0].needs.append(asking)
            if talk.directs(speech):  # or a run of answers would need all that went before
                asking.needs[:] = [*asking.needs[: bool(asking.group)], core[0]]
                if (at := before.pieces.index(asking)) and len(talk.stems[asking]) <= 2:
                    asking.needs.append(before.pieces[at - 1])  # what "Agreed?" asks about
