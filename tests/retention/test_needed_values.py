"""The default configuration keeps the values that later calls need."""

import pytest

from devkit.needed_values import Corpus, airline, chinese, coding, compressed, measure
from devkit.parallel import LANGUAGES
from devkit.parallel.scoring import scores
from sessions import Truncate
from tests.retention.talk import shop


@pytest.mark.parametrize("corpus", [airline, coding])
async def test_95_percent_of_needed_values_are_kept_in_conversations_with_tools(
    store, corpus, dataset
):
    made = []
    tally = await measure(store, corpus(dataset=dataset), compressed(on_compress=made.append))
    assert made and not any(checkpoint.fallback for checkpoint in made)
    assert tally.retention >= 0.95


async def test_95_percent_are_kept_in_a_shop_where_truncation_loses_many(store):
    corpus = Corpus("shop", [shop(seed) for seed in range(12)], 1_500)
    assert (await measure(store, corpus, compressed())).retention >= 0.95
    assert (await measure(store, corpus, compressed(strategy=Truncate()))).retention < 0.8


async def test_chinese_talk_keeps_more_of_its_figures_than_truncation_does(store, dataset):
    corpus = chinese(slice(5), dataset)
    truncated = await measure(store, corpus, compressed(strategy=Truncate()))
    assert (await measure(store, corpus, compressed())).retention > truncated.retention + 0.03


async def test_the_same_talk_keeps_about_as_much_in_chinese_as_in_english(store):
    english, chinese = [
        await scores(store, "development", each, compressed()) for each in LANGUAGES
    ]
    assert {title: kept for title, kept in chinese.items() if kept < english[title] - 0.07} == {}
