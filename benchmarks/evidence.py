"""How much of what answers LoCoMo's questions is found by search, and brought back by memory.

    python -m benchmarks.evidence [--quick] [search] [memory]

`search` is the share of the evidence turns in the first 2,000 tokens of hits. `memory` is the share
whose whole text is in the request, with the question asked in a fork under a limit of 4,000 tokens.
Each is averaged over the questions. The ranking and memory's rules were set on the 1st, 3rd, 5th...
conversations, and the others are held out.
"""

import asyncio
import re
import sqlite3
from argparse import ArgumentParser
from collections import defaultdict
from contextlib import closing
from statistics import mean

import tiktoken

from benchmarks.timing import row, table
from devkit.data import long_talks, use_bundled_vocabularies
from devkit.talks import HALVES, append_talk, questions_of, request_for, turns_of
from sessions import Compression, LocalEmbedder, Memory, Store

BUDGET = 2_000
LIMIT = 200
WINDOW = 4_000


async def searched(session, question):
    return [hit.message.seq for hit in await session.search(question, limit=LIMIT)]


def plain_bm25(database, question):
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
    best = "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?"
    return [seq for (seq,) in database.execute(best, (words, LIMIT))]


def within_budget(seqs, tokens):
    spent = 0
    for seq in seqs:
        spent += tokens[seq]
        if spent > BUDGET:
            return
        yield seq


async def recalls(store, by_meaning, talk):
    """Each method's recall for each question about one conversation."""
    session, bare = await store.new_session(), await store.new_session()
    embedded = await by_meaning.new_session()
    seq_of, turns = await append_talk(session, talk), {}
    await append_talk(embedded, talk)
    await by_meaning.index()
    for id, message, _ in turns_of(talk):
        turns[seq_of[id]] = message
        await bare.append({"role": message["role"], "content": message["content"]})
    encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    tokens = {seq: len(encode(turn["content"])) for seq, turn in turns.items()}
    shares = defaultdict(list)
    with closing(sqlite3.connect(":memory:")) as baseline:
        baseline.execute("CREATE VIRTUAL TABLE turns USING fts5(text)")
        baseline.executemany(
            "INSERT INTO turns(rowid, text) VALUES (?, ?)",
            [(seq, f"{turn['name']}: {turn['content']}") for seq, turn in turns.items()],
        )
        for question in questions_of(talk):
            evidence = {seq_of[id] for id in question.evidence}
            for method, seqs in {
                "with the embedder": await searched(embedded, question.text),
                "search": await searched(session, question.text),
                "no names or dates": await searched(bare, question.text),
                "plain BM25": plain_bm25(baseline, question.text),
                "newest messages": reversed(turns),
            }.items():
                found = evidence.intersection(within_budget(seqs, tokens))
                shares[method].append(len(found) / len(evidence))
    return shares


def words_of(text):
    """A quotation marks each further line of a message with ">"."""
    return " ".join(word for word in text.split() if word != ">")


async def held_in_requests(store, by_meaning, talk):
    """For each setting and question, the share of its evidence that the request holds."""
    shares = defaultdict(list)
    for name, (where, memory) in {
        "with the embedder": (by_meaning, Memory()),
        "memory": (store, Memory()),
        "memory off": (store, Memory(enabled=False)),
    }.items():
        session = await where.new_session(compression=Compression(max_tokens=WINDOW), memory=memory)
        await append_talk(session, talk)
        await where.index()
        for question in questions_of(talk):
            context = await request_for(session, question, WINDOW)
            held = words_of(" ".join(message["content"] for message in context.messages))
            shares[name].append(mean(words_of(text) in held for text in question.evidence.values()))
    return shares


async def main(parts, quick):
    use_bundled_vocabularies()
    async with Store(":memory:") as store, Store(":memory:", embedder=LocalEmbedder()) as embedded:
        for part in parts:
            measure = {"search": recalls, "memory": held_in_requests}[part]
            found = defaultdict(lambda: ([], []))
            for number, talk in enumerate(long_talks()[: 2 if quick else None]):
                for method, shares in (await measure(store, embedded, talk)).items():
                    found[method][number % 2].extend(shares)
            table(f"Evidence, by {part}", *HALVES, "all")
            for method, (tuning, held_out) in found.items():
                row(method, *(f"{mean(s):.1%}" for s in (tuning, held_out, tuning + held_out)))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["search", "memory"])
    parser.add_argument("--quick", action="store_true", help="two conversations of the ten")
    asyncio.run(main(**vars(parser.parse_args())))
