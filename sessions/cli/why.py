"""`why`: where something was said, and what has become of it."""

from typing import Any

from sessions import (
    Archive,
    Context,
    InvalidArgument,
    Message,
    MessageEvent,
    Session,
    Store,
    parse_message,
)
from sessions.cli import output
from sessions.cli.place import Place
from sessions.cli.text import one_line
from sessions.report.fates import ASIDES, Fate, Fitted, fates, last_request
from sessions.report.words import everything_in, in_words, normalized
from sessions.wording import counted

_AROUND = 100  # characters on each side of a match


async def why(
    place: Place, id: str, text: str, ask: str | None, budget: int | None, most: int, as_json: bool
) -> None:
    if not normalized(text):
        raise InvalidArgument("Give the words to look for.")
    async with place.session(id) as session:
        with output.working("Looking"):
            answer = await _answer(session, normalized(text), ask or text, budget)
    if as_json:
        output.print_json(answer)
    else:
        _print(answer, most)


async def _answer(session: Session, text: str, question: str, budget: int | None) -> dict[str, Any]:
    moments = await session.timeline()
    if budget:
        fitted: Fitted | None = Fitted(await session.context(budget=budget), "--budget")
    else:
        fitted = await last_request(session, moments)
        budget = fitted.context.tokens.budget if fitted else None
    became = fates(moments, fitted)
    messages = [m.event.message for m in moments if isinstance(m.event, MessageEvent)]
    said = [message for message in messages if text in normalized(in_words(message))]
    kinds = {moment.event.seq: moment.event.kind for moment in moments}
    seen = _places(await session.context(), text, kinds)
    if fitted:  # its budget decides what is seen of the messages that it could have held
        older = [each for each in _places(fitted.context, text, kinds) if each["seq"]]
        seen = older + [p for p in seen if p["seq"] is None or p["seq"] > fitted.context.seq]
    memory = None
    if any(became[each.seq].form not in ("whole", "rewound") for each in said):
        memory = await _tried_on_a_copy(session, text, question, budget)
    similar = [] if said else await session.search(text, limit=3)
    return {
        "said": [_occurrence(message, text, became[message.seq]) for message in said],
        "seen": seen,
        "memory": memory,
        "erased": sum(message.erased for message in messages),
        "similar": [{"seq": hit.message.seq, "excerpt": hit.snippet} for hit in similar],
    }


def _occurrence(message: Message, text: str, fate: Fate) -> dict[str, Any]:
    return {
        "seq": message.seq,
        "role": message.role,
        "name": message.name,
        "created_at": message.created_at.isoformat(),
        "excerpt": _excerpt(in_words(message), text),
        "form": fate.form,
        "cause": fate.cause,
        "explanation": fate.words,
    }


def _places(context: Context, text: str, kinds: dict[int, str]) -> list[dict[str, Any]]:
    """Where a context holds the text."""
    places = []
    for item, payload in everything_in(context):
        message = parse_message(payload, context.format)
        if text in normalized(words := in_words(message)):
            unstored = "system prompt" if message.role == "system" else "quotation from memory"
            form = ASIDES.get(kinds[item.seq], "message") if item.seq else unstored
            places.append({"seq": item.seq, "form": form, "excerpt": _excerpt(words, text)})
    return places


async def _tried_on_a_copy(
    session: Session, text: str, question: str, budget: int | None
) -> dict[str, Any]:
    """`prepare()` stores what it quotes, and this command must change nothing."""
    async with Store(":memory:") as store:
        await store.import_sessions([Archive.of_records(await session.export())])
        copy = await store.session(session.id)
        context = await copy.prepare(upcoming=question, budget=budget)
    return {
        "question": question,
        "brings_it_back": text in normalized(context.quotation or ""),
        "quoted": sorted(hit.message.seq for hit in context.recalled),
    }


def _excerpt(words: str, text: str) -> str:
    lines = [line for line in words.splitlines() if text in normalized(line)]
    line = " ".join((lines[0] if lines else words).split())
    at = line.lower().find(text)
    start, end = max(0, at - _AROUND), at + len(text) + _AROUND
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def _print(answer: dict[str, Any], most: int) -> None:
    said, seen, memory = answer["said"], answer["seen"], answer["memory"]
    newest = f" These are the newest {most}." if len(said) > most else ""
    count = f"Said in {counted(len(said), 'message')}." if said else "No message has these words."
    output.say((count, "bold"), newest)
    for each in said[-most:]:
        note = ", ".join(filter(None, [each["name"], each["created_at"][:16].replace("T", " ")]))
        body = f"{each['excerpt']}\n→ {each['explanation']}"
        output.say_lines([output.message_block(each["seq"], each["role"], f"{note} UTC", body)])
    for each in answer["similar"]:
        output.say((f"    Closest: #{each['seq']} ", "dim"), one_line(each["excerpt"]))
    if answer["erased"] and not said:
        output.say(f"They may have been in the {counted(answer['erased'], 'redacted message')}.")
    if seen:
        output.say(("The model sees these words now.", "bold green"))
    elif said:
        output.say(("The model doesn't see these words now.", "bold yellow"))
    for each in seen[-most:]:
        place = f"{each['form']} #{each['seq']}" if each["seq"] else each["form"]
        output.say((f"    In the {place}: ", "dim"), one_line(each["excerpt"]))
    if memory:
        _print_memory(memory)
    elif said and not seen and all(each["form"] == "rewound" for each in said):
        output.say("Memory never quotes what was rewound. ", _undo(said[-1]["cause"]))


def _undo(rewind: int) -> str:
    return f"`sessions rewind` to {rewind - 1} brings that branch back."


def _print_memory(memory: dict[str, Any]) -> None:
    asked = f"If the user said “{one_line(memory['question'], 80)}” next, memory would "
    quoted = ", ".join(f"#{seq}" for seq in memory["quoted"][:12])
    if memory["brings_it_back"]:
        output.say(asked, ("bring the words back", "bold green"), f". It would quote {quoted}.")
    elif quoted:
        output.say(asked, ("not bring the words back", "bold yellow"), f", but quote {quoted}.")
    else:
        output.say(asked, ("quote nothing", "bold yellow"), ".")
