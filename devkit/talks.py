"""LoCoMo's long talks as messages, and their questions."""

from typing import NamedTuple

from devkit.data import sittings

HALVES = ("tuning half", "held-out half")  # the 1st, 3rd, 5th... talks, and the others


class Question(NamedTuple):
    text: str
    answer: str
    evidence: dict  # the text of each turn that answers it, by its id


def turns_of(talk):
    """Each turn's id, its message, and the date of its sitting."""
    conversation = talk["conversation"]
    for when, sitting in sittings(conversation):
        for turn in sitting:
            role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
            message = {"role": role, "name": turn["speaker"], "content": turn["text"]}
            yield turn["dia_id"], message, when


async def append_talk(session, talk):
    """Returns each turn's seq, by its id."""
    return {id: await session.append(m, created_at=when) for id, m, when in turns_of(talk)}


def questions_of(talk):
    """Those of categories 1 to 4 that have evidence. A few evidence ids are malformed."""
    texts = {id: message["content"] for id, message, _ in turns_of(talk)}
    return [
        Question(qa["question"], str(qa["answer"]), evidence)
        for qa in talk["qa"]
        if qa["category"] <= 4
        and (evidence := {id: texts[id] for id in qa["evidence"] if id in texts})
    ]


async def request_for(session, question, budget):
    """The request that asking it would make. The session itself is left as it is."""
    fork = await session.fork()
    await fork.append({"role": "user", "content": question.text})
    return await fork.prepare(budget=budget)
