"""What a person should hear of. It is read from the ledger, so it matters not who caused it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from ouroboros import clock
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import CycleEnded, CycleStarted, CycleStatus, GatesChecked, Switched
from ouroboros.ledger.orders import Escalated
from ouroboros.ledger.serving import Generation, GenerationEvent, SelfChecked
from ouroboros.records.release import Move
from ouroboros.settings.serving import Occasion

FRESH = timedelta(days=1)
"""How long a notice that could not be sent is tried again."""


@dataclass(frozen=True)
class Notice:
    occasion: Occasion
    about: str
    """With the occasion, this tells it from every other notice of the target."""
    title: str
    body: str

    @property
    def key(self) -> str:
        return f"{self.occasion} {self.about}"


def notices(ledger: Ledger) -> list[Notice]:
    """The fresh ones, and all since the cycle before last. A trouble that lasts is told once."""
    since = min([clock.now() - FRESH, *(each.at for each in ledger.all(CycleStarted, last=2))])
    finders = (_blocks, _rollbacks, _failed_cycles, _escalations, _ill_health, _generations)
    return [notice for find in finders for notice in find(ledger, since)]


def blocking(checked: GatesChecked | None) -> dict[str, str]:
    """Why each gate blocks, by its day."""
    return {
        f"day {gate.day}": " ".join(reading.complaint for reading in gate.failing)
        for gate in (checked.gates if checked else ())
        if gate.blocks
    }


def _blocks(ledger: Ledger, since: datetime) -> Iterator[Notice]:
    checks = ledger.all(GatesChecked, since=since)
    before = blocking(ledger.last(GatesChecked, before=checks[0].serial)) if checks else {}
    for checked in checks:
        now = blocking(checked)
        if now.keys() - before.keys():
            body = "\n".join(
                f"The gate of {name} blocks promotion. {why}" for name, why in now.items()
            )
            fixes = (r.fix for gate in checked.gates if gate.blocks for r in gate.failing if r.fix)
            body = "\n".join((body, *dict.fromkeys(fixes)))
            yield Notice("blocked", f"record {checked.serial}", "promotion is blocked", body)
        before = now


def _rollbacks(ledger: Ledger, since: datetime) -> Iterator[Notice]:
    # A cycle that takes single rewrites back ends as one that rolls back.
    ended = ledger.all(CycleEnded, outcome=CycleStatus.ROLLED_BACK, since=since)
    reverts = (s for e in ended for s in ledger.all(Switched, outcome=Move.REVERT, cycle=e.cycle))
    for switched in (*ledger.all(Switched, outcome=Move.ROLLBACK, since=since), *reverts):
        body = f"Live is now {switched.release.commit[:10]}. Why: {switched.reason}"
        yield Notice("rollback", f"record {switched.serial}", "live was rolled back", body)


def _failed_cycles(ledger: Ledger, since: datetime) -> Iterator[Notice]:
    failed = [
        (ended.cycle or 0, status, ended.reason, ended.fix)
        for status in (CycleStatus.CRASHED, CycleStatus.ABORTED)
        for ended in ledger.all(CycleEnded, outcome=status, since=since)
    ]
    # The next cycle will record this one's end, but that may be long in coming. The lock is asked
    # first, as a cycle records its end before it lets go.
    started = ledger.last(CycleStarted)
    if (
        started
        and not ledger.is_locked("cycle")
        and not ledger.last(CycleEnded, cycle=started.cycle)
    ):
        failed.append((started.cycle or 0, CycleStatus.CRASHED, "its process died", ""))
    for cycle, status, reason, fix in failed:
        earlier = ledger.last(CycleEnded, cycle=cycle - 1)
        if not earlier or (earlier.status, earlier.reason) != (status, reason):
            occasion: Occasion = "crash" if status == CycleStatus.CRASHED else "abort"
            body = f"{reason}\n{fix or 'The next cycle resumes where it was.'}"
            yield Notice(occasion, f"cycle {cycle}", f"cycle {cycle} {status}", body)


def _escalations(ledger: Ledger, since: datetime) -> Iterator[Notice]:
    for asked in ledger.all(Escalated, since=since):
        body = "\n- ".join((asked.question, *asked.options))
        yield Notice("escalation", f"record {asked.serial}", "there is no work", body)


def _ill_health(ledger: Ledger, since: datetime) -> Iterator[Notice]:
    for checked in ledger.all(SelfChecked, since=since):
        earlier = ledger.last(SelfChecked, before=checked.serial)
        known = {check.name for check in earlier.troubles} if earlier else set()
        if any(check.name not in known for check in checked.troubles):
            body = "\n".join(f"{check.name}: {check.detail}" for check in checked.troubles)
            yield Notice("unhealthy", f"record {checked.serial}", "the self-check fails", body)


def _generations(ledger: Ledger, since: datetime) -> Iterator[Notice]:
    for turn in (GenerationEvent.REFUSED, GenerationEvent.DEPOSED):
        for each in ledger.all(Generation, outcome=turn, since=since):
            title = f"generation {each.subject[:10]} was {turn}"
            yield Notice("unhealthy", f"record {each.serial}", title, each.detail)
