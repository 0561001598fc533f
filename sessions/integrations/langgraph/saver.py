"""The checkpointer."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.config import get_config

from sessions import (
    Compression,
    Context,
    InvalidArgument,
    Memory,
    Model,
    Session,
    SessionExists,
    SessionNotFound,
    Store,
    blocking,
)
from sessions.integrations import async_store
from sessions.integrations.langchain.places import Name, Naming, Place, SharedLog, ThreadId
from sessions.integrations.langchain.request import messages_in, prepare_request
from sessions.integrations.langgraph import importing, records, upkeep
from sessions.integrations.langgraph.access import Access, Prepare
from sessions.integrations.langgraph.conversation import WRITTEN_AT
from sessions.integrations.langgraph.reading import config_of
from sessions.integrations.langgraph.sync_calls import SyncCalls, wait
from sessions.integrations.langgraph.thread import Threads, Writes
from sessions.integrations.langgraph.values import Values
from sessions.integrations.limits import Limits

Messages = list[BaseMessage]


class SessionSaver(SyncCalls, SharedLog):
    """Keeps each thread in the session of the same id, with its messages stored once.

    The session's owner must be the config's `user_id`, even if there is none. `user_id` and a
    tenant's `namespace` may instead be given here, as strings or as functions of the run's
    `context`. `messages_key` is the state's key for the conversation. `model`, `budget` and
    `reserve_for_output` apply to `context()`.

    When a message is edited or removed, the later ones are appended again, as copies that are
    erased with their originals. A subgraph that has messages of its own, or runs beside another,
    puts them on a side branch, which `find()` and `redact()` reach and no other agent sees. Its
    `context()` fits the budget by leaving out old steps, and stores no summary.

    `prune()` and `delete_for_runs()` keep the checkpoints from which a `DeltaChannel` is replayed.
    `delete_for_runs()` reads every thread of the tenant. The messages of up to 1,024 threads and 64
    MiB are cached, and checked at each read.
    """

    def __init__(
        self,
        store: Store | blocking.Store,
        *,
        user_id: Name = None,
        namespace: Name = None,
        agent_id: str | None = None,
        compression: Compression | None = None,
        memory: Memory | None = None,
        model: str | Model | None = None,
        budget: int | None = None,
        reserve_for_output: int = 0,
        messages_key: str = "messages",
        serde: JsonPlusSerializer | None = None,
    ) -> None:
        if not (serde is None or isinstance(serde, JsonPlusSerializer)):
            raise InvalidArgument(
                f"serde must be a JsonPlusSerializer, not {type(serde).__name__}: messages are "
                "stored as messages, so another serializer would not be applied to them."
            )
        super().__init__(serde=serde or JsonPlusSerializer(allowed_msgpack_modules=None))
        self._store, self._allows_data_classes = async_store(store, "SessionSaver"), serde is None
        self._naming = Naming("SessionSaver", None, user_id, namespace)
        self._options: dict[str, Any] = {"compression": compression, "memory": memory}
        self._agent_id, self._key = agent_id, messages_key
        self._limits = Limits(model, budget, reserve_for_output)
        self._threads = Threads()

    # What a node calls

    async def acontext(
        self,
        messages: Sequence[Any],
        *,
        system_prompt: str | None = None,
        tools: Iterable[Any] = (),
        model: Any = None,
    ) -> Messages:
        """What to send the model, given the state's messages: compressed, valid and in budget.

        `model` is the chat model that will be called, or its name. `tools` defaults to those that
        were given to its `bind_tools()`.
        """
        tools = [*(tools or getattr(model, "kwargs", {}).get("tools", ()))]

        async def prepare(session: Session, at: int | None) -> Context:
            return await prepare_request(self._limits, session, model, system_prompt, tools, at)

        context = await self.shared_context(get_config(), convert_to_messages(messages), prepare)
        return [*([SystemMessage(system_prompt)] if system_prompt else []), *messages_in(context)]

    async def arecover(self, error: BaseException) -> bool:
        """Whether a provider refused the request as too long. If so, the next is small enough."""
        return await self.shared_recover(get_config(), error)

    # What the middleware calls

    def keeps(self, store: Store, place: Place, config: RunnableConfig) -> bool:
        return store is self._store and place[:2] == self._naming.place(config)[:2]

    async def shared_context(
        self, config: RunnableConfig, messages: Sequence[BaseMessage], prepare: Prepare
    ) -> Context:
        checkpoint = config["configurable"].get("checkpoint_map", {}).get("", "")
        return await self._access(config).context(
            _graph_of_node(config), checkpoint, messages, prepare
        )

    async def shared_recover(self, config: RunnableConfig, error: BaseException) -> bool:
        return await self._access(config).recover(_graph_of_node(config), error)

    # What LangGraph calls

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._access(config).get(_namespace(config), get_checkpoint_id(config))

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        named, most = (config or {}).get("configurable", {}), inf if limit is None else limit
        end = get_checkpoint_id(before) if before else None
        wanted = named.get("checkpoint_ns"), named.get("checkpoint_id"), end, filter or {}, most
        is_one = config and named.get("thread_id") is not None
        found: list[CheckpointTuple] = []
        for place in [self._naming.place(config or {})] if is_one else await self._places(named):
            found += await self._at(place).list(*wanted)
        for each in sorted(found, key=lambda each: each.checkpoint["id"], reverse=True)[:limit]:
            yield each

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        place, namespace = self._naming.place(config), _namespace(config)
        metadata = get_checkpoint_metadata(config, metadata)
        await self._at(place).put(
            namespace, get_checkpoint_id(config), checkpoint, metadata, new_versions
        )
        return config_of(place, namespace, checkpoint["id"])

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        named = config["configurable"]
        given = Writes(_namespace(config), named["checkpoint_id"], task_id, task_path, [*writes])
        was_stored = isinstance(named["thread_id"], ThreadId)
        await self._access(config).put_writes(given, creates=not was_stored)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await self._access(config).deltas(
            _namespace(config), get_checkpoint_id(config), channels
        )

    async def adelete_thread(self, thread_id: str) -> None:
        """Erase the session. Its copies stay whole."""
        tenant = self._naming.tenant(thread_id)
        with suppress(SessionNotFound):
            await self._scoped(tenant).delete_session(str(thread_id), forks="keep")
        self._threads.drop(tenant, str(thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Make a fork of the session, with the same owner and checkpoints."""
        store = self._scoped(self._naming.tenant(source_thread_id))
        await upkeep.copy_thread(await store.session(str(source_thread_id)), str(target_thread_id))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        if strategy not in ("keep_latest", "delete"):
            raise InvalidArgument(f'strategy must be "keep_latest" or "delete", not {strategy!r}.')
        for id in thread_ids:
            if strategy == "delete":
                await self.adelete_thread(id)
                continue
            with suppress(SessionNotFound):
                session = await self._scoped(self._naming.tenant(id)).session(str(id))
                await upkeep.delete_checkpoints(session, upkeep.all_but_latest)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        runs = set(map(str, run_ids))

        def of_runs(found: Sequence[records.Record]) -> Iterator[records.Record]:
            return (each for each in found if each.entry["metadata"].get("run_id") in runs)

        for place in await self._places({}) if runs else ():
            with suppress(SessionNotFound):
                session = await self._scoped(place.namespace).session(place.id)
                await upkeep.delete_checkpoints(session, of_runs)

    # Moving in

    async def aimport_threads(
        self, source: BaseCheckpointSaver[Any], thread_ids: Iterable[str] | None = None
    ) -> Sequence[str]:
        """Copy threads from another saver, with their history, and return their ids."""
        return await importing.import_threads(source, self, thread_ids, self._imported_place)

    # The sync twins of our own calls

    def context(
        self,
        messages: Sequence[Any],
        *,
        system_prompt: str | None = None,
        tools: Iterable[Any] = (),
        model: Any = None,
    ) -> Messages:
        return wait(self.acontext(messages, system_prompt=system_prompt, tools=tools, model=model))

    def recover(self, error: BaseException) -> bool:
        return wait(self.arecover(error))

    def import_threads(
        self, source: BaseCheckpointSaver[Any], thread_ids: Iterable[str] | None = None
    ) -> Sequence[str]:
        return wait(self.aimport_threads(source, thread_ids))

    def _access(self, config: RunnableConfig) -> Access:
        return self._at(self._naming.place(config))

    def _at(self, place: Place) -> Access:
        assert isinstance(self.serde, JsonPlusSerializer)
        values = Values(self.serde, self._allows_data_classes)
        return Access(place, self._threads.get(place), self._open, values, self._key)

    def _scoped(self, tenant: str | None) -> Store:
        return self._store if tenant is None else self._store.scoped(tenant)

    async def _open(self, place: Place, creates: bool) -> Session | None:
        store = self._scoped(place.namespace)
        options = {"format": "openai", **self._options}
        if creates:
            options |= {"user_id": place.owner, "agent_id": self._agent_id}
            if began := WRITTEN_AT.get():
                with suppress(SessionExists):
                    return await store.new_session(place.id, created_at=began, **options)
            return await store.session(place.id, create=True, **options)
        try:
            session = await store.session(place.id, **options)
        except SessionNotFound:
            return None
        if session.user_id != place.owner:  # "none yet" would let the graph run before it failed
            raise SessionNotFound(place.id)
        return session

    async def _places(self, named: dict[str, Any]) -> Sequence[Place]:
        """Every thread of the tenant, or of the owner if one is named."""
        tenant, owner = self._naming.tenant(None), self._naming.fixed_owner(named)
        store = self._scoped(tenant)
        found = await (store.list_sessions(user_id=owner) if owner else store.list_sessions())
        return [Place(tenant, info.id, info.user_id) for info in found]

    def _imported_place(self, id: str, metadata: Mapping[str, Any]) -> Place:
        return Place(self._naming.tenant(None), id, self._naming.fixed_owner(metadata))


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


def _graph_of_node(config: RunnableConfig) -> str:
    """A node's own namespace is its graph's, and then its name."""
    return _namespace(config).rpartition("|")[0]
