"""Looking after a database: the `db` commands."""

from dataclasses import asdict

from sessions import InvalidArgument, Store
from sessions.cli import output
from sessions.cli.keys import from_environment
from sessions.cli.place import Place
from sessions.wording import counted


async def check(place: Place, as_json: bool, *, upgrade: bool) -> None:
    async with place.store(create=upgrade) as store:
        revision = await store.check()
    output.outcome(
        as_json,
        {"ok": True, "revision": revision},
        f"The database is up to date, at schema version {revision}.",
    )


async def distribute(db: str, shards: int, as_json: bool) -> None:
    store = Store(db)  # not opened yet, so that a refusal leaves no new file
    try:
        spread = await store.distribute(shards=shards)
    finally:
        await store.close()
    output.outcome(
        as_json,
        asdict(spread),
        f"The database is distributed: each table has {counted(spread.shards, 'shard')}, on "
        f"{counted(spread.workers, 'worker')}. Restart any process that had it open.",
    )


async def index(place: Place, as_json: bool) -> None:
    async with place.store() as store:
        with output.advancing("Indexing") as advance:
            indexed = await store.index(progress=advance)
    output.outcome(
        as_json,
        {"indexed": indexed},
        f"Indexed {counted(indexed, 'message')}. The index is up to date.",
    )


async def encrypt(place: Place, as_json: bool) -> None:
    _require_key()
    async with place.store() as store:
        with output.advancing("Encrypting") as advance:
            encrypted = await store.encrypt(progress=advance)
    output.outcome(as_json, {"encrypted": encrypted}, f"Encrypted {counted(encrypted, 'session')}.")


async def rotate_keys(place: Place, as_json: bool) -> None:
    _require_key()
    async with place.store() as store:
        with output.working("Rotating"):
            rotated = await store.rotate_keys()
    output.outcome(
        as_json,
        {"rotated": rotated},
        f"Rotated {counted(rotated, 'key')}. All are now under the current key.",
    )


def _require_key() -> None:
    if not from_environment():
        raise InvalidArgument("Give the key in SESSIONS_KEY, or its file in SESSIONS_KEY_FILE.")
