"""What evidence rests on: the judge's own code, and the target's environment.

An entry is written when either changes. Whatever was judged before it has to be judged again.
"""

from ouroboros.ledger.entries import Entry
from ouroboros.ledger.ledger import Ledger


class JudgeChanged(Entry):
    fingerprint: str


class EnvironmentChanged(Entry):
    fingerprint: str


def note_conditions(ledger: Ledger, judge: str, environment: str) -> None:
    for now in (JudgeChanged(fingerprint=judge), EnvironmentChanged(fingerprint=environment)):
        last = ledger.last(type(now))
        if last is None or last.fingerprint != now.fingerprint:
            ledger.append(now)


def last_change(ledger: Ledger) -> Entry | None:
    changes = (ledger.last(JudgeChanged), ledger.last(EnvironmentChanged))
    return max(filter(None, changes), key=lambda change: change.serial, default=None)


def environment_since(ledger: Ledger) -> int:
    """The serial from which on a run of the suite says something of today's environment."""
    changed = ledger.last(EnvironmentChanged)
    return changed.serial if changed else 0
