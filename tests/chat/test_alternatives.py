"""A page of history with its branch switchers."""

import random
from unittest.mock import ANY

import pytest

from devkit.build import assistant, user
from sessions import EventNotFound


def reply(text, thoughts=1):
    reasoning = [
        {"type": "reasoning", "id": f"rs_{text}{n}", "summary": []} for n in range(thoughts)
    ]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return [*reasoning, {"type": "message", "role": "assistant", "content": content}]


async def test_a_page_with_its_alternatives_takes_four_queries(session, other, queries):
    for turn in range(40):
        asked = await session.append(user(f"Question {turn}"))
        for attempt in range(3):
            await session.append(assistant(f"Answer {turn}.{attempt}"), after=asked)
    fork = await other.session((await session.fork()).id)

    queries.reset()
    page = await fork.history(limit=50, alternatives=True)
    older = await fork.history(limit=50, before=page[0].seq, alternatives=True)

    assert queries.count <= 8 and (len(page), len(older)) == (50, 30)
    assert [len(message.alternatives) for message in older + page] == [1, 3] * 40
    assert [a.message.text for a in page[-1].alternatives] == [f"Answer 39.{n}" for n in range(3)]


@pytest.mark.parametrize("thoughts", [1, 400])
async def test_a_reply_of_several_items_is_one_alternative(store, thoughts):
    session = await store.new_session(format="responses")
    await session.append(user("Hi"))
    await session.append(*reply("One", thoughts))
    await session.append(*reply("Two", 0), after=1)
    await session.append(*reply("Three", thoughts), after=1)

    [last] = await session.history(limit=1, alternatives=True)
    assert [a.message.text for a in last.alternatives] == ["One", "Two", "Three"]
    assert [len(a.messages) for a in last.alternatives] == [thoughts + 1, 1, thoughts + 1]
    assert await session.alternatives(last.seq) == last.alternatives
    thought = (await session.history(limit=2, alternatives=True))[0]
    assert [a.seq == thought.seq for a in thought.alternatives] == [False, False, True]
    await session.rewind(last.alternatives[0].tip)
    assert (await session.history())[-1].text == "One"


@pytest.mark.parametrize("seed", range(3))
async def test_any_page_agrees_with_the_events(session, seed):
    dice, head = random.Random(seed), 0
    for n in range(90):
        match dice.choice(["say"] * 5 + ["rewind", "rewind", "state", "fork", "note"]):
            case "say":
                head = await session.append(user(str(n)))
            case "rewind":
                head = (await session.rewind(dice.randint(max(0, head - 9), head))).seq
            case "state":
                for _ in range(dice.choice([1, 1, 60])):
                    head = await session.update_state({"n": n})
            case "fork":
                session = await session.fork()
            case "note" if shown := await session.history():
                await session.update_metadata({"n": n}, seq=dice.choice(shown).seq)
                head = await session.pin(dice.choice(shown).seq)
    events = {event.seq: event for event in await session.events()}

    def follows(seq):
        while (seq := events[seq].parent) and events[seq].kind != "message":
            pass
        return seq

    for _ in range(20):
        page = {"limit": dice.randint(0, 5), "before": dice.choice([None, dice.randint(0, head)])}
        page["at"] = dice.choice([None, dice.randint(0, head)])
        found = await session.history(**page, alternatives=True)
        plain = [dict(each, alternatives=ANY) for each in await session.history(**page)]
        assert list(map(dict, found)) == plain
        for message in found:
            assert [a.seq for a in message.alternatives] == [
                seq
                for seq, event in events.items()
                if event.kind == "message" and follows(seq) == follows(message.seq)
            ]
    with pytest.raises(EventNotFound):
        await session.history(at=head + 1, alternatives=True)
