"""Record a database as this version writes it: `python -m tests.released.write`.

Run it when a schema is released, and commit its three files. They never change afterwards.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import fields
from itertools import count
from pathlib import Path
from unittest.mock import patch

from devkit.build import assistant, calls, result, system, user
from devkit.postgres import Cluster
from sessions import ClipToolResults, Compression, Message, Store, Summary
from sessions.storage.tables import REVISION
from tests.released import later_tables
from tests.released.later_tables import ENCRYPTED, ENCRYPTION, PLAIN
from tests.support.chat import small_talk

HERE = Path(__file__).parent
TENANT = "acme/east"


async def fill(store):
    settings = Compression(compressor=lambda said: f"- {len(said)} messages.", enabled=False)
    about = {"user_id": "ann", "agent_id": "travel", "compression": settings}
    main = await store.new_session("main", metadata={"title": "Oslo"}, state={"step": 0}, **about)
    await main.append(system("Be brief."))
    await main.append(user("My booking is QX7731."), key="first", metadata={"source": "web"})
    await main.append(assistant("Noted."), usage={"prompt_tokens": 900, "completion_tokens": 3})
    await main.append(user("I can't eat nuts."), pin=True)
    await main.append(*calls("a"), result("a", "Rain in Oslo. " * 100), *small_talk(15))
    await main.compress(ClipToolResults(40))
    await main.label("clipped")
    await main.update_state({"step": 1, "spare": True})
    await main.compress(Summary())
    await main.recall("booking QX7731")
    tried = await main.append(user("Try the ferry."))
    await main.rewind(tried - 1, summarize=True)
    await main.update_state(remove=["spare"])
    await main.update_metadata({"rating": 5}, seq=3)
    await main.append(user("Take the train."), assistant("Booked."))

    fork = await main.fork("clipped", id="fork")
    await fork.append(user("What if I fly?"))
    await fork.update_metadata({"rating": 1}, seq=3)
    await (await fork.fork(id="fork of fork")).append(assistant("It is quicker."))
    await (await main.rollover(id="rollover")).append(user("A new day."))

    erased = await store.new_session("erased", **about)
    await erased.append(user("A secret."), *small_talk(4))
    await erased.compress(Summary())
    await erased.redact(1)
    for step in range(34):  # past the point where the whole state is written down
        await erased.update_state({f"key {step % 3}": step})

    for format in ("responses", "anthropic", "gemini"):
        session = await store.scoped(TENANT).new_session(f"{format}\x00\\", format=format)
        await session.append(
            {**user("Half \ud83d, NUL \x00, 中文.", format), "$raw": b"\xff\x00"},
            *calls("a", format=format),
            result("a", "Sunny.", format),
        )


def described(value):
    """What the public API shows of it, as JSON. Wording that the library adds is left out."""
    if isinstance(value, Message):
        names = ("seq", "role", "format", "payload", "usage", "metadata", "pinned", "created_at")
    else:
        names = [field.name for field in fields(value) if not field.name.startswith("_")]
    found = {name: getattr(value, name) for name in names}
    return {
        name: described(each) if isinstance(each, Message) else ascii(each)
        for name, each in found.items()
    }


async def contents(store, encrypted=None):
    """`encrypted` is a Store with the key, for the tenant that needs it."""
    found, views = {}, {"": store, " ": store.scoped(TENANT), f"{PLAIN} ": store.scoped(PLAIN)}
    views[f"{ENCRYPTED} "] = (encrypted or store).scoped(ENCRYPTED)
    for tenant, view in views.items():
        for info in await view.list_sessions():
            session, name = await view.session(info.id), f"{tenant}{info.id!a}".lstrip()
            found[name] = described(info)
            if tenant.strip():
                found[f"{name} beside"] = await later_tables.contents(session)
            for event in await session.events():
                context = await session.context(at=event.seq)
                found[f"{name} {event.seq}"] = {
                    **described(event),
                    "shown": " ".join(f"{i.seq}{'c' * i.clipped}" for i in context.items),
                    "summary shown": context.summary,
                    "history": len(await session.history(at=event.seq)),
                    "state": await session.state(at=event.seq),
                }
    return found


async def written(target):
    clock = count(1_800_000_000 * 10**9, 10**9)
    async with Store(target) as store, Store(target, encryption=ENCRYPTION) as encrypted:
        with patch("sessions.messages.message.time") as time:
            time.time_ns = lambda: next(clock)
            await fill(store)
            await later_tables.fill(store.scoped(PLAIN))
            await later_tables.fill(encrypted.scoped(ENCRYPTED))
        return await contents(store, encrypted)


def save(suffix, lines):
    (HERE / f"{REVISION}.{suffix}").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        path, url = Path(folder) / "chat.db", cluster.new_database()
        expected = asyncio.run(written(path))
        assert asyncio.run(written(url)) == expected
        with closing(sqlite3.connect(path)) as db:
            save("sqlite.sql", db.iterdump())
        dump = cluster.dump(url, "--inserts").splitlines()
    save("postgresql.sql", [line for line in dump if line and not line.startswith(("--", "\\"))])
    save("jsonl", map(json.dumps, expected.items()))


if __name__ == "__main__":
    main()
