"""Running an erasure to its end: its transactions, the caches, and the database's files."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial

from sessions.actions.backend import Backend
from sessions.actions.erasure import purging, reporting
from sessions.actions.erasure.eraser import Eraser
from sessions.storage.driver import Driver

Work = Callable[[Eraser], Awaitable[None]]


async def erase(
    backend: Backend, call: reporting.Call, subject: Hashable, erasures: Sequence[Work]
) -> int:
    """Do each in a transaction, then clean the database's files. Returns how many sessions went.

    Erasures of one `subject` queue for one connection.
    """

    async def one(erasure: Work, db: Driver) -> Eraser:
        await erasure(eraser := Eraser(backend.database, db))
        return eraser

    async def every() -> int:
        deleted, changed, destroyed_a_key = 0, set[int](), False
        try:
            for number, erasure in enumerate(erasures):
                if number:
                    await purging.let_others_write(backend.database)
                eraser = await backend.database.transaction(partial(one, erasure), subject)
                deleted += len(eraser.deleted)
                changed |= eraser.changed
                destroyed_a_key |= eraser.destroyed_a_key
                backend.forget(eraser.changed)
                if went := reporting.described(call, eraser.user, eraser.deleted, eraser.erased):
                    report = partial(reporting.report, went, backend.on_erase)
                    await backend.database.once_committed(report)
            await purging.finish(backend.database)
        finally:
            if changed or destroyed_a_key:
                await backend.database.after_erasure(changed)
        return deleted

    return await backend.database.to_the_end(every())
