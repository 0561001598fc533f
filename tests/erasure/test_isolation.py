"""An erasure in the application's transaction reaches everything, or fails whole."""

import pytest

from devkit import citus
from devkit.build import user
from sessions import Busy
from tests.erasure.secret import SECRET, check_gone
from tests.production.tools import every_row

LEVELS = "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"
PLACES = [("postgresql", level) for level in LEVELS] + [("citus", LEVELS[0])] * bool(citus.URL)


async def redact(store):
    await (await store.session("chat")).redact(2)


async def begin_another(store, session):
    await (await store.new_session(user_id="ann")).append(user(SECRET))


ERASURES = {
    "redact": redact,
    "delete_session": lambda store: store.delete_session("chat", forks=True),
    "delete_user": lambda store: store.delete_user("ann"),
}
MEANWHILE = {
    "fork": lambda store, session: session.fork(),
    "rollover": lambda store, session: session.rollover(),
    "compress": lambda store, session: session.compress(),
    "annotate": lambda store, session: session.update_metadata({"note": SECRET}, seq=2),
}


@pytest.mark.parametrize(("target", "level"), PLACES, indirect=["target"])
@pytest.mark.parametrize(
    ("erasure", "change"),
    [
        *(
            pytest.param(ERASURES[a], MEANWHILE[b], id=f"{a}-{b}")
            for a in ERASURES
            for b in MEANWHILE
        ),
        pytest.param(ERASURES["delete_user"], begin_another, id="delete_user-new session"),
    ],
)
async def test_a_change_that_the_transaction_cannot_see_is_never_missed(
    session, store, engine, level, erasure, change
):
    fork, isolated = await session.fork(), engine.execution_options(isolation_level=level)
    async with isolated.begin() as connection:
        await connection.exec_driver_sql("SELECT 1 FROM sessions_sessions")
        await change(store, fork)
        before = await every_row(engine)
        if level == "READ COMMITTED":
            await erasure(store.using(connection))
        else:
            with pytest.raises(Busy, match="Retry"):
                await erasure(store.using(connection))

    if level != "READ COMMITTED":
        assert await every_row(engine) == before
        async with isolated.begin() as connection:
            await erasure(store.using(connection))
    await check_gone(engine, *[await store.session(i.id) for i in await store.list_sessions()])


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_a_user_can_be_deleted_after_one_of_their_sessions(session, store, engine):
    await session.fork(id="fork")
    async with engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
        await store.using(connection).delete_session("fork")
        assert await store.using(connection).delete_user("ann") == 1
    await check_gone(engine)
