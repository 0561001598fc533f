import json
import re

import pytest

from devkit import data
from sessions import Store
from sessions.report import render
from tests.cli.histories import eventful


async def check_every_point(session, every=1):
    page = await render(session)
    found = json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])
    for seq, event in list(enumerate(found["events"], 1))[::every]:
        items, link = [], event["link"]
        while link >= 0:
            link, _, own = found["links"][link]
            items[:0] = [(at, tokens, bool(clipped)) for at, _, _, tokens, clipped in own]
        context = await session.context(at=seq)
        assert event["tokens"] == context.tokens.total
        assert sorted(items[len(items) - len(context.items) :], key=str) == sorted(
            map(tuple, context.items), key=str
        )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("format", data.FORMATS)
async def test_the_report_holds_the_librarys_own_context_at_every_point(format, seed):
    async with Store(":memory:") as store:
        await check_every_point(await eventful(store, seed, format))


async def test_the_report_agrees_with_the_library_on_a_long_coding_session(dataset):
    async with Store(":memory:") as store:
        session = await store.new_session(format="anthropic")
        for number, (message, usage) in enumerate(dataset.coding()):
            await session.append(message, usage=usage)
            if number % 200 == 199:
                await session.compress()
        await check_every_point(session, every=13)


@pytest.mark.parametrize("model", ["gemini-2.5-pro", "gemma-3-27b-it"])
def test_a_recorded_system_prompt_is_shown_once_even_with_no_system_role(library, model):
    async def answered(store):
        session = await store.new_session("s", format="gemini")
        await session.append({"role": "user", "parts": [{"text": "Hello."}]})
        context = await session.prepare(model=model, system_prompt="Speak like a pirate.")
        await session.append({"role": "model", "parts": [{"text": "Arr."}]}, context=context)
        return await render(session)

    assert library(answered).count("Speak like a pirate.") == 1
