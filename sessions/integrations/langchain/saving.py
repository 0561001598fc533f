"""Adding an agent's messages to its session, once each, however often its hooks see them."""

from collections.abc import Sequence
from hashlib import sha256

from langchain_core.messages import BaseMessage, HumanMessage

from sessions import Session
from sessions.integrations.langchain.messages import REST, stored_form


async def save(session: Session, messages: Sequence[BaseMessage]) -> int | None:
    """The last one's seq, unless it is the session's newest message already.

    Keys outlive rewinds, so a checkpointer that remembers a rewound turn doesn't bring it back.
    """
    newest = [each.metadata.get(REST, {}).get("id") for each in await session.history(limit=1)]
    places = reversed(range(len(messages)))
    start = next((at + 1 for at in places if [messages[at].id] == newest), 0)
    seq = None
    for at in range(start, len(messages)):
        seq = await add(session, messages[at], _key(messages, at))
    return seq


async def add(session: Session, message: BaseMessage, key: str | None = None) -> int:
    payload, metadata = stored_form(message)
    return await session.append(payload, format="openai", metadata=metadata, key=key)


def _key(messages: Sequence[BaseMessage], at: int) -> str:
    """A cached reply has the same id each time, so a reply is also known by what it follows."""
    follows = messages[at - 1].id if at and not isinstance(messages[at], HumanMessage) else None
    return sha256(ascii((follows, messages[at].id)).encode()).hexdigest()[:32]
