"""The code in the README and the docs runs, and so does every example."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sessions
from tests.support.provider import Provider

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))

# A page's blocks share one namespace and one event loop, and may use `await` as a notebook does.
RUN_BLOCKS = """
import ast, asyncio, inspect, sys
names = {"__name__": "__main__"}
async def awaited(coroutine):
    await coroutine
with asyncio.Runner() as runner:
    for block in sys.stdin.read().split("\\0"):
        result = eval(compile(block, "block", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(result):
            runner.run(awaited(result))
"""


def blocks(page, language="python"):
    """Blocks marked `python` run as they are. Those marked `py` need more, such as a provider."""
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def name(path):
    return str(path.relative_to(ROOT))


def run(folder, *arguments, input=""):
    done = subprocess.run(
        [sys.executable, *arguments],
        input=input,
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_a_pages_code_runs(page, tmp_path):
    run(tmp_path, "-c", RUN_BLOCKS, input="\0".join(blocks(page)))


def test_the_readmes_turn_works_with_the_real_sdk(tmp_path, monkeypatch):
    turns = 'await chat("ann", "trip", "I am Ann.")\nprint(await chat("ann", "trip", "Who am I?"))'
    with Provider("Hello.", "You are Ann.") as provider:
        for variable, value in provider.environment.items():
            monkeypatch.setenv(variable, value)
        printed = run(tmp_path, "-c", RUN_BLOCKS, input="\0".join([*blocks(README, "py"), turns]))

    sent = [message["content"] for message in provider.requests[-1].body["messages"]]
    assert (sent, printed) == (["I am Ann.", "Hello.", "Who am I?"], "You are Ann.\n")


@pytest.mark.parametrize("example", EXAMPLES, ids=name)
def test_an_example_runs_as_it_is(example, tmp_path):
    assert run(tmp_path, example).strip()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        found = page.parent / file if file else page
        assert found.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", found.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def absent(names, pages):
    text = "".join(page.read_text("utf-8") for page in pages)
    return [name for name in names if not re.search(rf"`\.?{name}\b", text)]


def test_the_reference_covers_every_call_of_a_store_and_a_session():
    calls = [n for kind in (sessions.Store, sessions.Session) for n in vars(kind) if n[0] != "_"]
    assert absent(calls, [ROOT / "docs" / "reference.md"]) == []


def test_the_manual_covers_every_public_name():
    assert absent(sessions.__all__, PAGES) == []


def test_the_readme_links_to_every_page():
    links = [f"({name(page)})" for page in PAGES if page != README]
    assert [link for link in links if link not in README.read_text("utf-8")] == []
