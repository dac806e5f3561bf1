"""Seeing a switch through: the service's watch, and the suite on the live slot."""

import logging
import time

from handoff.releases.health import check_live
from handoff.releases.live import Live
from handoff.releases.pending_watch import conclude, unwatched, watch_of
from handoff.releases.sleep import POLL_S, pause
from handoff.releases.undo import way_back
from handoff.service.commands import Commands
from handoff.service.control import Control
from ouroboros.ledger.entries import Switched
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.target import Target

log = logging.getLogger(__name__)

SLACK_S = 30


def see_through(target: Target, live: Live) -> str | None:
    """Returns why live was rolled back, if it was."""
    return finish_watch(target, live) or check_live(target, live)


def finish_watch(target: Target, live: Live) -> str | None:
    service, ledger = target.settings.service, live.ledger
    if service is None or not (switched := unwatched(ledger)):
        return None
    if not watch_of(ledger, switched):
        if isinstance(live.front, Commands):
            _watch_by_command(live, live.front, switched)
        else:
            _wait_for_daemon(live, Control(target.home), service, switched)
    watched = watch_of(ledger, switched)
    if watched is None or watched.passed:
        return None
    conclude(live, switched, False, watched.detail)  # unless the daemon has been quicker
    return watched.detail


def _watch_by_command(live: Live, commands: Commands, switched: Switched) -> None:
    seconds = commands.service.watch.seconds
    log.info("Watching %s for %g s", switched.slot, seconds)
    trouble = commands.watch(switched.slot, switched.release, live.check)
    if live.release != switched.release:
        return
    if trouble is None:
        conclude(live, switched, True, f"healthy for {seconds:g} s, by its health command")
        return
    earlier = way_back(live.ledger, switched.release)
    warm = earlier and live.slots.commit_in(live.slots.idle) == earlier.commit
    if earlier and not (warm and commands.trouble(live.slots.idle, earlier)):
        conclude(live, switched, False, trouble)
    else:
        log.warning("Live stays, as the other slot is no better, though %s", trouble)


def _wait_for_daemon(
    live: Live, control: Control, service: ServiceSettings, switched: Switched
) -> None:
    if control.running:
        log.info("The service is watched for %g s", service.watch.seconds)
    deadline = time.monotonic() + service.watch.seconds + service.start_timeout + SLACK_S
    while not watch_of(live.ledger, switched) and live.release == switched.release:
        if not control.running or time.monotonic() > deadline:
            log.warning("Live has not passed its watch. `ouroboros service` takes it up.")
            return
        pause(POLL_S, live.check)
