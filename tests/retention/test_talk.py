"""What KeyFacts keeps of what people say."""

import re
from datetime import UTC, datetime

import pytest

from devkit.data import sittings
from sessions import Compression, KeyFacts
from tests.retention.talk import assistant, chatter, line_with, summary_of, user

STATEMENTS = {
    "English": [
        "My daughter is allergic to peanuts.",
        "We decided on the garden room rather than the terrace.",
        "Please keep the total under $4,500.",
        "Send the invoice to the Lisbon office.",
        "The door code is 7731.",
    ],
    "Chinese": [
        "我女儿对花生过敏。",
        "我们决定用花园厅，不用露台。",
        "总费用请控制在4500元以内。",
        "餐饮负责人是王丽华，电话是13800138000。",
        "三月十四日之前要办完。",
    ],
    "Japanese": ["予算は30万円です。", "娘は卵アレルギーがあります。", "予約番号はJX48213です。"],
    "Spanish": ["Nunca llames antes de las 10:00.", "Mi pedido es el ES-48213."],
    "Russian": ["У меня аллергия на орехи.", "Номер договора 77-48213."],
    "Finnish, which has no cue words": ["Tilausnumeroni on 48213.", "Hinta oli 1250 euroa."],
}


async def replay(store, messages, **limit):
    session = await store.new_session(compression=Compression(**limit))
    for message in messages:
        await session.append(message)
    return session


@pytest.mark.parametrize("language", STATEMENTS)
async def test_constraints_and_decisions_outlast_many_rounds_word_for_word(store, language):
    messages = [user("I am planning a dinner for the whole family.")]
    for at, statement in enumerate(STATEMENTS[language]):
        messages += [*chatter(2, at * 2), user(statement), assistant("Noted.")]
    session = await replay(store, messages + chatter(100, 10), max_tokens=1_000)

    context = await session.context()
    assert len(await session.checkpoints()) >= 4
    assert [each for each in STATEMENTS[language] if each not in context.summary] == []


@pytest.mark.parametrize(
    "opening", ["Hello. My order number is 48213.", "你好，我的订单号是48213。"]
)
@pytest.mark.parametrize("limit", [{"threshold": 10}, {"max_tokens": 400}])
async def test_the_first_turns_order_number_outlasts_newer_numbers(store, opening, limit):
    messages = [user(opening)]
    for number in range(70_000, 70_150):
        messages += [assistant(f"Parcel {number} has left."), user(f"And parcel {number + 1}?")]
    session = await replay(store, messages, **limit)

    assert len(await session.checkpoints()) >= 10
    line = line_with("48213", (await session.context()).summary)
    assert "order number" in line or "订单号" in line


@pytest.mark.parametrize(
    ("question", "answer"),
    [("What is your member number?", "55021877"), ("请提供您的手机号。", "13912345678")],
)
async def test_a_bare_answer_comes_with_its_question(store, question, answer):
    talk = [*chatter(10), assistant(question), user(answer), *chatter(30, 10)]
    summary = await summary_of(store, talk, 120)
    assert f"- #21 assistant: {question}\n- #22 user: {answer}" in summary


async def test_a_chinese_figure_comes_with_the_place_that_it_is_about(store):
    talk = [
        user("你去过首都博物馆吗？"),
        assistant("去过，挺不错的。"),
        user("它的电话是010-63370491。"),
    ]
    summary = await summary_of(store, [*chatter(10), *talk, *chatter(30, 10)], 120)
    assert summary.index("首都博物馆") < summary.index("010-63370491")


@pytest.mark.parametrize(
    "rule", ["晚上别给客户打电话。", "文案里避免用感叹号。", "合同得先给法务看。"]
)
async def test_an_everyday_chinese_rule_outlasts_figures(store, rule):
    talk = [user("我在筹备下个月的新品发布会。"), assistant("好的。"), user(f"天气不错。{rule}")]
    for at in range(20):
        talk += [user(f"第{at + 100}号展位的面积是{at + 30}平方米。"), assistant("收到。")]
    assert rule in await summary_of(store, talk, 60)


