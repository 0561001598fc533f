"""What each compression strategy keeps.

    python -m benchmarks.retention [--quick]

KeyFacts was developed on the first 50 airline conversations. The other 50 are held out.

Each conversation is appended one message at a time, and the context is taken before each reply. A
needed value is a string in the arguments of the model's next call that has no space, has 5 to 120
characters with a digit, `_` or `/`, and occurs in an earlier message other than the system prompt.
The Chinese talk has no calls, so there every earlier number of three or more characters is needed.

`trim_messages` runs with `strategy="last"` and the same counts. `Progressive` is
`ClipToolResults()` up to 1.25 times the limit, and `Summary()` from there.
"""

import argparse
import asyncio
from itertools import product
from statistics import mean

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, trim_messages

from devkit.needed_values import airline, chinese, coding, compressed, measure
from devkit.parallel import LANGUAGES
from devkit.parallel.scoring import MEASURES, scores
from sessions import (
    ClipToolResults,
    Hierarchical,
    Importance,
    Progressive,
    Store,
    Summary,
    Topics,
    Truncate,
)
from sessions.tokens import Estimate
from sessions.tokens.cost import Costs

DEFAULT, PEER = "Hybrid (default)", "LangChain trim_messages"


def as_langchain(message):
    if message.role == "tool":
        return ToolMessage(message.transcript, tool_call_id="", id=str(message.seq))
    kind = HumanMessage if message.role == "user" else AIMessage
    return kind(message.transcript, id=str(message.seq))


async def trimmed(store, corpus, conversation):
    """Requests from `trim_messages`, which is given our counts so that its limit is the same."""
    session = await store.new_session(format=corpus.format)
    await session.append(*conversation)
    costs, earlier, shown = Costs(corpus.format, Estimate().count), [], {}
    for message in await session.history():
        if message.role == "assistant":
            kept = trim_messages(
                earlier,
                max_tokens=corpus.limit,
                token_counter=lambda messages: sum(shown[each.id][1] for each in messages),
                strategy="last",
                start_on=("human", "ai"),  # a result without its call is refused by providers
            )
            yield [shown[each.id] for each in kept]
        tokens = costs.message(message.role, message.parts)
        if message.role != "system":
            earlier.append(as_langchain(message))
            shown[earlier[-1].id] = message.payload, tokens


def contenders(limit):
    levels = {0: ClipToolResults(), limit * 5 // 4: Summary()}
    others = (Summary(), ClipToolResults(), Progressive(levels), Hierarchical(), Topics())
    return {
        DEFAULT: compressed(),
        **{type(s).__name__: compressed(strategy=s) for s in (*others, Importance(), Truncate())},
        PEER: trimmed,
    }


def corpora(quick):
    if quick:
        return [airline(slice(4)), coding(slice(250)), chinese(slice(1))]
    half = len(airline().conversations) // 2
    first = airline(slice(half), f"airline, first {half}")
    return [first, airline(slice(half, None), "airline, held out"), coding(), chinese()]


async def tallies(corpus):
    async with Store(":memory:") as store:
        runs = contenders(corpus.limit).items()
        return {name: await measure(store, corpus, requests) for name, requests in runs}


def table(corpus, results):
    lines = [
        f"\n{corpus.name}: max_tokens={corpus.limit:,}, {results[DEFAULT].needed:,} values\n",
        "| Strategy | Retention | Mean context |",
        "|---|--:|--:|",
    ]
    lines += [
        f"| {name} | {t.retention:.1%} | {mean(t.sizes):,.0f} |" for name, t in results.items()
    ]
    return "\n".join(lines)


async def languages(name):
    lines = [
        f"\nparallel conversations: {name}\n",
        f"| Strategy | Language | {' | '.join(MEASURES)} |",
    ]
    lines.append("|---|---|" + "--:|" * len(MEASURES))
    runs = {DEFAULT: compressed(), "Truncate": compressed(strategy=Truncate())}
    async with Store(":memory:") as store:
        for (strategy, requests), language in product(runs.items(), LANGUAGES):
            kept = await scores(store, name, language, requests)
            cells = " | ".join(f"{share:.1%}" for share in kept.values())
            lines.append(f"| {strategy} | {language} | {cells} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="use a small part of each corpus")
    options = parser.parse_args()
    for corpus in corpora(options.quick):
        print(table(corpus, asyncio.run(tallies(corpus))), flush=True)
    for name in ["development"] if options.quick else ["development", "held_out"]:
        print(asyncio.run(languages(name)), flush=True)


if __name__ == "__main__":
    main()
