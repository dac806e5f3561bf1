"""The campaign's clock. Every date in the ledger and in the gates comes from here."""

from datetime import UTC, date, datetime


def now() -> datetime:
    return datetime.now(UTC)


def days_since(start: date) -> int:
    return (now().date() - start).days
