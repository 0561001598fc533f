"""Turning a PostgreSQL database into a distributed one, and keeping it so through migrations."""

from dataclasses import dataclass

from sqlalchemy import Table

from sessions.errors import StorageError
from sessions.storage.citus import routines
from sessions.storage.database import Pooled
from sessions.storage.dialect import Dialect
from sessions.storage.driver import Driver
from sessions.storage.location import Location
from sessions.storage.sealing.keyring import Keyring
from sessions.storage.tables import NAME_INDEX, events, metadata, names, sessions

_OLDEST_CITUS = 13
_LONGEST = 7 * 86_400  # seconds for one statement, which may copy every event

# Citus can't promise that a trigger reads only its own shard. The append-only one does.
BEFORE_CHANGES = (
    "SET LOCAL citus.enable_unsafe_triggers = on",
    "SET LOCAL citus.multi_shard_modify_mode = sequential",
)
# A unique index can't span shards, so names move to a table that is distributed by them.
MOVE_NAMES = (
    f"INSERT INTO {names.name} (name, namespace, session) "
    f"SELECT name, namespace, id FROM {sessions.name} WHERE deleted = 0",
    f"DROP INDEX {NAME_INDEX}",
    # This sets every row's without rewriting any.
    f"ALTER TABLE {sessions.name} DROP COLUMN in_names",
    f"ALTER TABLE {sessions.name} ADD COLUMN in_names smallint NOT NULL DEFAULT 1",
)


@dataclass(frozen=True, slots=True)
class Distribution:
    """How a database is spread: each table has `shards`, which lie on `workers`."""

    shards: int
    workers: int


def distribution_column(table: Table) -> str:
    return table.c[0].name


def _is_distributed(table: Table) -> str:
    own = f"logicalrelid = to_regclass('{table.name}') AND partmethod = 'h'"
    return f"EXISTS (SELECT FROM pg_dist_partition WHERE {own})"


def _spread(table: Table) -> str:
    """Citus leaves the coordinator's copy of the rows, where no erasure would reach them."""
    beside = "none" if table in (sessions, names) else sessions.name
    guard = f"ALTER TABLE {events.name} {{}} TRIGGER sessions_events_no_truncate;"
    return f"""
    IF to_regclass('{table.name}') IS NOT NULL AND NOT {_is_distributed(table)} THEN
        PERFORM create_distributed_table(
            '{table.name}', '{distribution_column(table)}', colocate_with => '{beside}'
        );
        {guard.format("DISABLE") if table is events else "NULL;"}
        PERFORM truncate_local_data_after_distributing_table('{table.name}');
        {guard.format("ENABLE") if table is events else "NULL;"}
    END IF;"""


def after_migrations() -> list[str]:
    """Statements that distribute any new table, and make the functions again."""
    others = "".join(_spread(table) for table in metadata.tables.values() if table is not sessions)
    # A dump of a cluster can be restored to a server without Citus, where it works as it is.
    spread = f"""
    DO $body$ BEGIN
        IF to_regclass('pg_dist_partition') IS NULL THEN RETURN; END IF;
        IF NOT {_is_distributed(sessions)} THEN RETURN; END IF;
        {others}
        PERFORM create_distributed_function('sessions_settle()');
        PERFORM create_distributed_function('{routines.APPEND}', '$1', '{sessions.name}');
    END $body$"""
    return [*routines.CREATE, spread]


async def dialect_after(location: Location) -> Dialect:
    """Raises, with nothing changed, unless the database can be distributed."""
    if not location.dialect.distributed:
        raise _lacks("it is SQLite. Move its sessions to Citus with `sessions export` and `import`")
    database = Pooled(location, Keyring(None, location.timeout))  # the Store would migrate it
    try:
        await database.read(_check_cluster)
    finally:
        await database.close()
    return location.dialect.distributed


async def distribute(shards: int, driver: Driver) -> Distribution:
    """In a transaction. What is distributed already stays as it is."""
    driver = type(driver)(driver.connection, driver.raw, _LONGEST)
    await driver.sql(f"LOCK {', '.join(metadata.tables)}")
    has_index = await driver.sql(f"SELECT WHERE to_regclass('{NAME_INDEX}') IS NOT NULL")
    for statement in (
        *BEFORE_CHANGES,
        f"SET LOCAL citus.shard_count = {shards:d}",
        "SET LOCAL citus.shard_replication_factor = 1",
        *(MOVE_NAMES if has_index else ()),
        f"DO $body$ BEGIN {_spread(sessions)} END $body$",
        *after_migrations(),
    ):
        await driver.sql(statement)
    [counts] = await driver.sql(
        "SELECT count(*), count(DISTINCT groupid) FROM pg_dist_shard JOIN pg_dist_placement "
        f"USING (shardid) WHERE logicalrelid = '{sessions.name}'::regclass AND shardstate = 1"
    )
    return Distribution(*counts)


async def _check_cluster(driver: Driver) -> None:
    found = await driver.sql(
        "SELECT installed_version FROM pg_available_extensions WHERE name = 'citus'"
    )
    if not found:
        raise _lacks(
            f"its server lacks the citus extension. Install version {_OLDEST_CITUS} or later"
        )
    if (version := found[0][0]) is None:
        raise _lacks(
            "it lacks the citus extension. On every node, add citus to shared_preload_libraries "
            "and run CREATE EXTENSION citus in this database"
        )
    if int(version.partition(".")[0]) < _OLDEST_CITUS:
        raise _lacks(f"it has Citus {version}. Upgrade to {_OLDEST_CITUS} or later")
    if not await driver.sql("SELECT FROM pg_dist_local_group WHERE groupid = 0"):
        raise _lacks("this node is a worker. Connect to the coordinator")
    workers = await driver.sql(
        "SELECT nodename || ':' || nodeport, isactive AND metadatasynced FROM pg_dist_node "
        "WHERE groupid <> 0 AND noderole = 'primary' AND shouldhaveshards"
    )
    if not workers:
        raise _lacks("its cluster has no worker. Add one with SELECT citus_add_node(host, port)")
    if unready := [name for name, is_ready in workers if not is_ready]:
        raise _lacks(
            f"worker {unready[0]} is inactive or lacks Citus's metadata. Run "
            "SELECT citus_activate_node(host, port)"
        )


def _lacks(cause: str) -> StorageError:
    return StorageError(f"The database can't be distributed: {cause}. Nothing was changed.")
