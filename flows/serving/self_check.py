"""The daily self-check: health now, and the error rates and response times of the last day."""

import statistics
import time
from datetime import timedelta
from pathlib import Path

from flows import state_check
from flows.serving.period import Period
from ouroboros import clock
from ouroboros.campaign.failures import failures
from ouroboros.ledger import Ledger, backups
from ouroboros.ledger.conduct import StateCheck, StateChecked
from ouroboros.ledger.entries import (
    CycleEnded,
    CycleStarted,
    CycleStatus,
    Drilled,
    Judged,
    Switched,
)
from ouroboros.ledger.serving import SelfChecked, Share, Timing
from ouroboros.records import Verdict
from ouroboros.records.contest import Usage
from ouroboros.records.release import Move
from ouroboros.settings import Settings
from ouroboros.wording import moment

DAY = timedelta(days=1)
MOST_FAILED_CYCLES = 0.2
LEDGER_PROBES = 5


def self_check(repo: Path, settings: Settings, ledger: Ledger) -> SelfChecked:
    day = Period(ledger, clock.now() - DAY)
    failed = day.share("cycles that failed", CycleEnded, CycleStatus.CRASHED, CycleStatus.ABORTED)
    checks = (
        *state_check.examine(repo, settings, ledger),
        _cycles(ledger, failed),
        _open_failures(ledger),
        _backup(ledger, settings),
    )
    errors = (
        failed,
        day.share("cycles that crashed", CycleEnded, CycleStatus.CRASHED),
        day.share("switches that took back", Switched, Move.ROLLBACK, Move.REVERT),
        day.share("drills that failed", Drilled, "failed"),
        day.share("verdicts left unproven", Judged, Verdict.UNPROVEN),
        *(_unusable(agent, sum(each, Usage())) for agent, each in day.usage.items()),
    )
    seconds = {
        "a cycle": day.cycle_seconds,
        "a state check": [checked.seconds for checked in day.all(StateChecked)],
        "a query of the ledger": [_query_seconds(ledger) for _ in range(LEDGER_PROBES)],
        **{
            f"an answer of {agent}": [usage.seconds / usage.asked for usage in each]
            for agent, each in day.usage.items()
        },
    }
    times = (
        Timing(name=name, count=len(each), median=statistics.median(each), worst=max(each))
        for name, each in seconds.items()
        if each
    )
    return SelfChecked(checks=checks, errors=errors, times=tuple(times))


def _cycles(ledger: Ledger, failed: Share) -> StateCheck:
    started = ledger.last(CycleStarted)
    if started is None:
        return StateCheck(name="cycles", ok=False, detail="none has run")
    if ledger.is_locked("cycle"):
        ok, told = clock.now() - started.at < DAY, f"has been running since {moment(started.at)}"
    elif ended := ledger.last(CycleEnded, cycle=started.cycle):
        ok, told = True, f"ended {ended.status} at {moment(ended.at)}"
    else:
        ok, told = False, "has died"
    ok &= failed.part <= MOST_FAILED_CYCLES * failed.whole
    detail = f"cycle {started.cycle} {told}; failed in the last day: {failed}"
    return StateCheck(name="cycles", ok=ok, detail=detail)


def _open_failures(ledger: Ledger) -> StateCheck:
    unsettled = (each for each in failures(ledger) if not (each.verified or each.ordered))
    open_ = [f"{each.what} (record {each.record})" for each in unsettled]
    return StateCheck(
        name="failure log", ok=not open_, detail="; ".join(open_) or "nothing is open"
    )


def _backup(ledger: Ledger, settings: Settings) -> StateCheck:
    if not settings.backup.keep:
        return StateCheck(name="backup", ok=True, detail="turned off in settings")
    last = backups.last_backup(ledger.engine, settings.backup)
    if last is None:
        return StateCheck(name="backup", ok=False, detail="there is none")
    return StateCheck(
        name="backup", ok=clock.now() - last < 2 * DAY, detail=f"taken at {moment(last)}"
    )


def _unusable(agent: str, usage: Usage) -> Share:
    name = f"unusable answers of {agent}"
    return Share(name=name, part=usage.asked - usage.usable, whole=usage.asked)


def _query_seconds(ledger: Ledger) -> float:
    started = time.perf_counter()
    ledger.last(CycleEnded)
    return time.perf_counter() - started
