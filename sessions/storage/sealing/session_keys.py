"""Asking how a session is stored. The vault learns that from any statement with its digest."""

from sqlalchemy import select, update

from sessions.storage.clauses import THIS_SESSION, Statement
from sessions.storage.tables import sessions

s = sessions.c

read = Statement(lambda: select(s.digest).where(THIS_SESSION))
lock = Statement(
    lambda: (
        update(sessions)
        .where(THIS_SESSION)
        .values(head=s.head)
        .returning(s.namespace, s.user_id, s.data_key, s.digest)
    )
)
