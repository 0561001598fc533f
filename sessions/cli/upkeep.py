"""Looking after a database: deleting, pruning, listing tenants, and the `db` commands."""

import asyncio
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Literal

import typer

from sessions import InvalidArgument, Store
from sessions.cli import output
from sessions.cli.keys import from_environment
from sessions.cli.overview import mention_tenants, tenants_json
from sessions.cli.place import Place, covered
from sessions.cli.text import one_line, some
from sessions.wording import counted


# Confirmation is asked outside any event loop, since inside one Ctrl-C can't interrupt it.
def delete(place: Place, id: str, forks: bool | Literal["keep"], yes: bool, as_json: bool) -> None:
    async def events() -> int:
        async with place.session(id) as session:
            return (await session.info()).seq

    async def erase() -> None:
        async with place.store() as store:
            await store.delete_session(id, forks=forks)

    if not yes:
        size = counted(asyncio.run(events()), "event")
        others = " and all its forks" if forks is True else ""
        _confirm(f"Erase {one_line(id)} ({size}){others} for good?")
    asyncio.run(erase())
    if as_json:
        output.print_json({"deleted": id})
    else:
        output.say(f"Erased {one_line(id)}.")


def delete_user(place: Place, user: str, yes: bool, as_json: bool) -> None:
    async def owned() -> int:
        async with place.store() as store:
            return len(await store.list_sessions(user_id=user))

    async def erase() -> int:
        async with place.store() as store:
            with output.working("Erasing"):
                return await store.delete_user(user)

    if not yes:
        _confirm(f"Erase {one_line(user)} ({counted(asyncio.run(owned()), 'session')}) for good?")
    erased = asyncio.run(erase())
    if as_json:
        output.print_json({"deleted": erased})
    else:
        output.say(f"Erased {counted(erased, 'session')} of {one_line(user)}.")


def prune(place: Place, age: timedelta, all_namespaces: bool, yes: bool, as_json: bool) -> None:
    now = datetime.now(UTC)
    before = now - min(age, timedelta(seconds=now.timestamp()))

    async def idle() -> list[str]:
        async with place.store() as store:
            return [
                prefix + info.id
                for prefix, view in await covered(store, all_namespaces)
                for info in await view.list_sessions()
                if info.updated_at < before
            ]

    async def erase() -> tuple[int, list[str]]:
        async with place.store() as store:
            with output.working("Erasing"):
                views = await covered(store, all_namespaces)
                erased = sum([await view.prune(older_than=before) for _, view in views])
            return erased, [] if all_namespaces else await store.namespaces()

    if not yes and (found := asyncio.run(idle())):
        _confirm(
            f"Idle since {output.when(before)}: {counted(len(found), 'session')} "
            f"({some(found)}). Erase them for good, but for any that a live fork needs?"
        )
    erased, left_out = asyncio.run(erase())
    if as_json:
        output.print_json({"deleted": erased} | tenants_json(left_out))
    else:
        output.say(f"Erased {counted(erased, 'session')}.")
        mention_tenants(left_out, "--all-namespaces covers them")


async def namespaces(place: Place, as_json: bool) -> None:
    async with place.store() as store:
        names = await store.namespaces()
    if as_json:
        output.print_json(names)
    else:
        output.say_lines(map(one_line, names))


async def check(place: Place, as_json: bool, *, upgrade: bool) -> None:
    async with place.store(create=upgrade) as store:
        revision = await store.check()
    if as_json:
        output.print_json({"ok": True, "revision": revision})
    else:
        output.say(f"The database is up to date, at schema version {revision}.")


async def distribute(db: str, shards: int, as_json: bool) -> None:
    store = Store(db)  # not opened yet, so that a refusal leaves no new file
    try:
        spread = await store.distribute(shards=shards)
    finally:
        await store.close()
    if as_json:
        output.print_json(asdict(spread))
    else:
        output.say(
            f"The database is distributed: each table has {counted(spread.shards, 'shard')}, on "
            f"{counted(spread.workers, 'worker')}. Restart any process that had it open."
        )


async def index(place: Place, as_json: bool) -> None:
    async with place.store() as store:
        with output.advancing("Indexing") as advance:
            indexed = await store.index(progress=advance)
    if as_json:
        output.print_json({"indexed": indexed})
    else:
        output.say(f"Indexed {counted(indexed, 'message')}. The index is up to date.")


async def encrypt(place: Place, as_json: bool) -> None:
    _require_key()
    async with place.store() as store:
        with output.advancing("Encrypting") as advance:
            encrypted = await store.encrypt(progress=advance)
    if as_json:
        output.print_json({"encrypted": encrypted})
    else:
        output.say(f"Encrypted {counted(encrypted, 'session')}.")


async def rotate_keys(place: Place, as_json: bool) -> None:
    _require_key()
    async with place.store() as store:
        with output.working("Rotating"):
            rotated = await store.rotate_keys()
    if as_json:
        output.print_json({"rotated": rotated})
    else:
        output.say(f"Rotated {counted(rotated, 'key')}. All are now under the current key.")


def _require_key() -> None:
    if not from_environment():
        raise InvalidArgument("Give the key in SESSIONS_KEY, or its file in SESSIONS_KEY_FILE.")


def _confirm(question: str) -> None:
    typer.confirm(question, abort=True, err=True)
