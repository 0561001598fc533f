"""Which key each session is written under."""

from typing import TYPE_CHECKING

from sqlalchemy import select, update

from sessions.log import digest
from sessions.storage.sealing.key_table import Owner
from sessions.storage.statements import Statement, int_param
from sessions.storage.tables import sessions

if TYPE_CHECKING:
    from sessions.storage.driver import Driver

s = sessions.c
_this = s.id == int_param("session")
_change = update(sessions).where(_this)

# A statement that returns a session's digest also tells the vault how the session is stored.
read = Statement(lambda: select(s.digest).where(_this))
lock = Statement(
    lambda: _change.values(head=s.head).returning(s.namespace, s.user_id, s.data_key, s.digest)
)
_adopt = Statement(
    lambda: _change.values(
        data_key=int_param("key"), plain_through=s.head, digest=int_param("new_digest")
    ).returning(s.digest)
)


async def adopt(session: int, db: "Driver") -> None:
    """Give a plain session a key. What it holds stays plain until `Store.encrypt()`.

    With its new digest, no write that was built while it was plain can land.
    """
    for namespace, user_id, has_key, _ in await db.run(lock, [{"session": session}]):
        if not has_key:
            key = await db.vault.keys.of_owner(db, Owner(namespace, user_id), session)
            new_digest = digest.unrelated() | digest.SEALED
            await db.run(_adopt, [{"session": session, "key": key.id, "new_digest": new_digest}])
