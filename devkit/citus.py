"""Throwaway databases on a Citus cluster that already exists, named by SESSIONS_TEST_CITUS.

The URL is the coordinator's. Its role must be a superuser who can connect to every node.
"""

import asyncio
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import uuid4

from sqlalchemy import make_url

from devkit.postgres import find_program
from sessions import Store
from sessions.storage.tables import metadata

URL = os.environ.get("SESSIONS_TEST_CITUS")
PREFIX = "sessions_test_"  # of the names of its databases
HOW_TO_GET = "Set SESSIONS_TEST_CITUS to the URL of a Citus coordinator that has two workers."


def sql(url, *statements):
    """The output of statements that are each committed, as lines of `|`-separated values."""
    commands = [word for statement in statements for word in ("-c", statement)]
    done = subprocess.run(
        [find_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", *commands, url],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def on_node(url, node):
    """The same database on another node, which is `host:port`."""
    host, _, port = node.rpartition(":")
    return make_url(url).set(host=host, port=int(port)).render_as_string(hide_password=False)


def workers(url):
    nodes = "SELECT nodename || ':' || nodeport FROM pg_dist_node WHERE groupid <> 0 ORDER BY 1"
    return sql(url, nodes).split()


def add_worker(url, node):
    host, _, port = node.rpartition(":")
    sql(url, f"SELECT citus_add_node('{host}', {port})")


@contextmanager
def database(*, spare=None):
    """The URL of an empty database with the cluster's workers. A `spare` is only made ready."""
    coordinator, name, nodes = make_url(URL), PREFIX + uuid4().hex, workers(URL)
    url = coordinator.set(database=name).render_as_string(hide_password=False)
    others = [*nodes, *([spare] if spare else [])]
    servers = [(URL, url), *((on_node(URL, node), on_node(url, node)) for node in others)]
    try:
        for server, new in servers:
            sql(server, f"CREATE DATABASE {name}")
            sql(new, "CREATE EXTENSION citus")
        sql(url, f"SELECT citus_set_coordinator_host('{coordinator.host}')")
        for node in nodes:
            add_worker(url, node)
        yield url
    finally:
        for server, _ in servers:
            sql(server, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def distributed_database(shards, *, spare=None):
    async def distribute(url):
        async with Store(url) as store:
            await store.distribute(shards=shards)

    with database(spare=spare) as url:
        with ThreadPoolExecutor() as thread:  # the caller may have an event loop running
            thread.submit(asyncio.run, distribute(url)).result()
        yield url


def empty(url):
    """Delete every row and a test's own tables, which is far quicker than distributing afresh."""
    deletions = [f"DELETE FROM {name}" for name in reversed(metadata.tables)]
    others = sql(
        url,
        "; ".join(["UPDATE sessions_sessions SET erasing = 1", *deletions]),
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^sessions_'",
    )
    for table in others.split():
        sql(url, f"DROP TABLE {table}")
