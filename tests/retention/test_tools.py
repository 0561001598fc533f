"""What KeyFacts keeps of tool calls and their results."""

import re

import pytest

from devkit.build import tool
from sessions import Compression, Summary
from tests.retention.talk import assistant, chatter, line_with, shop, summary_of, user

ORDER = {
    "status": "packed",
    "items": [
        {"sku": "KT-20481", "name": "Kettle", "arrives": "2025-03-14"},
        {"sku": "MG-77120", "name": "Mug", "arrives": "2025-03-14"},
    ],
}
LINE = (
    "get_order(48213) → status=packed; items=[KT-20481 Kettle 2025-03-14 | MG-77120 Mug 2025-03-14]"
)


@pytest.mark.parametrize("result", [ORDER, str(ORDER)], ids=["JSON", "repr"])
async def test_values_stand_under_their_keys_and_their_call(store, result):
    assert await summary_of(store, tool("get_order", result, order_id="48213")) == f"- #2 {LINE}"


async def test_a_table_comes_through_later_rounds_unchanged(store):
    session = await store.new_session()
    await session.append(user("Where is my order?"), *tool("get_order", ORDER, order_id="48213"))
    for _ in range(4):
        await session.append(*[user("Thanks."), assistant("You are welcome.")] * 60)
        checkpoint = await session.compress(Summary())
        assert f"- #3 {LINE}" in checkpoint.summary.splitlines()


async def test_a_list_that_was_shortened_says_so(store):
    seats = {"seats": [f"SEAT{number}" for number in range(100, 130)]}
    assert (await summary_of(store, tool("free_seats", seats), 60)).endswith(" …")
    assert (await summary_of(store, tool("free_seats", seats), 600)).endswith("SEAT129]")


async def test_the_row_that_the_user_describes_is_kept_with_its_description(store):
    colours = ["black", "white", "green", "navy", "olive", "cream", "amber", "coral"]
    rows = [
        {"item_id": f"{7_000_000 + 31 * at}{len(size)}", "options": {"colour": c, "size": size}}
        for at, c in enumerate(colours)
        for size in ("small", "medium")
    ]
    talk = [*tool("variants", rows), user("The olive one in medium, please.")]
    assert "70001246 olive medium" in await summary_of(store, talk, 60)


@pytest.mark.parametrize("max_tokens", range(50, 150, 20))
async def test_a_call_that_failed_is_never_shown_as_done(store, max_tokens):
    talk = [*tool("cancel_order", "Error: already shipped", order_id="48213"), *chatter(20)]
    assert "Error: already shipped" in line_with("48213", await summary_of(store, talk, max_tokens))


async def test_a_coding_agent_keeps_its_paths_and_diagnosis_rather_than_the_code_it_read(store):
    paths = [f"/srv/shop/billing/{name}.py" for name in ("tax", "invoice", "refund", "ledger")]
    talk = [user("Totals are off by a cent. Do not change the public API.")]
    for path in paths:
        code = (f"{n:6}\t    total = item.price * rate_{n % 9} + self.fee" for n in range(1, 300))
        talk += tool("editor", "\n".join(code), command="view", path=path)
    diagnosis = "The bug is that tax is rounded for each line."
    talk += [assistant(diagnosis), *tool("bash", "FAILED test_rounding", command="pytest")]

    summary = await summary_of(store, talk, 170)

    for kept in (*paths, diagnosis, "Do not change the public API", "FAILED test_rounding"):
        assert kept in summary


async def test_the_default_strategy_leaves_a_recent_listing_whole(store):
    listing = "\n".join(f"src/module_{number}/handlers.py" for number in range(120))
    session = await store.new_session(compression=Compression(max_tokens=8_000))
    old = tool("read", "A line of an old file.\n" * 1_200, path="notes.txt")
    await session.append(user("Tidy up."), *old, *tool("ls", listing), assistant("I see."))

    context = await session.context()
    assert [item.clipped for item in context.items] == [False, False, True, False, False, False]


async def test_an_exchange_keeps_the_names_of_items_beside_their_ids(store):
    talk = shop(1)
    summary = await summary_of(store, talk[:-2], 500)
    assert "exchange the Tent and the Kettle" in summary
    assert re.search(r"Tent product_id=\d+ item_id=\d+", summary)


async def test_lookups_with_names_that_are_not_english_do_not_crowd_out_records(store):
    talk = [user("Kijk mijn bestellingen na.")]
    for number in range(3):
        order = {"id": f"NL70{number}XK", "bedrag": 41 + number, "status": "verzonden"}
        talk += tool("bestelling_ophalen", order, id=order["id"])
    for day in range(12):
        talk += tool("weerbericht", f"Dag {day}: zonnig, zacht en droog. " * 5, dag=day)

    summary = await summary_of(store, talk, 250)

    assert all(f"bedrag={amount}" in summary for amount in (41, 42, 43))


async def test_an_assent_keeps_what_was_agreed_to(store):
    talk = [user("Upgrade my seat."), *tool("get_fare", "Listed.", cabin="business")]
    talk += [assistant("That would be 900 more. Agreed?"), user("Yes.")]
    for number in range(12):
        talk += tool("update_note", {"id": f"NT40{number}Q", "state": "saved"}, id=f"NT40{number}Q")

    assert "That would be 900 more. Agreed?" in await summary_of(store, talk, 120)
