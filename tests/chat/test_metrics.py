"""OpenTelemetry metrics, read through the real SDK."""

import asyncio

import pytest
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from devkit.build import assistant, user
from sessions import Compression, EventNotFound, Store
from tests.support.chat import small_talk


async def test_calls_waits_compressions_fallbacks_and_tokens_are_measured(target, monkeypatch):
    def failing(messages):
        raise RuntimeError("walrus")

    provider = MeterProvider([reader := InMemoryMetricReader()])
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)
    async with Store(target, pool_size=1) as store:
        settings = Compression(threshold=20, compressor=failing)
        session = await store.new_session("walrus", user_id="walrus", compression=settings)
        await session.append(*small_talk(20), user("walrus"))
        for _ in range(2):
            usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 7}
            await session.append(assistant("Yes"), usage=usage, key="once")
        await asyncio.gather(session.info(), session.info())
        with pytest.raises(EventNotFound):
            await session.message(999)

    [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
    found = {
        (metric.name, *point.attributes.values()): getattr(point, "count", None) or point.value
        for metric in scope.metrics
        for point in metric.data.data_points
    }
    assert found["sessions.call.duration", "Session.append"] == 3
    assert found["sessions.call.duration", "Session.message", "EventNotFound"] == 1
    assert found["sessions.wait.duration", "a connection of the pool"] >= 1
    [strategy] = [key[1] for key in found if key[0] == "sessions.compressions"]
    assert (
        found["sessions.compressions", strategy]
        == found["sessions.compression.fallbacks", strategy]
        == 1
    )
    assert [found["sessions.tokens", kind] for kind in ("input", "cached", "output")] == [
        100,
        90,
        7,
    ]
    assert "walrus" not in repr(found)
