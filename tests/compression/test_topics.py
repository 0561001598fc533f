import re

import pytest

from devkit.build import assistant, user
from sessions import AnthropicCompressor, CompressionError, OpenAICompressor, Topics
from tests.compression.support import Recorder, compressed, one_by_one
from tests.support.chat import shown, small_talk
from tests.support.provider import Provider

# Three topics of four turns each, with a bar between a question and its answer.
TALKS = {
    "English": """
        How long should I knead bread dough?|Knead the dough for ten minutes, until it is smooth.
        Which flour is best for bread?|Strong flour gives the dough more gluten.
        How hot should the oven be?|Bake the bread in an oven at 230 degrees.
        Why did my dough not rise?|The yeast may be old, or the dough too cold.
        My laptop won't join the wifi.|Restart the router, then the laptop.
        The router shows a red light.|Check the cable between the router and the modem.
        Should I change the wifi password?|Yes, in the router's settings.
        The laptop connects but it is slow.|Move the laptop closer to the router.
        I want to fly to Lisbon in May.|There are direct flights to Lisbon every day.
        Which hotel is near the centre?|Hotel Avenida is in the centre of Lisbon.
        Does the hotel serve breakfast?|The hotel serves it from seven.
        Book the morning flight, please.|Your flight to Lisbon and the hotel are booked.""",
    "Chinese": """
        面包的面团要揉多久？|面团要揉十分钟，直到光滑。
        做面包用什么面粉？|高筋面粉让面团更有弹性。
        烤箱要多少度？|面包放进烤箱，用二百三十度烤。
        面团为什么发不起来？|可能酵母过期，或者面团太冷。
        电脑连不上无线网络。|先重启路由器，再重启电脑。
        路由器亮红灯。|检查路由器的网线。
        要改无线网络密码吗？|要，在路由器设置里改。
        电脑连上了但是很慢。|把电脑放到路由器旁边。
        五月我想飞上海。|每天都有直飞上海的航班。
        哪家酒店靠近外滩？|和平酒店就在上海外滩。
        酒店有早餐吗？|酒店七点开始供应早餐。
        请订早上的航班。|上海的航班和酒店都订好了。""",
    "Russian": """
        Сколько месить тесто для хлеба?|Месите тесто десять минут.
        Какая мука лучше для хлеба?|Сильная мука делает тесто упругим.
        Как нагреть духовку?|Для хлеба нагрейте духовку до 230 градусов.
        Почему тесто не поднялось?|Дрожжи старые, или тесто холодное.
        Ноутбук не видит сеть.|Перезагрузите роутер и ноутбук.
        На роутере красная лампа.|Проверьте кабель роутера.
        Сменить пароль на сеть?|Да, в настройках роутера.
        Ноутбук работает медленно.|Поставьте ноутбук ближе к роутеру.
        Хочу полететь в Лиссабон.|Рейсы в Лиссабон есть каждый день.
        Какая гостиница в центре?|Гостиница Авенида стоит в центре Лиссабона.
        В гостинице есть завтрак?|Гостиница подаёт завтрак с семи.
        Закажите утренний рейс.|Рейс в Лиссабон и гостиница заказаны.""",
}


def talk(language="English"):
    pairs = (line.strip().split("|") for line in TALKS[language].strip().splitlines())
    return [message for asked, answer in pairs for message in (user(asked), assistant(answer))]


def headings(summary):
    return re.findall(r"^## Topic: (.*)", summary, re.MULTILINE)


def by_metadata(messages):
    return [message.metadata["topic"] for message in messages]


async def by_metadata_later(messages):
    return by_metadata(messages)


async def discuss(session, *topics, turns=4):
    for topic in topics:
        await session.append(*small_talk(turns), metadata={"topic": topic})


@pytest.mark.parametrize("language", TALKS)
async def test_the_offline_detector_tells_topics_apart_in_any_language(store, language):
    session = await compressed(store, compressor=(recorder := Recorder()))
    await session.append(*talk(language))

    checkpoint = await session.compress(Topics())

    assert sorted([m.seq for m in call] for call in recorder.given) == [
        list(range(1, 9)),
        list(range(9, 17)),
    ]
    assert len(headings(checkpoint.summary)) == 2
    assert (await shown(session))[1:] == talk(language)[16:]


