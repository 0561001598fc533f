"""The Answers measure: what a model can tell about a conversation from the context alone.

    python -m benchmarks.answers originals FOLDER  # then a model writes FOLDER/questions.json
    python -m benchmarks.answers contexts FOLDER   # then one answers each FOLDER/read-*.txt
    python -m benchmarks.answers sheet FOLDER      # then one grades FOLDER/sheet.json
    python -m benchmarks.answers score FOLDER

No model is called here. Each file begins with the task to give to a fresh one.

The questions ask what someone taking over would need: the goal, standing rules, decisions, what is
done and open, and which files changed. Their writer has seen no summary. The coding session is
taken over after 661 messages and after all 907. The airline conversations are the longest of each
of eight tasks, without the system prompt. LoCoMo's are the last five talks, with 60 questions each.
The grader sees a question's three answers in shuffled order, and gives 1, 0.5 or 0.
"""

import asyncio
import json
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import mean

from devkit import data
from sessions import Compression, Store, Truncate, parse_message

LIMITS = {"coding": 20_000, "airline": 1_500, "locomo": 4_000}
STRATEGIES = {"default": {}, "truncate": {"strategy": Truncate()}, "whole": {"enabled": False}}
LOCOMO_QUESTIONS = 60  # for each talk

WRITE = """\
Someone must take over as the assistant at the end of each conversation below. Ask what they would
need to know: the goal, standing rules, decisions and what replaced them, what is done and open, and
which files changed. Spread the questions over the whole conversation, and give each one short
answer. Write a JSON object from each heading to a list of {"question": ..., "answer": ...}."""
READ = """\
Each section below is all that an assistant can see of one conversation, followed by questions about
it. Answer each briefly from its own section alone, or say "unknown". Write a JSON object from each
heading to the list of answers, in order."""
GRADE = """\
Grade each response against the known answer: 1 if it gives the same facts in any words, 0.5 if it
gives a substantial part and contradicts none, and 0 otherwise. Write a JSON object from each
question's id to the list of its responses' grades, in order."""


def conversation(key):
    """Pairs of a message and its date. The key is `coding-LENGTH`, `airline-N` or `locomo-N`."""
    kind, number = key.split("-")
    if kind == "coding":
        return [(message, None) for message, _ in data.coding()[: int(number)]]
    if kind == "airline":
        return [(message, None) for message in data.conversations(kind)[int(number)][1:]]
    talk = data.long_talks()[int(number)]["conversation"]
    roles = {talk["speaker_a"]: "user", talk["speaker_b"]: "assistant"}
    return [
        ({"role": roles[turn["speaker"]], "name": turn["speaker"], "content": turn["text"]}, date)
        for date, turns in data.sittings(talk)
        for turn in turns
    ]


def questions_in(folder):
    """LoCoMo has its own, so for a talk an empty list stands for a sample of them."""
    questions = json.loads((folder / "questions.json").read_text())
    for key in (key for key, given in questions.items() if not given):
        known = data.long_talks()[int(key.split("-")[1])]["qa"]
        known = [each for each in known if each["category"] <= 4]
        questions[key] = Random(key).sample(known, min(len(known), LOCOMO_QUESTIONS))
    return questions


async def shown(key, strategy):
    """The context at the end of a conversation, as text, and its tokens."""
    kind = key.split("-")[0]
    format = "anthropic" if kind == "coding" else "openai"
    compression = Compression(max_tokens=LIMITS[kind], **STRATEGIES[strategy])
    async with Store(":memory:", compression=compression) as store:
        session = await store.new_session(format=format)
        for message, date in conversation(key):
            await session.append(message, created_at=date)
        context = await session.context()
    lines = []
    for payload, item in zip(context.messages, context.items, strict=True):
        message, original = parse_message(payload, format=format), context.originals.get(item.seq)
        date = f" ({original.created_at.date()})" if original and kind == "locomo" else ""
        lines.append(f"{(message.name or message.role).upper()}{date}: {message.transcript}")
    return "\n".join(lines), context.tokens.messages


async def originals(folder, keys):
    sections = [f"===== {key} =====\n{(await shown(key, 'whole'))[0]}" for key in keys]
    (folder / "originals.txt").write_text("\n\n".join([WRITE, *sections]))


async def contexts(folder, strategies):
    """Two stretches of the coding session never share a reader, as one gives the other away."""
    questions = questions_in(folder)
    for strategy in strategies or STRATEGIES:
        readers, sizes = defaultdict(list), defaultdict(list)
        for key, asked in questions.items():
            text, tokens = await shown(key, strategy)
            kind = key.split("-")[0]
            listed = "\n".join(f"{at}. {each['question']}" for at, each in enumerate(asked, 1))
            section = f"===== {key} =====\n{text}\n\n----- Questions on {key} -----\n{listed}"
            readers[key if kind == "coding" else "chats"].append(section)
            sizes[kind].append(tokens)
        for name, sections in readers.items():
            (folder / f"read-{strategy}-{name}.txt").write_text("\n\n".join([READ, *sections]))
        print(strategy, {kind: round(mean(each)) for kind, each in sizes.items()}, "tokens")


def responses(folder):
    """For each question: its id, itself, and (strategy, response) pairs in a shuffled order."""
    given = defaultdict(dict)
    for path in sorted(folder.glob("read-*.json")):
        for key, answers in json.loads(path.read_text()).items():
            given[key][path.name.split("-")[1]] = answers
    for key, asked in questions_in(folder).items():
        for at, question in enumerate(asked):
            pairs = [(strategy, answers[at]) for strategy, answers in given[key].items()]
            Random(f"{key}/{at}").shuffle(pairs)
            yield f"{key}/{at}", question, pairs


async def sheet(folder, _):
    rows = {
        id: {"question": q["question"], "known": q["answer"], "responses": [r for _, r in pairs]}
        for id, q, pairs in responses(folder)
    }
    (folder / "sheet.json").write_text(json.dumps({"task": GRADE, "rows": rows}, indent=1))


async def score(folder, _):
    grades, totals = json.loads((folder / "grades.json").read_text()), defaultdict(list)
    for id, _, pairs in responses(folder):
        for (strategy, _), grade in zip(pairs, grades[id], strict=True):
            totals[id.split("-")[0], strategy].append(grade)
    for (kind, strategy), each in sorted(totals.items()):
        whole = mean(grade == 1 for grade in each)
        print(f"{kind}, {strategy}: {mean(each):.0%} of {len(each)}; {whole:.0%} wholly right")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (originals, contexts, sheet, score)}
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "names", nargs="*", help="conversations to write out, or strategies to read"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    asyncio.run(steps[options.step](options.folder, options.names))
