"""Gives each fact its worth, and ties it to the facts that say what it is."""

from sessions.compression.keyfacts.actions import ActionScales
from sessions.compression.keyfacts.cues import is_commitment, is_question
from sessions.compression.keyfacts.interest import Interest, thinning
from sessions.compression.keyfacts.notes import Action, Fact, Heading, Note, Speech
from sessions.compression.keyfacts.terms import NAME

# Factors on the weight of a sentence's terms. A tool can be asked again; the user shouldn't be.
_USER = 2.5
_ASSISTANT = 1.0
_NARRATION = 0.4  # the assistant saying what it is about to do
_OPENING = 2.5  # the first request is usually the goal of all the rest
_COMMITMENT = 2.0
_QUESTION = 0.5  # the answer is what lasts

_STATEMENT = 1.5  # a commitment's own worth, as it may be made wholly of words already told
_HALF_LIFE = 20  # in notes; age takes half of a fact's worth at most
_BARE = 1.5  # an answer whose words weigh less means nothing without its question


def weigh(notes: list[Note], upcoming: list[Note], instructions: str) -> list[Fact]:
    """Every fact in `notes` that has something to offer."""
    interest = Interest(notes, upcoming, instructions)
    actions = ActionScales(notes, interest)
    opening = next((note for note in notes if _is_request(note, interest)), None)
    heading: tuple[Fact, ...] = ()
    for number, note in enumerate(notes):
        weight = 0.5 + 0.5 * 0.5 ** ((len(notes) - number) / _HALF_LIFE)
        if isinstance(note, Heading):
            heading = (note.head,)
            interest.offer(note.head, weight * _NARRATION)
            continue
        note.head.needs = heading
        if isinstance(note, Action):
            actions.weigh(note, weight)
            continue
        if note.role != "assistant":
            weight *= _USER * (_OPENING if note is opening else 1)
        elif number + 1 < len(notes) and isinstance(notes[number + 1], Action):
            weight *= _NARRATION
        else:
            weight *= _ASSISTANT
        _weigh_speech(note, weight, interest)
        if number:
            _tie_to_question(note, notes[number - 1], interest)
    return interest.facts


def _weigh_speech(note: Speech, weight: float, interest: Interest) -> None:
    weight *= thinning(len(note.said.sentences))
    for clauses in note.said.sentences:
        for fact in clauses:
            fact.needs = (note.head if fact is clauses[0] else clauses[0],)
            factor = _QUESTION if is_question(fact.text) else 1
            if note.role != "assistant" and is_commitment(fact.text):
                interest.offer(fact, weight * factor * _COMMITMENT, worth=_STATEMENT)
            else:
                interest.offer(fact, weight * factor)


def _tie_to_question(note: Speech, before: Note, interest: Interest) -> None:
    if not isinstance(before, Speech) or not note.said.sentences:
        return
    answer = note.said.sentences[0][0]
    questions = [fact for fact in before.said.facts() if is_question(fact.text)]
    words = sum([weight for weight in interest.terms(answer.text).values() if weight < NAME])
    if words < _BARE and not is_question(answer.text):
        answer.needs += tuple(questions[-1:])


def _is_request(note: Note, interest: Interest) -> bool:
    """Whether it is the user's, and more than a greeting."""
    if not isinstance(note, Speech) or note.role != "user":
        return False
    return sum([len(interest.terms(fact.text)) for fact in note.said.facts()]) > 2
