"""What became of each message: whether the model sees it now, and if not, what took it away."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sessions import Checkpoint, Context, Link, MessageEvent, Moment, Rewind, Session
from sessions.wording import counted

ASIDES = {"checkpoint": "summary", "rewind": "note", "recall": "recall"}  # what each shows as

Form = Literal["whole", "clipped", "summarized", "dropped", "omitted", "rewound", "erased"]


class Fate(NamedTuple):
    form: Form
    cause: int | None  # the seq of the checkpoint or rewind
    words: str


class Fitted(NamedTuple):
    """A request that a budget may have cut."""

    context: Context
    origin: str  # as in "the request for reply #12"


def links_to(link: Link | None) -> Iterator[Link]:
    """A context's links, newest first."""
    while link:
        yield link
        link = link.previous


def branch_of(moments: list[Moment]) -> list[Moment]:
    branch, seq = [], len(moments)
    while seq:
        branch.append(moments[seq - 1])
        seq = branch[-1].event.parent
    return branch[::-1]


async def last_request(session: Session, moments: list[Moment]) -> Fitted | None:
    """The newest reply's, if it was recorded and no checkpoint or rewind has come since."""
    for event in (moment.event for moment in reversed(moments)):
        if isinstance(event, Checkpoint | Rewind):
            break
        if isinstance(event, MessageEvent) and event.message.role == "assistant":
            sent = await session.sent(event.seq)
            return Fitted(sent, f"the request for reply #{event.seq}") if sent else None
    return None


def fates(moments: list[Moment], fitted: Fitted | None) -> dict[int, Fate]:
    """By each message's seq."""
    found = _by_checkpoints(moments) | _by_rewinds(moments)
    if fitted:
        found = _by_budget(fitted, moments) | found
    whole = Fate("whole", None, "The model sees it, whole.")
    erased = Fate("erased", None, "It was redacted.")
    return {
        event.seq: erased if event.message.erased else found.get(event.seq, whole)
        for event in (moment.event for moment in moments)
        if isinstance(event, MessageEvent)
    }


def _seqs_at(moment: Moment) -> set[int]:
    return {seq for link in links_to(moment.last_link) for seq in link.seqs}


def _by_checkpoints(moments: list[Moment]) -> dict[int, Fate]:
    found: dict[int, Fate] = {}
    for moment in branch_of(moments):
        if not isinstance(made := moment.event, Checkpoint) or made.erased or not made.parent:
            continue
        kept, clipped = _seqs_at(moment), set(moment.clipped)
        for seq in kept - clipped:  # a checkpoint can also bring messages back
            found.pop(seq, None)
        who = f"Checkpoint #{made.seq} ({made.strategy})"
        shortened = Fate("clipped", made.seq, f"{who} clipped it, so the model sees only a part.")
        found |= {seq: shortened for seq in clipped if seq not in found}
        gone = Fate("dropped", made.seq, f"{who} dropped it, with no summary.")
        if made.summarized:
            gone = Fate("summarized", made.seq, f"{who} replaced it with a summary.")
        found |= dict.fromkeys(_seqs_at(moments[made.parent - 1]) - kept, gone)
    return found


def _by_rewinds(moments: list[Moment]) -> dict[int, Fate]:
    found: dict[int, Fate] = {}
    branch: dict[int, None] = {}  # its seqs, in order
    for event in (moment.event for moment in moments):
        if isinstance(event, Rewind):
            regained, seq = [], event.to
            while seq and seq not in branch:
                regained.append(seq)
                del found[seq]
                seq = moments[seq - 1].event.parent
            words = f"Rewind #{event.seq} went back to #{event.to}, and left it on another branch."
            while branch and next(reversed(branch)) != seq:
                found[branch.popitem()[0]] = Fate("rewound", event.seq, words)
            branch.update(dict.fromkeys(reversed(regained)))
        branch[event.seq] = None
    return found


def _by_budget(fitted: Fitted, moments: list[Moment]) -> dict[int, Fate]:
    context = fitted.context
    size = f" of {counted(context.tokens.budget, 'token')}" if context.tokens.budget else ""
    who = f"The budget{size} in {fitted.origin}"
    shortened = Fate("clipped", None, f"{who} clipped it, so the model sees only a part.")
    found = {item.seq: shortened for item in context.items if item.clipped and item.seq}
    if context.omitted and context.seq:
        left_out = _seqs_at(moments[context.seq - 1]) - context.originals.keys()
        found |= dict.fromkeys(left_out, Fate("omitted", None, f"{who} left it out."))
    return found
