"""Quick answers about the real state, for waking. An outage is an answer here, never an error."""

import contextlib
import threading
from pathlib import Path

from handoff.releases.sleep import carry_on
from handoff.releases.slots import Slots
from handoff.service.control import Control, Down
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Checked, Switched
from ouroboros.ledger.handoffs import PullRequestChanged, PullState
from ouroboros.records import Record
from ouroboros.settings import Settings
from ouroboros.settings.handoff import ServiceSettings

PATIENCE_S = 0.7


class Health(Record):
    ok: bool
    detail: str


class OpenPullRequest(Record):
    number: int
    url: str
    rewrites: tuple[str, ...]
    confirmed: bool
    """False if the site could not be asked, so that only the ledger says it is open."""


def live_health(repo: Path, settings: Settings, ledger: Ledger) -> Health:
    switched, checked = ledger.last(Switched), ledger.last(Checked)
    if switched is None:
        return Health(ok=True, detail="nothing is live yet")
    commit, slots = switched.release.commit, Slots(target_home(repo) / "releases")
    if slots.live != switched.slot or slots.commit_in(switched.slot) != commit:
        return Health(ok=False, detail=f"the link does not lead to {commit[:10]}")
    if checked and checked.serial > switched.serial and not checked.parity.holds:
        return Health(ok=False, detail=f"the suite fails on {commit[:10]}")
    if settings.service is None:
        return Health(ok=True, detail=f"{commit[:10]} is in the {switched.slot} slot")
    return _service_health(repo, settings.service, slots, switched)


def open_pull_requests(settings: Settings, ledger: Ledger) -> list[OpenPullRequest]:
    """Ours, of which there is one at most."""
    last = ledger.last(PullRequestChanged)
    if last is None or last.state != PullState.OPEN:
        return []
    answers: list[bool] = []

    def ask() -> None:
        from handoff.delivery.hosting import Hosting, Postponed, not_before

        with contextlib.suppress(CannotRun, Postponed):
            site = Hosting(settings.delivery, carry_on, PATIENCE_S, 0, not_before(ledger))
            with contextlib.closing(site):
                pull = site.pull(last.number)
                answers.append(pull is not None and pull.open)

    if settings.delivery.mode == "pull-request":
        asking = threading.Thread(target=ask, daemon=True)  # no timeout covers looking up a name
        asking.start()
        asking.join(PATIENCE_S)
    known = OpenPullRequest(
        number=last.number, url=last.url, rewrites=last.rewrites, confirmed=answers == [True]
    )
    return [] if answers == [False] else [known]


def _service_health(repo: Path, service: ServiceSettings, slots: Slots, live: Switched) -> Health:
    commit = live.release.commit
    if service.commands:
        from handoff.service.commands import Commands

        trouble = Commands(repo, service, slots).trouble(live.slot, live.release, PATIENCE_S)
        return Health(ok=not trouble, detail=trouble or f"{commit[:10]} passes its health command")
    try:
        status = Control(target_home(repo)).ask("status", PATIENCE_S)
    except Down:
        return Health(ok=False, detail="the service is not running: start `ouroboros service`")
    except CannotRun:
        return Health(ok=False, detail="the service's daemon does not answer")
    if status["commit"] != commit:
        return Health(ok=False, detail=f"{status['commit'][:10]} is served, not {commit[:10]}")
    detail = f"{commit[:10]} is served at {status['url']}"
    if status["trouble"]:
        return Health(ok=False, detail=f"{detail}, but {status['trouble']}")
    return Health(ok=True, detail=detail + (", and is being watched" if status["watching"] else ""))
