"""The tables as they are after the last migration."""

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0001"
"""The last migration. While a database is at it, Alembic is not even imported."""

metadata = MetaData()

entries = Table(
    "entries",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("target", String(100), nullable=False),
    Column("cycle", Integer),
    Column("at", DateTime, nullable=False),  # UTC
    Column("kind", String(40), nullable=False),
    Column("subject", Text, nullable=False),
    Column("outcome", String(40), nullable=False),
    Column("body", Text, nullable=False),  # JSON
    Index("entries_by_subject", "target", "kind", "subject"),
    Index("entries_by_outcome", "target", "kind", "outcome"),
    Index("entries_by_cycle", "target", "kind", "cycle"),
)

files = Table(
    "files",
    metadata,
    Column("digest", String(64), primary_key=True),
    Column("content", LargeBinary, nullable=False),  # zlib
)

# What can be measured again. The only table whose rows may be deleted.
cache = Table(
    "cache",
    metadata,
    Column("target", String(100), primary_key=True),
    Column("key", String(64), primary_key=True),
    Column("at", DateTime, nullable=False),
    Column("content", LargeBinary, nullable=False),  # zlib of JSON
)

# A migration that only adds things writes a row here, so that earlier versions go on working.
readable_by = Table(
    "readable_by",
    metadata,
    Column("revision", String(32), primary_key=True),
    Column("oldest", String(32), nullable=False),
)
