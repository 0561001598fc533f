import asyncio
import io
import json
import shutil
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from playwright.sync_api import sync_playwright

from sessions import Store
from sessions.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def refused(self, *words):
        """Whether it failed as commands should: briefly, on stderr, and with these words."""
        is_brief = self.status != 0 and self.out == "" and 1 <= len(self.err.splitlines()) <= 2
        return is_brief and all(word in self.err for word in words)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder, where the default database is `sessions.db`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    for name in ("SESSIONS_DB", "SESSIONS_MODEL", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Result(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def library(tmp_path):
    """Runs an async function of a Store, by default on the command's own database."""

    def run(work, target=None):
        async def opened():
            async with Store(target or tmp_path / "sessions.db") as store:
                return await work(store)

        return asyncio.run(opened())

    return run


@pytest.fixture
def opened(cli, tmp_path):
    """Opens a session's report. Playwright runs an event loop, so this comes last in a test."""
    faults = []
    with ExitStack() as held:

        def open(id, address="", **options):
            assert cli("report", id, "-o", "report.html").status == 0
            driver = held.enter_context(sync_playwright())
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = held.enter_context(browser).new_page(offline=True, **options)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda sent: "report.html" in sent.url or faults.append(sent.url))
            page.goto((tmp_path / "report.html").as_uri() + address)
            return page

        yield open
    assert faults == []
