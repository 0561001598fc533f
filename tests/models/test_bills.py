"""What a usage teaches, and checkpoints that only a budget caused."""

import pytest

from devkit.build import assistant, calls, result, turns, user
from devkit.data import coding
from sessions import Archive, Compression, InvalidMessage, Store
from tests.support.marks import needs_data

UPLOAD = {
    "role": "user",
    "content": [{"type": "document", "source": {"type": "file", "file_id": "f"}}],
}


def counted(context):
    return sum(item.tokens for item in context.items) + 3


async def test_a_bill_applies_to_its_own_format_and_model_only(holding):
    session = await holding([*turns(3), UPLOAD], "anthropic")
    context = await session.prepare(model="claude-sonnet-4-5")
    await session.append(assistant("Read."), usage={"input_tokens": 60_000}, context=context)
    await session.append(user("And?"))

    other = await session.prepare(format="openai", budget=32_000)

    assert (other.fits, other.omitted, await session.checkpoints()) == (True, 0, [])
    assert (await session.context(model="claude-haiku-4-5")).tokens.total < 7_000
    await session.append(
        assistant("So."), format="openai", usage={"prompt_tokens": 10}, context=other
    )
    assert (await session.context(model="claude-sonnet-4-5")).tokens.total > 60_000


async def test_an_upload_that_was_billed_past_the_budget_is_named_and_the_rest_stays(holding):
    session = await holding([*turns(3), UPLOAD], "anthropic")
    await session.append(assistant("Read."), usage={"input_tokens": 60_000})

    for _ in range(2):
        await session.append(user("And?"))
        context = await session.prepare(budget=32_000)
        assert context.fits and not context.omitted and "file_id" not in str(context.messages)
        await session.append(assistant("So."), usage={"input_tokens": counted(context)})

    assert await session.checkpoints() == []
    assert UPLOAD in (await session.prepare(budget=100_000)).messages


@pytest.mark.parametrize("length", [2, 30])
async def test_a_bill_that_no_cut_could_meet_drops_nothing(holding, length):
    session = await holding([*turns(length), user("So?")])
    await session.append(assistant("So."), usage={"prompt_tokens": 100_000})
    await session.append(user("And?"))

    context = await session.prepare(budget=5_000)

    assert context.fits and len(context.messages) == 2 * length + 3
    assert await session.checkpoints() == []


@pytest.mark.parametrize(("ratio", "fixed"), [(1.3, 0), (1.3, 3_000), (2.2, 0)])
@pytest.mark.parametrize("length", [3, 60])
async def test_what_a_bill_taught_scales_with_new_text(holding, ratio, fixed, length):
    session = await holding([])
    for question, answer in zip(turns(length, words=60)[::2], turns(length)[1::2], strict=True):
        await session.append(question)
        billed = int(ratio * counted(await session.prepare(budget=56_000))) + fixed
        await session.append(answer, usage={"prompt_tokens": billed})
    await session.append(user("Read it."), *calls("a"), result("a", "A line of a log.\n" * 12_000))

    context = await session.prepare(budget=56_000)

    assert context.fits and 30_000 < ratio * counted(context) + fixed <= 56_000 * (
        1.01 if fixed else 1
    )


async def test_a_ratio_outlasts_checkpoints_and_restarts(target, session):
    await session.append(*turns(40), user("So?"))
    context = await session.prepare(model="gpt-4o")
    usage = {"prompt_tokens": int(1.3 * counted(context))}
    await session.append(assistant("So."), usage=usage, context=context)
    await session.compress()
    await session.append(*turns(40))

    async with Store(target) as other:
        context = await (await other.session("chat")).context(model="gpt-4o")

    assert context.tokens.total == pytest.approx(1.3 * counted(context), rel=0.01)


@needs_data
@pytest.mark.parametrize("budget", [30_000, 100_000])
async def test_every_request_of_the_coding_session_fits_with_its_recorded_usage(holding, budget):
    session = await holding([], "anthropic")
    for message, usage in coding():
        if message["role"] == "assistant":
            assert (await session.prepare(budget=budget)).fits
        await session.append(message, usage=usage)


async def squeezed_twice(session):
    for start in (0, 40):
        await session.append(*turns(80)[2 * start : 2 * start + 80])
        await session.prepare(budget=600)
    assert len(await session.checkpoints()) == 2


async def test_a_larger_budget_lifts_what_a_smaller_one_compressed(target, session):
    await squeezed_twice(session)

    async with Store(target) as other:
        context = await (await other.session("chat")).prepare(model="gpt-5")

    assert context.messages == turns(80) == (await session.context()).messages
    assert (await session.checkpoints())[-1].strategy == "Lift"
    metrics = await session.metrics()
    assert (metrics.messages_removed, metrics.compression_ratio) == (0, 1)
    assert (await session.prepare(model="gpt-5")).seq == context.seq


async def test_an_imported_copy_is_lifted_as_the_original_would_be(store, session):
    await squeezed_twice(session)
    await session.prepare(budget=2_000)
    records = await session.export()

    await store.import_sessions([Archive.of_records(records).renamed("copy")])

    assert (await (await store.session("copy")).prepare(budget=9_000)).messages == turns(80)
    records[-1]["lift"]["before"] = 999
    with pytest.raises(InvalidMessage, match="not on its branch"):
        Archive.of_records(records)


async def test_it_lifts_only_as_many_checkpoints_as_there_is_room_for(session):
    await squeezed_twice(session)
    first = (await session.checkpoints())[0]

    assert (await session.prepare(budget=620)).seq == (await session.prepare()).seq == 162
    partly = await session.prepare(budget=2_000)
    assert partly.summary == first.summary and partly.messages[-80:] == turns(80)[80:]
    assert (await session.prepare(budget=9_000)).messages == turns(80)


async def test_a_lifted_summary_is_erased_with_what_it_was_made_from(session):
    await session.append(user("My booking is ZK4821, and I need a window seat."))
    await squeezed_twice(session)
    assert "ZK4821" in (await session.prepare(budget=2_000)).summary

    await session.redact(1)

    assert "ZK4821" not in str(await session.export())


async def test_a_checkpoint_for_a_limit_or_on_request_is_not_lifted(holding):
    limited = await holding(turns(80), compression=Compression(max_tokens=600))
    asked = await holding(turns(80))
    await asked.compress()

    for session in (limited, asked):
        assert (await session.prepare(model="gpt-5")).summary


async def test_with_no_budget_the_sessions_own_limit_decides_what_is_lifted(holding):
    limited = await holding(turns(40), compression=Compression(max_tokens=20_000))
    unlimited = await holding(turns(40))
    for session in (limited, unlimited):
        assert (await session.prepare(budget=600)).summary

    assert (await limited.prepare()).messages == turns(40)
    assert (await unlimited.prepare()).summary


async def test_nothing_is_lifted_past_the_sessions_own_limit(holding):
    session = await holding(turns(40), compression=Compression(max_tokens=2_000))
    await session.prepare(budget=600)
    await session.append(*turns(30))

    assert (await session.prepare(model="gpt-5")).summary and len(await session.checkpoints()) == 1
