from datetime import UTC, datetime, timedelta

import pytest

from devkit import encrypting
from devkit.build import assistant, calls, user
from sessions import (
    Conflict,
    EventNotFound,
    InvalidArgument,
    SessionHasForks,
    SessionNotFound,
    Store,
)
from tests.erasure.secret import SECRET, check_gone, reading
from tests.production.tools import every_row, every_table, sql
from tests.support.chat import small_talk, texts


async def check_empty(engine, request, *, user_is_deleted=False):
    """On a cluster, an owner's wrapped key stays until `delete_user()`."""
    is_cluster = request.node.callspec.params["target"] == "citus"
    keeps_keys = is_cluster and encrypting.default_key() and not user_is_deleted
    filled = {name for name, rows in (await every_table(engine)).items() if rows}
    assert filled == ({"sessions_keys"} if keeps_keys else set())


async def test_a_deleted_session_is_gone_for_its_open_handles_and_its_id_is_free(
    session, store, target, engine
):
    await session.update_metadata({"title": SECRET})
    await session.update_metadata({"note": SECRET}, seq=3)
    await session.update_state({"card": SECRET})
    async with Store(target) as other:
        stale = await other.session("chat")
        await stale.context()

        await store.delete_session("chat")

        reborn = await store.new_session("chat")
        for handle in (session, stale):
            for call in (handle.context, handle.history, handle.state, handle.fork, handle.info):
                with pytest.raises(SessionNotFound):
                    await call()
            with pytest.raises(SessionNotFound):
                await handle.append(user("Too late."))
    assert await reborn.history() == []
    await check_gone(engine)


async def test_a_session_with_forks_is_deleted_only_with_them(session, store, engine, request):
    await (await session.fork()).fork()
    with pytest.raises(SessionHasForks, match="forks=True"):
        await store.delete_session("chat")
    assert len(await store.list_sessions()) == 3

    await store.delete_session("chat", forks=True)

    await check_empty(engine, request)


async def test_deleting_a_fork_leaves_its_parent_whole(session, store):
    before = await texts(session)
    await store.delete_session((await session.fork()).id)
    assert await texts(session) == before


async def test_a_rollover_outlives_its_source_without_its_text(session, store, engine):
    await session.append(user(SECRET), assistant("Noted."))
    rolled = await session.rollover()
    await rolled.append(user("My own words."))
    again = await rolled.rollover()

    await store.delete_session("chat", forks=True)

    await check_gone(engine, rolled, again)
    assert set(await texts(rolled)) == {"Be brief.", "[erased]", "My own words."}


async def test_delete_user_takes_all_of_one_users_sessions_and_no_others(session, store, engine):
    await (await session.rollover()).fork()
    await session.fork()
    others = [await store.new_session(user_id="bob"), await store.new_session()]

    assert await store.delete_user("ann") == 4

    assert {info.id for info in await store.list_sessions()} == {each.id for each in others}
    await check_gone(engine)
    assert await store.delete_user("ann") == 0


async def test_prune_takes_idle_sessions_but_none_that_a_live_one_needs(session, store, engine):
    fork, rolled = await session.fork(id="fork"), await session.rollover(id="rolled")
    await (await store.new_session("idle")).fork(id="idle fork")
    cutoff = datetime.now(UTC)
    for each in (fork, rolled):
        await each.append(user("Still here."))

    assert await store.prune(older_than=timedelta(days=1)) == 0
    assert await store.prune(older_than=cutoff) == 2
    assert {info.id for info in await store.list_sessions()} == {"chat", "fork", "rolled"}
    assert await store.prune(older_than=timedelta(0)) == 3
    await check_gone(engine)


async def test_a_session_with_a_rollover_is_not_deleted_unasked(session, store):
    rolled = await session.rollover()
    before = await rolled.context()
    with pytest.raises(SessionHasForks, match='forks="keep"'):
        await store.delete_session("chat")
    with pytest.raises(InvalidArgument, match="'all'"):
        await store.delete_session("chat", forks="all")
    assert await rolled.context() == before


async def test_a_fork_keeps_what_it_shows_of_a_deleted_session_and_no_more(session, store, engine):
    await session.update_state({"seat": "4A"})
    near, far = await session.fork(1, id="near"), await session.fork(id="far")
    late = await session.append(user("Said after the forks."))
    await session.update_metadata({"note": "Noted after the forks."}, seq=late)
    await session.update_metadata({"title": "Titled after the forks."})
    before = await far.context(), await far.state(), (await far.export())[1:]

    await store.delete_session("chat", forks="keep")

    assert "after the forks" not in await every_row(engine)
    far = await store.session("far")
    assert (await far.context(), await far.state(), (await far.export())[1:]) == before
    listed = {(info.id, info.forked_from) for info in await store.list_sessions(user_id="ann")}
    assert listed == {("near", None), ("far", None)}
    for call in (session.info, session.context, lambda: session.history(limit=1), session.fork):
        with pytest.raises(SessionNotFound):
            await call()
    assert await (await store.new_session("chat")).history() == []

    await store.delete_session("far")
    await check_gone(engine, near)
    assert await texts(near) == ["Be brief."]
    await store.delete_session("near")
    assert "Be brief." not in await every_row(engine)


