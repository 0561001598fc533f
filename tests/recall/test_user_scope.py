"""Search and memory across all of a user's sessions."""

import re

import pytest

from devkit.build import assistant, system, tool, user
from sessions import InvalidArgument, Memory, Store
from tests.recall.support import FACT, QUESTION, asked, chatter, sent, texts
from tests.recall.test_recall_tools import calling

EVERYWHERE = Memory(scope="user")


async def chat(store, id, *messages, user_id="ann", **options):
    session = await store.new_session(id, user_id=user_id, memory=EVERYWHERE, **options)
    if messages:
        await session.append(*messages)
    return session


async def places(store, query, **options):
    hits = await store.search(query, user_id="ann", literal=True, limit=100, **options)
    return sorted((hit.session_id, hit.message.seq) for hit in hits)


async def test_a_search_covers_one_owners_sessions_in_one_namespace(store):
    await chat(store, "a", user(FACT), agent_id="travel")
    await chat(store, "b", user("Hello."), assistant("A lockbox is a small safe."))
    await chat(store, "bobs", user(FACT), user_id="bob")
    await chat(store, "nobodys", user(FACT), user_id=None)
    await chat(store.scoped("tenant"), "tenants", user(FACT))

    assert await places(store, "lockbox") == [("a", 1), ("b", 2)]
    assert await places(store, "lockbox", agent_id="travel") == [("a", 1)]
    assert await places(store.scoped("tenant"), "lockbox") == [("tenants", 1)]
    assert texts(await store.search(QUESTION, user_id="ann"))[0] == FACT
    assert await store.search("lockbox", user_id="carol") == []
    with pytest.raises(InvalidArgument):
        await store.search("lockbox", user_id=None)


async def test_a_match_does_not_spread_into_another_session(store):
    for id, said in (("before", "Hello."), ("match", FACT), ("after", "Hello.")):
        await chat(store, id, user(said))

    assert texts(await store.search("lockbox", user_id="ann")) == [FACT]


async def test_a_message_that_forks_share_appears_once_while_any_of_them_shows_it(store):
    first = await chat(store, "first", user("Hello."), user(FACT))
    second = await first.fork(id="second")
    await second.append(user("The lockbox is green."))
    await second.fork(id="third")
    await second.update_metadata({"starred": True}, seq=2)
    assert await places(store, "lockbox") == [("first", 2), ("second", 3)]

    await first.rewind(1)
    assert await places(store, "lockbox") == [("second", 2), ("second", 3)]
    assert (await store.search("4821", user_id="ann"))[0].message.metadata == {"starred": True}
    await store.delete_session("second", forks="keep")
    assert await places(store, "lockbox") == [("third", 2), ("third", 3)]
    await (await store.session("third")).rewind(1)
    assert await places(store, "lockbox") == []


async def test_a_search_sees_what_another_process_has_just_changed(store, target):
    await chat(store, "a", user("Hello."))
    assert await places(store, "lockbox") == []

    async with Store(target) as other:
        session = await other.session("a")
        await session.append(user(FACT))
        assert await places(store, "lockbox") == [("a", 2)]
        await session.redact(2)
        assert await places(store, "lockbox") == []


async def test_a_new_session_quotes_only_what_was_said_and_shows_no_seqs(store):
    long = assistant("The lockbox manual says this. " * 900)
    said = system("The lockbox is secret."), user(FACT), *tool("lockbox", "lockbox 7733-Z"), long
    await chat(store, "old", *said)

    context = await asked(await chat(store, "new"))

    assert {(hit.session_id, hit.message.seq) for hit in context.recalled} == {
        ("old", 2),
        ("old", 5),
    }
    assert "another conversation" in context.quotation and "seq" not in context.quotation


async def test_memory_keeps_to_the_owner_the_agent_the_namespace_and_other_families(store):
    await chat(store, "bobs", user(FACT), user_id="bob")
    await chat(store, "agents", user(FACT), agent_id="other")
    await chat(store, "nobodys", user(FACT), user_id=None)
    await chat(store.scoped("tenant"), "tenants", user(FACT))
    parent = await chat(store, "parent", user("Hello."))
    own, sibling = await parent.fork(), await parent.fork()
    await parent.append(user(FACT))
    await sibling.append(user(FACT))

    assert not (await asked(own)).recalled
    assert not (await asked(await chat(store, "ownerless", user_id=None))).recalled
    assert not (await asked(await store.new_session(user_id="ann"))).recalled
    assert FACT in texts((await asked(await chat(store, "new"))).recalled)


