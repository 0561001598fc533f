"""The table that keeps names unique on a cluster. On one server an index does, and it is empty.

A session's own row says whether its name is here, so that a process which began before the database
was distributed keeps the table right too.
"""

from collections.abc import Iterable

from sqlalchemy import delete, select

from sessions.storage.clauses import Statement, insert_into, int_param, text_param
from sessions.storage.driver import Runner
from sessions.storage.erasure_statements import Relative
from sessions.storage.tables import names

n = names.c
_this = (n.name == text_param("name")) & (n.namespace == text_param("namespace"))

key_named = Statement(lambda: select(n.session).where(_this))
add = Statement(lambda: insert_into(names))
_drop = Statement(lambda: delete(names).where(_this, n.session == int_param("id")))


async def release(db: Runner, deleted: Iterable[Relative]) -> None:
    await db.run(_drop, [session._asdict() for session in deleted if session.in_names])