@pytest.mark.parametrize("heir", ["fork", "rollover"])
@pytest.mark.parametrize("end", ["redact", "delete_session", "delete_user", "prune"])
async def test_what_was_kept_stays_within_reach_of_every_erasure(
    session, store, engine, request, heir, end
):
    await session.compress()
    middle = await getattr(session, heir)(id="middle")
    last = await getattr(middle, heir)(id="last")
    for id in ("chat", "middle"):
        await store.delete_session(id, forks="keep")
    assert SECRET in (await last.context()).summary

    if end == "redact":
        for message in await last.find(SECRET):
            await last.redact(message.seq)
        await check_gone(engine, last)
        return
    if end == "delete_session":
        await store.delete_session("last")
    elif end == "delete_user":
        assert await store.delete_user("ann") == 1
    else:
        assert await store.prune(older_than=timedelta(0)) == 1
    await check_empty(engine, request, user_is_deleted=end == "delete_user")


@pytest.mark.parametrize("heir", ["fork", "rollover"])
async def test_a_deleted_middle_session_still_protects_those_on_both_sides(
    session, store, engine, heir
):
    last = await getattr(await getattr(session, heir)(id="middle"), heir)()
    await store.delete_session("middle", forks="keep")
    cutoff = datetime.now(UTC)
    await last.append(user("Still here."))

    with pytest.raises(SessionHasForks):
        await store.delete_session("chat")
    assert await store.prune(older_than=cutoff) == 0
    await store.delete_session("chat", forks=True)

    await check_gone(engine, *([last] if heir == "rollover" else []))


async def test_clearing_erases_the_log_and_keeps_the_session(session, store, target, engine):
    await session.update_metadata({"plan": "pro", "_derived": SECRET})
    await session.update_state({"card": SECRET})
    await session.compress()
    async with Store(target) as other:
        elsewhere = await other.session("chat")
        await elsewhere.context()
        for _ in range(2):
            await session.clear()

        await check_gone(engine, session, elsewhere)
        assert await elsewhere.events() == []
        assert await elsewhere.append(user("Hello again.")) == 1
    info = await session.info()
    assert (info.user_id, info.metadata, await session.state()) == ("ann", {"plan": "pro"}, {})
    assert await texts(session) == ["Hello again."]


async def test_clearing_leaves_a_sessions_parent_and_forks_whole(session, store, engine):
    middle = await session.fork()
    last, before = await middle.fork(), await texts(session)

    await middle.clear()

    assert await middle.events() == []
    assert await texts(session) == await texts(last) == before
    await session.clear()
    await last.clear()
    await check_gone(engine, session, middle, last)


async def test_a_call_that_follows_a_clearing_keeps_all_its_arguments(session, store):
    await (await store.session("chat")).clear()
    tools = [{"type": "function", "function": {"name": "look"}}]
    assert (await session.context(tools=iter(tools))).request()["tools"] == tools


async def test_a_quotation_from_before_a_clearing_is_stored_erased(session, engine):
    quotation = await session.run_tool(reading(2))
    await session.clear()
    await session.append(*small_talk(3))
    await session.append(user("What was it?"), *calls("c"), quotation)
    await check_gone(engine, session)


async def test_a_seq_from_before_a_clearing_never_names_a_newer_event(session, store):
    calls = [
        lambda handle: handle.redact(1),
        lambda handle: handle.rewind(0),
        lambda handle: handle.update_metadata({"note": SECRET}, seq=1),
        lambda handle: handle.append(user(SECRET), sources=[1]),
        lambda handle: handle.append(user(SECRET), expect=1),
    ]
    handles = [await store.session("chat") for _ in calls]
    await session.clear()
    await session.append(user("Innocent."))

    for call, handle in zip(calls, handles, strict=True):
        with pytest.raises((EventNotFound, Conflict)):
            await call(handle)
        assert [(m.text, m.metadata) for m in await handle.history()] == [("Innocent.", {})]


@pytest.mark.parametrize("order", [("chat", "fork"), ("fork", "chat")])
@pytest.mark.plain
async def test_a_rollover_stays_whole_in_whichever_order_its_past_is_kept(
    session, store, engine, order
):
    await sql(engine, """UPDATE sessions_sessions SET state = '{"first":"state"}'""")
    fork = await session.fork(id="fork")
    await fork.update_state(remove=["first"])
    await fork.compress()
    rolled = await fork.rollover()
    before = await rolled.context()

    for id in order:
        await store.delete_session(id, forks="keep")

    assert await rolled.context() == before and SECRET in before.summary
    assert '"first"' not in await every_row(engine)


async def test_a_recorded_prompt_goes_with_the_last_reply_that_a_session_shows(store, engine):
    session = await store.new_session("chat")
    for _ in range(2):
        await session.append(user("Hi"))
        await session.append(assistant("Yes"), context=await session.prepare(system_prompt=SECRET))
    fork = await session.fork(2)
    await fork.redact(2)
    assert (await session.sent(4)).system_prompt == SECRET

    await store.delete_session("chat", forks="keep")

    await check_gone(engine, fork)
