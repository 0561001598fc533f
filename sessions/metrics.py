"""The library's OpenTelemetry metrics. No attribute holds text, an id or a user's name."""

import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache, wraps
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T", bound=type)
Method = Callable[..., Awaitable[Any]]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_TOKEN_TYPES = {"input_tokens": "input", "cache_read_tokens": "cached", "output_tokens": "output"}


class _Instruments:
    def __init__(self, provider: Any) -> None:
        meter, buckets = (
            provider.get_meter("sessions"),
            {"explicit_bucket_boundaries_advisory": _SECONDS},
        )
        self.calls = meter.create_histogram("sessions.call.duration", "s", "Calls", **buckets)
        self.waits = meter.create_histogram("sessions.wait.duration", "s", "Waits", **buckets)
        self.compressions = meter.create_counter("sessions.compressions", "{checkpoint}")
        self.fallbacks = meter.create_counter("sessions.compression.fallbacks", "{checkpoint}")
        self.saved = meter.create_counter("sessions.compression.saved_tokens", "{token}")
        self.tokens = meter.create_counter("sessions.tokens", "{token}")


_instruments_of = lru_cache(1)(_Instruments)


def _instruments() -> _Instruments | None:
    # An application that measures has imported the API, so one that doesn't pays nothing.
    api: Any = sys.modules.get("opentelemetry.metrics")
    if not hasattr(api, "get_meter_provider"):  # or another thread is still importing it
        return None
    provider = api.get_meter_provider()
    is_unset = type(provider).__name__ == "_ProxyMeterProvider"
    return None if is_unset else _instruments_of(provider)


def measured(public_class: T) -> T:
    """Time each of its public calls."""
    for name, method in list(vars(public_class).items()):
        if not name.startswith("_") and inspect.iscoroutinefunction(method):
            setattr(public_class, name, _timed(f"{public_class.__name__}.{name}", method))
    return public_class


def _timed(name: str, method: Method) -> Method:
    @wraps(method)
    async def call(*args: Any, **options: Any) -> Any:
        if not (instruments := _instruments()):
            return await method(*args, **options)
        start, attributes = perf_counter(), {"sessions.call": name}
        try:
            return await method(*args, **options)
        except BaseException as error:
            attributes["error.type"] = type(error).__name__
            raise
        finally:
            instruments.calls.record(perf_counter() - start, attributes)

    return call


def count_wait(what: str, seconds: float) -> None:
    if instruments := _instruments():
        instruments.waits.record(seconds, {"sessions.waited_for": what})


def count_compression(strategy: str, saved: int, *, fell_back: bool) -> None:
    if instruments := _instruments():
        attributes = {"sessions.strategy": strategy}
        instruments.compressions.add(1, attributes)
        instruments.saved.add(max(saved, 0), attributes)
        instruments.fallbacks.add(int(fell_back), attributes)


def count_tokens(counts: Callable[[], Mapping[str, int]]) -> None:
    """`counts` is called only if anyone measures."""
    if instruments := _instruments():
        for name, count in counts().items():
            if name in _TOKEN_TYPES:
                instruments.tokens.add(count, {"gen_ai.token.type": _TOKEN_TYPES[name]})
