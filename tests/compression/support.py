import asyncio

from devkit.build import assistant, calls, result, user
from sessions import Compression


async def compressed(store, **options):
    return await store.new_session(compression=Compression(**options))


async def one_by_one(session, messages):
    for message in messages:
        await session.append(message)


def words(tokens, tag="note"):
    """Text of very roughly that many tokens."""
    return f"{tag} " + "the road goes on " * (tokens // 4)


def tool_turn(n, tokens=800):
    return [
        user(f"Look up record {n}."),
        *calls(f"call_{n}"),
        result(f"call_{n}", words(tokens, f"head{n}") + f"tail{n}"),
        assistant(f"Record {n} is in order."),
    ]


def text_of(context):
    return "\n".join(message["content"] or "" for message in context.messages)


class Recorder:
    """A compressor that numbers its summaries, and remembers what it was given."""

    def __init__(self):
        self.given, self.sizes, self.instructions = [], [], []

    async def compress(self, messages, *, max_tokens, instructions):
        self.given.append(messages)
        self.sizes.append(max_tokens)
        self.instructions.append(instructions)
        return f"- Summary {len(self.given)}"

    @property
    def seqs(self):
        return [each.seq for call in self.given for each in call if not each.is_summary]


class Gate:
    """A compressor that doesn't finish until the test lets it."""

    def __init__(self):
        self.entered, self.opened = asyncio.Event(), asyncio.Event()
        self.calls = self.running = self.most_running = 0

    async def compress(self, messages):
        self.calls += 1
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        self.entered.set()
        try:
            await self.opened.wait()
        finally:
            self.running -= 1
        return "- The slow summary"
