"""Every statement of the library, and those that may do without their distribution column."""

import gc
import pkgutil
from collections import defaultdict
from importlib import import_module

import sessions
from sessions.storage.citus.driver import distributed_dialect
from sessions.storage.clauses import Statement

EVERY_SHARD = {
    "It is about an owner, whose sessions lie on every shard.": (
        "erasure_statements.ids_of_user",
        "listing._of_user",
        "owned._listed",
        "search_index._owners_listing",
        "searched._rewinds_of_owner",
        "searched._sessions_of_owner",
        "searched._version_of_owner",
        "usage._of_user",
    ),
    "It is about a whole namespace.": (
        "converting._unfinished",
        "converting._without_sources",
        "erasure_statements.idle_ids",
        "key_table._page",
        "listing._of_all",
        "listing._of_nobody",
        "listing._totals",
        "searched._sessions_below",
        "usage._of_all",
        "usage._of_nobody",
        "statements.namespaces_below",
    ),
    "An erasure looks for heirs and sources, which may be any session's.": (
        "erasure_statements.drop_sources",
        "erasure_statements.drop_sources_of_events",
        "erasure_statements.heirs",
        "erasure_statements.sources_of_event",
        "erasure_statements.sources_of_session",
    ),
    "It waits for every worker's commits.": ("settling._everywhere",),
    "It runs only if an attachment went while it was being read.": ("key_table._any",),
    "It runs once, when a Store opens.": ("search_index._any_block",),
}
NEVER_SENT = {
    "A cluster is asked in steps, each for one shard.": (
        "listing._last_messages",
        "statements.lineage",
        "statements.session_named",
    ),
    "Only SQLite leaves a deletion unfinished.": ("erasure_statements.unpurged",),
    "On a cluster, an owner's key stays until delete_user.": ("key_table._any_session",),
}


def listed(reasons):
    return {name for names in reasons.values() for name in names}


def statements():
    """Each with its name. Those of one dict, list or tuple share that."""
    found = {}
    modules = pkgutil.walk_packages(sessions.__path__, "sessions.")
    for module in [import_module(m.name) for m in modules if m.name.startswith("sessions.storage")]:
        for name, value in vars(module).items():
            held = value.values() if isinstance(value, dict) else value
            for each in held if isinstance(value, dict | list | tuple) else [value]:
                if isinstance(each, Statement):
                    found.setdefault(each, f"{module.__name__.rpartition('.')[2]}.{name}")
    gc.collect()
    hidden = [each for each in gc.get_objects() if type(each) is Statement and each not in found]
    assert not hidden, "Keep each statement under a name, at the top of a module of storage/."
    return found


def sql_of(statement):
    return statement.bind(distributed_dialect(), [defaultdict(int)])[0]


async def plan_of(connection, sql):
    """With the same key for every parameter, so that one which names its shard has just one."""
    prepared = await connection.prepare(f"EXPLAIN (COSTS OFF) {sql}")
    values = {"text": "7", "varchar": "7", "bytea": b"7", "bool": True}
    rows = await prepared.fetch(*(values.get(type.name, 7) for type in prepared.get_parameters()))
    return "\n".join(line for (line,) in rows)
