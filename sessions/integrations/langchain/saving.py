"""Adding an agent's messages to its session, once each, however often its hooks see them."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from sessions import Session
from sessions.integrations.langchain.messages import REST, stored_form


class Saved(NamedTuple):
    """How far a run's messages have been saved: the last one's id, and its seq."""

    session: Session
    id: str | None = None
    seq: int = 0

    def count_in(self, messages: Sequence[BaseMessage]) -> int:
        places = reversed(range(len(messages))) if self.id else ()
        return next((at + 1 for at in places if messages[at].id == self.id), 0)


async def newest(session: Session) -> Saved:
    for message in await session.history(limit=1):
        return Saved(session, message.metadata.get(REST, {}).get("id"), message.seq)
    return Saved(session)


async def save(saved: Saved, messages: Sequence[BaseMessage]) -> Saved:
    """Keys outlive rewinds, so a checkpointer that remembers a rewound turn can't bring it back."""
    for at in range(saved.count_in(messages), len(messages)):
        saved = await add(saved.session, messages[at], _key(messages, at))
    return saved


async def add(session: Session, message: BaseMessage, key: str | None = None) -> Saved:
    payload, metadata = stored_form(message)
    seq = await session.append(payload, format="openai", metadata=metadata, key=key)
    return Saved(session, message.id, seq)


def _key(messages: Sequence[BaseMessage], at: int) -> str:
    """A cached reply has the same id each time, so a reply is also known by what it follows."""
    follows = messages[at - 1].id if at and not isinstance(messages[at], HumanMessage) else None
    return sha256(ascii((follows, messages[at].id)).encode()).hexdigest()[:32]
