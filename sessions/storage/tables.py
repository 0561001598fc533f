"""The tables as the statements see them. `migrations/` creates them, and a test compares."""

import re

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

from sessions.storage.sealing.columns import (
    Sealed,
    SealedBytes,
    SealedEntryName,
    SealedFile,
    SealedMetadata,
    SealedName,
)

REVISIONS = ("0001", "0002")  # those of `migrations/`, which a Store checks without loading Alembic
REVISION = REVISIONS[-1]
VERSION_TABLE = "sessions_alembic_version"
NAME_INDEX = "sessions_sessions_name"  # a distributed database is one that lacks it

metadata = MetaData()  # on a cluster, each table is distributed by its first column

sessions = Table(
    "sessions_sessions",
    metadata,
    # Random, so that an id is never reused and shards fill evenly.
    Column(
        "id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("head", BigInteger, nullable=False),  # the newest event's seq
    Column("active_at", BigInteger, nullable=False),  # not indexed, as every append changes it
    Column("erasure_count", BigInteger, nullable=False, key="erasures"),
    Column("erased_through", BigInteger, nullable=False),
    Column("erasing", SmallInteger, nullable=False),  # 1 inside an erasure: the triggers allow it
    Column("created_at", BigInteger, nullable=False),
    Column("forked_from", BigInteger),
    Column("rolled_from", BigInteger),
    Column("source_seq", BigInteger, nullable=False),  # where in that other session it began
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("user_id", Text),
    Column("agent_id", Text),
    Column("format", Text, nullable=False),
    Column("metadata", SealedMetadata("metadata", ("id",)), nullable=False),
    Column("state", Sealed("state", ("id",)), nullable=False),  # before any state event
    Column("digest", BigInteger, nullable=False, server_default="0"),  # of its events
    Column("deleted", SmallInteger, nullable=False, server_default="0"),  # see `Deleted`
    Column("has_sources", SmallInteger, nullable=False, server_default="0"),  # 0 until recorded
    Column("cleared_from", BigInteger),  # its first id, if `clear()` has given it a new row
    Column("has_drafts", SmallInteger, nullable=False, server_default="0"),
    Column("followed_until", BigInteger, nullable=False, server_default="0"),  # writers notify
    Column("data_key", BigInteger),  # what it is encrypted under, if it is
    Column("plain_through", BigInteger),  # while it may still hold plain text: its last such event
    Column("in_names", SmallInteger, nullable=False, server_default="0"),  # 1 on a cluster
    Index(NAME_INDEX, "namespace", "name", unique=True),
    Index("sessions_sessions_user", "namespace", "user_id"),
    Index("sessions_sessions_forks", "forked_from"),
    Index("sessions_sessions_rollovers", "rolled_from"),
)

# On a cluster, the live session of each name.
names = Table(
    "sessions_names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("session", BigInteger, nullable=False),
)

_KEYED, _MARKS = text("kind = 0 AND name IS NOT NULL"), text("kind <> 0")

events = Table(
    "sessions_events",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("parent", BigInteger, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("kind", SmallInteger, nullable=False),
    Column("version", SmallInteger, nullable=False),
    Column("format", SmallInteger),
    Column("name", SealedName("name", ("session",))),
    Column("outline", Text),
    Column("extra", Sealed("extra", ("session", "seq"))),
    # Last, so that the rest is read without it.
    Column("body", Sealed("event", ("session", "seq")), nullable=False),
    Index(
        "sessions_events_keys",
        *("session", "name"),
        unique=True,
        sqlite_where=_KEYED,
        postgresql_where=_KEYED,
    ),
    Index(
        "sessions_events_marks",
        *("session", "kind", "seq"),
        sqlite_where=_MARKS,
        postgresql_where=_MARKS,
    ),
)

# A message's metadata once it has been updated, since its event can't change.
annotations = Table(
    "sessions_annotations",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("metadata", Sealed("annotation", ("session", "seq")), nullable=False),
)

# Which events hold text from which others. `erasure_statements.Source` describes a row.
sources = Table(
    "sessions_sources",
    metadata,
    *(
        Column(name, BigInteger, primary_key=True, autoincrement=False)
        for name in ("session", "holder", "seq", "relation", "first")
    ),
    Column("last", BigInteger, nullable=False),
    Index("sessions_sources_holders", "holder", "seq"),
)

# The system prompts and tools of recorded requests. `seq` is the first reply that had each.
prompts = Table(
    "sessions_prompts",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", SealedName("digest", ("session",)), primary_key=True),
    Column("seq", BigInteger, nullable=False),
    Column("body", Sealed("prompt", ("session", "digest")), nullable=False),
)

# The search index. A block covers a range of a session's own events, by words or by an embedder.
search_index = Table(
    "sessions_index",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, primary_key=True),
    Column("first_seq", BigInteger, primary_key=True, autoincrement=False),
    Column("last_seq", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    # Last, so that the rest is read without it.
    Column("data", SealedBytes("index", ("session", "first_seq"), adopts=False), nullable=False),
)

# What memory chose to quote in a turn. `quotations.Stored` describes a row.
quotations = Table(
    "sessions_quotations",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("asked", Integer, nullable=False),
    Column("refs", Text, nullable=False),
)

# Attachments' bytes, which an owner's sessions share. `shard` is the start of the digest.
attachments = Table(
    "sessions_attachments",
    metadata,
    Column("shard", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", Text, primary_key=True),
    Column("data", SealedFile("attachment", ("digest",)), nullable=False),
)

# How many messages hold each.
attachment_uses = Table(
    "sessions_attachment_uses",
    metadata,
    Column("shard", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", Text, primary_key=True),
    Column("uses", BigInteger, nullable=False),
)

# Replies that are being streamed. `live.drafts.StoredDraft` describes a row.
drafts = Table(
    "sessions_drafts",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, nullable=False),
    Column("after", BigInteger),
    Column("expect", BigInteger),
    Column("lease", BigInteger, nullable=False),  # when it lapses
    Column("written_at", BigInteger, nullable=False),
    Column("name", SealedName("draft's key", ("session",))),
    Column("format", Text, nullable=False),
    Column("text", Text, nullable=False),  # each line is sealed by itself
)

# The data keys, wrapped. `sealing.key_table` says how their ids and shards are made.
keys = Table(
    "sessions_keys",
    metadata,
    Column("shard", BigInteger, primary_key=True, autoincrement=False),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("namespace", Text, nullable=False),
    Column("user_id", Text),
    Column("wrapped", LargeBinary, nullable=False),
    Index("sessions_keys_owners", "shard", "namespace", "user_id", unique=True),
)

# A framework's own records. Names sort by their bytes, whatever the database's collation.
entries = Table(
    "sessions_entries",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("name", SealedEntryName("entry's name", ("session",)), primary_key=True),
    Column("first_seq", BigInteger),  # it is erased with any message from this one to the last
    Column("last_seq", BigInteger),
    Column("body", Sealed("entry", ("session", "name")), nullable=False),
)

# Tables that go by an event's (session, seq). Deleting a session drops those that no fork shows.
BY_SEQ = (annotations, prompts, quotations)

_UNSTORABLE = re.compile(r"[\\\x00\ud800-\udfff]")
_ESCAPED = re.compile(r"\\([0-9a-f]{4})")


def escape(name: str) -> str:
    """A name as a text column can hold it: PostgreSQL takes no NUL and no lone surrogate."""
    return _UNSTORABLE.sub(lambda found: f"\\{ord(found[0]):04x}", name)


def unescape(stored: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), stored)
