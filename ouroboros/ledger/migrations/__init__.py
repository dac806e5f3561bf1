"""Alembic's migrations of the ledger. A new one also moves `tables.REVISION`."""
