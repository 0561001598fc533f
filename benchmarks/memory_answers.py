"""How many of LoCoMo's questions a model answers from the request alone, at 4,000 tokens.

    python -m benchmarks.memory_answers --model NAME [--base-url URL] [--api-key-env NAME]

The same model reads and grades, on any server with OpenAI's Chat Completions API. Each question
gets a request of its own, with memory, with the whole conversation, and with `Truncate`.
"""

import asyncio
import os
from argparse import ArgumentParser
from collections import defaultdict
from random import Random
from statistics import mean
from typing import NamedTuple

from openai import AsyncOpenAI

from benchmarks.timing import row, table
from devkit import data
from devkit.talks import HALVES, Question, append_talk, questions_of, request_for
from sessions import Compression, LocalEmbedder, Store, Truncate

LIMIT = 4_000
CONTEXTS = {
    "Memory": (Compression(max_tokens=LIMIT), LIMIT),
    "The whole conversation": (None, None),
    "Truncate": (Compression(max_tokens=LIMIT, strategy=Truncate()), LIMIT),
}
READ = (
    "This is all that you can see of a conversation. Answer the question at its end from it alone, "
    'in a sentence or less. Give your best inference where it supports one, and else "unknown". '
    "Turn relative dates into absolute ones."
)
GRADE = (
    "Grade the response against the known answer. It is right if it gives the same facts in any "
    "words, or the same date or period in any form, or most of a list without contradicting it."
)


class Case(NamedTuple):
    talk: int
    context: str  # a key of CONTEXTS
    question: Question
    transcript: str


def transcript_of(context):
    """Without the question. A stored message has its speaker, and the date where that changes."""
    lines, day = [], None
    for payload, item in list(zip(context.messages, context.items, strict=True))[:-1]:
        if original := context.originals.get(item.seq):
            if day != (day := original.created_at.date()):
                lines.append(f"[{day:%Y-%m-%d %A}]")
            lines.append(f"{original.name}: {payload['content']}")
        else:
            lines.append(payload["content"])
    return "\n".join(lines)


async def cases(per_talk, seed, embedder=None):
    async with Store(":memory:", embedder=embedder) as store:
        for number, talk in enumerate(data.long_talks()):
            known = questions_of(talk)
            questions = Random(f"{seed}/{number}").sample(known, min(per_talk, len(known)))
            for name, (compression, budget) in CONTEXTS.items():
                session = await store.new_session(compression=compression)
                await append_talk(session, talk)
                await store.index()
                for question in questions:
                    context = await request_for(session, question, budget)
                    yield Case(number, name, question, transcript_of(context))


async def is_answered(client, model, case):
    async def ask(text):
        messages = [{"role": "user", "content": text}]
        reply = await client.chat.completions.create(model=model, messages=messages)
        return (reply.choices[0].message.content or "").strip()

    question, known, _ = case.question
    response = await ask(f"{READ}\n\n{case.transcript}\n\nQuestion: {question}")
    verdict = await ask(
        f'{GRADE} Say only "right" or "wrong".\n\n'
        f"Question: {question}\nKnown answer: {known}\nResponse: {response}"
    )
    return verdict.lower().strip("\"'*").startswith("right")


async def main(options):
    # Another server gets only a key that is named for it.
    key = os.environ[options.api_key_env] if options.api_key_env else options.base_url and "none"
    client, grades = AsyncOpenAI(base_url=options.base_url, api_key=key), defaultdict(list)
    embedder = LocalEmbedder() if options.embedder else None
    async for case in cases(options.questions, options.seed, embedder):
        grade = await is_answered(client, options.model, case)
        grades[case.context, HALVES[case.talk % 2]].append(grade)
        grades[case.context, "all"].append(grade)
    table("Context", *HALVES, "all")
    for name in CONTEXTS:
        row(name, *(f"{mean(grades[name, part]):.0%}" for part in (*HALVES, "all")))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", help="by default, OpenAI's")
    parser.add_argument("--api-key-env", help="the environment variable with that server's key")
    parser.add_argument("--questions", type=int, default=10, help="from each conversation")
    parser.add_argument("--seed", type=int, default=1, help="picks the questions")
    parser.add_argument("--embedder", action="store_true", help="with LocalEmbedder()")
    asyncio.run(main(parser.parse_args()))
