import json
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

from sessions import ClipToolResults, Truncate
from sessions.cli import sample
from tests.cli.histories import HOSTILE, trip, user


def why(cli, library, change, *arguments):
    async def changed(store):
        await change(await trip(store))

    library(changed)
    before = cli("export", "trip", "--full").out
    answer = cli("why", "trip", *arguments, "--json").json
    assert cli("export", "trip", "--full").out == before
    return answer, [(each["seq"], each["form"], each["cause"]) for each in answer["said"]]


def test_a_summarised_detail_names_its_checkpoint_and_memory_would_quote_it(cli, library):
    arguments = sample.DETAIL.upper(), "--ask", sample.QUESTION
    answer, [(seq, form, cause), *_] = why(cli, library, lambda s: s.compress(), *arguments)
    assert (form, cause) == ("summarized", 39)
    assert answer["memory"]["brings_it_back"] and seq in answer["memory"]["quoted"]
    assert "Checkpoint #39" in cli("why", "trip", *arguments).out


def test_what_was_truncated_is_neither_seen_nor_brought_back(cli, library):
    answer, said = why(cli, library, lambda s: s.compress(Truncate()), "allergic to peanuts")
    assert said == [(4, "dropped", 39)]
    assert answer["seen"] == [] and not answer["memory"]["brings_it_back"]


def test_words_in_the_clipped_part_of_a_result_are_not_seen(cli, library):
    async def clipped(session):
        call, result = sample.MESSAGES[5:7]
        long = {**result, "content": "row\n" * 900 + "the needle\n" + "row\n" * 900}
        await session.append(call, long, *sample.MESSAGES[7:])
        await session.compress(ClipToolResults(30))

    answer, [(seq, form, _)] = why(cli, library, clipped, "the needle")
    assert (seq, form, answer["seen"]) == (40, "clipped", [])


def test_the_rewind_that_last_left_a_message_behind_is_named(cli, library):
    async def rewound(session):
        for point in (3, 38, 2):
            await session.rewind(point)

    assert why(cli, library, rewound, "allergic to peanuts")[1] == [(4, "rewound", 41)]
    assert "never quotes what was rewound" in cli("why", "trip", "allergic to peanuts").out


def test_a_recorded_or_given_budget_is_blamed_for_what_it_left_out(cli, library):
    async def budgeted(session):
        context = await session.context(budget=300)
        await session.append({"role": "assistant", "content": "Yes."}, context=context)

    answer, said = why(cli, library, budgeted, "allergic to peanuts")
    assert (said, answer["seen"]) == ([(4, "omitted", None)], [])
    assert "sees it, whole" in cli("why", "trip", "allergic to peanuts", "--budget", 9_000).out


def test_why_keeps_text_as_text_and_suggests_what_is_near(cli, library):
    why(cli, library, lambda session: session.append(user(HOSTILE)), "smile")
    assert set(cli("why", "trip", "smile").out).isdisjoint("\x1b\x07\x9b\u202e")
    assert "Closest: #4" in cli("why", "trip", "Priya has a peanut problem").out


def test_compare_measures_each_setting_and_draws_them(cli):
    messages = [*sample.MESSAGES, user("What is the flight's booking code?")]
    messages.append({"role": "assistant", "content": "It is QX7-4LM."})
    Path("<a>.json").write_text(json.dumps(messages))
    options = "--max-tokens", 400, "--plot", "plot.svg"
    none, truncate, *_, with_memory = rows = cli("compare", "<a>.json", *options, "--json").json
    replies = sum(a["role"] != b["role"] == "assistant" for a, b in pairwise(messages))
    assert {len(row["request_tokens"]) for row in rows} == {replies}
    assert none["details_kept"] == 1 > truncate["details_kept"]
    assert "QX7-4LM" in set(truncate["details_lost"]) - set(with_memory["details_lost"])
    assert truncate["input_tokens"] < none["input_tokens"] and none["cost"] > 0
    assert 0 == truncate["cache_share"] < none["cache_share"] < 1
    lines = ElementTree.parse("plot.svg").findall(".//{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [replies] * len(rows)
    assert "hybrid + memory" in cli("compare", "<a>.json", "-m", "claude-sonnet-4-5").out
    assert cli("compare", "<a>.json", "-m", "no-such-model").refused("No price")
