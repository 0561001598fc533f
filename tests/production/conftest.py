import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from devkit.writers import Ledger
from tests.production.tools import with_driver


@pytest.fixture
async def engine(target):
    """The application's own engine, with nothing configured."""
    made = create_async_engine(with_driver(target))
    yield made
    await made.dispose()


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")
