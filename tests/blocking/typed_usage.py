"""User code for mypy. Under --strict an ignore that is not needed is an error too."""

from typing import Any, assert_type

from sessions import Checkpoint, Compiled, Context, Message, SessionInfo
from sessions.blocking import Rewind, Session, Store, compile_budget

with Store("chat.db", pool_size=2) as store:
    session = store.scoped("tenant").session("chat", create=True, user_id="ada")
    assert_type(session, Session)
    assert_type(session.append({"role": "user", "content": "Hi"}, pin=True), int)
    assert_type(session.prepare(budget=1_000), Context)
    assert_type(session.compress(), Checkpoint | None)
    assert_type(session.rewind(undo=1), Rewind)
    assert_type(session.rewind(0).abandoned(), list[Message])
    assert_type(session.fork().rollover().state(), dict[str, Any])
    assert_type(store.list_sessions(limit=5), list[SessionInfo])
    assert_type(compile_budget([], budget=100), Compiled)

    Store("chat.db", pool_size="many")  # type: ignore[arg-type]
    session.prepare(budgit=1_000)  # type: ignore[call-arg]
    session.label(7)  # type: ignore[arg-type]
    store.new_session(format="cohere")  # type: ignore[arg-type]
    compile_budget([], budget="all")  # type: ignore[arg-type]
