"""The state check that opens every cycle: what is true now, not what the ledger expects."""

import logging
import os
import shutil
import socket
import threading
import time
import urllib.request
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path
from urllib.parse import urlsplit

from handoff import Handoff
from ouroboros import clock
from ouroboros.campaign import cleanup, control, idle
from ouroboros.errors import CannotRun
from ouroboros.home import home, target_home
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.conduct import LastStatus, StateCheck, StateChecked
from ouroboros.ledger.entries import COMPLETE, CycleEnded, CycleStarted, CycleStatus
from ouroboros.records.release import LIVE_BRANCH
from ouroboros.redact import redact
from ouroboros.settings import Settings
from ouroboros.settings.forge import AgentSettings, ModelSettings
from ouroboros.target.clone import Clone
from ouroboros.target.environment import find_python
from ouroboros.target.git import has_uncommitted_changes, resolve

log = logging.getLogger(__name__)

Answer = tuple[bool, str]

PATIENCE_S = 2.5
CONNECT_S = 0.7
LOW_DISK_BYTES = 1_000_000_000


def check_state(
    clone: Clone, settings: Settings, ledger: Ledger, last: CycleEnded | None, done: Sequence[str]
) -> None:
    """Repair, check, and write it down. `done` are the repairs that were made already."""
    idle.settle(ledger)
    failed = last is not None and last.status in (CycleStatus.ABORTED, CycleStatus.CRASHED)
    repairs = [*done, *cleanup.heal_clone(clone, queries.live(ledger), thorough=failed)]
    repairs, started = [*repairs, *cleanup.unlock_git(clone, ledger)], time.monotonic()
    checks = (_last_cycle(last, repairs), *examine(clone.repo, settings, ledger))
    for check in checks:
        if not check.ok:
            log.warning("State check, %s: %s", check.name, check.detail)
    ledger.append(
        StateChecked(
            last_status=_status(last),
            checks=checks,
            seconds=time.monotonic() - started,
            lane=settings.lane,
            agent_lanes={agent.name: agent.lane for agent in settings.agents if agent.lane},
        )
    )


def examine(repo: Path, settings: Settings, ledger: Ledger) -> list[StateCheck]:
    """Changes nothing. The checks run side by side, and one that does not answer has failed."""
    asked = {
        name: _aside(check, repo, settings, ledger)
        for name, check in {
            "orders": _orders,
            "git": _git,
            "live": _live,
            "agents": _agents,
            "disk": _disk,
            "clock": _clock,
            "pull requests": _pull_requests,
        }.items()
    }
    futures.wait(asked.values(), PATIENCE_S)
    return [_as_check(name, answer) for name, answer in asked.items()]


def _aside(work: Callable[..., Answer], *args: object) -> "futures.Future[Answer]":
    """In a thread that nobody waits for: no timeout covers a dead disk or looking up a name."""
    answer = futures.Future[Answer]()

    def run() -> None:
        try:
            answer.set_result(work(*args))
        except Exception as error:
            why = error.cause if isinstance(error, CannotRun) else repr(error)
            answer.set_result((False, f"it could not be checked: {why}"))

    threading.Thread(target=run, daemon=True).start()
    return answer


def _as_check(name: str, answer: "futures.Future[Answer]") -> StateCheck:
    ok, detail = answer.result() if answer.done() else (False, f"no answer in {PATIENCE_S} s")
    return StateCheck(name=name, ok=ok, detail=redact(detail))


def _status(last: CycleEnded | None) -> LastStatus:
    if last is None or last.status in COMPLETE:
        return "complete"
    return "crashed" if last.status == CycleStatus.CRASHED else "aborted"


def _last_cycle(last: CycleEnded | None, repairs: Sequence[str]) -> StateCheck:
    told = "this is the first" if last is None else f"cycle {last.cycle} {last.status}"
    if last and last.status not in COMPLETE:
        told += f" in `{last.step}`" * bool(last.step) + ", and its finished work is kept"
    return StateCheck(
        name="last cycle", ok=_status(last) != "crashed", detail="; ".join((told, *repairs))
    )


def _orders(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    held = ", ".join(order.path for order in control.held_paths(ledger)) or "nothing"
    stopped = control.is_stopped(ledger)
    return not stopped, f"{'stopped' if stopped else 'not stopped'}; hands off: {held}"


def _git(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    handoff = Handoff(repo, settings, ledger)
    followed = handoff.base_branch
    told = f"{followed} is at {resolve(repo, followed)[:10]}"
    told += ", with uncommitted changes" * has_uncommitted_changes(repo)
    if not handoff.is_published:
        return False, f"{told}; {LIVE_BRANCH} is not at live's commit"
    return True, told


def _live(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    health = Handoff(repo, settings, ledger).health()
    return health.ok, health.detail


def _clock(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    reached, now = ledger.newest_time(CycleStarted), clock.now()
    if reached and reached > now + clock.SLACK:
        return False, f"it is behind a cycle of {reached:%Y-%m-%d %H:%M} UTC, whose gates stay due"
    return True, f"{now:%Y-%m-%d %H:%M} UTC"


def _agents(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    asked = [(a.name, _aside(_program, repo, settings, a)) for a in settings.agents if a.command]
    asked += [(a.name, _aside(_model, model)) for a in settings.agents for model in a.models]
    futures.wait([answer for _, answer in asked], 2 * CONNECT_S)
    found = [(name, a.result() if a.done() else (False, "no answer")) for name, a in asked]
    told = "; ".join(f"{name}: {detail}" for name, (_, detail) in found)
    return all(ok for _, (ok, _) in found), told or "all are built in"


def _program(repo: Path, settings: Settings, agent: AgentSettings) -> Answer:
    program = os.path.expanduser(agent.command[0])
    python = find_python(repo, settings.python)
    places = [python.parent] if python else target_home(repo).glob("environments/*/venv/bin")
    path = os.pathsep.join((*map(str, places), os.environ.get("PATH", ""), os.defpath))
    found = shutil.which(repo / program if "/" in program else program, path=path)
    return bool(found), f"{program} is {'there' if found else 'missing'}"


def _model(model: ModelSettings) -> Answer:
    """Only a connection is made, as a request would cost money."""
    if model.key_variable and not os.environ.get(model.key_variable):
        return False, f"{model.key_variable} is not set"
    url = urlsplit(model.url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    through = bool(proxy) and not urllib.request.proxy_bypass(url.hostname or "")
    if proxy and through:
        url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    whose = f"the {'proxy' if through else 'server'} of {model.model}"
    try:
        address = (url.hostname, url.port or (443 if url.scheme == "https" else 80))
        socket.create_connection(address, CONNECT_S).close()
    except OSError as error:
        return False, f"{whose} cannot be reached: {error.strerror or error}"
    return True, f"{whose} listens"


def _disk(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    free = shutil.disk_usage(home()).free
    return free >= LOW_DISK_BYTES, f"{free / 1e9:.1f} GB free"


def _pull_requests(repo: Path, settings: Settings, ledger: Ledger) -> Answer:
    pulls = Handoff(repo, settings, ledger).pull_requests()
    told = (f"{p.url} is open" + ", but the site did not say so" * (not p.confirmed) for p in pulls)
    return all(pull.confirmed for pull in pulls), "; ".join(told) or "none is open"
