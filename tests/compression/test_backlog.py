"""A backlog costs the application's compressor a bounded amount."""

import functools
import operator
from types import SimpleNamespace

import pytest

from devkit.build import assistant, calls, result, user
from sessions import Compression, Hierarchical, Hybrid, Store, Topics
from tests.compression.support import Recorder, compressed

RULE = "The valve must never pass 80 bar."


@pytest.fixture
async def store():
    async with Store(":memory:") as opened:
        yield opened


def readings(turns):
    for n in range(turns):
        yield user(f"What does gauge {n} say?")
        yield assistant(f"Gauge {n} is normal.")


@pytest.mark.parametrize("strategy", [Hybrid(), Hierarchical(), Topics()], ids=type)
@pytest.mark.parametrize("limit", [{"threshold": 50}, {"max_tokens": 4_000}], ids=str)
async def test_a_redaction_that_voids_every_summary_costs_a_bounded_run(store, strategy, limit):
    session = await compressed(store, **limit)
    await session.append(
        user("My card is 4111."), assistant("Noted."), user(RULE), *readings(1_500)
    )
    await session.redact(1)
    recorder = Recorder()
    compression = Compression(compressor=recorder, strategy=strategy, **limit)
    session = await store.session(session.id, compression=compression)

    await session.append(user("And now?"))

    given = "\n".join(message.text for call in recorder.given for message in call)
    assert 1 <= len(recorder.given) <= 5
    assert max(map(len, recorder.given)) <= 800  # twice the limit in tokens
    assert RULE in given and "4111" not in given


async def test_the_turn_after_a_redaction_counts_no_more_of_a_long_log_than_of_a_short_one():
    async def counted_after_redacting(turns):
        counted = []
        counter = SimpleNamespace(count=lambda text: counted.append(text) or len(text) // 4)
        async with Store(":memory:", counter=counter) as store:
            session = await store.new_session()
            await session.append(user("My card is 4111."), user(RULE), *readings(turns))
            await session.append(user("Keep this."), pin=True)
            await session.append(*readings(300))
            await session.redact(1)
            session = await store.session(session.id, compression=Compression())
            await session.append(user("And now?"))
            work, context = len(counted), await session.context()

            assert RULE in context.summary and user("Keep this.") in context.messages
            [checkpoint] = await session.checkpoints()
            assert checkpoint.messages_removed + len(context.originals) == 2 * turns + 604
            assert checkpoint.tokens_before > 2 * turns * 8
        return work

    assert await counted_after_redacting(5_000) < 1.2 * await counted_after_redacting(500)


async def test_a_backlog_of_large_results_is_bounded_by_size_and_keeps_steps_whole(store):
    recorder = Recorder()
    session = await compressed(store, max_tokens=2_000, compressor=recorder)
    steps = [[*calls(f"c{n}"), result(f"c{n}", "a long line\n" * 5_000)] for n in range(20)]

    await session.append(user(RULE), *functools.reduce(operator.iadd, steps, []), user("Go on."))

    [[earlier, first, *rest]] = recorder.given
    assert earlier.is_summary and RULE in earlier.text
    assert first.calls
    assert sum(len(message.text) for message in rest) <= 400_000


async def test_a_run_at_a_high_limit_passes_on_every_message(store):
    recorder = Recorder()
    session = await compressed(store, threshold=2_000, compressor=recorder)

    await session.append(*readings(1_001))

    assert recorder.seqs == list(range(1, len(recorder.seqs) + 1))
    assert len(recorder.seqs) > 1_000


async def test_a_model_is_asked_for_the_topics_of_a_bounded_number_of_turns(store):
    asked = []

    class Model:
        async def ask(self, instructions, material, *, max_tokens):
            asked.append(material)
            return "1: gauges"

    session = await compressed(store, strategy=Topics(Model()))
    await session.append(*readings(1_000))

    assert len(asked) == 5
    assert "## Topic: earlier topics" in (await session.context()).summary


async def test_skimming_a_backlog_keeps_what_was_said_among_its_formulas(store):
    def routine(turns):
        return [make(f"Reading {n} is in.") for n in range(turns) for make in (user, assistant)]

    said = ["You may vent tank B when it is full.", "Actually, never vent it without me."]
    session = await store.new_session()
    await session.append(*routine(50), user(said[0]), *routine(50), user(said[1]), *routine(2_600))

    summary = (await session.compress()).summary

    assert all(each in summary for each in said)
