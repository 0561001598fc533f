"""The report as the answer to "why did it forget?", in a real browser."""

import shutil

import pytest
from openai import AsyncOpenAI
from playwright.sync_api import expect

from sessions import Compression, OpenAICompressor, Truncate
from sessions.cli import sample
from tests.cli.histories import trip, user
from tests.support.provider import Provider

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="apt-get install chromium")

REPLY = {"role": "assistant", "content": "Noted."}


def test_the_figures_are_those_of_stats_and_log(cli, library, opened):
    async def billed(store):
        session = await store.new_session("s", compression=Compression(max_tokens=700))
        await session.append({"role": "system", "content": "Follow the policy. " * 300})
        for message in sample.MESSAGES[1:]:
            await session.append(message)
        await session.append(REPLY, usage={"prompt_tokens": 4_000})

    library(billed)
    stats, events = cli("stats", "s", "--json").json, cli("log", "s", "--json").json
    now, whole = f"{stats['compressed_tokens']:,}", f"{stats['original_tokens']:,}"
    page = opened("s", f"#context/{len(events)}")
    figures = page.locator("dd").all_inner_texts()
    assert figures[2:] == [now, whole, f"{1 - stats['compression_ratio']:.0%}"]
    assert f"{now} tokens, of {whole} uncompressed" in page.locator("#readout").inner_text()
    assert page.locator("#chosen option").all_text_contents() == [
        f"#{each['seq']} · {each['tokens_before']:,} → {each['tokens_after']:,} tokens"
        for each in events
        if each["kind"] == "checkpoint"
    ]


def test_a_recorded_request_is_shown_as_sent_and_any_other_is_called_rebuilt(library, opened):
    async def budgeted(store):
        session = await trip(store)
        context = await session.context(budget=300, system_prompt="Today is Monday.")
        return await session.append(REPLY, context=context), len(context.messages)

    seq, count = library(budgeted)
    page = opened("trip", f"#context/{seq}")
    shown = page.locator("#context")
    expect(shown).to_contain_text(f"Recorded: what the model saw for reply #{seq}")
    assert page.locator("#shown article").count() == count
    assert "Today is Monday." in shown.inner_text() and "peanuts" not in shown.inner_text()
    page.fill("#seq", "6")  # a call, whose result is the next event
    page.press("#seq", "Enter")
    expect(shown).to_contain_text("Rebuilt from the log")
    assert "No result had arrived" in shown.inner_text() and "interrupted" not in shown.inner_text()


def test_a_checkpoint_that_a_redaction_erased_is_mentioned(library, opened):
    async def redacted(store):
        session = await trip(store)
        await session.compress()
        await session.redact(4)

    library(redacted)
    note = opened("trip", "#checkpoints/1").locator("#no-checkpoints")
    expect(note).to_contain_text("A redaction erased 1 checkpoint")


@pytest.mark.parametrize("is_recorded", [True, False])
def test_search_finds_folded_text_behind_a_models_summary_and_answers_as_why(
    cli, library, opened, is_recorded
):
    async def summarised(store):
        with Provider() as provider:
            provider.script += ["## Plan\nThe team goes to **Lisbon**.\n- A hotel is booked."] * 9
            url = provider.environment["OPENAI_BASE_URL"]
            async with AsyncOpenAI(base_url=url, api_key="none") as client:
                settings = Compression(compressor=OpenAICompressor(client, "local"))
                session = await store.new_session("s", compression=settings)
                await session.append(user("We talked.\n" * 30 + "My otter is called Quill."))
                await session.append(*sample.MESSAGES[2:])
                await session.compress()
        await session.append(user("What is my otter called?"))
        context = await session.prepare()
        return await session.append(REPLY, context=context if is_recorded else None)

    reply = library(summarised)
    [said] = cli("why", "s", "called quill", "--json").json["said"]
    page = opened("s")
    expect(page.locator("#summary")).to_contain_text("The team goes to **Lisbon**.")
    page.get_by_role("tab", name="Search").click()
    page.fill("#query", "CALLED quill")
    fate = page.locator("#found .fate")
    expect(fate).to_have_text(f"{said['explanation']} Memory quoted it for 1 reply: #{reply}.")
    fate.get_by_role("link", name=f"#{reply}").click()
    page.locator(".marked summary").click()
    expect(page.locator(".marked .quoted")).to_contain_text("Quill")


def test_a_branch_can_be_read_and_back_and_tabs_keep_the_place(library, opened):
    async def branched(store):
        session = await trip(store)
        await session.compress()
        await session.append(user("A wrong turn."), REPLY)
        await session.rewind(undo=1)
        await session.append(user("A better turn."))

    library(branched)
    page = opened("trip", "#context/30")
    page.get_by_role("tab", name="Checkpoints").click()
    page.get_by_role("tab", name="Branches").click()
    page.get_by_role("link", name="Read this branch").nth(1).click()
    expect(page.locator("#branch .marked")).to_contain_text("A wrong turn.")
    text = page.locator("#branch").inner_text()
    assert "peanuts" in text and "A better turn." not in text
    for tab in ("Branches", "Checkpoints", "Context"):
        page.go_back()
        expect(page.get_by_role("tab", selected=True)).to_have_text(tab)
    page.get_by_role("tab", name="Checkpoints").click()
    page.get_by_role("tab", name="Context").click()
    expect(page.locator("#seq")).to_have_value("30")
    page.locator("#shown").get_by_role("link", name="#4", exact=True).click()
    expect(page.locator("#branch .marked")).to_contain_text("peanuts")


def test_speakers_and_calls_are_named_truncation_drops_and_fingers_have_room(library, opened):
    async def truncated(store):
        session = await store.new_session("s")
        await session.append({**user("Hello."), "name": "Priya"}, *sample.MESSAGES[2:])
        await session.compress(Truncate())

    library(truncated)
    page = opened("s", viewport={"width": 360, "height": 700}, has_touch=True)
    called = sample.MESSAGES[5]["tool_calls"][0]["function"]["name"]
    heads = " ".join(page.locator("#replaced .head").all_text_contents())
    assert "Priya" in heads and f"result of {called} #5" in heads
    assert page.locator("#replaced-title").inner_text().startswith("Dropped")
    for tab in page.get_by_role("tab").all():
        tab.click()
        sizes = page.locator("a:visible, button:visible, select:visible").evaluate_all(
            "all => all.map(each => Math.min(each.offsetWidth, each.offsetHeight))"
        )
        assert min(sizes) >= 44
