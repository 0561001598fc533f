"""The two functions that a distributed database has. Every migration makes them afresh."""

from sessions.storage.driver import COLUMNS
from sessions.storage.postgres.driver import COLUMN_TYPES, DURABLE
from sessions.storage.tables import events

_OF_ROWS = dict(zip(COLUMNS[1:], COLUMN_TYPES[1:], strict=True))
_OF_CLAIM = ("claimed", "old_head", "old_digest", "new_head", "new_digest", "new_time", "is_locked")
# Arrays of text, since asyncpg would ask the catalog about any other kind on each connection.
_TYPES = ["int8"] * len(_OF_CLAIM) + ["text[]"] * len(_OF_ROWS)
_NAMES = [*_OF_CLAIM, *(f"each_{name}" for name in _OF_ROWS)]
_NTH_ROW = ", ".join(f"each_{name}[n]::{type}" for name, type in _OF_ROWS.items())

APPEND = f"sessions_append({', '.join(_TYPES)})"
# Citus hands a call to the worker only if it is the whole of the statement.
CALL_APPEND = f"SELECT sessions_append({', '.join(f'${n}' for n in range(1, len(_TYPES) + 1))})"

# Citus would split the one-server statement, which writes two tables, into several and commit them
# in two phases. This runs whole on the session's worker. It returns `followed_until` if the claim
# holds.
_CREATE_APPEND = f"""
CREATE OR REPLACE FUNCTION sessions_append({", ".join(map("{} {}".format, _NAMES, _TYPES))})
RETURNS int8 LANGUAGE plpgsql AS $body$
DECLARE followed int8;
BEGIN
    SELECT followed_until INTO followed FROM sessions_sessions
    WHERE id = claimed AND head = old_head AND digest = old_digest AND has_drafts <= is_locked
    FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        PERFORM {DURABLE};
        UPDATE sessions_sessions
        SET head = new_head, digest = new_digest, active_at = greatest(active_at, new_time)
        WHERE id = claimed;
        FOR n IN 1..cardinality(each_seq) LOOP
            INSERT INTO {events.name} ({", ".join(COLUMNS)})
            VALUES (claimed, {_NTH_ROW});
        END LOOP;
    END IF;
    RETURN followed;
END $body$
"""

# For `settling.py`. It is called STABLE so that each shard runs it once, and reads no row.
_CREATE_SETTLE = """
CREATE OR REPLACE FUNCTION sessions_settle() RETURNS bool LANGUAGE plpgsql STABLE AS $body$
DECLARE
    awaited text[] := ARRAY(
        SELECT gid FROM pg_prepared_xacts WHERE database = current_database() AND gid ^@ 'citus_'
    );
    deadline timestamptz := clock_timestamp() + interval '10 seconds';
BEGIN
    WHILE awaited <> '{}' AND EXISTS (SELECT FROM pg_prepared_xacts WHERE gid = ANY(awaited)) LOOP
        IF clock_timestamp() > deadline THEN
            RAISE object_in_use USING MESSAGE = 'a worker has yet to finish a two-phase commit';
        END IF;
        PERFORM pg_sleep(0.001);
    END LOOP;
    RETURN true;
END $body$
"""

# A worker doesn't know the caller's search path, so functions that name tables are given theirs.
_FIX_SEARCH_PATHS = f"""
DO $body$
DECLARE home text := relnamespace::regnamespace FROM pg_class WHERE oid = '{events.name}'::regclass;
BEGIN
    EXECUTE 'ALTER FUNCTION {APPEND} SET search_path = ' || home;
    EXECUTE 'ALTER FUNCTION sessions_events_guard() SET search_path = ' || home;
END $body$
"""

CREATE = (_CREATE_APPEND, _CREATE_SETTLE, _FIX_SEARCH_PATHS)
