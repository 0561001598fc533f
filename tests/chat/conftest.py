import pytest

from sessions import Store
from sessions.storage.postgres.driver import Postgres
from sessions.storage.sqlite.driver import SQLite


class Queries:
    """The statements that were run, and the bytes of attachments that they read."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.count = self.bytes = 0


@pytest.fixture
def queries(monkeypatch):
    seen = Queries()

    def counting(run):
        async def counted(driver, statement, batch):
            found = await run(driver, statement, batch)
            seen.count += len(batch)
            seen.bytes += sum(len(v) for row in found for v in row if isinstance(v, bytes | str))
            return found

        return counted

    for driver in (Postgres, SQLite):
        monkeypatch.setattr(driver, "run", counting(driver.run))
    return seen


@pytest.fixture
async def other(store, target):
    """A second Store on the same database, as another process would have."""
    async with Store(target) as opened:
        yield opened
