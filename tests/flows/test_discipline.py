import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from handoff.releases.health import Staging
from ouroboros.campaign import control
from ouroboros.home import target_home
from ouroboros.ledger import open_ledger, queries
from ouroboros.ledger.entries import ContestHeld, Judged, StopAsked

pytestmark = pytest.mark.xdist_group("prefect")

RULES = 'crucible.executions = 200\n[[agents]]\nname = "rules"\nkind = "rules"\n'


def units(stories):
    return [story["unit"].partition("::")[0] for story in stories]


def test_stop_interrupts_an_agent_and_nothing_runs_until_resume(shop, ouroboros, configure):
    project = shop()
    slow = '[[agents]]\nname = "slow"\nkind = "command"\ncommand = ["sleep", "600"]\n'
    command = [Path(sys.executable).with_name("ouroboros"), "run", "--config", configure(slow)]
    with subprocess.Popen(command, cwd=project.path, stdout=subprocess.PIPE, text=True) as process:
        while not (agents := sleepers(process.pid)):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
        assert ouroboros(project, "status")["last_cycle"]["step"] == "contest: lib.py::can_ship"
        assert ouroboros(project, "stop", "--wait")["acknowledged"]
        printed = process.communicate()[0]
    assert process.returncode == 3 and not any(agent.is_running() for agent in agents)
    assert printed.startswith("State check complete. Last cycle status: complete.\n")
    ledger = open_ledger(project.path)
    assert not ledger.all(ContestHeld) and not queries.effect_after(ledger, ledger.last(StopAsked))
    assert not [*(target_home(project.path) / "scratch").iterdir()]
    assert ouroboros(project, "run")["cycle"] is None
    ouroboros(project, "resume")
    report = ouroboros(project, "run", "--budget", "0.01s")
    assert report["opening"] == "State check complete. Last cycle status: aborted."
    assert (report["cycle"], report["score"]) == (2, 5)


def sleepers(pid):
    try:
        return [each for each in psutil.Process(pid).children(True) if each.name() == "sleep"]
    except psutil.NoSuchProcess:
        return []


@pytest.mark.usefixtures("direct")
def test_lanes_hands_off_and_the_limit_decide_what_is_promoted(shop, ouroboros, monkeypatch):
    project = shop()
    code, tests = ((project.path / name).read_text() for name in ("lib.py", "test_lib.py"))
    for name in ("held", "other", "outside"):
        project.commit({f"{name}.py": code, f"test_{name}.py": tests.replace("lib", name)})
    ledger, check = open_ledger(project.path), Staging.check
    settings = f'lane = ["lib.py", "held.py", "other.py"]\ncycle.idle_cycles = 1\n{RULES}'
    refused = ouroboros(project, "run", "--only", "outside.py", settings=settings)
    assert refused["error"] == "outside.py is outside the target's lane."

    def lock_meanwhile(*arguments):
        control.hands_off(ledger, "lib.py", 600)
        return check(*arguments)

    ouroboros(project, "hands-off", "held.py")
    with monkeypatch.context() as patched:
        patched.setattr(Staging, "check", lock_meanwhile)
        report = ouroboros(project, "run", settings=settings)
    assert (report["status"], report["reason"]) == ("unchanged", "lib.py is hands-off")
    assert units(report["waiting"]) == ["lib.py", "other.py"]
    assert project.git("rev-parse", "ouroboros/live") == project.git("rev-parse", "main")

    ouroboros(project, "hands-off", "lib.py", "--release")
    report = ouroboros(project, "run", settings=f"cycle.rewrites = 1\n{settings}")
    assert (len(report["rewrites"]), len(report["waiting"]), report["score"]) == (1, 1, 6)
    assert len(ledger.all(Judged)) == 2

    ouroboros(project, "hands-off", ".")
    report = ouroboros(project, "run", settings=settings)
    assert report["status"] == "unchanged" and "hands-off" in report["reason"]
    options = " ".join(report["question"]["options"])
    assert "leaves out 1 hotspot" in options and "Release the paths" in options
    assert ouroboros(project, "status")["question"] == report["question"]
    assert {held.contest.unit.path for held in ledger.all(ContestHeld)} == {"lib.py", "other.py"}
