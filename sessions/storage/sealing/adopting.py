"""Making a plain session an encrypted one."""

from sqlalchemy import update

from sessions.log import digest
from sessions.storage.clauses import THIS_SESSION, Statement, int_param
from sessions.storage.driver import Driver
from sessions.storage.live import drafts
from sessions.storage.live.lines import Lines
from sessions.storage.sealing import session_keys
from sessions.storage.sealing.key_table import Owner
from sessions.storage.tables import sessions

s = sessions.c
_adopt = Statement(
    lambda: (
        update(sessions)
        .where(THIS_SESSION)
        .values(data_key=int_param("key"), plain_through=s.head, digest=int_param("new_digest"))
        .returning(s.digest)
    )
)


async def adopt(session: int, db: Driver) -> None:
    """Give the session a key if it has none. What it holds stays plain until `Store.encrypt()`.

    With its new digest, no write that was built while it was plain can land. Its drafts are those
    of Stores with no key, so they are taken from their writers, and lapse.
    """
    for namespace, user_id, has_key, _ in await db.run(session_keys.lock, [{"session": session}]):
        if has_key:
            return
        key = await db.vault.keys.of_owner(db, Owner(namespace, user_id))
        found = await drafts.of_sessions(db, [session])
        texts = [await drafts.take(db, session, draft.id) for draft in found]
        new_digest = digest.unrelated() | digest.SEALED
        await db.run(_adopt, [{"session": session, "key": key.id, "new_digest": new_digest}])
        for draft, text in zip(found, texts, strict=True):
            id = drafts.new_id()
            lines = Lines(session, id, key).of(text or "", 0)
            await drafts.add(db, draft._replace(id=id), lines, lease=-1)
