"""Evidence recall on LoCoMo: how much of what answers a question is in 2,000 tokens of hits.

    python -m benchmarks.evidence [--quick]

The ranking's weights were chosen on the 1st, 3rd, 5th... conversations. The others are held out.
"""

import asyncio
import re
import sqlite3
from argparse import ArgumentParser
from collections import defaultdict
from contextlib import closing
from statistics import mean

import tiktoken

from devkit.data import long_talks, use_bundled_vocabularies
from devkit.talks import HALVES, append_talk, questions_of, turns_of
from sessions import LocalEmbedder, Store

BUDGET = 2_000
LIMIT = 200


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


async def main(quick):
    use_bundled_vocabularies()
    table = defaultdict(lambda: defaultdict(list))
    samples = long_talks()
    async with Store(":memory:") as store, Store(":memory:", embedder=LocalEmbedder()) as embedded:
        for number, sample in enumerate(samples[:2] if quick else samples):
            for method, shares in (await recalls(store, embedded, sample)).items():
                table[method][HALVES[number % 2]] += shares
                table[method]["all"] += shares
    columns = (*HALVES, "all")
    print(f"{'':18}", *(f"{column:>14}" for column in columns))
    print(f"{'questions':18}", *(f"{len(table['search'][column]):>14,}" for column in columns))
    for method, row in table.items():
        print(f"{method:18}", *(f"{mean(row[column]):>14.1%}" for column in columns))


if __name__ == "__main__":
    parser = ArgumentParser(description="Evidence recall on LoCoMo.")
    parser.add_argument("--quick", action="store_true", help="two conversations of the ten")
    asyncio.run(main(parser.parse_args().quick))
