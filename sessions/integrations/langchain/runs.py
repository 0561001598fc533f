"""The agents' runs that are under way in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from sessions import Context, InvalidArgument, Session
from sessions.integrations.langchain.places import Place

MAX_RUNS, MAX_CHARACTERS = 512, 64 * 2**20
_caller: ContextVar[Session | None] = ContextVar("caller", default=None)  # whose tool is running


class Run(NamedTuple):
    """A run keeps its handle, so that it fails if the session is deleted."""

    session: Session
    last_id: str | None  # of the last message that it saved
    last_seq: int
    asked: Context | None = None  # its request, until the reply is saved
    weight: int = 0  # the characters of that request and of the handle's metadata


def remember(running: dict[Place, Run], place: Place, run: Run) -> None:
    """A run that fails never finishes, so past the limits the oldest are forgotten."""
    asked = run.asked.originals.values() if run.asked else ()
    weight = len(str(run.session.metadata)) + sum(message.size for message in asked)
    running.pop(place, None)
    others = running.copy()  # sync runs change it from another thread
    count, total = len(others), weight + sum(each.weight for each in others.values())
    for oldest, each in others.items():
        if count < MAX_RUNS and total <= MAX_CHARACTERS:
            break
        running.pop(oldest, None)
        count, total = count - 1, total - each.weight
    running[place] = run._replace(weight=weight)


@contextmanager
def called_by(session: Session) -> Iterator[None]:
    token = _caller.set(session)
    try:
        yield
    finally:
        _caller.reset(token)


async def check_not_the_callers(session: Session) -> None:
    """An agent that a tool calls inherits the config, and with it the `thread_id`."""
    caller = _caller.get()
    if not (caller and caller.id == session.id):
        return
    # Another tenant or database may have a session of the same id.
    if (await caller.info()).created_at == (await session.info()).created_at:
        raise InvalidArgument(
            f"An agent that was called from a tool would write into its caller's session "
            f"{session.id!r}. Give its SessionMiddleware a session_id of its own."
        )