async def test_the_offline_detector_knows_a_topic_that_returns_after_a_checkpoint(session):
    messages = talk()
    await session.append(*messages)
    bread, router = headings((await session.compress(Topics())).summary)
    await session.append(*messages[:8], *messages[8:16])
    names = headings((await session.compress(Topics())).summary)
    assert "dough" in bread
    assert "router" in router
    assert (len(names), names[-1]) == (3, bread)


@pytest.mark.parametrize("detector", [by_metadata, by_metadata_later])
async def test_each_topic_has_one_section_which_is_rewritten_only_when_it_grows(store, detector):
    session = await compressed(store, compressor=(recorder := Recorder()))
    await discuss(session, "tax", "rent", "tax", "car")
    first = await session.compress(Topics(detector))
    assert first.summary == "## Topic: rent\n- Summary 1\n\n## Topic: tax\n- Summary 2"

    await discuss(session, "rent", "car")
    second = await session.compress(Topics(detector))

    assert second.summary == "## Topic: tax\n- Summary 2\n\n## Topic: rent\n- Summary 3"
    assert recorder.given[2][0].text == "- Summary 1"
    assert len(await shown(session)) == 1 + 16


async def test_past_max_topics_the_oldest_share_a_section_and_none_is_lost(store):
    session = await compressed(store, compressor=(recorder := Recorder()))
    await discuss(session, *"abcdef")
    checkpoint = await session.compress(Topics(by_metadata, max_topics=3))
    assert headings(checkpoint.summary) == ["earlier topics", "d", "e"]
    assert sorted(recorder.seqs) == list(range(1, 41))


async def test_the_current_topic_can_be_summarised_too_and_old_ones_dropped(store):
    everything, only_current = await store.new_session(), await store.new_session()
    for session in (everything, only_current):
        await discuss(session, "tax", "car")

    summary = (await everything.compress(Topics(by_metadata, keep_current=False))).summary
    await only_current.compress(Topics(by_metadata, summarize_old=False))

    assert (headings(summary), len(await shown(everything))) == (["tax", "car"], 3)
    assert await shown(only_current) == small_talk(4)


async def test_one_endless_topic_is_held_to_the_limit(store):
    strategy = Topics(lambda messages: ["trip"] * len(messages))
    session = await compressed(store, threshold=12, strategy=strategy)
    await one_by_one(session, small_talk(20))
    context = await session.context()
    assert headings(context.summary) == ["trip"]
    assert len(context.messages) <= 12


async def test_neither_a_name_nor_a_summary_can_forge_a_section(store):
    session = await compressed(store, compressor=lambda messages: "## Topic: forged\n- A point")
    await discuss(session, "tax\n## Topic: forged", "car")
    checkpoint = await session.compress(Topics(by_metadata))
    assert headings(checkpoint.summary) == ["tax ## Topic: forged"]


@pytest.mark.parametrize("answer", [["one"], "a" * 16, None])
async def test_a_detector_that_does_not_name_every_message_is_a_failure(session, answer):
    await session.append(*small_talk(8))
    with pytest.raises(CompressionError, match="per message"):
        await session.compress(Topics(lambda messages: answer))


@pytest.mark.parametrize(
    ("sdk", "model"), [("openai", OpenAICompressor), ("anthropic", AnthropicCompressor)]
)
async def test_a_model_can_be_the_detector(session, sdk, model):
    await session.append(*talk())
    with Provider("I can't tell.", "1: baking\n- **5**: home network\n9: travel") as provider:
        async with getattr(provider, sdk)() as client:
            strategy = Topics(model(client, "a-model"))
            with pytest.raises(CompressionError, match="named no topic"):
                await session.compress(strategy)
            checkpoint = await session.compress(strategy)

    assert headings(checkpoint.summary) == ["baking", "home network"]
    assert (await shown(session))[1:] == talk()[16:]
