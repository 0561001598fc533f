"""What search finds, and in what order."""

import json
from datetime import UTC, datetime

import pytest

from sessions.errors import InvalidArgument


def said(text, role="user", **fields):
    return {"role": role, "content": text, **fields}


def filler(count=12):
    return [said(f"Small talk number {n}.", ("user", "assistant")[n % 2]) for n in range(count)]


def tool_step(arguments, result):
    function = {"name": "lookup", "arguments": json.dumps(arguments)}
    return [
        said(
            None, "assistant", tool_calls=[{"id": "c1", "type": "function", "function": function}]
        ),
        said(result, "tool", tool_call_id="c1"),
    ]


async def found(session, query, **options):
    return [hit.message.seq for hit in await session.search(query, **options)]


FINDS = [
    ("We booked two rooms.", "booking a room"),
    ("She bought it for the children.", "buy child"),
    ("Meet me at the Café Zoë.", "cafe zoe"),
    ("My resume is attached.", "re\u0301sume\u0301"),
    ("Die Straße in Łódź", "STRASSE lodz"),
    ("Hicimos las reservaciones ayer.", "reservar"),
    ("Я купил новые книги.", "книга"),
    ("मुझे किताबें पसंद हैं", "किताब"),
    ("我想去故宫博物院看看。", "故宫"),
    ("我家的猫很可爱。", "猫"),
    ("来週、東京タワーに行きます。", "ﾀﾜｰ"),
    ("서울에서 만나요", "서울"),
    ("ฉันอยากไปเชียงใหม่", "เชียงใหม่"),
    ("航班是HAT777号。", "hat777"),
    ("Your flight is HAT136.", "hat136"),
    ("Your flight is HAT-246.", "HAT246"),
    ("Order #W7654321 has shipped.", "7654321"),
    ("I edited /home/me/app/src/main.ts today.", "src/main.ts"),
    ("It calls getUserDetails first.", "get_user_details"),
    ("Write to mia.li@example.com.", "mia.li@example.com"),
    ("We chose C++ for that.", "c++"),
    ("That was Priya's idea.", "priya"),
    ("Launch day 🚀", "🚀"),
    ("To be or not to be", "to be or not"),
    ("nul\0byte and \ud800lone", "byte\0\ud800lone"),
]


async def test_words_are_found_in_any_form_and_script(session):
    decoys = [
        "Your flight is HAT137.",
        "See src/util.ts and lib/main.py.",
        "这个故事很长。",
        "Plan C",
    ]
    await session.append(*map(said, decoys))
    seqs = {query: await session.append(*filler(2), said(text)) for text, query in FINDS}

    assert {query: (await found(session, query))[0] for query in seqs} == seqs


async def test_tool_arguments_and_results_are_found_through_their_json_escapes(session):
    result = json.dumps({"log": "first\nsecond", "hotel": "和平饭店"})
    seq = await session.append(*filler(), *tool_step({"city": "Zürich"}, result))

    assert (await found(session, "zurich"))[0] == seq - 1
    assert (await found(session, "second"))[0] == seq
    assert (await found(session, "饭店"))[0] == seq


async def test_an_id_that_was_never_mentioned_does_not_find_its_lookalikes(session):
    await session.append(said("Flights HAT136 and BAW999."))

    assert await found(session, "HAT999") == []


async def test_no_word_is_lost_in_a_very_long_message(session):
    words = [f"item{n:06}" for n in range(8_000)]
    seq = await session.append(said(" ".join(words)))

    for word in [*words[2_975:2_982], words[-1]]:  # the first are where the text is sliced
        assert await found(session, word) == [seq]


async def test_operators_and_quotes_in_a_query_are_plain_text(session):
    seq = await session.append(*filler(), said("The invoice is late."))

    for query in [
        '"invoice',
        "NOT invoice",
        "-invoice*",
        "body:(invoice",
        "invoice'; --",
        "%invoice\\",
    ]:
        assert (await found(session, query))[0] == seq
    for query in ["", "  ", '"', "*", "\0", "\u0301" * 5_000, "unheard", "on 31 February 1999"]:
        assert await found(session, query) == []


async def test_a_query_of_any_length_is_matched_by_its_rarest_words(session):
    seq = await session.append(*filler(), said("The invoice is late."))

    assert (await found(session, "small talk " * 50_000 + "invoice"))[0] == seq


@pytest.mark.parametrize(("query", "limit"), [(None, 5), (b"word", 5), ("word", -1), ("word", "5")])
async def test_a_query_or_limit_of_the_wrong_kind_is_refused(session, query, limit):
    with pytest.raises(InvalidArgument):
        await session.search(query, limit=limit)


async def test_hits_come_best_first_up_to_the_limit(session):
    assert await found(session, "talk") == []
    await session.append(*filler(30))

    scores = [hit.score for hit in await session.search("talk number 7")]

    assert len(scores) == 10
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > scores[-1] > 0
    assert len(await found(session, "talk", limit=10**30)) == 30


async def test_the_answer_to_a_matching_question_comes_next(session):
    answer = await session.append(*filler(), said("Which hotel was it?"), said("The Astor."))
    await session.append(*filler())

    assert await found(session, "hotel", limit=2) == [answer - 1, answer]


async def test_an_answer_that_was_sent_as_several_messages_follows_its_question(session):
    burst = [said(text, "assistant") for text in ("Hm.", "Let me think.", "Oh yes.", "The Astor.")]
    answer = await session.append(*filler(), said("Which hotel was it?"), said("I forget."), *burst)
    await session.append(*filler())

    assert answer in await found(session, "hotel", limit=6)


async def test_every_message_with_an_id_comes_before_those_that_are_only_near_one(session):
    long = await session.append(*tool_step({}, "row of data, " * 3_000 + "HAT136"))
    short = await session.append(*filler(), said("HAT136?"))
    await session.append(said("It left yesterday."), *filler())

    assert await found(session, "HAT136", limit=2) == [short, long]


async def test_naming_a_speaker_favours_what_they_said(session):
    seqs = {
        name: await session.append(*filler(), said("I adopted a dog.", name=name))
        for name in ("Ana", "Bo")
    }

    for name, seq in seqs.items():
        assert (await found(session, f"Which pet did {name} adopt?"))[0] == seq


async def test_naming_a_date_favours_what_was_said_then(session):
    seqs = {}
    for date in [(2023, 12, 30), (2024, 3, 5), (2024, 3, 28), (2025, 8, 1)]:
        when = datetime(*date, tzinfo=UTC)
        await session.append(*filler(), created_at=when)
        seqs[date] = await session.append(said("We had dinner out."), created_at=when)

    for words, date in {
        "on 5 March 2024": (2024, 3, 5),
        "on March 5th": (2024, 3, 5),
        "2024-03-05": (2024, 3, 5),
        "2024年3月5日": (2024, 3, 5),
        "是3月5日": (2024, 3, 5),
        "on Mar 27, 2024": (2024, 3, 28),
        "in December": (2023, 12, 30),
        "in 2023": (2023, 12, 30),
        "whenever": (2025, 8, 1),  # among equals, the newest
    }.items():
        assert (await found(session, f"dinner {words}"))[0] == seqs[date], words


async def test_asking_when_favours_the_message_that_says_when(session):
    dated = await session.append(*filler(), said("We moved house, all of us, on Friday."))
    await session.append(*filler(), said("We moved house."))

    assert (await found(session, "When did we move?"))[0] == dated
