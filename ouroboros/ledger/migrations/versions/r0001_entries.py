"""Entries, files and the cache. The database itself refuses to change the first two."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

REFUSAL = "'the ledger is append-only'"


def upgrade() -> None:
    op.create_table(
        "entries",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("target", sa.String(100), nullable=False),
        sa.Column("cycle", sa.Integer),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("outcome", sa.String(40), nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    for column in ("subject", "outcome", "cycle"):
        op.create_index(f"entries_by_{column}", "entries", ["target", "kind", column])
    op.create_table(
        "files",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "cache",
        sa.Column("target", sa.String(100), primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "readable_by",
        sa.Column("revision", sa.String(32), primary_key=True),
        sa.Column("oldest", sa.String(32), nullable=False),
    )
    verbs = ["update", "delete"]
    if op.get_bind().dialect.name == "sqlite":
        action = f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
    else:
        verbs.append("truncate")
        action = "EXECUTE FUNCTION refuse_change()"
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {REFUSAL}; END $$"
        )
    for table in ("entries", "files"):
        for verb in verbs:
            op.execute(f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} {action}")
