"""What each compression strategy keeps, and what it costs.

    python -m benchmarks.retention [--quick] [--plot FILE.png]

KeyFacts was developed on the first 50 airline conversations. The other 50 are held out.

Each conversation is appended one message at a time, and the context is taken before each reply. A
needed value is a string in the arguments of the model's next call that has no space, has 5 to 120
characters with a digit, `_` or `/`, and occurs in an earlier message other than the system prompt.
The Chinese talk has no calls, so there every earlier number of three or more characters is needed.

Tokens sent include the system prompt, and the mean context doesn't. Cache hits are the leading
messages that equal the previous request's, ignoring providers' minimum lengths and expiry.
`trim_messages` runs with `strategy="last"` and the same counts. `Progressive` is
`ClipToolResults()` up to 1.25 times the limit, and `Summary()` from there.
"""

import argparse
import asyncio
import time
from itertools import product
from statistics import mean, median

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, trim_messages

from devkit.needed_values import Request, airline, chinese, coding, compressed, measure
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


async def trimmed(store, corpus, conversation, seconds):
    """Requests from `trim_messages`, which is given our counts so that its limit is the same."""
    session = await store.new_session(format=corpus.format)
    await session.append(*conversation)
    costs, system, earlier, shown = Costs(corpus.format, Estimate().count), 0, [], {}
    for message in await session.history():
        if message.role == "assistant":
            started = time.process_time()
            kept = trim_messages(
                earlier,
                max_tokens=corpus.limit,
                token_counter=lambda messages: sum(shown[each.id][1] for each in messages),
                strategy="last",
                start_on=("human", "ai"),  # a result without its call is refused by providers
            )
            seconds.append(time.process_time() - started)
            yield Request([shown[each.id] for each in kept], system)
        tokens = costs.message(message.role, message.parts)
        if message.role == "system":
            system += tokens
        else:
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
        "| Strategy | Retention | Mean context | Tokens sent | Cache hits | Runs | CPU ms a run |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    lines += [
        f"| {name} | {t.retention:.1%} | {mean(t.sizes):,.0f} | {t.sent:,} "
        f"| {t.cached / t.sent:.0%} | {len(t.seconds):,} | {median(t.seconds) * 1_000:.1f} |"
        for name, t in results.items()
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


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.9), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for axes, (title, rows) in zip(panels, results.items(), strict=True):
        colours = [{DEFAULT: "#1f6feb", PEER: "#d9822b"}.get(name, "#a9b4c2") for name in rows]
        bars = axes.barh(list(rows), [100 * t.retention for t in rows.values()], color=colours)
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axes.set(xlim=(0, 125), xticks=[0, 50, 100], ylim=(len(rows) - 0.4, -0.6))
        axes.set_title(title, fontsize=10)
        axes.tick_params(labelsize=9, left=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Values still in the context (%)", fontsize=9)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="use a small part of each corpus")
    parser.add_argument("--plot", metavar="PNG", help="draw the retention figures to this file")
    options = parser.parse_args()
    results = {}
    for corpus in corpora(options.quick):
        results[corpus.name] = asyncio.run(tallies(corpus))
        print(table(corpus, results[corpus.name]), flush=True)
    for name in ["development"] if options.quick else ["development", "held_out"]:
        print(asyncio.run(languages(name)), flush=True)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
