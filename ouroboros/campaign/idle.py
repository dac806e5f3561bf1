"""When cycles find no work: ask once, and stay idle unless a person says otherwise."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from ouroboros import clock
from ouroboros.campaign import control
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import ContestHeld, CycleEnded, Judged, Switched
from ouroboros.ledger.orders import Answered, Choice, Escalated
from ouroboros.records.release import Move

PATIENCE = timedelta(hours=1)
STAY = "Stay idle, and wait for new code: `ouroboros answer idle`. This is the default."
STOP = "Stop running cycles: `ouroboros answer stop`."


def escalate(ledger: Ledger, cycles: int, ideas: Sequence[str]) -> None:
    """Ask, if that many cycles in a row had no work and nobody was asked since the last work.

    `ideas` are what a person could change. We change none of it ourselves.
    """
    work = (
        *(ledger.last(ContestHeld), ledger.last(Judged)),
        ledger.last(Switched, outcome=Move.PROMOTE),
    )
    last = max(filter(None, work), key=lambda entry: entry.serial, default=None)
    after = last.serial if last else 0
    endings = ledger.all(CycleEnded, after=after, last=cycles)
    idle = [e for e in endings if e.idle and not (last and e.cycle == last.cycle)]
    if len(idle) == cycles and not ledger.last(Escalated, after=after):
        question = f"The last {cycles} cycles had no work. What should happen?"
        until = clock.now() + PATIENCE
        ledger.append(Escalated(question=question, options=(STAY, *ideas, STOP), until=until))


def unanswered(ledger: Ledger) -> Escalated | None:
    asked = ledger.last(Escalated)
    return asked if asked and not ledger.last(Answered, after=asked.serial) else None


def settle(ledger: Ledger) -> None:
    """Record the default, if the time for an answer is up."""
    if (asked := unanswered(ledger)) and asked.until <= clock.now():
        ledger.append(Answered(choice=Choice.IDLE, by_default=True))


def answer(repo: Path, ledger: Ledger, choice: Choice) -> None:
    """A late answer still counts, and replaces the default."""
    if ledger.last(Escalated) is None:
        raise CannotRun("Nothing has been asked.", "`ouroboros status` shows an open question.")
    ledger.append(Answered(choice=choice))
    if choice == Choice.STOP:
        control.stop(repo, ledger, "there is no work")
