"""What erasure follows, and what caches are checked against.

It adds only empty tables and columns with constant defaults, so it rewrites no row.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    stop_older_processes()
    extend_sessions()
    create_names()
    create_sources()
    create_prompts()
    create_entries()
    create_memory()
    create_attachments()
    create_drafts()
    create_keys()


def downgrade() -> None:
    raise RuntimeError("There is no way back to 0001. Restore a backup.")


def key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, primary_key=True, autoincrement=False)


def stop_older_processes() -> None:
    """Release 0.1 checks the schema only when it starts, and names this column in every write.

    A process of it that was left running would store and leave text that erasure can't find.
    """
    op.execute("ALTER TABLE sessions_sessions RENAME COLUMN erasures TO erasure_count")


def extend_sessions() -> None:
    for column in (
        sa.Column("digest", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("deleted", sa.SmallInteger, nullable=False, server_default="0"),
        sa.Column("has_sources", sa.SmallInteger, nullable=False, server_default="0"),
        sa.Column("cleared_from", sa.BigInteger),
        sa.Column("has_drafts", sa.SmallInteger, nullable=False, server_default="0"),
        sa.Column("followed_until", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("data_key", sa.BigInteger),
        sa.Column("plain_through", sa.BigInteger),
        sa.Column("in_names", sa.SmallInteger, nullable=False, server_default="0"),
    ):
        op.add_column("sessions_sessions", column)


def create_names() -> None:
    op.create_table(
        "sessions_names",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("namespace", sa.Text, primary_key=True),
        sa.Column("session", sa.BigInteger, nullable=False),
    )


def create_sources() -> None:
    op.create_table(
        "sessions_sources",
        *map(key, ("session", "holder", "seq", "relation", "first")),
        sa.Column("last", sa.BigInteger, nullable=False),
    )
    op.create_index("sessions_sources_holders", "sessions_sources", ["holder", "seq"])


def create_entries() -> None:
    by_bytes = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "sessions_entries",
        key("session"),
        sa.Column("name", by_bytes, primary_key=True),
        sa.Column("first_seq", sa.BigInteger),
        sa.Column("last_seq", sa.BigInteger),
        sa.Column("body", sa.Text, nullable=False),
    )


def create_prompts() -> None:
    op.create_table(
        "sessions_prompts",
        key("session"),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )


def create_memory() -> None:
    op.create_table(
        "sessions_index",
        key("session"),
        sa.Column("kind", sa.Text, primary_key=True),
        key("first_seq"),
        sa.Column("last_seq", sa.BigInteger, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "sessions_quotations",
        key("session"),
        key("seq"),
        sa.Column("asked", sa.Integer, nullable=False),
        sa.Column("refs", sa.Text, nullable=False),
    )


def create_attachments() -> None:
    for name, column in (
        ("sessions_attachments", sa.Column("data", sa.LargeBinary, nullable=False)),
        ("sessions_attachment_uses", sa.Column("uses", sa.BigInteger, nullable=False)),
    ):
        op.create_table(name, key("shard"), sa.Column("digest", sa.Text, primary_key=True), column)


def create_drafts() -> None:
    op.create_table(
        "sessions_drafts",
        key("session"),
        key("id"),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("after", sa.BigInteger),
        sa.Column("expect", sa.BigInteger),
        sa.Column("lease", sa.BigInteger, nullable=False),
        sa.Column("written_at", sa.BigInteger, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("format", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )


def create_keys() -> None:
    op.create_table(
        "sessions_keys",
        key("shard"),
        key("id"),
        sa.Column("namespace", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("wrapped", sa.LargeBinary, nullable=False),
    )
    owner = ["shard", "namespace", "user_id"]
    op.create_index("sessions_keys_owners", "sessions_keys", owner, unique=True)
