import json
import subprocess
import sys
from pathlib import Path

import pytest

from sessions.cli import sample
from tests.cli.histories import HOSTILE, eventful, trip, user

READING = ["list", "show x", "log x", "context x", "search x a", "stats", "export x", "db check"]
CHANGING = ["compress x", "rewind x 0", "fork x", "delete x -y", "prune --older-than 1d -y"]


def test_help_loads_neither_the_library_nor_rich():
    command = [sys.executable, "-X", "importtime", "-m", "sessions", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and "demo" in done.stdout
    assert loaded.isdisjoint({"sqlalchemy", "rich", "pydantic", "asyncio", "jinja2"})


@pytest.mark.parametrize("command", [*READING, *CHANGING, "report x -o x.html"])
def test_a_mistyped_path_never_becomes_a_database(cli, command, tmp_path):
    assert cli(*command.split(), "--db", "typo.db").refused("typo.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("show nobody", ["'nobody'", "sessions list"]),
        ("context trip --at 99", ["no event 99", "sessions log"]),
        ("context trip --at nowhere", ["no label", "sessions log"]),
        ("context trip --format fax", ["--format"]),
        ("context trip --budget 5 --reserve 9", ["--reserve"]),
        ("rewind trip", ["--undo"]),
        ("rewind trip --undo 99", ["past the start"]),
        ("fork trip --id trip", ["already exists"]),
        ("prune --older-than 30", ["90d"]),
        ("import missing.json", ["missing.json", "No such file"]),
        ("report trip -o no/where.html", ["no/where.html"]),
        ("export trip -o sessions.db", ["is a database"]),
        ("dance", ["No such command"]),
    ],
)
def test_a_mistake_gets_a_line_or_two_on_stderr(cli, library, command, words):
    library(trip)
    assert cli(*command.split()).refused(*words)


def test_no_password_is_printed(cli, cluster, monkeypatch):
    url = cluster.new_database().replace("@", ":hunter2@") + "_missing"
    monkeypatch.setenv("SESSIONS_DB", url)
    assert "hunter2" in url and cli("list").refused()
    for arguments in (["list"], ["list", "--help"], ["db", "check", "--help"], ["--help"]):
        assert "hunter2" not in repr(cli(*arguments))


def test_the_database_is_named_before_the_command_or_after_it_or_in_the_environment(
    cli, monkeypatch
):
    monkeypatch.setenv("SESSIONS_DB", "a.db")
    cli("db", "upgrade")
    cli("--db", "b.db", "db", "upgrade")
    cli("--db", "b.db", "db", "upgrade", "--db", "c.db")
    assert sorted(path.name for path in Path().glob("*.db")) == ["a.db", "b.db", "c.db"]


@pytest.mark.one_server
def test_db_check_passes_only_after_db_upgrade(cli, target):
    assert cli("db", "check", "--db", target).refused()
    assert cli("db", "upgrade", "--db", target).status == 0
    assert cli("db", "check", "--json", "--db", target).json["ok"]


def test_a_namespace_is_a_scoped_store(cli, library):
    library(lambda store: trip(store.scoped("acme").scoped("eu")))
    inner = "--namespace", "acme", "--namespace", "eu"
    assert cli("list", "--json").json == cli("list", "--json", *inner[:2]).json == []
    assert cli("list", "--json", *inner).json == cli(*inner, "list", "--json").json != []
    assert cli("delete", "trip", "-y").refused("no session")


def test_list_show_search_and_stats_agree_with_the_library(cli, library):
    library(trip)
    assert [(i["id"], i["seq"]) for i in cli("list", "--user", "ann", "--json").json] == [
        ("trip", 38)
    ]
    assert cli("list", "--user", "bob", "--json").json == []
    assert cli("list").out.splitlines()[1].split()[:3] == ["trip", "38", "openai"]
    shown = cli("show", "trip", "--at", 5, "-n", 2, "--json").json
    assert [each["payload"] for each in shown] == sample.MESSAGES[3:5]
    assert cli("search", "trip", "allergic", "Priya", "--json").json[0]["seq"] == 4
    assert "Priya is allergic" in cli("search", "trip", "allergy", "-n", 1).out
    assert cli("stats", "trip", "--json").json["roles"]["user"] == 10
    assert cli("stats", "--json").json["events"] == 38


def test_context_takes_a_budget_a_point_and_a_format(cli, library):
    async def expected(store):
        return await (await trip(store)).context(budget=300, at=20, format="anthropic")

    context, options = library(expected), ["--budget", 300, "--at", "#20", "--format", "anthropic"]
    printed = cli("context", "trip", *options, "--json").json
    assert (printed["messages"], printed["omitted"]) == (context.messages, context.omitted)
    text = cli("context", "trip", *options).out
    assert "You plan team trips." in text and f"leaves out {context.omitted} messages" in text


