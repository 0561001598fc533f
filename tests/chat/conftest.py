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

    def note(count, rows):
        seen.count += count
        seen.bytes += sum(len(v) for row in rows for v in row if isinstance(v, bytes | str))

    def count_on(driver):
        async def run(self, statement, batch, run=driver.run):
            note(len(batch), found := await run(self, statement, batch))
            return found

        async def run_together(self, reads, run=driver.run_together):
            found = await run(self, reads)
            note(1, [row for part in found for row in part])
            return found

        monkeypatch.setattr(driver, "run", run)
        monkeypatch.setattr(driver, "run_together", run_together)

    for driver in (Postgres, SQLite):
        count_on(driver)
    return seen


@pytest.fixture
async def other(store, target):
    """A second Store on the same database, as another process would have."""
    async with Store(target) as opened:
        yield opened
