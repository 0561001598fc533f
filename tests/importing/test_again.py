import pytest

from sessions import SessionExists
from tests.importing.exports import CLAUDE_CODE, chatgpt, node, said

OLD = {"a": node("root", "user", "My PIN is 4821."), "b": node("a", "assistant", "Noted.")}
NEW = {**OLD, "c": node("b", "user", "Thanks.")}


async def texts(store):
    return [text for _, text in await said(await store.session("c1"))]


async def test_a_newer_export_adds_only_what_is_new_and_keeps_a_checkpoint(store, saved):
    await store.import_history(saved([chatgpt("b", **OLD)]))
    await (await store.session("c1")).label("here")
    imported = await store.import_history(saved([chatgpt("c", **NEW), chatgpt("b", "c2", **OLD)]))
    assert imported.added == {"c1": 1, "c2": 2}
    kinds = [event.kind for event in await (await store.session("c1")).events()]
    assert kinds == ["message", "message", "label", "message"]


async def test_what_was_redacted_stays_erased(store, saved):
    await store.import_history(saved([chatgpt("b", **OLD)]))
    await (await store.session("c1")).redact(1)
    assert (await store.import_history(saved([chatgpt("c", **NEW)]))).added == {"c1": 1}
    assert "4821" not in str(await (await store.session("c1")).export())


async def test_someone_who_went_on_here_stays_on_their_branch(store, saved):
    await store.import_history(saved([chatgpt("b", **OLD)]))
    session = await store.session("c1")
    await session.append({"role": "user", "content": "Mine."})
    await store.import_history(saved([chatgpt("c", **NEW)]))
    assert (await texts(store))[1:] == ["Noted.", "Mine."] and await session.find("Thanks.")


async def test_a_transcript_that_is_imported_as_it_grows_ends_up_whole(store, saved):
    for end in range(2, len(CLAUDE_CODE) + 1):
        await store.import_history(saved(*CLAUDE_CODE[:end]))
    await store.import_history(saved(*CLAUDE_CODE), id="once")
    assert await said(await store.session("s")) == await said(await store.session("once"))


async def test_another_conversation_or_owner_under_the_same_id_is_refused(store, saved):
    await store.import_history(saved([chatgpt("b", **OLD)]), user_id="ann")
    with pytest.raises(SessionExists):
        await store.import_history(saved([chatgpt("b", "c0", **OLD), chatgpt("c", **NEW)]))
    await store.import_history(saved("role,text\nsystem,Hi\nuser,One", name="t.csv"))
    with pytest.raises(SessionExists):
        await store.import_history(saved("role,text\nsystem,Hi\nuser,Two", name="t.csv"))
    assert sorted(info.id for info in await store.list_sessions()) == ["c1", "t"]
