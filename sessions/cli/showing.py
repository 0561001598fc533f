"""Printing messages: `show`, `context` and `search`."""

from dataclasses import asdict

from sessions import Context, FormatName, Hit, Message, parse_message
from sessions.cli import output
from sessions.cli.place import Place
from sessions.cli.text import one_line
from sessions.report.words import everything_in, in_words
from sessions.wording import counted


async def show(
    place: Place, id: str, at: int | str | None, limit: int | None, as_json: bool
) -> None:
    async with place.session(id) as session:
        messages = await session.history(at=at, limit=limit)
    if as_json:
        output.print_json([output.message_json(message) for message in messages])
    else:
        print_messages(messages)


def print_messages(messages: list[Message]) -> None:
    output.say_lines(
        output.message_block(each.seq, each.role, _about(each), each.transcript)
        for each in messages
    )
    if not messages:
        output.say("There are no messages.")


async def context(
    place: Place,
    id: str,
    budget: int | None,
    reserve: int,
    at: int | str | None,
    format: FormatName | None,
    as_json: bool,
) -> None:
    async with place.session(id) as session:
        made = await session.context(
            budget=budget, reserve_for_output=reserve, at=at, format=format
        )
    if as_json:
        plain = ("seq", "format", "messages", "system_prompt", "fits", "omitted", "summary")
        output.print_json(
            {name: getattr(made, name) for name in plain}
            | {
                "tokens": asdict(made.tokens),
                "items": [item._asdict() for item in made.items],
                "pending_calls": [asdict(call) for call in made.pending_calls],
            }
        )
    else:
        _print_context(made)


def _print_context(made: Context) -> None:
    blocks = []
    for item, payload in everything_in(made):
        message = parse_message(payload, made.format)
        marks = ["clipped"] if item.clipped else []
        if item.seq is None and message.role != "system":
            marks.append("memory" if message.text == made.quotation else "stand-in")
        note = ", ".join([counted(item.tokens, "token"), *marks])
        blocks.append(output.message_block(item.seq, message.role, note, in_words(message)))
    output.say_lines(blocks)
    print_size(made)


def print_size(made: Context) -> None:
    total, budget = made.tokens.total, made.tokens.budget
    size = f"{counted(len(made.messages), 'message')}, {counted(total, 'token')}"
    share = f", {total / budget:.0%} of the {budget:,} allowed " if budget else ""
    output.say((size, "bold"), share, output.bar(total, budget) if budget else "")
    if made.omitted:
        output.say((f"The budget leaves out {counted(made.omitted, 'message')}.", "yellow"))
    if not made.fits:
        output.say(("It doesn't fit: what must always be kept is over the budget.", "red"))


async def search(
    place: Place, id: str, query: str, limit: int, literal: bool, as_json: bool
) -> None:
    async with place.session(id) as session:
        with output.working("Searching"):
            hits = await session.search(query, limit=limit, literal=literal)
    print_hits(hits, as_json=as_json)


async def search_user(
    place: Place, user: str, agent: str | None, query: str, limit: int, literal: bool, as_json: bool
) -> None:
    async with place.store() as store:
        with output.working("Searching"):
            hits = await store.search(
                query, user_id=user, agent_id=agent, limit=limit, literal=literal
            )
    print_hits(hits, as_json=as_json, names_sessions=True)


def print_hits(hits: list[Hit], *, as_json: bool = False, names_sessions: bool = False) -> None:
    if as_json:
        found = ({"score": h.score, "session_id": h.session_id, "snippet": h.snippet} for h in hits)
        output.print_json(
            [output.message_json(h.message) | more for h, more in zip(hits, found, strict=True)]
        )
        return
    for hit in hits:
        message = hit.message
        note = f"in {hit.session_id}, {_about(message)}" if names_sessions else _about(message)
        output.say_lines(
            [output.message_block(message.seq, message.role, note, one_line(hit.snippet))]
        )
    if not hits:
        output.say("Nothing matches.")


def _about(message: Message) -> str:
    marks = message.name, output.when(message.created_at), "pinned" if message.pinned else None
    return ", ".join(filter(None, marks))
