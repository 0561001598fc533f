"""Watching what a Citus coordinator sends to its workers."""

import re
from contextlib import asynccontextmanager

from sqlalchemy import event, make_url
from sqlalchemy.ext.asyncio import create_async_engine

from devkit import citus

# The shards of a session's tables count as one, since they lie together.
_GROUPS = (
    "SELECT shardid, colocationid || ':' || shardminvalue "
    "FROM pg_dist_shard JOIN pg_dist_partition USING (logicalrelid)"
)


class Traffic:
    def __init__(self, url):
        self._url, self.commands = url, []
        self._groups = dict(line.split("|") for line in citus.sql(url, _GROUPS).split())

    def clear(self):
        self.commands.clear()

    def _groups_of(self, command):
        if appending := re.search(r"sessions_append\(\(?'?(\d+)", command):
            shard = (
                f"SELECT get_shard_id_for_distribution_column('sessions_sessions', {appending[1]})"
            )
            return {self._groups[citus.sql(self._url, shard)]}
        return {self._groups[shard] for shard in re.findall(r"\.sessions_[a-z_]+_(\d+)", command)}

    @property
    def statements(self):
        """Those that read or write a shard."""
        return sum(bool(self._groups_of(command)) for command in self.commands)

    @property
    def shards(self):
        return len({group for command in self.commands for group in self._groups_of(command)})

    @property
    def two_phase_commits(self):
        prepared = re.findall(r"PREPARE TRANSACTION '(\w+)_\d+'", "\n".join(self.commands))
        return len(set(prepared))


@asynccontextmanager
async def watched(url):
    """An engine for a Store, and the traffic that its statements cause."""
    traffic = Traffic(url)
    engine = create_async_engine(
        make_url(url).set(drivername="postgresql+asyncpg"),
        connect_args={"server_settings": {"citus.log_remote_commands": "on"}},
    )

    @event.listens_for(engine.sync_engine, "connect")
    def listen(connection, _):
        connection.driver_connection.add_log_listener(
            lambda _, notice: traffic.commands.append(notice.message)
        )

    try:
        yield engine, traffic
    finally:
        await engine.dispose()
