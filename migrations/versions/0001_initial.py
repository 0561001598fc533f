"""Sessions, their append-only events, and annotations."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

REFUSAL = "'sessions_events is append-only'"
IS_ERASING = "EXISTS (SELECT 1 FROM sessions_sessions WHERE id = OLD.session AND erasing = 1)"


def upgrade() -> None:
    create_sessions()
    create_events()
    op.create_table(
        "sessions_annotations",
        sa.Column("session", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("seq", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("metadata", sa.Text, nullable=False),
    )
    if op.get_context().dialect.name == "sqlite":
        guard_sqlite()
    else:
        guard_postgresql()


def downgrade() -> None:
    raise RuntimeError("Going below the first revision would delete every conversation.")


def create_sessions() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "sessions_sessions",
        sa.Column("id", row_id, primary_key=True, autoincrement=False),
        sa.Column("head", sa.BigInteger, nullable=False),
        sa.Column("active_at", sa.BigInteger, nullable=False),
        sa.Column("erasures", sa.BigInteger, nullable=False),
        sa.Column("erased_through", sa.BigInteger, nullable=False),
        sa.Column("erasing", sa.SmallInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("forked_from", sa.BigInteger),
        sa.Column("rolled_from", sa.BigInteger),
        sa.Column("source_seq", sa.BigInteger, nullable=False),
        sa.Column("namespace", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("agent_id", sa.Text),
        sa.Column("format", sa.Text, nullable=False),
        sa.Column("metadata", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )
    table = "sessions_sessions"
    op.create_index("sessions_sessions_name", table, ["namespace", "name"], unique=True)
    op.create_index("sessions_sessions_user", table, ["namespace", "user_id"])
    op.create_index("sessions_sessions_forks", table, ["forked_from"])
    op.create_index("sessions_sessions_rollovers", table, ["rolled_from"])


def create_events() -> None:
    op.create_table(
        "sessions_events",
        sa.Column("session", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("seq", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("parent", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.SmallInteger, nullable=False),
        sa.Column("version", sa.SmallInteger, nullable=False),
        sa.Column("format", sa.SmallInteger),
        sa.Column("name", sa.Text),
        sa.Column("outline", sa.Text),
        sa.Column("extra", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
    )
    for name, columns, unique, condition in (
        ("sessions_events_keys", ["session", "name"], True, "kind = 0 AND name IS NOT NULL"),
        ("sessions_events_marks", ["session", "kind", "seq"], False, "kind <> 0"),
    ):
        where = sa.text(condition)
        op.create_index(
            name,
            "sessions_events",
            columns,
            unique=unique,
            sqlite_where=where,
            postgresql_where=where,
        )


def guard_sqlite() -> None:
    for action in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER sessions_events_no_{action} BEFORE {action.upper()} "
            f"ON sessions_events WHEN NOT {IS_ERASING} "
            f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
        )


def guard_postgresql() -> None:
    op.execute(
        "CREATE OR REPLACE FUNCTION sessions_events_guard() RETURNS trigger LANGUAGE plpgsql AS $$ "
        f"BEGIN IF TG_OP = 'TRUNCATE' OR NOT {IS_ERASING} THEN RAISE EXCEPTION {REFUSAL}; END IF; "
        "IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END $$"
    )
    for name, actions, each in (
        ("no_change", "UPDATE OR DELETE", "ROW"),
        ("no_truncate", "TRUNCATE", "STATEMENT"),
    ):
        op.execute(
            f"CREATE TRIGGER sessions_events_{name} BEFORE {actions} ON sessions_events "
            f"FOR EACH {each} EXECUTE FUNCTION sessions_events_guard()"
        )
