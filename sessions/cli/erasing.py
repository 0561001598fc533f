"""Erasing for good: `delete`, `delete-user` and `prune`."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Literal

import typer

from sessions.cli import output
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
    output.outcome(as_json, {"deleted": id}, f"Erased {one_line(id)}.")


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
    output.outcome(
        as_json, {"deleted": erased}, f"Erased {counted(erased, 'session')} of {one_line(user)}."
    )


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


def _confirm(question: str) -> None:
    typer.confirm(question, abort=True, err=True)
