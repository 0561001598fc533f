"""Which session a run belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from sessions import Context, InvalidArgument, Session, Store

Name = str | Callable[[Any], str | None] | None  # a function is given the run's `context`


class Place(NamedTuple):
    namespace: str | None
    id: str
    owner: str | None


class ThreadId(str):
    """A thread's id that remembers its owner and tenant, once they have been checked.

    LangGraph builds the configs of a snapshot's subgraphs from the id alone.
    """

    place: Place

    @classmethod
    def of(cls, place: Place) -> "ThreadId":
        id = cls(place.id)
        id.place = place
        return id


class Naming(NamedTuple):
    adapter: str
    session_id: Name
    user_id: Name
    namespace: Name

    def place(self, config: RunnableConfig) -> Place:
        """Outside a run there is no context, so the config's key stands in for a function."""
        named = config.get("configurable", {})
        context = getattr(named.get("__pregel_runtime"), "context", None)
        known = getattr(named.get("thread_id"), "place", Place(None, "", None))

        def resolved(name: Name, key: str, checked: str | None) -> str | None:
            if callable(name) and context is not None:
                name = name(context)
            elif name is None or callable(name):
                name = named.get(key, checked)
            return None if name is None else str(name)  # ids are often UUIDs or numbers

        if (id := resolved(self.session_id, "thread_id", None)) is None:
            raise InvalidArgument(
                f"{self.adapter} needs to know the conversation. Call the agent with "
                'config={"configurable": {"thread_id": ...}}, or give the middleware a session_id.'
            )
        owner = resolved(self.user_id, "user_id", known.owner)
        if self.namespace is None:
            return Place(None, id, owner)
        # scoped() refuses an empty one
        return Place(resolved(self.namespace, "namespace", known.namespace) or "", id, owner)

    def tenant(self, thread_id: object) -> str | None:
        """For a call that has no config."""
        if not callable(self.namespace):
            return self.namespace
        if isinstance(thread_id, ThreadId):
            return thread_id.place.namespace
        raise InvalidArgument(
            "This call has no run from which to take the tenant. Make it on "
            f"{self.adapter}(store, namespace=the_tenant)."
        )

    def fixed_owner(self, named: Mapping[str, Any]) -> str | None:
        """For a call that has no run."""
        owner = self.user_id if isinstance(self.user_id, str) else named.get("user_id")
        return None if owner is None else str(owner)


class SharedLog(ABC):
    """A checkpointer that stores a graph's messages in a session, so the middleware needn't."""

    @abstractmethod
    def keeps(self, store: Store, place: Place, config: RunnableConfig) -> bool: ...

    @abstractmethod
    async def shared_recover(self, config: RunnableConfig, error: BaseException) -> bool: ...

    @abstractmethod
    async def shared_context(
        self,
        config: RunnableConfig,
        messages: Sequence[BaseMessage],
        prepare: Callable[[Session, int | None], Awaitable[Context]],
    ) -> Context:
        """Store the messages, and have `prepare` make the request, at a point if one is given."""
