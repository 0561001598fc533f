import pytest

from sessions import Store


@pytest.fixture
async def store():
    """What a summary says doesn't depend on the database."""
    async with Store(":memory:") as opened:
        yield opened
