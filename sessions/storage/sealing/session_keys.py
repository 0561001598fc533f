"""Asking how a session is stored. The vault learns that from any statement with its digest."""

from sqlalchemy import select, update

from sessions.storage.statements import Statement, int_param
from sessions.storage.tables import sessions

s = sessions.c
_this = s.id == int_param("session")

read = Statement(lambda: select(s.digest).where(_this))
lock = Statement(
    lambda: (
        update(sessions)
        .where(_this)
        .values(head=s.head)
        .returning(s.namespace, s.user_id, s.data_key, s.digest)
    )
)
