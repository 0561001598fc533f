"""What no store can beat: a bare INSERT, and a store that does only what is never traded away.

Neither blocks the event loop, so on SQLite each statement is one trip to a thread.
"""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager
from itertools import chain

import aiosqlite
import asyncpg

from sessions.messages.formats import FORMATS, accept

_LEAST_ID = 2**62  # an id that is never reused is random, and takes this many bytes


class Floor:
    """It checks each message, and commits it durably under the key (session, seq).

    It keeps no window, counts and repairs nothing, and can't be rewound or erased.
    """

    def __init__(self, db):
        self._db, self._is_sqlite = db, isinstance(db, aiosqlite.Connection)
        self._heads, self._queue, self._flushing = Counter(), [], None

    async def bare_insert(self, message):
        """With no check, into a table with no index."""
        await self._run("INSERT INTO bare VALUES ($1)", [json.dumps(message)])

    async def append(self, session, *messages):
        await self._insert([self._row(session, message) for message in messages])

    async def append_sharing(self, session, message):
        """In one commit with the others that are waiting."""
        done = asyncio.get_running_loop().create_future()
        self._queue.append((self._row(session, message), done))
        if len(self._queue) == 1:
            self._flushing = asyncio.create_task(self._flush(self._flushing))
        await done

    async def context(self, session, ready):
        """One read for anything newer, and copies of messages that were chosen beforehand."""
        await self._run("SELECT max(seq) FROM keyed WHERE session = $1", [_LEAST_ID + session])
        return [message.copy() for message in ready]

    def _row(self, session, message):
        self._heads[session] += 1
        return _LEAST_ID + session, self._heads[session], accept(message, FORMATS["openai"])[0]

    async def _flush(self, earlier):
        if earlier:
            await earlier
        waiting, self._queue = self._queue, []
        await self._insert([row for row, _ in waiting])
        for _, done in waiting:
            done.set_result(None)

    async def _insert(self, rows):
        if self._is_sqlite:
            source, values = "VALUES " + ",".join(["(?,?,?)"] * len(rows)), [*chain(*rows)]
        elif len(rows) == 1:
            source, values = "VALUES ($1, $2, $3)", rows[0]
        elif len(rows) > 256:
            return await self._db.copy_records_to_table("keyed", records=rows)
        else:
            source = "SELECT * FROM unnest($1::int8[], $2::int8[], $3::text[])"
            values = zip(*rows, strict=True)
        return await self._run(f"INSERT INTO keyed {source}", values)

    def _run(self, sql, values):
        if self._is_sqlite:
            return self._db.execute_fetchall(sql.replace("$1", "?"), values)
        return self._db.fetch(sql, *values)


@asynccontextmanager
async def floor(url):
    if url.startswith("sqlite"):
        db = await aiosqlite.connect(url.removeprefix("sqlite:///"), isolation_level=None)
        await db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    else:
        db = await asyncpg.connect(url)
    await db.execute("CREATE TABLE bare (body text)")
    await db.execute(
        "CREATE TABLE keyed (session int8, seq int8, body text, PRIMARY KEY (session, seq))"
    )
    try:
        yield Floor(db)
    finally:
        await db.close()
