"""Each scenario takes an empty database's URL and a scale, and yields titles with milliseconds.

A title gives the usual size, which the scale multiplies. The talk is LoCoMo's, repeated.
"""

import time
from itertools import count, cycle, islice

from benchmarks.timing import race
from devkit.build import assistant, user
from devkit.data import long_talks
from devkit.talks import questions_of, turns_of

_SAID = cycle([message for talk in long_talks() for _, message, _ in turns_of(talk)])
_NUMBERS = count()
QUESTIONS = cycle([each.text for talk in long_talks() for each in questions_of(talk)[:5]])
USAGE = {"prompt_tokens": 900, "completion_tokens": 90, "model": "gpt-5"}
BUDGET = 4_000


def talk(size):
    """Each message has an id of its own, so that the vocabulary grows as a real one does."""
    return [{**m, "content": f"{m['content']} REF{next(_NUMBERS)}"} for m in islice(_SAID, size)]


async def once(work):
    start = time.perf_counter()
    await work
    return (time.perf_counter() - start) * 1000


async def median(call, rounds=15):
    return (await race({"call": call}, rounds=rounds))["call"].median


async def turn(session, **options):
    """A question, its request and a reply that records it. Returns the reply's seq."""
    await session.append(user(next(QUESTIONS)))
    context = await session.prepare(**{"model": "gpt-5", "budget": BUDGET, **options})
    context.request()
    return await session.append(assistant(next(_SAID)["content"]), context=context)
