import inspect
import subprocess
import sys
from contextvars import ContextVar
from pathlib import Path

import pytest
from sqlalchemy.ext.asyncio import create_async_engine

import sessions
from sessions import Compression, SessionNotFound, blocking


def user(text):
    return {"role": "user", "content": text}


def talk(turns):
    return [
        {"role": role, "content": f"Message {n} is about parcel {n * 37} and its route."}
        for n in range(turns)
        for role in ("user", "assistant")
    ]


def public(holder):
    return {name: getattr(holder, name) for name in dir(holder) if not name.startswith("_")}


@pytest.mark.parametrize("name", ["Store", "Session", "Rewind"])
def test_every_public_member_has_a_twin_with_the_same_parameters(name):
    twins = public(getattr(blocking, name))
    for member, original in public(getattr(sessions, name)).items():
        assert not inspect.iscoroutinefunction(twins[member])
        if inspect.isfunction(original):
            assert inspect.signature(twins[member]).parameters == (
                inspect.signature(original).parameters
            )


def test_every_public_coroutine_function_has_a_twin():
    names = [n for n in sessions.__all__ if inspect.iscoroutinefunction(getattr(sessions, n))]
    assert "compile_budget" in names
    assert set(names) <= set(blocking.__all__)
    assert blocking.compile_budget(talk(50), budget=200).messages[-1] == talk(50)[-1]


def test_mypy_knows_every_argument_and_result():
    sample = Path(__file__).with_name("typed_usage.py")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", sample]
    checked = subprocess.run(command, cwd=sample.parents[2], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_a_conversation_is_compressed_rewound_and_forked(session):
    session.append(*talk(20))
    checkpoint = session.compress()
    assert len(session.prepare().messages) < 40

    session.rewind(checkpoint.before)
    rewind = session.rewind(undo=1)

    assert [message.payload for message in rewind.abandoned()] == talk(20)[-2:]
    assert session.events()[-1] == rewind
    assert session.events()[-1].abandoned() == rewind.abandoned()
    assert isinstance(rewind, sessions.Rewind)
    assert session.fork().context().messages == talk(19)


def test_a_scoped_view_blocks_too_and_errors_keep_their_type(store):
    store.scoped("a").new_session("chat", user_id="ada").append(user("Hello"))

    assert store.scoped("a").session("chat").user_id == "ada"
    with pytest.raises(SessionNotFound):
        store.scoped("b").session("chat")


def test_a_view_joins_a_transaction_that_is_driven_with_run(target, store, session):
    url = target.replace("sqlite:", "sqlite+aiosqlite:").replace("ql:", "ql+asyncpg:")
    engine = create_async_engine(url)
    connection = blocking.run(engine.connect().start())
    inside = store.using(connection).session("chat")

    inside.append(user("Dropped"))
    blocking.run(connection.rollback())
    inside.append(user("Kept"))
    blocking.run(connection.commit())
    blocking.run(connection.close())
    blocking.run(engine.dispose())

    assert session.context().messages == [user("Kept")]


def test_a_closed_store_opens_again(store, session):
    session.append(user("Hello"))
    store.close()
    assert session.context().messages == [user("Hello")]


async def test_calls_work_inside_a_running_loop_and_beside_async_ones(store, session):
    session.append(user("Blocking"))
    await session.aio.append(user("Awaited"))
    assert session.context().messages == [user("Blocking"), user("Awaited")]
    await store.aio.close()


def test_callbacks_see_the_callers_context_variables(store):
    request, seen = ContextVar("request"), []
    settings = Compression(threshold=10, on_compress=lambda _: seen.append(request.get()))
    request.set("r-1")
    store.new_session(compression=settings).append(*talk(20))
    assert seen == ["r-1"]


def test_a_compressor_that_compresses_its_own_session_does_not_wait_for_itself(store):
    inner = []

    def compressor(*_, **__):
        inner.append(session.prepare(budget=200).fits)
        inner.append(session.compress(sessions.Truncate()))
        return "They talked about parcels."

    session = store.new_session(compression=Compression(compressor=compressor, timeout=10))
    session.append(*talk(20))
    assert session.compress() is None  # the inner one overtook it
    assert inner == [True, *session.checkpoints()]
