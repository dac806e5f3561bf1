"""The campaign's clock. Every date in the ledger and in the gates comes from here."""

from datetime import UTC, date, datetime, timedelta

SLACK = timedelta(minutes=5)
"""How far clocks may differ, or be corrected, before one counts as having been set back."""


def now() -> datetime:
    return datetime.now(UTC)


def days_since(start: date) -> int:
    return (now().date() - start).days
