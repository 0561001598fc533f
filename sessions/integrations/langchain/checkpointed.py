"""Working beside a checkpointer that keeps its own copy of the messages.

That copy outlives a deletion of the session, and the application can go back in it.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from sessions import Message, MessageEvent, Session, parse_message
from sessions.integrations import count_resent, count_saved
from sessions.integrations.langchain.messages import NAME, encode


class MarkedState(AgentState[Any]):
    # Two ids: of the last message of earlier runs, and of the last of this run's input.
    session_marks: NotRequired[Annotated[list[str | None], PrivateStateAttr]]


def marks_for_run(state: MarkedState) -> dict[str, Any]:
    """With no marks yet, the thread is older than the middleware, so all of it is to be saved."""
    messages, earlier = state["messages"], 0
    if marks := state.get("session_marks"):
        earlier = count_saved(
            messages, lambda each: each.id == marks[1] or isinstance(each, AIMessage | ToolMessage)
        )
    ids = [messages[count - 1].id if count else None for count in (earlier, len(messages))]
    return {"session_marks": ids}


def may_start_over(state: MarkedState, config: RunnableConfig) -> bool:
    """Whether the run follows a checkpoint from before any marks. A new thread is at step 1."""
    return "session_marks" not in state and config["metadata"]["langgraph_step"] > 1


def left_behind(newest: Iterable[CheckpointTuple], marks: Sequence[str | None]) -> set[str]:
    """The ids of the messages that the graph abandoned, by going back to before its first run."""
    states = (each.checkpoint["channel_values"] for each in newest)
    others = (state for state in states if state.get("session_marks", marks) != marks)
    return {message.id for state in others for message in state.get("messages", ())}


async def rewind_to_before(session: Session, ids: set[str]) -> None:
    for event in await session.events():
        if isinstance(event, MessageEvent) and _id_of(event.message) in ids:
            await session.rewind(event.parent)
            return


def is_first_request(state: MarkedState) -> bool:
    return any(each.id == state.get("session_marks", [None])[-1] for each in state["messages"][-1:])


def is_under_way(state: MarkedState) -> bool:
    """Whether this run has saved messages before, so that a missing session was deleted."""
    later = state["messages"][_count_through(state, 1) :] if "session_marks" in state else []
    return any(isinstance(each, AIMessage) for each in later)


async def follow_checkpointer(session: Session, state: MarkedState) -> Sequence[BaseMessage]:
    """Rewind if the graph has gone back, and return the messages that may be saved."""
    messages = state["messages"]
    ids = {message.id: at for at, message in enumerate(messages)}
    newest = await session.history(limit=1)
    newest_id = _id_of(newest[0]) if newest else None
    if newest_id and newest_id in ids:
        return await _without_resent(session, messages[ids[newest_id] :])
    if newest_id:
        stored = (each.message for each in await session.events() if isinstance(each, MessageEvent))
        shared = [(ids[id], each.seq) for each in stored if (id := _id_of(each)) in ids]
        if shared:
            at, seq = max(shared)
            await session.rewind(seq)
            return await _without_resent(session, messages[at:])
    return messages[_count_through(state, 0) :]  # any earlier ones that it lacks were erased


async def _without_resent(session: Session, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The graph gives new ids to history that a client sends again, and adds it to its own."""
    last_saved, *later = messages
    resent = await count_resent(session, [parse_message(encode(each)[0]) for each in later])
    return [last_saved, *later[resent:]]


def _id_of(message: Message) -> str | None:
    id: str | None = message.metadata.get(NAME, {}).get("id")
    return id


def _count_through(state: MarkedState, mark: int) -> int:
    id = state.get("session_marks", [None, None])[mark]
    return count_saved(state["messages"], lambda each: each.id == id) if id else 0
