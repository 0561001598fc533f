"""Adding a framework's messages to a session once each, however often they are handed over."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Protocol, TypeVar

from sessions import Context, Json, Message, Session, parse_message


class HasId(Protocol):
    @property
    def id(self) -> str | None: ...


T = TypeVar("T")
M = TypeVar("M", bound=HasId)
Encode = Callable[[M], tuple[Json, Json]]  # a payload, and the fields that it has no place for


def count_saved(messages: Sequence[T], is_last_saved: Callable[[T], bool]) -> int:
    """How many of the messages are saved already. It looks from the end, where the new ones are."""
    return next((n for n in range(len(messages), 0, -1) if is_last_saved(messages[n - 1])), 0)


async def count_resent(session: Session, given: Sequence[Message]) -> int:
    """How many of the first messages are history that a client has sent again, without ids.

    They must repeat how the conversation ends or begins, with both speakers, so that a user who
    says the same thing twice is heard twice. Clients often leave out tool calls, so only what was
    said is compared.
    """
    said = [(at, message) for at, message in enumerate(given) if is_spoken(message)]
    if len({message.role for _, message in said}) < 2:
        return 0
    newest = await _newest_spoken(session, len(said))

    def overlap(stored: Sequence[Message]) -> int:
        for count, ((_, new), old) in enumerate(zip(said, stored, strict=False)):
            if new.role != old.role or not (old.erased or new.text == old.text):
                return count
        return min(len(said), len(stored))

    endings = (newest[at:] for at in range(len(newest)))
    count = next((len(ending) for ending in endings if overlap(ending) == len(ending)), 0)
    # A lone exchange at the start may be an example that goes with every turn.
    opening = overlap(await _oldest_spoken(session, len(said), newest))
    repeated = said[: max(count, opening if opening > 2 else 0)]
    return repeated[-1][0] + 1 if len({message.role for _, message in repeated}) == 2 else 0


async def _newest_spoken(session: Session, count: int) -> list[Message]:
    spoken: list[Message] = []
    page = await session.history(limit=2 * count)
    while page and len(spoken := [*filter(is_spoken, page), *spoken]) < count:
        page = await session.history(limit=2 * len(page), before=page[0].seq)
    return spoken[-count:]


async def _oldest_spoken(session: Session, count: int, newest: list[Message]) -> list[Message]:
    """`newest` are as many of the last ones, or all of them if there are fewer."""
    spoken, before = newest, count
    while len(newest) == count and before <= newest[-1].seq:
        before *= 2
        if len(spoken := [*filter(is_spoken, await session.history(before=before))]) >= count:
            break
    return spoken[:count]


def is_spoken(message: Message) -> bool:
    """Whether it is only words, of the user or the assistant."""
    is_speaker = message.role in ("user", "assistant")
    return is_speaker and bool(message.text) and not (message.calls or message.results)


async def save_new(
    session: Session,
    messages: Sequence[M],
    encode: Encode[M],
    *,
    name: str,
    skip: int = 0,
    context: Context | None = None,
) -> int:
    """Append those that the session lacks, and return the last message's seq.

    Each goes under a key made from its id. Keys outlive rewinds and redactions, so a framework
    that still remembers such a message can't bring it back. They don't outlive `clear()`, so a
    run should `skip` as many messages as it has already saved. That spares a read too, and the
    result is then 0 if there are no others. `context` is recorded with the first new reply.

    The fields and the id are stored as `metadata[name]`. If the fields hold a provider's
    compaction, put `"holds_compaction": True` in the payload, so that the message is always kept.
    """
    seq, last_id = 0, None
    for newest in [] if skip else await session.history(limit=1):
        seq, last_id = newest.seq, newest.metadata.get(name, {}).get("id")
    saved = count_saved(messages, lambda message: message.id == last_id) if last_id else skip
    if not saved and len(messages) > 1:
        saved = await count_resent(session, [parse_message(encode(each)[0]) for each in messages])
    for at in range(saved, len(messages)):
        payload, fields = encode(messages[at])
        # A cached reply has the same id each time, so a reply is also known by what it follows.
        follows = messages[at - 1].id if at and payload.get("role") != "user" else None
        key = sha256(ascii((follows, messages[at].id)).encode()).hexdigest()[:32]
        metadata = {name: {**fields, "id": messages[at].id}}
        asked, context = (context, None) if payload.get("role") == "assistant" else (None, context)
        seq = await session.append(payload, metadata=metadata, key=key, context=asked)
    return seq
