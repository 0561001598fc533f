import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from tests.production.conftest import engine  # noqa: F401


@pytest.fixture
async def read_only():
    """Makes an engine on which the database refuses every write."""
    made = []

    def make(target):
        scheme, _, rest = target.partition("://")
        if scheme == "sqlite":
            made.append(
                create_async_engine(f"sqlite+aiosqlite:///file:{rest[1:]}?mode=ro&uri=true")
            )
        else:
            settings = {"server_settings": {"default_transaction_read_only": "on"}}
            made.append(create_async_engine(f"postgresql+asyncpg://{rest}", connect_args=settings))
        return made[-1]

    yield make
    for each in made:
        await each.dispose()
