import pytest

from tests.cli.histories import user

TENANTS = [["acme"], ["acme", "eu"], ["ACME"], ["a/b%_\\"], ["only", "below"]]


@pytest.fixture
def tenants(cli, library, target, monkeypatch):
    async def fill(store):
        for path in TENANTS:
            view = store
            for name in path:
                view = view.scoped(name)
            await (await view.new_session("chat", user_id="ada")).append(user("Hello."))

    library(fill, target)
    monkeypatch.setenv("SESSIONS_DB", target)


def test_a_store_lists_the_tenants_directly_below_it(tenants, library, target):
    async def check(store):
        assert await store.namespaces() == ["ACME", "a/b%_\\", "acme", "only"]
        assert await store.scoped("acme").namespaces() == ["eu"]
        for name in ("ACME", "ac", "a/b%_\\", "%", "nobody"):
            assert await store.scoped(name).namespaces() == []

    library(check, target)


@pytest.mark.parametrize("command", ["stats", "list", "prune --older-than 0s --yes"])
def test_a_command_that_finds_nothing_says_that_tenants_exist(cli, tenants, command):
    out = cli(*command.split()).out
    assert "4 namespaces" in out and "acme" in out and "namespace" in out.rpartition("--")[2]
    assert cli("stats", "--all-namespaces", "--json").json["sessions"] == 5


def test_stats_can_cover_every_tenant_below_a_namespace(cli, tenants):
    assert cli("stats", "--namespace", "acme", "--json").json["namespaces_left_out"] == ["eu"]
    figures = cli("stats", "--namespace", "acme", "--all-namespaces", "--json").json
    assert figures == {"sessions": 2, "forks": 0, "users": 2, "events": 2, "formats": {"openai": 2}}


def test_prune_can_cover_every_tenant_and_asks_first(cli, tenants):
    prune = "prune", "--older-than", "0s", "--all-namespaces", "--json"
    assert "acme/eu/chat" in cli(*prune, typed="n\n").err
    assert cli(*prune, "--namespace", "acme", "--yes").json == {"deleted": 2}
    assert cli(*prune, typed="y\n").json == {"deleted": 3}
    assert "namespace" not in cli("stats").out
