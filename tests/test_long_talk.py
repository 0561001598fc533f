"""Search in a talk that went on for months, most of which compression has replaced."""

from statistics import mean

from devkit.data import sittings
from sessions import Compression, Store


async def test_search_finds_what_answers_a_question_long_after_it_left_the_context(dataset):
    talk, seq_of = dataset.long_talks()[1], {}
    async with Store(":memory:", compression=Compression(max_tokens=1_500)) as store:
        session = await store.new_session()
        for when, turns in sittings(talk["conversation"]):
            for turn in turns:
                is_first = turn["speaker"] == talk["conversation"]["speaker_a"]
                role = "user" if is_first else "assistant"
                message = {"role": role, "name": turn["speaker"], "content": turn["text"]}
                seq_of[turn["dia_id"]] = await session.append(message, created_at=when)
        shown = {item.seq for item in (await session.context()).items}

        shares = []
        for qa in talk["qa"]:
            evidence = {seq_of[id] for id in qa["evidence"] if id in seq_of} - shown
            if evidence and qa["category"] <= 4:  # category 5 has no answer
                hits = await session.search(qa["question"], limit=20)
                shares.append(len(evidence & {hit.message.seq for hit in hits}) / len(evidence))

    assert len(shares) >= 15
    assert mean(shares) >= 0.5  # twenty turns picked at random would hold under 0.1
