"""Rehearsing a rollback on slots of its own, so that live is not disturbed."""

import logging
from dataclasses import replace
from pathlib import Path

from handoff.history.commits import version_of
from handoff.releases.live import Live
from handoff.releases.sleep import Check, carry_on
from handoff.releases.slots import Slots
from handoff.releases.undo import way_back
from ouroboros import wording
from ouroboros.errors import CannotRun
from ouroboros.ledger import open_ledger, queries
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.commits import restore
from ouroboros.ledger.entries import Drilled
from ouroboros.records import Version
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.settings import Settings
from ouroboros.target import Target, open_clone, open_target
from ouroboros.target.parity import check_parity

log = logging.getLogger(__name__)


def drill_by_hand(repo: Path, settings: Settings, guard: Check | None = None) -> Drilled:
    """Outside a cycle, and beside one if need be. `guard` raises once it is to stop."""
    ledger = replace(open_ledger(repo), guard=guard)
    release = queries.live(ledger)
    if release is None:
        raise CannotRun(f"Nothing is live yet for {repo}.", "Start with `ouroboros run`.")
    restore(ledger, clone := open_clone(repo), release)
    target = open_target(clone, release.base, settings)
    return drill(target, Live(clone, ledger, target.fill), release)


def drill(target: Target, live: Live, release: Release) -> Drilled:
    """Switch to a copy of live and back again, and run the suite on where the link then leads."""
    log.info("Rehearsing a rollback")
    earlier = way_back(live.ledger, release)
    if earlier is None or earlier.base != release.base:
        earlier = Release(base=release.base)  # today's environment may not suit an older base
    restore(live.ledger, target.clone, earlier)
    bare = Version(base=earlier.base)
    with target.scratch() as scratch:
        slots = Slots(scratch / "releases")
        for each in (earlier, release):
            target.fill(version_of(target.clone, each), scratch / "filled")
            slots.put(slots.idle, scratch / "filled", each.commit)
            slots.point_at(slots.idle)
        slots.point_at(slots.idle)
        arrived = slots.commit_in("current") == earlier.commit
        baseline = baseline_of(target, live.ledger, bare)
        parity = check_parity(target, bare, slots.current.resolve(), baseline)
    if not arrived:
        result = Drilled(passed=False, detail="the link did not lead to the earlier release")
    elif not parity.holds:
        result = Drilled(passed=False, detail=wording.regressions(parity))
    else:
        passed, service = _as_a_service(target, live, release, earlier)
        detail = f"back to {earlier.commit[:10]}, {wording.count(parity.passed, 'test')} passed"
        result = Drilled(passed=passed, detail=redact(detail + service))
    live.ledger.append(result)
    return result


def _as_a_service(
    target: Target, live: Live, release: Release, earlier: Release
) -> tuple[bool, str]:
    """A team's `deploy` and `switch` are never run: they would disturb live."""
    service, idle = target.settings.service, live.slots.idle
    if service is None:
        return True, ""
    said = []
    if service.commands and live.slots.commit_in(idle) == earlier.commit:
        from handoff.service.commands import Commands

        cold = Commands(target.repo, service, live.slots).trouble(idle, earlier)
        said.append(f"the {idle} slot {'would be deployed anew' if cold else 'is warm'}")
    if service.start:
        from handoff.service.drill import rehearse

        if trouble := rehearse(target, service, release, earlier, live.ledger.guard or carry_on):
            return False, f", but {trouble}"
        said.append("it served through a proxy of its own")
    said += ["your `deploy` and `switch` were not rehearsed"] * bool(service.commands)
    return True, "".join(f", {each}" for each in said)
