"""Gives each fact its worth, and ties it to the facts that say what it is."""

from collections import Counter

from sessions.compression.keyfacts.actions import ActionScales
from sessions.compression.keyfacts.cues import (
    is_aside,
    is_finding,
    is_polite_request,
    is_rule,
    is_wish,
)
from sessions.compression.keyfacts.interest import Interest, thinning
from sessions.compression.keyfacts.notes import Action, Fact, Heading, Note, Speech
from sessions.compression.keyfacts.references import References
from sessions.compression.keyfacts.terms import shape

# Factors on the weight of a sentence's terms. A tool can be asked again; the user shouldn't be.
_USER = 2.5
_ASSISTANT = 1.4
_NARRATION = 0.3  # the assistant saying what it is about to do
_EXCLAIMED = 0.3  # "keep it up!" only sounds like a request
_PASSED_ON = 0.3  # a value that a call took is told more briefly by that call
_ASIDE = 0.5

# What a statement is worth apart from its terms, all of which may have been told already.
_RULE = 12.0
_FINDING = 6.0
_WISH = 4.0
_TURN = 2.0  # how the user opened a turn
_OPENING = 8.0  # for each term of the first request, which is usually the goal of all the rest
_REPLY = 3.0  # "the second one" has no terms to speak of, and settles the matter

_HALF_LIFE = 20  # in notes; age takes half of a fact's worth at most


def weigh(notes: list[Note], upcoming: list[Note], instructions: str) -> None:
    """Sets what each fact in `notes` offers and needs."""
    interest = Interest(notes, upcoming, instructions)
    actions = ActionScales(notes, interest)
    opening = next((note for note in notes if _is_request(note, interest)), None)
    said = (fact for note in notes if isinstance(note, Speech) for fact in note.said.facts())
    shapes = {fact: shape(fact.text) for fact in said}
    alike = Counter(shapes.values())
    heading: tuple[Fact, ...] = ()
    references = References(interest.terms)
    for number, note in enumerate(notes):
        weight = 0.5 + 0.5 * 0.5 ** ((len(notes) - number) / _HALF_LIFE)
        if isinstance(note, Heading):
            heading = (note.head,)
            interest.offer(note.head, weight * _NARRATION)
            continue
        note.head.needs = heading
        if isinstance(note, Action):
            actions.weigh(note, weight)
            references.forget()
            continue
        weight *= _ASSISTANT if note.role == "assistant" else _USER
        goes_on = number + 1 < len(notes) and isinstance(notes[number + 1], Action)
        _weigh_speech(note, weight, interest, goes_on and note.role == "assistant")
        for fact in note.said.facts():
            crowd = thinning(alike[shapes[fact]])  # a formula repeated with other values is routine
            for term in fact.offers:
                fact.offers[term] *= crowd * (_PASSED_ON if actions.took(term) else 1)
        if note is opening:
            clauses = [fact for fact in note.said.facts() if len(interest.terms(fact.text)) > 1]
            for place, fact in enumerate(clauses, 1):
                fact.offers[f"goal {fact.text}"] = _OPENING * len(interest.terms(fact.text)) / place
        if (answer := references.tie(note)) and note.role == "user":
            answer.offers[f"reply {number}"] = weight * _REPLY


def _weigh_speech(note: Speech, weight: float, interest: Interest, narrates: bool) -> None:
    weight *= thinning(len(note.said.facts()) * (2 if note.role == "assistant" else 1))
    first = next(iter(note.said.facts()), None)
    for clauses in note.said.sentences:
        for fact in clauses:
            fact.needs = (note.head if fact is clauses[0] else clauses[0],)
            if is_aside(fact.text):
                is_request = note.role == "user" and is_polite_request(fact.text)
                interest.offer(fact, weight * _ASIDE, worth=_WISH * is_request)
            elif note.role == "assistant" and is_finding(fact.text):
                interest.offer(fact, weight, worth=_FINDING)
            elif note.role == "assistant":
                factor = _NARRATION if narrates else 1
                interest.offer(fact, weight * factor, worth=_RULE / 4 * is_rule(fact.text))
            else:
                worth = _RULE if is_rule(fact.text) else _WISH * is_wish(fact.text)
                if not worth and fact is first and len(interest.terms(fact.text)) > 2:
                    worth = _TURN
                worth *= _EXCLAIMED if worth < _RULE and fact.text.endswith("!") else 1
                interest.offer(fact, weight, worth=worth)


def _is_request(note: Note, interest: Interest) -> bool:
    """Whether it is the user's, and more than a greeting."""
    if not isinstance(note, Speech) or note.role != "user":
        return False
    return sum([len(interest.terms(fact.text)) for fact in note.said.facts()]) > 2
