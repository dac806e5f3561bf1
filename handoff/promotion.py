"""Promoting verified rewrites onto live's own base."""

import logging
from collections.abc import Sequence

from handoff.assembly import assemble
from handoff.health import Staging
from handoff.live import Live
from ouroboros.ledger.entries import Drop
from ouroboros.release import Move, Release
from ouroboros.target import Target

log = logging.getLogger(__name__)


def promote(target: Target, live: Live, release: Release, ids: Sequence[str]) -> Release:
    """Switch to `release` plus those rewrites that combine and pass the suite together."""
    with Staging(target, live) as staging:
        result = assemble(target.clone, live.ledger, release, ids, staging.check, rivals=True)
        for left in result.left_out:
            if left.reason == Drop.CONFLICTS:
                log.info("%s waits for the next cycle: %s", left.candidate, left.detail)
            elif left.reason == Drop.FAILS_SUITE:
                live.ledger.append(left)
        new = result.release
        if new != release:
            log.info("Switching live to %s", new.commit[:10])
            live.switch(release, new, Move.PROMOTE, filled=staging.folders[new.commit])
    return new
