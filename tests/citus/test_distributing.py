import json
import shutil

import pytest

from devkit import citus
from devkit.build import assistant, user
from devkit.shards import watched
from sessions import Distribution, InvalidArgument, StorageError, Store
from sessions.storage import schema
from sessions.storage.tables import metadata
from tests.cli.conftest import cli  # noqa: F401 - a fixture
from tests.production.tools import python
from tests.released.write import HERE, contents
from tests.support.chat import texts

LATER_MIGRATION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "later", "{}"
def upgrade():
    op.add_column("sessions_events", sa.Column("mood", sa.Text))
    op.create_index("sessions_events_moods", "sessions_events", ["session", "mood"])
    op.drop_table("sessions_drafts")
    op.execute("CREATE TABLE sessions_drafts (session int8, id int8, PRIMARY KEY (session, id))")
"""
DISTRIBUTED = "SELECT count(*) FROM pg_dist_partition WHERE partmethod = 'h'"


def test_the_command_says_what_is_missing(cli, postgres_url, tmp_path):  # noqa: F811
    assert cli("db", "distribute").refused("SQLite")
    assert cli("db", "distribute", "--db", postgres_url).refused("citus", "extension")
    assert list(tmp_path.glob("*.db")) == []


async def test_a_tenants_view_cannot_distribute(postgres_url):
    with pytest.raises(InvalidArgument, match="every tenant"):
        await Store(postgres_url).scoped("acme").distribute()


def test_the_command_needs_the_coordinator_and_a_worker(cli, undistributed):  # noqa: F811
    worker = citus.on_node(undistributed, citus.workers(undistributed)[0])
    assert cli("db", "distribute", "--db", worker).refused("coordinator")
    citus.sql(
        undistributed,
        "SELECT citus_remove_node(nodename, nodeport) FROM pg_dist_node WHERE groupid <> 0",
    )
    assert cli("db", "distribute", "--db", undistributed).refused("citus_add_node")


def test_the_command_distributes_an_empty_database_once(cli, undistributed):  # noqa: F811
    spread = {"shards": 6, "workers": len(citus.workers(undistributed))}
    assert cli("db", "distribute", "--shards", 6, "--json", "--db", undistributed).json == spread
    assert cli("db", "distribute", "--json", "--db", undistributed).json == spread
    assert cli("db", "check", "--db", undistributed).status == 0
    assert int(citus.sql(undistributed, DISTRIBUTED)) == len(metadata.tables)


async def test_a_released_database_moves_whole_and_leaves_no_copy(undistributed, cluster):
    cluster.restore((HERE / "0001.postgresql.sql").read_text(encoding="utf-8"), undistributed)
    async with Store(undistributed) as store:
        before = json.dumps(await contents(store))
        assert await store.distribute(shards=4) == Distribution(4, len(citus.workers(citus.URL)))
        await store.new_session("new")
        await store.delete_session("new")

    sizes = " + ".join(f"pg_relation_size('{name}')" for name in metadata.tables)
    assert citus.sql(undistributed, f"SELECT {sizes}") == "0"
    async with Store(undistributed) as store:
        assert json.dumps(await contents(store)) == before
        assert await store.delete_user("ann") == 5


async def test_a_store_that_was_left_open_keeps_ids_unique(undistributed):
    async with Store(undistributed) as stale, Store(undistributed) as store:
        await stale.new_session("old", user_id="ann")
        await store.distribute(shards=4)

        await stale.new_session("new")
        await stale.delete_user("ann")

        assert citus.sql(undistributed, "SELECT name FROM sessions_names") == "new"
        with pytest.raises(StorageError, match="restart"):
            await stale.session("other")


async def test_the_log_stays_append_only_in_a_schema_with_a_plain_role(undistributed):
    role = f"role_{undistributed[-12:]}"
    citus.sql(undistributed, "CREATE SCHEMA tenant", f"CREATE ROLE {role} LOGIN PASSWORD 'p'")
    async with Store(f"{undistributed}?schema=tenant") as store:
        rows = "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA tenant"
        citus.sql(undistributed, f"GRANT USAGE ON SCHEMA tenant TO {role}; GRANT {rows} TO {role}")
        await store.distribute(shards=4)

    try:
        url = f"{undistributed}?schema=tenant&options=-c role%3D{role}"
        async with Store(url, migrate=False) as store:
            session = await store.new_session("chat")
            await session.append(user("erased"), user("kept"))
            await (fork := await session.fork()).redact(1)

            for node in (None, *citus.workers(undistributed)):
                at = citus.on_node(undistributed, node) if node else undistributed
                for change in ("UPDATE {} SET body = ''", "DELETE FROM {}", "TRUNCATE {}"):
                    with pytest.raises(AssertionError, match="append-only"):
                        citus.sql(at, change.format("tenant.sessions_events"))
            assert await texts(fork) == ["[erased]", "kept"]
            await store.delete_session("chat", forks=True)
    finally:
        citus.sql(undistributed, f"DROP OWNED BY {role}", f"DROP ROLE {role}")


@pytest.mark.parametrize("by", ["a Store", "Alembic"])
async def test_a_later_migration_reaches_the_shards(undistributed, tmp_path, monkeypatch, by):
    async with Store(undistributed) as store:
        await store.distribute(shards=4)
        await (await store.new_session("chat")).append(user("Before."))
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (folder / "versions" / "later.py").write_text(LATER_MIGRATION.format(schema.REVISION))
    monkeypatch.setattr(schema, "MIGRATIONS", folder)
    monkeypatch.setattr(schema, "REVISIONS", (*schema.REVISIONS, "later"))
    monkeypatch.setattr(schema, "REVISION", "later")
    if by == "Alembic":
        (settings := tmp_path / "alembic.ini").write_text(f"[alembic]\nscript_location = {folder}")
        done = python(
            "-m", "alembic", "-c", settings, "-x", f"db={undistributed}", "upgrade", "head"
        )
        assert done.returncode == 0, done.stderr

    async with Store(undistributed, migrate=by == "a Store") as store:
        assert await (await store.session("chat")).append(user("After.")) == 2

    assert citus.sql(undistributed, "SELECT count(*), count(mood) FROM sessions_events") == "2|0"
    assert int(citus.sql(undistributed, DISTRIBUTED)) == len(metadata.tables)


async def test_a_turn_stays_on_one_shard_and_commits_in_one_phase(citus_url):
    async with Store(citus_url) as first:
        await (await first.new_session("chat")).append(user("Hello."), assistant("Hello."))

    async with watched(citus_url) as (engine, traffic), Store(engine) as store:
        await store.session("chat")
        traffic.clear()
        session = await store.session("chat")
        await session.append(user("And?"), key="again")
        await session.append(assistant("So."), user("Oh."), context=await session.prepare())

        assert (traffic.shards, traffic.two_phase_commits) == (1, 0)
        await store.list_sessions()
        await store.delete_session("chat")
        assert traffic.shards > 4 and traffic.two_phase_commits == 1
