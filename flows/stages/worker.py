"""The work that can leave the flow's machine, and how a Dask worker does it.

Each job has a process of its own, so that it can be ended without harm to another flow's.
A worker never sees the ledger or Prefect: it gets the packed target, and returns a record.
"""

import json
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import forge
from crucible import Skeptic, is_proved, judge_candidate
from flows.stages.state import Incumbent
from ouroboros.campaign.cleanup import prune_environments
from ouroboros.errors import CannotRun
from ouroboros.locks import locked
from ouroboros.packages import code_digest
from ouroboros.records import Finding, Judgement, Record, Unit
from ouroboros.records.contest import Candidate, Contest
from ouroboros.target import Target
from ouroboros.target.parity import check_parity, regressions_in
from ouroboros.target.suite import run_suite
from ouroboros.target.transfer import PackedTarget, unpack

R = TypeVar("R", bound=Record)
Work = Callable[[Target, Incumbent, float | None], R]
"""It is given its deadline too."""


def contest(
    target: Target, incumbent: Incumbent, deadline: float | None, unit: Unit, **given: Any
) -> Contest:
    version, spec, baseline = incumbent.version, incumbent.spec, incumbent.baseline
    return forge.hold_contest(target, version, unit, spec, baseline, deadline=deadline, **given)


def verdict(
    target: Target,
    incumbent: Incumbent,
    deadline: float | None,
    candidate: Candidate,
    skeptics: Sequence[Skeptic] = (),
    known: Sequence[Finding] = (),
) -> Judgement:
    version, baseline = incumbent.version, incumbent.baseline
    covering = baseline.covering.get(str(candidate.unit))
    if covering and not candidate.tests and is_proved(target, version, candidate):
        # As in the Forge. The whole suite runs once, on the release that combines the winners.
        tests = check_parity(target, version, version.plus(candidate.edits), baseline, covering)
        candidate = candidate.but(tests=tests)
    return judge_candidate(target, version, candidate, baseline, deadline, skeptics, known)


@dataclass(frozen=True)
class Shipment:
    """What all the jobs of a cycle share."""

    label: str
    packed: PackedTarget
    incumbent: Incumbent


def own_code() -> str:
    return code_digest("crucible", "forge")


def serve(shipment: bytes, job: bytes, code: str) -> str:
    """The Dask task. Returns JSON: a `record`, or what went wrong."""
    from distributed import get_worker

    if code != own_code():
        cause = f"The Dask worker on {socket.gethostname()} has another version of Ouroboros."
        return json.dumps({"cause": cause, "fix": "Install the same one everywhere."})
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as answer:
        given.write(shipment + job)
        given.seek(0)
        command = [sys.executable, "-P", "-m", __name__, str(given.fileno()), str(answer.fileno())]
        files = (given.fileno(), answer.fileno())
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=files) as child:
            while child.poll() is None and task.state != "cancelled":
                time.sleep(0.05)
        answer.seek(0)
        died = json.dumps({"fault": f"The job's process ended with status {child.returncode}."})
        return answer.read().decode() or died


def _main() -> None:
    def end_with_the_worker() -> None:
        os.read(0, 1)  # which returns once the worker dies, or lets go of the job
        os._exit(1)

    threading.Thread(target=end_with_the_worker, daemon=True).start()
    with open(int(sys.argv[1]), "rb") as given:
        shipment, (work, seconds) = pickle.load(given), pickle.load(given)
    deadline = None if seconds is None else time.monotonic() + seconds
    try:
        answer = {"record": work(_opened(shipment), shipment.incumbent, deadline).model_dump_json()}
    except CannotRun as error:
        answer = {"cause": f"On {socket.gethostname()}: {error.cause}", "fix": error.fix}
    except Exception:
        answer = {"fault": traceback.format_exc()}
    with open(int(sys.argv[2]), "w") as file:
        json.dump(answer, file)


def _opened(shipment: Shipment) -> Target:
    """Once a cycle, the suite shows that it does here what it does on the flow's machine."""
    target, incumbent = unpack(shipment.packed, shipment.label), shipment.incumbent
    with locked(proven := target.home / "proven"):
        if proven.read_text() != shipment.label:
            prune_environments(target.home, target.environment.installed_from)
            if _failures(target, incumbent) and (failures := _failures(target, incumbent)):
                test, what = next(iter(failures.items()))
                fix = "Give the workers the programs, variables and services that the suite needs."
                raise CannotRun(f"{test} passes for the flow, and here: {what}", fix)
            proven.write_text(shipment.label)
    return target


def _failures(target: Target, incumbent: Incumbent) -> dict[str, str]:
    with target.copy(incumbent.version) as copy:
        run = run_suite(copy, trusted=True)
    return regressions_in(run, incumbent.baseline.passing, incumbent.baseline)


if __name__ == "__main__":
    _main()