def test_compress_rewind_and_fork(cli, library):
    library(trip)
    dry = cli("compress", "trip", "--dry-run", "--json").json
    assert dry["tokens_after"] < dry["tokens_before"]
    assert cli("context", "trip", "--json").json["seq"] == 38

    made = cli("compress", "trip", "--json").json
    assert cli("context", "trip", "--json").json["summary"] == made["summary"] == dry["summary"]
    assert cli("fork", "trip", "--id", "copy", "--json").json["source_seq"] == 39
    cli("rewind", "trip", made["before"])
    assert cli("context", "trip", "--json").json["messages"] == sample.MESSAGES
    assert cli("rewind", "copy", "--undo", 1, "--json").json["abandoned"] == [37, 38]


@pytest.mark.parametrize("strategy", ["Hybrid", "Summary", "Truncate", "ClipToolResults"])
def test_every_strategy_can_be_tried(cli, library, strategy):
    async def with_a_long_result(store):
        call, result = sample.MESSAGES[5:7]
        long = {**result, "content": result["content"] * 50}
        await (await trip(store)).append(call, long, *sample.BETTER_TURN)

    library(with_a_long_result)
    name = strategy.lower().removesuffix("toolresults")
    made = cli("compress", "trip", "--strategy", name, "--max-tokens", 4_000, "--json").json
    assert made["strategy"] == strategy and made["tokens_after"] < made["tokens_before"] / 2


def test_an_export_is_as_private_as_the_database(cli, library):
    library(trip)
    cli("export", "trip", "-o", "trip.jsonl")
    assert Path("trip.jsonl").stat().st_mode & 0o777 == 0o600


def test_log_hangs_what_was_left_behind_from_where_it_began(cli, library):
    async def branched(store):
        session = await store.new_session("chat")
        await session.append(user("Start."), user("Wrong."), user("Worse."))
        await session.rewind(1)
        await session.append(user("Right."))

    library(branched)
    assert cli("log", "chat").out.splitlines() == [
        "● #1 user       Start.",
        "├─○ #2 user       Wrong.",
        "│ ○ #3 user       Worse.",
        "● #4 rewind     to #1, from #3",
        "● #5 user       Right.",
    ]


def test_log_shows_each_event_once(cli, library):
    library(lambda store: eventful(store, 1))
    events = cli("log", "s1", "--json").json
    assert len({event["kind"] for event in events}) == 6
    for count in (len(events), 30):
        lines = cli("log", "s1", "-n", count).out.splitlines()
        seqs = sorted(int(line.partition("#")[2].split()[0]) for line in lines)
        assert seqs == [event["seq"] for event in events[-count:]]


@pytest.mark.parametrize("command", ["delete trip", "prune --older-than 0s"])
def test_erasing_asks_first(cli, library, command):
    library(trip)
    for answer in ("", "\n", "n\n"):
        result = cli(*command.split(), typed=answer)
        assert result.status == 1 and "trip" in result.err
        assert cli("list", "--json").json
    assert cli(*command.split(), "--json", typed="y\n").json["deleted"]
    assert cli("list", "--json").json == []


def test_forks_and_recent_sessions_are_spared(cli, library):
    library(trip)
    cli("fork", "trip")
    assert cli("delete", "trip", "--yes").refused("--forks")
    assert cli("prune", "--older-than", "9999999w", "--json").json == {"deleted": 0}
    assert cli("delete", "trip", "--yes", "--forks").status == 0
    assert cli("list", "--json").json == []


def test_a_session_can_be_deleted_without_its_forks(cli, library):
    library(trip)
    cli("fork", "trip", "--id", "other")
    assert cli("delete", "trip", "--yes").refused("--keep-forks")
    assert cli("delete", "trip", "--yes", "--keep-forks").status == 0
    assert [each["id"] for each in cli("list", "--json").json] == ["other"]


@pytest.mark.parametrize("command", ["list", "show", "log", "context", "search", "stats", "fork"])
def test_text_stays_text_in_the_terminal(cli, library, command):
    async def hostile(store):
        session = await store.new_session(HOSTILE)
        await session.append({**user(HOSTILE), "name": HOSTILE})
        await session.label(HOSTILE)

    library(hostile)
    arguments = [command, *{"list": [], "search": [HOSTILE, "smile"]}.get(command, [HOSTILE])]
    text, as_json = cli(*arguments).out, cli(*arguments, "--json").out
    assert "[bold]x[/bold]" in text and "\\u001b" in text
    assert set(text + as_json).isdisjoint("\x1b\x07\x9b\r\u202e\x00")
    assert json.dumps(HOSTILE.partition("\ud800")[0])[1:-1] in json.dumps(json.loads(as_json))
