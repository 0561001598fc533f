import json
import os
import subprocess
import sys
from pathlib import Path

from sessions.cli import sample
from tests.cli.histories import user

CHECKOUT = Path(__file__).resolve().parents[2]


def test_the_demo_compresses_reopens_and_rewinds_and_leaves_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SESSIONS_DB", "production.db")
    result = cli("demo")
    assert (result.status, result.out.count("✓")) == (0, 5)
    assert "% less" in result.out and "the last compression undone" in result.out
    assert sample.DETAIL in result.out.partition("[Quoted history")[2]
    assert not list(tmp_path.iterdir())


def test_the_demo_can_keep_its_session_and_write_its_report(cli):
    assert cli("demo", "--db", "sessions.db", "--report", "demo.html").status == 0
    assert cli("export", "demo").lines == sample.MESSAGES + sample.BETTER_TURN
    assert "QX7-4LM" in Path("demo.html").read_text(encoding="utf-8")
    assert cli("demo", "--db", "sessions.db").refused("already has a session")


def test_the_demo_replays_the_longest_conversation_of_a_file(cli):
    Path("mine.json").write_text(json.dumps([[user("Hi.")], sample.MESSAGES[:30]]))
    out = cli("demo", "mine.json").out
    assert "longest of its 2" in out and "all 30 messages" in out and "% less" in out


def test_the_demo_says_when_there_is_too_little_to_compress(cli):
    result = cli("demo", "-", typed=json.dumps(user("Hi.")))
    assert result.status == 0 and "nothing to compress" in result.out


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    def run(*command, **options):
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=CHECKOUT)
    [wheel], site = tmp_path.glob("*.whl"), tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-compile",
        "-t",
        site,
        wheel,
    )
    outside = {
        "cwd": tmp_path,
        "env": {**os.environ, "PYTHONPATH": str(site), "PYTHONIOENCODING": "ascii"},
    }

    where = "import sessions.storage.schema as schema; print(schema.MIGRATIONS)"
    assert run(sys.executable, "-c", where, **outside).startswith(str(site))
    assert "% less" in run(site / "bin" / "sessions", "demo", "--report", "demo.html", **outside)
    assert run(site / "bin" / "sessions", "--version", **outside).split()[1] in wheel.name
    assert (site / "sessions" / "py.typed").exists()
