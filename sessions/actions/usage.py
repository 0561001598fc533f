"""Adding up what replies and summaries used, from the events themselves."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sessions.actions.backend import Scope
from sessions.log import rows
from sessions.log.spending import spent_by_message, spent_by_summary
from sessions.messages.codec import decode
from sessions.messages.message import moment
from sessions.models.prices import RunningCost
from sessions.storage import catalog, usage
from sessions.storage.driver import Runner
from sessions.storage.session_log import SessionLog


@dataclass(frozen=True, slots=True)
class Usage:
    """`input_tokens` includes the cached ones. `cost` is in US dollars, and None if any request's
    is unknown; `by_model` then still has the others'.

    `output_tokens` includes reasoning. `requests` counts the replies that were appended with a
    usage, and the requests of model compressors. A summary from a dry run, or one that lost a race,
    is in no event and isn't counted. Prices are those of each request's date.

    It reads the usage of OpenAI's two APIs, Anthropic, Gemini, Bedrock, DeepSeek, Cohere, Ollama,
    LiteLLM, LangChain and Pydantic AI. The model is the first that is known of `usage["model"]`,
    that of `context=`, `metadata["model"]`, and the one that this process last prepared the session
    for. A name such as `groq/...` is priced at that host.
    """

    input_tokens: int
    cached_tokens: int
    output_tokens: int
    requests: int
    cost: float | None
    by_model: dict[str | None, "Usage"] = field(default_factory=dict, repr=False, hash=False)


async def of_session(log: SessionLog, since: int) -> Usage:
    await catalog.describe(log.db, log.record.key, log.record.name)  # raises if it is gone
    return await _of_sessions(log.db, [log.record.key], since)


async def of_store(scope: Scope, user_id: str | catalog.Unset | None, since: int) -> Usage:
    db = (await scope.backend()).database
    return await _of_sessions(db, await usage.keys_of(db, scope.namespace, user_id), since)


async def _of_sessions(db: Runner, keys: Sequence[int], since: int) -> Usage:
    ledger = _Ledger()
    async for page in usage.billed_events(db, keys, since):
        await asyncio.to_thread(ledger.add, page)
    return await asyncio.to_thread(ledger.total)


class _Ledger:
    def __init__(self) -> None:
        self._counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        self._costs: dict[str | None, RunningCost] = {}

    def add(self, events: Iterable[tuple[int, int, str]]) -> None:
        for kind, micros, text in events:
            read = spent_by_message if kind == rows.MESSAGE else spent_by_summary
            for model, counts in read(decode(text)):
                if model not in self._costs:
                    self._costs[model] = RunningCost(model)
                self._costs[model].add(counts, moment(micros))
                self._counts[model].update(counts, requests=1)

    def total(self) -> Usage:
        parts = {name: _usage(self._counts[name], t.total(), {}) for name, t in self._costs.items()}
        costs = [part.cost for part in parts.values()]
        cost = None if None in costs else sum(filter(None, costs), 0.0)
        return _usage(sum(self._counts.values(), Counter()), cost, parts)


def _usage(counts: Counter[str], cost: float | None, parts: dict[str | None, Usage]) -> Usage:
    tokens = counts["input_tokens"], counts["cache_read_tokens"], counts["output_tokens"]
    return Usage(*tokens, counts["requests"], cost, parts)
