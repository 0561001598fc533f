"""Looking models up, and the budget that follows."""

import json
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

from devkit.build import turns, user
from sessions import Compression, InvalidArgument, Model, compile_budget, models


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("gpt-5", 272_000),
        ("GPT-5-2025-08-07", 272_000),
        ("openai:gpt-5-mini", 272_000),
        ("openai-responses:gpt-5", 272_000),
        ("azure/gpt-5-pro", 272_000),
        ("gpt-5.4", 922_000),
        ("gpt-4o", 128_000),
        ("ft:gpt-4o-mini-2024-07-18:acme::x1", 128_000),
        ("claude-sonnet-4-5", 200_000),
        ("openrouter/anthropic/claude-sonnet-4.5", 200_000),
        ("claude-sonnet-4-0", 200_000),
        ("bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("google-gla:gemini-2.5-flash", 1_048_576),
        ("claude-opus-5-6", 1_000_000),  # only genai-prices has it
    ],
)
async def test_with_no_budget_the_models_input_limit_is_the_budget(holding, name, limit):
    context = await (await holding([user("Hi")])).prepare(model=name, reserve_for_output=1_000)

    assert (context.model, context.tokens.budget) == (name, limit - 1_000)
    assert Compression.for_model(name).max_tokens == int(0.8 * limit)


def test_for_model_is_below_the_input_limit_of_every_model_in_the_table():
    table = json.loads(Path(models.__file__).with_name("table.json").read_text())["models"]

    assert len(table) > 2_000
    for name, (limit, *_) in table.items():
        if re.search(r"\bgpt-5(\.[1-3])?(-|$)", name):
            limit = min(limit, 272_000)
        if "claude" not in name or not re.search(
            r"\d\.\d", name
        ):  # those go by Anthropic's spelling
            assert Compression.for_model(name).max_tokens < limit, name


async def test_a_budget_binds_only_up_to_the_input_limit(holding):
    session = await holding([user("Hi")])

    async def budget(**options):
        return (await session.context(**options)).tokens.budget

    assert await budget(model="gpt-5", budget=9_000) == 9_000
    assert await budget(model="gpt-5", budget=400_000, reserve_for_output=28_000) == 272_000
    assert await budget(model=Model("gpt-5", input_tokens=500_000)) == 500_000
    assert await budget(model=Model("gpt-5", sets_budget=False)) is None


async def test_an_unknown_name_needs_a_budget_or_a_model(holding):
    session = await holding(turns(40))

    with pytest.raises(InvalidArgument, match=r"'our-own'.*budget=.*Model\("):
        await session.prepare(model="our-own")
    assert (await session.context(model="our-own", budget=100)).omitted
    assert (await session.context(model=Model("our-own", input_tokens=100))).omitted
    assert not (await session.context(model=Model("our-own", sets_budget=False))).omitted


async def test_compile_budget_takes_a_model_in_place_of_a_budget():
    compiled = await compile_budget(turns(40), model=Model("our-own", input_tokens=100))

    assert compiled.fits and compiled.omitted and compiled.tokens.budget == 100
    assert not (await compile_budget(turns(40), model=Model("x", sets_budget=False))).omitted
    with pytest.raises(InvalidArgument, match="a budget, or a model"):
        await compile_budget(turns(1))


@pytest.mark.parametrize(
    "options", [{"input_tokens": 0}, {"images": "no"}, {"system": "first"}, {"max_images": 1.5}]
)
def test_a_model_refuses_a_value_that_cannot_work(options):
    with pytest.raises(InvalidArgument, match=next(iter(options))):
        Model("ours", **options)


def test_no_table_is_read_until_a_model_is_named():
    program = """
import asyncio, sys
from sessions import Store
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
async def main():
    async with Store(":memory:") as store:
        session = await store.new_session()
        await session.append({"role": "user", "content": "Hi"})
        await session.prepare(budget=100)
        assert not any("table.json" in path for path in opened)
        await session.prepare(model="gpt-5")
        assert any("table.json" in path for path in opened) and "genai_prices" not in sys.modules
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_script_reads_the_installed_litellms_table():
    from scripts.update_model_table import table_of

    path = distribution("litellm").locate_file(
        "litellm/model_prices_and_context_window_backup.json"
    )
    table = table_of(json.loads(Path(path).read_text(encoding="utf-8")))

    assert table["gpt-4o"][:2] == [128_000, "image"] and table["o3-mini"] == [200_000]
