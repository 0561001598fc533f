"""A summary gives the state of plans, records, files and errors, and not their history."""

import pytest

from devkit.build import assistant, tool, user
from sessions import Compression, Hierarchical, Summary
from tests.retention.talk import chatter, line_with, summary_of
from tests.retention.test_withdrawals import reads

STEPS = ["Parse the config", "Add the retry loop", "Fix the flaky test", "Write docs", "Release"]


def todo_list(done):
    rows = [
        {"id": str(at), "content": step, "status": "completed" if at < done else "pending"}
        for at, step in enumerate(STEPS)
    ]
    return tool("TodoWrite", "Todos have been modified.", todos=rows)


def todo_file(done):
    lines = [f"- [{'x' if at < done else ' '}] {step}" for at, step in enumerate(STEPS)]
    return tool("write", "Written.", path="notes/work.md", content="\n".join(lines))


def reservation(code, origin, cabin, status="confirmed"):
    return {
        "reservation_id": code,
        "user_id": "sofia_kim_7287",
        "origin": origin,
        "destination": "DEN",
        "cabin": cabin,
        "flights": [{"number": f"HAT{n}{code[-2:]}", "date": "2024-05-27"} for n in range(4)],
        "created_at": "2024-05-01T09:08:54",
        "notes": "none",
        "seat": "aisle",
        "status": status,
    }


@pytest.mark.parametrize(("plan", "done"), [(todo_list, "completed"), (todo_file, "[x]")])
async def test_the_newest_plan_stays_whole(store, plan, done):
    session = await store.new_session(compression=Compression(max_tokens=8_000))
    for message in [user("Ship it."), *plan(0), *reads(30), *plan(3), *reads(120)]:
        await session.append(message)

    summary = (await session.context()).summary

    assert [summary.count(step) for step in STEPS] == [1] * 5
    assert summary.count(done) == 3


@pytest.mark.parametrize("max_tokens", range(60, 500, 40))
async def test_a_record_keeps_what_tells_it_from_the_others(store, max_tokens):
    cities = ["MCO", "LAX", "IAH", "DFW", "LGA"]
    found = [reservation(f"RES10{at}", city, "economy") for at, city in enumerate(cities)]
    talk = [
        m for r in found for m in tool("get_reservation", r, reservation_id=r["reservation_id"])
    ]

    lines = (await summary_of(store, talk, max_tokens)).splitlines()

    assert len(lines) == 5 or max_tokens < 260
    for line in lines:
        assert all(field in line for field in ("origin=", "cabin=economy", "status=confirmed"))


async def test_a_changed_record_replaces_the_one_that_was_looked_up(store):
    before, after = (reservation("RES100", "MCO", "economy", s) for s in ("confirmed", "cancelled"))
    talk = [*tool("get_reservation", before, id="RES100"), *tool("cancel", after, id="RES100")]

    summary = await summary_of(store, talk)

    assert "status=cancelled" in summary and "confirmed" not in summary


async def test_a_looked_up_record_never_stays_without_a_later_change_to_it(store):
    talk = tool("get_reservation", reservation("RES100", "MCO", "economy"), id="RES100")
    talk += tool("cancel_reservation", "Done.", id="RES100")
    for max_tokens in range(10, 120, 5):
        summary = await summary_of(store, talk, max_tokens)
        assert "confirmed" not in summary or "cancel_reservation" in summary
    assert "confirmed" in summary


async def test_a_file_is_named_once_however_often_it_was_read_and_edited(store):
    path = "packages/shop/src/billing/tax.ts"
    visit = [*tool("read", "code", path=path), *tool("edit", "OK", path=path, old="a", new="b c")]

    assert await summary_of(store, visit * 5) == f"- #20 edit({path})"


async def test_an_error_stays_until_the_same_thing_succeeds(store):
    talk = [user("Fix it."), *tool("bash", "FAILED test_tax - KeyError", command="pytest -x")]
    talk += tool("bash", "tax.py", command="ls")
    assert "failed: FAILED test_tax" in await summary_of(store, talk)

    talk += tool("bash", "12 passed", command="pytest -q | tail -1")
    assert "test_tax" not in await summary_of(store, talk)


async def test_a_turns_closing_report_replaces_the_guesses_on_the_way(store):
    guess, result = tool("read", "code", path="src/cache.py")
    talk = [
        user("Why is it slow?"),
        guess | {"content": "The stale cache must be the cause."},
        result,
    ]
    assert "mid-task" in line_with("stale cache", await summary_of(store, talk))

    summary = await summary_of(store, [*talk, assistant("A missing index on orders caused it.")])
    assert "missing index" in summary and "stale cache" not in summary


async def test_a_coding_sessions_summary_has_every_request_and_only_whole_lines(store, dataset):
    compression = Compression(max_tokens=30_000)
    session = await store.new_session(format="anthropic", compression=compression)
    for message, _ in dataset.coding():
        await session.append(message)

    context = await session.context()

    for message in await session.history():
        is_short = message.role == "user" and 0 < len(message.text) < 200
        if is_short and "\n" not in message.text and message.seq not in context.originals:
            assert " ".join(message.text.split()) in context.summary
    replies = [point for point in context.key_points if " assistant: " in point]
    assert len(replies) > 10
    assert not [reply for reply in replies if reply.removesuffix(" …").endswith(":")]


@pytest.mark.parametrize(
    ("name", "arguments", "line"),
    [
        ("edit", {"file_path": "My Notes/a b.txt", "new": "x y"}, "edit('My Notes/a b.txt')"),
        ("search_and_replace", {"path": "Makefile", "new": "x"}, "search_and_replace('Makefile')"),
        ("apply_patch", {"input": "*** Begin\n*** Update File: a/b.py\n"}, "apply_patch(a/b.py)"),
    ],
)
async def test_a_changed_file_is_named_once_however_it_was_changed(store, name, arguments, line):
    session = await store.new_session(compression=Compression(max_tokens=1_500))
    for message in [user("Go."), *(tool(name, "OK", **arguments) + reads(5)) * 4, *reads(60)]:
        await session.append(message)

    summary = (await session.context()).summary

    assert summary.count(name) == 1 and line in summary


async def test_each_yes_stays_with_its_own_question(store):
    talk = [assistant("Shall I cancel it?"), user("Yes."), assistant("And rebook?"), user("Yes.")]

    assert (await summary_of(store, talk)).count("user: Yes.") == 2


async def test_the_same_exchange_over_and_over_does_not_push_out_earlier_words(store):
    loop = [assistant("Shall I plan this day?"), user("Not yet, show me the next.")] * 40

    assert "ZK4821" in await summary_of(store, [user("My booking is ZK4821."), *loop], 80)


async def test_a_summary_in_tiers_is_carried_on_by_another_strategy(store):
    session = await store.new_session(compression=Compression(max_tokens=8_000, enabled=False))
    await session.append(*chatter(150), user("The gate code is 7731."), *chatter(15, 150))
    assert "7731" in (await session.compress(Hierarchical())).summary.splitlines()[-1]
    await session.append(*chatter(100, 170))

    assert "7731" in (await session.compress(Summary())).summary
