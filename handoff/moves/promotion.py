"""Promoting verified rewrites onto live's own base."""

import logging
from collections.abc import Sequence

from handoff.history.assembly import assemble, verified
from handoff.releases.health import Staging
from handoff.releases.live import Live
from handoff.releases.pending_watch import unwatched
from handoff.service.control import Control
from handoff.service.trial import ServiceTrial
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Drop, Judged
from ouroboros.ledger.handoffs import Shadowed
from ouroboros.records import Counterexample, Finding, Verdict
from ouroboros.records.release import Move, Release
from ouroboros.target import Target

log = logging.getLogger(__name__)


class Unproven(Exception):
    """The rewrites wait, as the service has not shown that they are sound."""


def promote(target: Target, live: Live, release: Release, ids: Sequence[str]) -> Release:
    """Switch to `release` plus those rewrites that combine, and hold in the suite and in shadow."""
    trial, ids = _trial(target, live, release), list(ids)
    with Staging(target, live) as staging:
        while True:
            result = assemble(target.clone, live.ledger, release, ids, staging.check, rivals=True)
            for left in result.left_out:
                if left.reason == Drop.CONFLICTS:
                    log.info("%s waits for the next cycle: %s", left.candidate, left.detail)
                elif left.reason == Drop.FAILS_SUITE:
                    live.ledger.append(left)
                    ids.remove(left.candidate)
            new = result.release
            if new == release:
                return release
            if not trial or not (culprit := _fails_in_shadow(trial, live.ledger, new)):
                break
            ids.remove(culprit)
        log.info("Switching live to %s", new.commit[:10])
        live.switch(release, new, Move.PROMOTE, filled=staging.folders[new.commit])
    return new


def _trial(target: Target, live: Live, release: Release) -> ServiceTrial | None:
    service = target.settings.service
    if service is None:
        return None
    if not service.commands and not Control(target.home).running:
        raise Unproven("the service is not running, so nothing can watch it: `ouroboros service`")
    if unwatched(live.ledger):
        raise Unproven("live has not passed its own watch yet")
    wanted = service.start and (service.shadow.requests or service.shadow.traffic)
    return ServiceTrial(target, service, release, live.check) if wanted else None


def _fails_in_shadow(trial: ServiceTrial, ledger: Ledger, challenger: Release) -> str | None:
    """The rewrite to blame, if one is."""
    shadowed = trial.of(challenger)
    log.info("Shadow: %s, %s", shadowed.verdict, shadowed.reason)
    ledger.append(shadowed)
    if shadowed.verdict == Verdict.UNPROVEN:
        raise Unproven(f"unproven in shadow: {shadowed.reason}")
    if shadowed.verdict == Verdict.PRESERVED:
        return None
    culprit = trial.culprit(challenger)
    ledger.append(_overruled(ledger, culprit, shadowed))
    return culprit


def _overruled(ledger: Ledger, rewrite: str, shadowed: Shadowed) -> Judged:
    """As a verdict like any other, so that it is reported, fed back, and not tried again."""
    proposed, judged = verified(ledger, rewrite)
    unit, reason = proposed.candidate.unit, f"In shadow, {shadowed.reason}."
    examples = (
        Counterexample(
            call=s.request, aspect=s.field, incumbent=s.incumbent, challenger=s.challenger
        )
        for s in shadowed.samples
    )
    finding = Finding(
        name=str(unit),
        path=unit.path,
        verdict=shadowed.verdict,
        reason=reason,
        calls=shadowed.agreed + 1,
        counterexample=next(examples, None),
    )
    changes = {"verdict": shadowed.verdict, "reason": reason, "functions": (finding,)}
    return judged.but(judgement=judged.judgement.but(**changes))
