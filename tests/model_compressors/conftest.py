"""`compressor` runs a test once through each SDK."""

import pytest

from sessions import AnthropicCompressor, OpenAICompressor, Store
from tests.support.provider import Provider

SUMMARY = "Goal:\n- Plan a trip to Oslo.\nOpen:\n- Choose a hotel."


@pytest.fixture
def provider():
    with Provider(then=SUMMARY) as running:
        yield running


@pytest.fixture(params=["openai", "anthropic"])
async def compressor(request, provider):
    kind = {"openai": OpenAICompressor, "anthropic": AnthropicCompressor}[request.param]
    async with getattr(provider, request.param)() as client:
        yield kind(client, "a-model")


@pytest.fixture
async def store():
    """Compressors never see the database, so one is enough."""
    async with Store(":memory:") as opened:
        yield opened
