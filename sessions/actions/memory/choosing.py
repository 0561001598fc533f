"""Choosing a turn's quotation. Importing this loads NumPy."""

from functools import partial

from sessions.actions import history
from sessions.actions.backend import Access
from sessions.actions.memory.room import Room, seqs_shown
from sessions.actions.search import reach
from sessions.actions.search.finding import Finder
from sessions.log.snapshot import Snapshot
from sessions.messages.message import Message
from sessions.recall.choosing import Choice, Prompt, choose, quotable
from sessions.recall.content import content_of, spoken_text
from sessions.recall.corrections import Corrections
from sessions.recall.packing import packed
from sessions.recall.quotation import Passage, Reference, whole_text
from sessions.recall.words import CORRECTS, Array
from sessions.storage import attachments
from sessions.threads import off_loop_if

MOST_EVENTS, MOST_CHARS = 5_000, 2_000_000  # that one `prepare()` indexes by words
EMBEDDING_SECONDS = 2
_MAIN_HITS = 4  # whose corrections are looked for through the rest of the log
_QUICK_CHARS = 2**16  # that are cut and counted without a thread
_LOOK_BACK = 24  # messages, for the turn before a follow-up


async def chosen(access: Access, snapshot: Snapshot, room: Room, turn: int) -> list[Passage] | None:
    """None if nothing is quoted, and choosing again would give the same."""
    message = snapshot.window.steps[turn].messages[0]
    allowances = room.allowances()
    prompt = Prompt.read(spoken_text(message))
    if not (prompt and allowances[0]):
        return None
    if prompt.is_follow_up:
        prompt = prompt.following(*await _turn_before(access, snapshot, turn))
    covered = await reach.with_others(
        access, await reach.of_session(access, snapshot, message.seq - 1)
    )
    if not covered.sources:
        return None
    finder = await Finder.over(
        access.backend, covered, stores=True, most=(MOST_EVENTS, MOST_CHARS), db=access.log.db
    )
    meaning = await finder.meaning_of(prompt.text, EMBEDDING_SECONDS)

    beside = room.beside(allowances[0 if prompt.is_question else 1]).steps
    allowed = quotable(finder.corpus)
    wanted = allowed & finder.all_but(seqs_shown(beside))
    choice = await off_loop_if(
        finder.is_slow, partial(choose, finder.corpus, prompt, meaning, wanted, allowances)
    )
    is_settled = finder.is_whole and not (covered.others or access.backend.embedder)
    if not choice:
        return None if is_settled else []
    groups = await _with_corrections(finder, choice, allowed)
    sizes = {group[0].message.size for group in groups}
    shown = {
        content_of(m)
        for step in beside
        for m in step.messages
        if m.size in sizes and not step.clips
    }

    def pack() -> list[Passage]:
        count, terms = access.renderer.count, prompt.query.terms
        passages = packed(groups, terms=terms, shown=shown, tokens=choice.tokens, count=count)
        quoted = {each.reference for each in room.laid_out(passages, choice.tokens)[0]}
        # A correction that the window shows now may have left it by the end of the turn.
        last = max((at for at, each in enumerate(passages) if each.reference in quoted), default=0)
        return [
            each
            for at, each in enumerate(passages)
            if each.reference in quoted or (each.reference.corrects and at < last)
        ]

    is_slow = sum([len(each.text) for group in groups for each in group]) > _QUICK_CHARS
    if not (passages := await off_loop_if(is_slow, pack)):
        return None if is_settled else []
    whole = await attachments.filled(access.log.db, [each.message for each in passages])
    return [
        p if p.message is m else p._replace(message=m) for p, m in zip(passages, whole, strict=True)
    ]


async def _turn_before(access: Access, snapshot: Snapshot, turn: int) -> tuple[str, str]:
    """What the user and the assistant last said before that step."""
    steps = snapshot.window.steps
    seq, held = steps[turn].seq, steps[max(snapshot.window.tail, turn - _LOOK_BACK) : turn]
    said = _last_said([m for step in held for m in step.messages if m.seq >= seq - _LOOK_BACK])
    if not all(said):
        spans = (await access.log.branches(snapshot)).backwards(seq - 1)
        said = _last_said(await history.messages_in(access.log, spans, _LOOK_BACK))
    return said


def _last_said(messages: list[Message]) -> tuple[str, str]:
    said = {m.role: text for m in messages if m.origin == "message" and (text := spoken_text(m))}
    return said.get("user", ""), said.get("assistant", "")


async def _with_corrections(finder: Finder, choice: Choice, allowed: Array) -> list[list[Passage]]:
    """Each hit, followed by the messages that may have withdrawn it."""
    corrections, score_of = Corrections(finder.corpus, allowed), dict(zip(*choice[:2], strict=True))
    later = {
        place: corrections.soon_after(place, is_main=rank < _MAIN_HITS)
        for rank, place in enumerate(choice.places)
    }
    following = set[int]().union(*later.values())
    for place, others in corrections.naming(choice.places[:_MAIN_HITS]).items():
        # What repeats the hit may itself be taken back in the next breath.
        later[place] += [
            each for other in others for each in (other, *corrections.soon_after(other))
        ]
    found = await finder.read(set(later).union(*later.values()))

    def passage_at(place: int, score: float) -> Passage:
        corrects = place in following or bool(finder.corpus.flags[place] & CORRECTS)
        message, owner, shown, is_own = found[place]
        elsewhere = (0, 0) if is_own else (shown.sessions[-1], owner)
        reference = Reference(message.seq, round(score + 0.005, 2), corrects, 0, 0, *elsewhere)
        return Passage(reference, message, shown.name, whole_text(message, is_own=is_own))

    return [
        [passage_at(place, score)]
        + [
            passage_at(each, score_of.get(each, score / 2))
            for each in dict.fromkeys(later[place])
            if each in found and found[each].message.parts != found[place].message.parts
        ]
        for place, score in score_of.items()
        if place in found
    ]
