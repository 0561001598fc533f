"""Copying threads in from another saver."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from sessions import InvalidArgument
from sessions.integrations.langchain.places import Place, ThreadId
from sessions.integrations.langgraph.conversation import WRITTEN_AT

T = TypeVar("T")


async def import_threads(
    source: BaseCheckpointSaver[Any],
    target: BaseCheckpointSaver[Any],
    ids: Iterable[str] | None,
    place_of: Callable[[str, Mapping[str, Any]], Place],
) -> list[str]:
    """What the target has is passed over, so an import that was cut short can be run again."""
    if isinstance(ids, str):
        raise InvalidArgument("thread_ids must be a list of ids, not one id.")
    if ids is None:
        ids = sorted(
            set(await _listed(source, None, lambda each: each.config["configurable"]["thread_id"]))
        )
    imported = []
    for id in map(str, ids):
        saved = await _listed(source, {"configurable": {"thread_id": id}}, lambda each: each)
        if not saved:
            continue
        # LangGraph copies the config's `user_id` into each checkpoint's metadata.
        owned: Mapping[str, Any] = next(
            (each.metadata for each in saved if "user_id" in each.metadata), {}
        )
        named = {"thread_id": ThreadId.of(place_of(id, owned))}
        last = await anext(target.alist({"configurable": named}, limit=1), None)
        reached = last.checkpoint["id"] if last else ""
        if any(each.checkpoint["id"] >= reached for each in saved):
            new = [each for each in saved if each.checkpoint["id"] >= reached]
            await asyncio.create_task(_replay(new, target, named))  # so `WRITTEN_AT` ends with it
            imported.append(id)
    return imported


async def _listed(
    source: BaseCheckpointSaver[Any],
    config: RunnableConfig | None,
    keep: Callable[[CheckpointTuple], T],
) -> list[T]:
    """LangGraph has a sync saver and an async one for each database."""
    if not hasattr(source, "loop"):  # an async one has the loop that it must be called on
        return await asyncio.to_thread(lambda: [keep(each) for each in source.list(config)])
    return [keep(each) async for each in source.alist(config)]


async def _replay(
    saved: list[CheckpointTuple], target: BaseCheckpointSaver[Any], named: dict[str, Any]
) -> None:
    """Save one thread's checkpoints, from another saver, in the order in which they were made."""
    versions: dict[tuple[str, str | None], dict[str, Any]] = {}
    for each in sorted(saved, key=lambda each: each.checkpoint["id"]):
        namespace = each.config["configurable"].get("checkpoint_ns", "")
        parent = each.parent_config["configurable"]["checkpoint_id"] if each.parent_config else None
        checkpoint = each.checkpoint.copy()
        current, before = checkpoint["channel_versions"], versions.get((namespace, parent), {})
        versions[namespace, checkpoint["id"]] = current
        changed = {name: number for name, number in current.items() if before.get(name) != number}
        checkpoint["channel_versions"] = _numbered(current)
        checkpoint["versions_seen"] = {
            node: _numbered(seen) for node, seen in checkpoint["versions_seen"].items()
        }
        where = {**named, "checkpoint_ns": namespace}
        config: RunnableConfig = {"configurable": {**where, "checkpoint_id": parent}}
        WRITTEN_AT.set(datetime.fromisoformat(checkpoint["ts"]))
        await target.aput(config, checkpoint, each.metadata, changed)
        tasks: dict[str, list[tuple[str, Any]]] = {}
        for task, channel, value in each.pending_writes or ():
            tasks.setdefault(task, []).append((channel, value))
        config = {"configurable": {**where, "checkpoint_id": checkpoint["id"]}}
        for order, (task, writes) in enumerate(tasks.items()):
            await target.aput_writes(config, writes, task, f"{order:09}")  # savers give no paths


def _numbered(versions: dict[str, Any]) -> dict[str, Any]:
    """LangGraph's savers write a version as a number and a random suffix, which we don't need."""
    return {name: int(str(version).partition(".")[0]) for name, version in versions.items()}
