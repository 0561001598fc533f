import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect
from sqlalchemy.exc import DBAPIError

from devkit.build import user
from sessions import SchemaError, StorageError, Store
from sessions.storage.schema import MIGRATIONS
from sessions.storage.tables import REVISION, REVISIONS, VERSION_TABLE, metadata
from tests.production.tools import every_row, python, sql
from tests.support.chat import small_talk, texts

pytestmark = pytest.mark.one_server


def described(connection):
    """Alembic's comparison leaves out primary keys and the conditions of partial indexes."""
    inspector = inspect(connection)
    return {
        name: (
            inspector.get_pk_constraint(name)["constrained_columns"],
            [
                (index["name"], [str(value) for value in index["dialect_options"].values()])
                for index in inspector.get_indexes(name)
            ],
        )
        for name in metadata.tables
    }


def check_agreement(connection):
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    assert context.get_current_revision() == REVISION
    assert compare_metadata(context, metadata) == []
    migrated = described(connection)
    metadata.drop_all(connection)
    metadata.create_all(connection)
    assert described(connection) == migrated


async def test_the_migrations_and_the_declared_tables_agree(store, engine):
    async with engine.begin() as connection:
        await connection.run_sync(check_agreement)


def test_the_library_knows_every_migration():
    scripts = ScriptDirectory(str(MIGRATIONS)).walk_revisions()
    assert [script.revision for script in scripts] == list(REVISIONS[::-1])


async def test_alembic_upgrade_head_makes_a_database_that_needs_no_migration(target, engine):
    done = python("-m", "alembic", "-x", f"db={target}", "upgrade", "head")
    assert done.returncode == 0, done.stderr

    async with Store(target, migrate=False) as store:
        assert await (await store.new_session()).append(user("hello")) == 1
    async with engine.begin() as connection:
        await connection.run_sync(check_agreement)


async def test_without_migrate_a_missing_schema_is_refused(target, engine):
    await sql(engine, "CREATE TABLE orders (id integer)")
    with pytest.raises(SchemaError, match="db upgrade"):
        async with Store(target, migrate=False):
            pass


async def test_the_applications_own_tables_and_alembic_version_are_left_alone(target, engine):
    def stamp(connection):
        context = MigrationContext.configure(connection)
        context.stamp(ScriptDirectory(str(MIGRATIONS)), REVISION)  # an id that is also ours

    await sql(engine, "CREATE TABLE sessions (id integer)", "CREATE TABLE events (id integer)")
    async with engine.begin() as connection:
        await connection.run_sync(stamp)

    async with Store(target) as store:
        await (await store.new_session()).append(user("hello"))

    async with engine.connect() as connection:
        names = await connection.run_sync(lambda sync: inspect(sync).get_table_names())
    theirs = {name for name in names if not name.startswith("sessions_")}
    assert theirs == {"alembic_version", "events", "sessions"}
    assert await sql(engine, "SELECT * FROM alembic_version") == [(REVISION,)]


async def test_a_migration_that_fails_leaves_nothing_behind(target, engine):
    await sql(engine, "CREATE TABLE sessions_annotations (id integer)")  # the last to be made
    store = Store(target)
    with pytest.raises(StorageError, match="sessions_annotations"):
        await store.new_session()

    await sql(engine, "DROP TABLE sessions_annotations")
    assert await (await store.new_session()).append(user("hello")) == 1
    await store.close()


@pytest.mark.parametrize("migrate", [True, False])
async def test_a_newer_schema_is_refused_with_both_versions(session, target, engine, migrate):
    await session.append(user("hello"))
    await sql(engine, f"UPDATE {VERSION_TABLE} SET version_num = '9000'")
    before = await every_row(engine)

    with pytest.raises(SchemaError, match=f"9000.*{REVISION}"):
        async with Store(target, migrate=migrate):
            pass

    assert await every_row(engine) == before
    assert await sql(engine, f"SELECT * FROM {VERSION_TABLE}") == [("9000",)]


async def test_a_refused_file_keeps_every_byte(tmp_path):
    path = tmp_path / "newer.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"CREATE TABLE {VERSION_TABLE} AS SELECT '9000' AS version_num")
    before = path.read_bytes()

    with pytest.raises(SchemaError):
        async with Store(path):
            pass

    assert path.read_bytes() == before


async def test_the_database_refuses_to_change_or_delete_events(session, engine):
    await session.append(user("erased"), user("kept"))
    await session.redact(1)  # which must close the way behind it
    changes = ["UPDATE sessions_events SET body = '{}'", "DELETE FROM sessions_events"]
    if engine.dialect.name == "postgresql":
        changes.append("TRUNCATE sessions_events")

    for change in changes:
        with pytest.raises(DBAPIError, match="append-only"):
            await sql(engine, change)

    assert await texts(session) == ["[erased]", "kept"]


async def test_a_role_that_may_only_change_rows_works_in_its_own_schema(cluster, postgres_url):
    cluster.sql("CREATE SCHEMA tenant; CREATE ROLE plain LOGIN", postgres_url)
    url = f"{postgres_url}?schema=tenant"
    async with Store(postgres_url) as public, Store(url):
        await public.new_session("chat")
    rows = "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA tenant"
    cluster.sql(f"GRANT USAGE ON SCHEMA tenant TO plain; GRANT {rows} TO plain", postgres_url)

    async with Store(url.replace("tester", "plain"), migrate=False) as store:
        session = await store.new_session("chat")
        await session.redact(await session.append(user("hello")))
        await store.delete_session("chat")


@pytest.mark.parametrize("target", ["postgresql"], indirect=True)
async def test_events_can_be_partitioned_by_session(store, engine):
    await sql(
        engine,
        "CREATE TABLE parted (LIKE sessions_events INCLUDING ALL) PARTITION BY HASH (session)",
        "DROP TABLE sessions_events",
        "ALTER TABLE parted RENAME TO sessions_events",
        *(
            f"CREATE TABLE part_{n} PARTITION OF sessions_events "
            f"FOR VALUES WITH (MODULUS 4, REMAINDER {n})"
            for n in range(4)
        ),
        "CREATE TRIGGER no_change BEFORE UPDATE OR DELETE ON sessions_events "
        "FOR EACH ROW EXECUTE FUNCTION sessions_events_guard()",
    )
    session = await store.new_session("chat")
    await session.append(*small_talk(20), key="first")
    await session.compress()
    fork = await session.fork()
    await fork.rewind(4)
    await fork.redact(1)

    assert await session.append(user("again"), key="first") == 40
    assert (await texts(fork))[0] == (await texts(session))[0] == "[erased]"
    await store.delete_session("chat", forks=True)
    assert await sql(engine, "SELECT count(*) FROM sessions_events") == [(0,)]
