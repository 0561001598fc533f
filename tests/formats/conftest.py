"""What a context holds doesn't depend on the database, so most tests here use one in memory."""

import pytest

from devkit.data import FORMATS
from sessions import Store


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param


@pytest.fixture
async def holding():
    """Makes a session that holds the given messages."""
    async with Store(":memory:") as store:

        async def make(messages, format="openai", **options):
            session = await store.new_session(format=format, **options)
            if messages:
                await session.append(*messages)
            return session

        yield make
