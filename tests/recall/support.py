"""A conversation with a detail that compression has removed, and a stand-in embedder."""

import json
import re
from datetime import UTC, datetime

from devkit.build import assistant, user
from sessions import Compression

FACT, QUESTION = "The lockbox at the cabin opens with 4821-K.", "What opens the lockbox?"
MARCH = datetime(2024, 3, 5, 9, 30, tzinfo=UTC)
SUBJECTS = [
    "rain", "bread", "trains", "chess", "tulips", "jazz", "maps", "paint", "owls", "tea", "kites",
]  # fmt: skip


def forgetful(**limits):
    """Its summaries say nothing, so only memory can bring a detail back."""
    return Compression(compressor=lambda *_, **__: "They talked.", **limits or {"threshold": 20})


def chatter(turns=30, format="openai"):
    return [
        message
        for n in range(turns)
        for message in (
            user(
                f"Something about {SUBJECTS[n % len(SUBJECTS)]}, part {n}, as it came up.",
                format,
            ),
            assistant(f"Noted, and filed with the other notes under heading number {n}.", format),
        )
    ]


async def burying(store, *messages, format="openai", compression=None, **options):
    """A session in which these messages, or else the fact, are outside the window."""
    session = await store.new_session(
        format=format, compression=compression or forgetful(), **options
    )
    await session.append(*messages or [user(FACT, format)], created_at=MARCH)
    await session.append(*chatter(format=format))
    return session


async def asked(session, text=QUESTION, **options):
    await session.append(user(text, session.format))
    return await session.prepare(**options)


def sent(context):
    return json.dumps(context.messages, ensure_ascii=False)


def texts(hits):
    return [hit.message.text for hit in hits]


class Concepts:
    """Gives each group of related words a dimension, and notes all that it is asked to embed."""

    GROUPS = ("taekwondo martial karate", "puppy dog pet", "lockbox safe")

    def __init__(self, name="concepts"):
        self.name, self.seen = name, []

    def embed(self, texts):
        self.seen += texts
        words = [set(re.findall(r"\w+", text.lower())) for text in texts]
        vectors = [[float(bool(own & set(g.split()))) for g in self.GROUPS] for own in words]
        return [[*vector, float(not any(vector))] for vector in vectors]
