"""A provider's compaction, and messages that change its tools or settings."""

import pytest

from devkit.build import assistant, calls, result, system, text, turns, user
from sessions import Compression, compile_budget
from tests.support.rules import assert_valid

COMPACTED = {
    "role": "assistant",
    "content": [{"type": "compaction", "content": "So far."}, text("On.")],
}
REMOVAL = {
    "role": "system",
    "content": [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": "pay"}}],
}
EFFORT = {"role": "system", "output_config": {"effort": "low"}}
UPDATE = {"type": "configuration_update", "reasoning": {"effort": "low"}}
REMINDER = {"role": "system", "content": "Be brief just now.", "clear_at": "next_user_message"}


async def test_history_that_anthropic_ignores_is_not_counted_and_causes_no_compression(holding):
    given = [*turns(50, words=50), user("Go."), COMPACTED, user("And?")]
    session = await holding(given, "anthropic", compression=Compression(max_tokens=1_000))

    whole, fitted = await session.context(), await session.prepare(budget=500)

    assert whole.messages == given and whole.tokens.total < 50
    assert fitted.messages[-2:] == given[-2:] and (fitted.fits, fitted.omitted) == (True, 0)
    assert await session.checkpoints() == []
    assert "question-0" in str((await session.context(format="openai")).messages)


@pytest.mark.parametrize("budget", [None, 2_000])
async def test_a_later_summary_and_pins_stand_after_the_compaction(holding, budget):
    session = await holding(turns(10), "anthropic")
    await session.append(user("My code is ZK4821."), pin=True)
    await session.append(COMPACTED, *turns(30), user("And?"))
    await session.compress()

    context = await session.context(budget=budget)

    assert_valid("anthropic", context.request(), sending=True)
    read = str(context.messages[context.messages.index(COMPACTED) :])
    assert "[Summary of the earlier" in read and "My code is ZK4821." in read


async def test_a_compaction_that_failed_hides_nothing(holding):
    failed = {
        "role": "assistant",
        "content": [{"type": "compaction", "content": None}, text("On.")],
    }
    given = [*turns(5), user("Go."), failed, user("And?")]

    assert (await (await holding(given, "anthropic")).context(budget=1_000)).messages == given


@pytest.mark.parametrize(
    ("format", "directive"), [("anthropic", REMOVAL), ("anthropic", EFFORT), ("responses", UPDATE)]
)
async def test_a_directive_outlasts_budgets_compression_and_later_system_messages(
    holding, format, directive
):
    given = [
        user("Go."),
        directive,
        assistant("Yes."),
        *turns(40),
        system("Later."),
        *turns(40),
        user("And?"),
    ]
    session = await holding(given, format)
    assert (await session.context()).messages[:3] == given[:3]

    for context in (
        await compile_budget(given, budget=200, format=format),
        await session.context(budget=200),
        await session.prepare(budget=400),
    ):
        assert directive in context.messages
        assert_valid(format, context.request(cache=True), sending=True)
    assert await session.checkpoints()


async def test_only_the_newest_value_of_a_setting_is_always_kept(holding):
    higher = {**UPDATE, "reasoning": {"effort": "high"}}
    session = await holding([user("Go."), UPDATE, *turns(2), higher, *turns(40)], "responses")

    messages = (await session.context(budget=200)).messages

    assert higher in messages and UPDATE not in messages


async def test_a_directive_before_the_users_message_follows_it(holding):
    session = await holding([EFFORT, *turns(1), REMOVAL, user("Pay.")], "anthropic")

    context = await session.context()

    assert context.messages == [turns(1)[0], EFFORT, turns(1)[1], user("Pay."), REMOVAL]


async def test_a_temporary_system_message_lasts_one_turn_for_any_model(holding):
    session = await holding([user("Go."), REMINDER], "anthropic")
    targets = [{"model": "claude-sonnet-4-5"}, {"format": "openai"}, {"format": "gemini"}]
    for target in targets:
        assert "Be brief" in str((await session.context(**target)).messages)

    await session.append(assistant("Yes."), user("More."))

    assert (await session.context()).messages[1] == REMINDER
    for target in targets:
        assert "Be brief" not in str((await session.context(**target)).messages)


async def test_a_compaction_trigger_is_sent_only_while_it_is_last(holding):
    trigger = {"type": "compaction_trigger"}
    session = await holding([*turns(1), trigger], "responses")
    assert (await session.context()).messages[-1] == trigger

    await session.append(*calls("a", format="responses"), result("a", "Sleet", "responses"))

    assert trigger not in (await session.context()).messages


@pytest.mark.parametrize(
    ("model", "role"), [("claude-opus-4-8", "system"), ("claude-sonnet-5", "user"), (None, "user")]
)
async def test_the_model_decides_whether_later_system_text_keeps_its_role(holding, model, role):
    session = await holding([system("Plan."), user("Go."), system("Be brief.")])

    context = await session.context(format="anthropic", model=model)

    assert [message["role"] for message in context.messages] == ["user", role]