async def test_a_correction_in_a_later_session_comes_with_what_it_corrects(store):
    await chat(store, "old", user("My flight is HAT136."), *chatter(6))
    await chat(store, "newer", *chatter(6), user("Scrap HAT136, I'm on BAW200."))

    assert "BAW200" in sent(await asked(await chat(store, "new"), "Which is my flight?"))


async def test_a_rollover_is_not_quoted_what_it_carried_over(store):
    rolled = await (await chat(store, "old", user(FACT), assistant("Noted."))).rollover()

    assert sent(await asked(rolled)).count("4821-K") == 1


TAKING_AWAY = {
    "redact": lambda store, old: old.redact(2),
    "rewind": lambda store, old: old.rewind(1),
    "clear": lambda store, old: old.clear(),
    "delete": lambda store, old: store.delete_session("old"),
}


@pytest.mark.parametrize("how", TAKING_AWAY)
async def test_what_another_process_takes_away_leaves_a_quotation_at_once(store, target, how):
    await chat(store, "old", user("Hello."), user(FACT))
    session = await chat(store, "new")
    context = await asked(session)
    reply = await session.append(assistant("I know."), context=context)
    assert "4821-K" in sent(await session.context())

    async with Store(target) as other:
        await TAKING_AWAY[how](other, await other.session("old"))

    for each in (await session.context(), await session.prepare(), await asked(session)):
        assert "4821-K" not in sent(each) + str(texts(each.recalled))
    assert ("4821-K" in sent(await session.sent(reply))) == (how == "rewind")


@pytest.mark.parametrize("how", ["redact", "delete"])
@pytest.mark.parametrize("is_stored_first", [True, False])
async def test_the_history_tool_reaches_other_sessions_and_erasure_follows(
    store, how, is_stored_first
):
    old = await chat(store, "old", user("Hello."), user(FACT), *tool("look", "lockbox 7733-Z"))
    call, reply = calling("openai", "search_history", {"query": "lockbox"})
    session = await chat(store, "new", user("Look it up."), reply)

    found = await session.run_tool(call)
    assert "4821-K" in found["content"]
    assert "7733-Z" not in found["content"]
    assert "seq" not in re.sub("#[a-z2-7]{16,24}", "", found["content"])  # its codes are random
    assert "4821-K" not in (await (await store.session("new")).run_tool(call))["content"]

    if is_stored_first:
        await session.append(found)
    await TAKING_AWAY[how](store, old)
    if not is_stored_first:
        await session.append(found)
    assert not await session.find("4821-K")


LITERAL = [
    "We run Kubernetes in Zürich.",
    "She was running late, and bought a book.",
    "See src/main.ts and getUserDetails, ticket12345.",
    "我想去故宫博物院看看。",
    "Plan C++ is HAT-136.",
]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *[(query, [0]) for query in ("k", "kube", "KUBERNET", "zurich kub", "run kube", "we")],
        *[(query, [1]) for query in ("runn", "runnin", "boug", "late book")],
        *[(query, [2]) for query in ("src/ma", "getuserd", "details", "ticket123", "12345")],
        *[(query, [3]) for query in ("故", "故宫博", "看")],
        *[(query, [4]) for query in ("c++", "hat13", "HAT-136")],
        ("run", [0, 1]),
        *[(query, []) for query in ("kube run", "bernetes", "buy", "books", "宫故", "?", "")],
    ],
)
async def test_a_literal_search_finds_only_what_holds_the_words(query, expected):
    async with Store(":memory:") as store:
        session = await chat(store, "chat", *map(user, LITERAL))

        assert {*texts(await session.search(query, literal=True))} == {LITERAL[n] for n in expected}


async def test_a_snippet_is_the_part_that_matched(store):
    padding = "Nothing much happened that day. " * 100
    await chat(store, "chat", user(f"{padding}Then Kübernetes fell over. {padding}"))

    for query, literal in (("kube", True), ("kubernetes falling", False)):
        [hit] = await store.search(query, user_id="ann", literal=literal)
        assert "Kübernetes fell" in hit.snippet and len(hit.snippet) <= 202
        assert "bernetes" not in repr(hit)


@pytest.mark.parametrize(
    ("said", "is_quoted"),
    [
        ("Suggest a birthday cake for Mia.", True),
        ("What cake would suit Mia on Sunday?", True),
        ("Suggest a birthday cake for Noah.", False),
    ],
)
async def test_a_short_request_brings_back_what_was_said_of_someone_it_names(
    store, said, is_quoted
):
    fact = "My daughter Mia is allergic to cashews."
    await chat(store, "earlier", *chatter(), user(fact))
    context = await (await chat(store, "new", user(said))).prepare()

    assert (fact in texts(context.recalled)) is is_quoted