async def test_a_chinese_condition_stays_with_what_it_governs(store):
    rule = "如果周五下雨的话，就把订单A77120改到下周，但不要取消。"
    assert rule in await summary_of(store, [*chatter(10), user(rule), *chatter(30, 10)], 120)


async def test_a_sentence_that_is_repeated_is_told_once(store):
    summary = await summary_of(
        store, [user("Build 7731 failed.\n" + "Retrying the download.\n" * 99)]
    )
    assert summary == "- #1 user: Build 7731 failed. Retrying the download."


async def test_instructions_favour_what_they_name(store):
    remark = "The greenhouse has tomatoes along its southern wall."
    facts = [
        "Gate B14 shuts at 21:40.",
        "Parcel ZX-4471 weighs 12 kg.",
        "Rooms cost €140 in Ghent.",
    ]
    talk = [user("Go on."), *map(assistant, [remark, *facts])]
    assert remark not in await summary_of(store, talk, 60)
    assert remark in await summary_of(store, talk, 60, instructions="Keep the tomato details")


async def test_a_talk_between_friends_keeps_dated_facts_from_both_and_no_greetings(store, dataset):
    talk = dataset.long_talks()[0]["conversation"]
    roles = {talk["speaker_a"]: "user", talk["speaker_b"]: "assistant"}
    session = await store.new_session(compression=Compression(max_tokens=4_000))
    for when, turns in sittings(talk):
        for at, turn in enumerate(turns):
            text = "Hey! Long time no talk. " * (not at) + turn["text"]
            message = {"role": roles[turn["speaker"]], "name": turn["speaker"], "content": text}
            await session.append(message, created_at=when)

    summary = (await session.context()).summary

    fewer, more = sorted(summary.count(f"({name}): ") for name in roles)
    assert more <= 3 * fewer
    assert "Long time no talk" not in summary
    assert summary.count("\nOn 20") >= 3


async def test_a_list_is_never_announced_without_its_items(store):
    reply = "The issue is likely that:\n1. **Ghostty** renders truecolor\n2. VS Code rounds it\n"
    talk = [user("Why do the colours differ?"), assistant(reply + "Try this:\n```\n" + "x\n" * 99)]
    for max_tokens in range(10, 80, 5):
        summary = await summary_of(store, talk, max_tokens)
        assert ("likely that:" in summary) == ("Ghostty" in summary) == ("rounds it" in summary)
        assert "Try this" not in summary
    assert "Ghostty" in summary


async def test_each_line_names_the_seq_of_its_original(store):
    session = await replay(store, [user("The door code is 7731."), *chatter(40)], threshold=20)

    lines = re.findall(r"^- #(\d+) (\w+): (.*)", (await session.context()).summary, re.M)

    originals = {message.seq: message for message in await session.history()}
    assert len(lines) > 5
    for seq, role, text in lines:
        assert (originals[int(seq)].role, originals[int(seq)].text) == (role, text)


async def test_a_rollovers_summary_names_no_seq_of_the_old_session(store):
    session = await replay(store, [user("The door code is 7731."), *chatter(40)], threshold=20)

    rolled = await session.rollover()
    assert "#" not in (await rolled.context()).summary
    await rolled.append(*chatter(30, 40))

    assert "\n- user: The door code is 7731.\n" in (await rolled.context()).summary


async def test_a_step_that_stays_is_never_quoted(store):
    session = await store.new_session(compression=Compression(threshold=20))
    await session.append(user("The vault code is 7731."), pin=True)
    await session.append(*chatter(20), user("Remember the password ZEBRA-9."))

    summary = (await session.context()).summary

    assert "7731" not in summary and "ZEBRA" not in summary


async def test_talk_that_runs_over_several_days_is_dated(store):
    session = await store.new_session()
    for day, words in ((3, "The deadline is tomorrow."), (9, "We decided to move it.")):
        await session.append(user(words), created_at=datetime(2025, 3, day, tzinfo=UTC))
    summary = KeyFacts().compress(await session.history())
    assert "On 2025-03-03:\n- #1 user: The deadline is tomorrow.\nOn 2025-03-09:" in summary
