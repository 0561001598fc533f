import shutil

import pytest

from sessions import Compression
from sessions.cli import sample
from tests.cli.histories import HOSTILE, user

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="apt-get install chromium")


def seqs(page, within):
    found = page.locator(f"{within} article:not(.summary) .head > :nth-child(2)").all_inner_texts()
    return [int(each[1:]) for each in found if each.startswith("#")]


def test_a_summary_stands_beside_what_it_replaced_and_all_works_by_keyboard(library, opened):
    async def compressed(store):
        session = await store.new_session("trip", compression=Compression(max_tokens=800))
        for message in sample.MESSAGES:
            await session.append(message)
        await session.rewind(undo=1)
        first = (await session.checkpoints())[0]
        kept = {item.seq for item in (await session.context(at=first)).items}
        return first, sorted({*range(1, first.seq)} - kept), len(await session.checkpoints())

    first, replaced, checkpoints = library(compressed)
    page = opened("trip")
    assert page.locator("#chart .mark").count() == checkpoints > 1

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.id")

    assert press("Tab", "Tab", "Tab", "Tab", *["Enter"] * checkpoints) == "earlier"
    assert page.locator("#summary p").all_inner_texts() == first.key_points
    assert seqs(page, "#replaced") == replaced
    assert press("Shift+Tab", "Shift+Tab", "Home", "ArrowRight", "ArrowRight") == "point"
    assert page.locator("#shown .text").all_inner_texts() == [
        m["content"] for m in sample.MESSAGES[:2]
    ]
    assert press("Tab", "ArrowRight") == "tab-branches"
    assert "How much of the budget is left?" in page.locator("#tips .branch").nth(1).inner_text()
    page.get_by_role("link", name="See the context at").nth(1).press("Enter")
    page.wait_for_selector("#context:visible")
    assert "which leaves 1,420" in page.locator("#shown").inner_text()


def test_text_stays_text_on_a_dark_phone(library, opened):
    async def hostile(store):
        session = await store.new_session(HOSTILE, user_id=HOSTILE, agent_id="x" * 200)
        await session.append(*[user(f"{HOSTILE} <!-- {'w' * 300} {n}") for n in range(30)])
        await session.compress()
        await session.label(HOSTILE)

    library(hostile)
    page = opened(HOSTILE, viewport={"width": 360, "height": 700}, color_scheme="dark")
    for view in ("Checkpoints", "Context", "Branches"):
        page.get_by_role("tab", name=view).click()
        assert "</script><script>" in page.get_by_role("tabpanel").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert set(page.locator("body").inner_text()).isdisjoint("\x1b\x07\x9b\u202e")
    assert "\\u202e" in page.locator("h1").inner_text()
    assert "{{ 7*7 }}" in page.title() and page.locator("img").count() == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 23)"


def test_ten_thousand_messages_are_drawn_a_page_at_a_time(library, opened):
    async def long(store):
        await (await store.new_session("long")).append(*[user(f"No. {n}") for n in range(10_000)])

    library(long)
    page = opened("long", "#context/9000")
    assert seqs(page, "#shown") == [*range(1, 51), *range(8_951, 9_001)]
    page.locator("#shown .more").click()
    assert seqs(page, "#shown")[:150] == list(range(1, 151))
    assert page.locator("*").count() < 2_000


def test_an_empty_session_has_a_report(library, opened):
    library(lambda store: store.new_session("empty"))
    assert "empty here" in opened("empty").locator("#shown").inner_text()
