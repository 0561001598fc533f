"""The Answers measure: what a model can tell about a conversation from its request alone.

    python -m benchmarks.answers originals FOLDER KEY...  # a model then writes questions.json
    python -m benchmarks.answers requests FOLDER NAME...  # one answers each read-*.txt in its .json
    python -m benchmarks.answers sheet FOLDER             # one grades sheet.json in grades.json
    python -m benchmarks.answers score FOLDER

Each file begins with the task to give to a fresh model. Or, after `requests`, one command has a
model answer and grade, on the server that OPENAI_BASE_URL names, with a call for each question:

    python -m benchmarks.answers ask FOLDER MODEL

The questions' writer has seen no summary. The grader sees a question's answers in shuffled order.
devkit/contenders.py has the conversations' keys and the contenders' names. The middleware's
summaries are those that `benchmarks.cost` has gathered in FOLDER.
"""

import asyncio
import json
import re
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import mean

from openai import AsyncOpenAI

from benchmarks.cost import billed
from devkit import data
from devkit.contenders import Conversation, contender
from devkit.talks import questions_of
from sessions import Store

TALK_QUESTIONS = 25  # for each talk

WRITE = """\
Someone must take over as the assistant at the end of each conversation below. Ask what they would
need to know: the goal, standing rules, decisions and what replaced them, what is done and open, and
which files changed. Spread the questions over the whole conversation, and give each one short
answer. Write a JSON object from each heading to a list of {"question": ..., "answer": ...}."""
READ = """\
Each section below is all that an assistant can see of one conversation, followed by questions about
it. Some questions come with more of the conversation, which is for that question alone. Answer each
briefly: give your best inference where the text supports one, and else "unknown". Turn relative
dates into absolute ones. With each answer give its proof: 4 to 15 words in a row, copied exactly,
from what that question may see. An answer without such a proof counts as wrong. Write a JSON object
from each heading to a list of {"answer": ..., "proof": ...}, in order."""
GRADE = """\
Grade each response against the known answer: 1 if it gives the same facts in any words, 0.5 if it
gives a substantial part and contradicts none, and 0 otherwise. Write a JSON object from each
question's id to the list of its responses' grades, in order."""


def questions_in(folder):
    """LoCoMo has its own, so for a talk an empty list stands for a sample of them."""
    questions = json.loads((folder / "questions.json").read_text())
    for key in [key for key, given in questions.items() if not given]:
        known = questions_of(data.long_talks()[int(key.split("-")[1])])
        sample = Random(key).sample(known, min(len(known), TALK_QUESTIONS))
        questions[key] = [{"question": each.text, "answer": each.answer} for each in sample]
    return questions


async def asked(folder, name, key, questions):
    """The lines of each question's request at the end of a conversation, and their mean price."""
    async with Store(":memory:") as store:
        conversation = Conversation.named(key)
        player = contender(name, store, conversation, folder)
        _, (cache, _) = await billed(player, conversation, [])
        made = [await player.asked(each) for each in questions]
    return [lines for _, lines in made], mean(cache.price(b, 0, keeps=False) for b, _ in made)


async def originals(folder, keys):
    sections = [WRITE]
    for key in keys:
        [lines], _ = await asked(folder, "whole", key, ["?"])
        sections.append("\n".join([f"===== {key} =====", *lines]))
    (folder / "originals.txt").write_text("\n\n".join(sections))


def section_of(key, questions, requests):
    """What all of the requests hold stands once."""
    common = set.intersection(*map(set, requests))
    lines = [f"===== {key} =====", *(line for line in requests[0] if line in common)]
    for number, (question, request) in enumerate(zip(questions, requests, strict=True), 1):
        own = [line for line in request if line not in common]
        lines += [f"\n----- For question {number} alone -----", *own] if own else []
        lines.append(f"QUESTION {number} on {key}: {question}")
    return "\n".join(lines)


async def requests(folder, names):
    for name in names:
        sections, seen = defaultdict(list), {}
        for key, given in questions_in(folder).items():
            questions = [each["question"] for each in given]
            seen[key], price = await asked(folder, name, key, questions)
            sections[key.split("-")[0]].append(section_of(key, questions, seen[key]))
            print(f"{name}, {key}: {100 * price:.2f} cents of input for a question")
        for kind, texts in sections.items():
            (folder / f"read-{name}-{kind}.txt").write_text("\n\n".join([READ, *texts]))
        (folder / f"seen-{name}.json").write_text(json.dumps(seen))


def letters_of(text):
    return re.sub(r"[\W_]+", "", text).lower()


def responses(folder):
    """For each question: its id, itself, and (contender, response, is proved) in shuffled order.

    A reader has several requests, so an answer's proof must be in its own.
    """
    given = defaultdict(list)
    for path in sorted(folder.glob("read-*.json")):
        name = path.name.split("-")[1]
        seen = json.loads((folder / f"seen-{name}.json").read_text())
        for key, answers in json.loads(path.read_text()).items():
            for at, (each, lines) in enumerate(zip(answers, seen[key], strict=True)):
                proof = letters_of(each["proof"] or "")
                is_proved = bool(proof) and proof in letters_of("".join(lines))
                given[key, at].append((name, each["answer"], is_proved))
    questions = questions_in(folder)
    for (key, at), found in sorted(given.items()):
        Random(f"{key}/{at}").shuffle(found)
        yield f"{key}/{at}", questions[key][at], found


def rows_to_grade(folder):
    return {
        id: {"question": q["question"], "known": q["answer"], "responses": [r[1] for r in found]}
        for id, q, found in responses(folder)
    }


async def sheet(folder, _):
    task = {"task": GRADE, "rows": rows_to_grade(folder)}
    (folder / "sheet.json").write_text(json.dumps(task, indent=1))


async def ask(folder, models):
    client, questions, grades = AsyncOpenAI(), questions_in(folder), {}

    async def done(task):
        reply = await client.chat.completions.create(
            model=models[0],
            messages=[{"role": "user", "content": task}],
            response_format={"type": "json_object"},
        )
        return json.loads(reply.choices[0].message.content)

    for path in folder.glob("seen-*.json"):
        answers = defaultdict(list)
        for key, seen in json.loads(path.read_text()).items():
            for each, lines in zip(questions[key], seen, strict=True):
                section = section_of(key, [each["question"]], [lines])
                answers[key] += (await done(f"{READ}\n\n{section}"))[key]
        name = path.stem.removeprefix("seen-")
        (folder / f"read-{name}-all.json").write_text(json.dumps(answers))
    for id, row in rows_to_grade(folder).items():
        grades |= await done(f"{GRADE}\n\n{json.dumps({id: row})}")
    (folder / "grades.json").write_text(json.dumps(grades))
    await score(folder, ())


async def score(folder, _):
    grades, totals = json.loads((folder / "grades.json").read_text()), defaultdict(list)
    for id, _, found in responses(folder):
        for (name, _, is_proved), grade in zip(found, grades[id], strict=True):
            totals[id.split("-")[0], name].append((grade * is_proved, grade))
    for (kind, name), each in sorted(totals.items()):
        proved, unchecked = map(mean, zip(*each, strict=True))
        print(f"{kind}, {name}: {proved:.0%} of {len(each)}; {unchecked:.0%} without the proofs")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (originals, requests, sheet, ask, score)}
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="conversations, contenders or a model")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    asyncio.run(steps[options.step](options.folder, options.names))
