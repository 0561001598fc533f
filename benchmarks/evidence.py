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

from devkit.data import long_talks, sittings, use_bundled_vocabularies
from sessions import Store

BUDGET = 2_000
LIMIT = 200
HALVES = ("tuning half", "held-out half")


async def replay(session, bare, conversation):
    """Append the conversation, to `bare` without names or dates, and return its turns by seq."""
    turns = {}
    for when, sitting in sittings(conversation):
        for turn in sitting:
            role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
            message = {"role": role, "name": turn["speaker"], "content": turn["text"]}
            await bare.append({"role": role, "content": turn["text"]})
            turns[await session.append(message, created_at=when)] = turn
    return turns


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


async def recalls(store, sample):
    """Each method's recall for each question about one conversation."""
    session, bare = await store.new_session(), await store.new_session()
    turns = await replay(session, bare, sample["conversation"])
    seq_of = {turn["dia_id"]: seq for seq, turn in turns.items()}
    encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    tokens = {seq: len(encode(turn["text"])) for seq, turn in turns.items()}
    shares = defaultdict(list)
    with closing(sqlite3.connect(":memory:")) as baseline:
        baseline.execute("CREATE VIRTUAL TABLE turns USING fts5(text)")
        baseline.executemany(
            "INSERT INTO turns(rowid, text) VALUES (?, ?)",
            [(seq, f"{turn['speaker']}: {turn['text']}") for seq, turn in turns.items()],
        )
        for qa in sample["qa"]:
            evidence = {seq_of[name] for name in qa["evidence"] if name in seq_of}
            if qa["category"] > 4 or not evidence:
                continue
            for method, seqs in {
                "search": await searched(session, qa["question"]),
                "no names or dates": await searched(bare, qa["question"]),
                "plain BM25": plain_bm25(baseline, qa["question"]),
                "newest messages": reversed(turns),
            }.items():
                found = evidence.intersection(within_budget(seqs, tokens))
                shares[method].append(len(found) / len(evidence))
    return shares


async def main(quick):
    use_bundled_vocabularies()
    table = defaultdict(lambda: defaultdict(list))
    samples = long_talks()
    async with Store(":memory:") as store:
        for number, sample in enumerate(samples[:2] if quick else samples):
            for method, shares in (await recalls(store, sample)).items():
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
