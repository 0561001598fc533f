"""Scores one language's side of the parallel conversations.

They are model-written and model-labelled. Each set has three talks, which are joined in all six
orders, and one task with tools. Facts are mostly the user's, and figures the assistant's. A figure
is with its subject if the nearest labelled subject before it is its own. Each score is the mean
over five limits, from 30% to 70% of the session's tokens in that language.
"""

from itertools import permutations

from devkit.needed_values import Corpus, measure
from devkit.parallel import script

SHARES = (0.3, 0.4, 0.5, 0.6, 0.7)  # the limit, as a share of the session's tokens
MEASURES = ("Facts", "Figures", "Figures with their subject", "Needed values")


async def scores(store, name, language, requests):
    """The retention by each of `MEASURES`, averaged over the limits."""
    side = script(name, language)

    def stated(values):
        return lambda message, earlier: [value for value in values if value in earlier]

    def follows_its_subject(text, figure):
        before, found, _ = text.partition(figure)
        subject = side.subjects[figure]
        nearest = max(side.subjects.values(), key=before.rfind)
        return bool(found) and subject in before and nearest == subject

    chains = [[m for talk in order for m in talk] for order in permutations(side.talks)]
    # Other talk comes between the look-ups and the calls that need them.
    (task,) = side.with_tools
    turns = [at for at, message in enumerate(task) if at and message["role"] == "user"]
    errands = [task[:at] + talk + task[at:] for talk in side.talks for at in turns]
    tests = (
        (chains, {"needs": stated(side.facts)}),
        (chains, {"needs": stated(side.subjects)}),
        (chains, {"needs": stated(side.subjects), "holds": follows_its_subject}),
        (errands, {}),
    )
    found = {}
    for title, (conversations, options) in zip(MEASURES, tests, strict=True):
        size = await mean_tokens(store, conversations)
        corpora = (Corpus(name, conversations, round(size * share), **options) for share in SHARES)
        kept = [(await measure(store, corpus, requests)).retention for corpus in corpora]
        found[title] = sum(kept) / len(kept)
    return found


async def mean_tokens(store, conversations):
    session = await store.new_session()
    await session.append(*[message for each in conversations for message in each])
    return sum(item.tokens for item in (await session.context()).items) / len(conversations)
