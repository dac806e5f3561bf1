import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from ouroboros.home import target_key
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import Checked, ContestHeld, CycleEnded, Judged
from ouroboros.records import Judgement, Verdict
from tests.flows.conftest import LIB
from tests.flows.direct import without_prefect

pytestmark = pytest.mark.xdist_group("prefect")

HEAD = "def can_ship(weight, paid):\n"
SOUND = f"{HEAD}    if paid and 0 < weight <= 30:\n        return True\n    return False\n"
SLIPPED = f"{HEAD}    return bool(paid) and 0 < weight < 30\n"
BREAKING = f"{HEAD}    return bool(paid)\n"
WRITE = "import sys\nfor path, text in zip(*[iter(sys.argv[1:])] * 2): open(path, 'w').write(text)"


def agent(name, *paths_and_texts):
    command = json.dumps(["python3", "-c", WRITE, *paths_and_texts])
    return f'[[agents]]\nname = "{name}"\nkind = "command"\ncommand = {command}\n'


def fates(report):
    return {story["agent"]: story["fate"] for story in report["rejected"]}


def runs_of(server, project, kind="flow_runs"):
    tagged = {"flow_runs": {"tags": {"all_": [target_key(project.path)]}}}
    auth = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
    found = httpx.post(f"{server}/{kind}/filter", json=tagged, auth=auth, trust_env=False).json()
    return {run["name"]: run["state_name"] for run in found}


def test_cycles_promote_converge_and_respect_a_rollback(shop, ouroboros, server, monkeypatch):
    bomb = {"flows/__init__.py": "raise SystemExit('theirs')", "broken.py": "def (:"}
    project = shop(bomb, name="my {shop} é")
    code = b"# coding: latin-1\n# caf\xe9\n" + (project.path / "lib.py").read_bytes()
    project.commit({"lib.py": code.replace(b"\n", b"\r\n")})
    project.write({"lib.py": "uncommitted"})
    monkeypatch.chdir(project.path)

    first = ouroboros(project, "run")
    assert (first["status"], first["exit"]) == ("promoted", 0)
    (rewrite,) = first["rewrites"]
    assert project.git("rev-parse", "ouroboros/live") == rewrite["commit"]
    assert (project.path / "lib.py").read_text() == "uncommitted"
    live = Path(ouroboros(project, "status")["current"], "lib.py").read_bytes()
    assert live.startswith(b"# coding: latin-1\r\n# caf\xe9\r\n")
    assert live.count(b"\n") == live.count(b"\r\n")
    assert "mutants killed" in ouroboros(project, "show", rewrite["id"][:6], text=True)
    assert rewrite["id"] in ouroboros(project, "history", text=True)
    told = {"1 rewrite promoted", "1 hotspot", "rewrites for 1 of 1 unit", "1 preserved"}
    assert {name.partition(", cycle 1: ")[2] for name in runs_of(server, project)} > told
    assert first["score"] == 6

    second = ouroboros(project, "run")
    assert (second["status"], second["score"]) == ("unchanged", 5)
    assert runs_of(server, project, "task_runs")["verdict: lib.py::can_ship"] == "Preserved"
    assert ouroboros(project, "rollback")["live"] == project.git("rev-parse", "main")
    with without_prefect():
        assert ouroboros(project, "run")["status"] == "unchanged"
    assert not open_ledger(project.path).all(ContestHeld, cycle=3)


@pytest.mark.usefixtures("direct")
def test_the_runner_up_wins_under_an_editable_install_with_xdist(shop, ouroboros, python, tmp_path):
    project = shop()
    project.commit({"src/lib.py": (project.path / "lib.py").read_bytes(), "lib.py": None})
    subprocess.run(["cp", "-a", python.parent.parent, tmp_path / "venv"], check=True)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "editable.pth").write_text(str(project.path / "src"))
    ours = Path(pytest.__file__).parent.parent
    xdist = [ours / "xdist", ours / "execnet", *ours.glob("pytest_xdist-*")]
    subprocess.run(["cp", "-Rp", *xdist, packages], check=True)
    agents = (
        agent("breaks", "src/lib.py", BREAKING)
        + agent(
            "cheats",
            "src/lib.py",
            f"{HEAD}    return 1\n",
            "test_lib.py",
            "def test_can_ship(): pass\n",
        )
        + agent("slips", "src/lib.py", SLIPPED)
        + agent("sound", "src/lib.py", SOUND)
    )
    report = ouroboros(project, "run", settings=agents, python=tmp_path / "venv/bin/python")
    assert [story["agent"] for story in report["rewrites"]] == ["sound"]
    assert fates(report) == {"breaks": "refused", "cheats": "refused", "slips": "diverged"}
    told = {story["agent"]: story for story in report["rejected"]}
    assert "tests do not pass" in told["breaks"]["reason"]
    assert "changes a test" in told["cheats"]["reason"]
    assert "30" in told["slips"]["counterexample"]["call"]
    assert open_ledger(project.path).last(Checked).parity.parallel


def test_a_gate_blocks_rewrites_but_not_peoples_commits(shop, ouroboros, server, request):
    project, start = shop(), datetime.now(UTC).date() - timedelta(days=31)
    late = f"{agent('sound', 'lib.py', SOUND)}[campaign]\nstart = {start}\n"
    report = ouroboros(project, "run", settings=late)
    assert (report["status"], report["exit"], len(report["waiting"])) == ("blocked", 1, 1)
    assert "day 30" in report["reason"] and "cycles" in report["reason"]
    assert "drill" not in report["reason"]
    assert project.git("rev-parse", "ouroboros/live") == project.git("rev-parse", "main")
    assert (
        runs_of(server, project)["project, cycle 1: blocked, with 1 rewrite waiting"] == "Blocked"
    )
    assert ouroboros(project, "gates", settings=late)["exit"] == 1

    request.getfixturevalue("direct")  # the rest shows nothing more of Prefect
    fix = project.commit({"SECURITY.md": "Fixed."})
    assert "Cycle 2 blocked" in ouroboros(project, "run", settings=late, text=True)
    assert project.git("rev-parse", "ouroboros/live") == fix

    met = f"{late}[[campaign.gates]]\nday = 30\nmin_cycles = 2\nmin_rewrites = 1\n"
    assert ouroboros(project, "run", settings=met)["status"] == "promoted"
    assert not open_ledger(project.path).all(Judged, cycle=3)

    newer = project.commit({"SECURITY.md": "Fixed again."})
    assert ouroboros(project, "run", settings=met)["advanced"]
    assert project.git("rev-parse", "ouroboros/live~") == newer


def test_stopped_and_killed_cycles_resume_without_repeating_work(
    shop, ouroboros, configure, server
):
    project, settings = shop(), agent("sound", "lib.py", SOUND)
    command = [Path(sys.executable).with_name("ouroboros"), "run", "--config", configure(settings)]
    for number, expected in ((signal.SIGTERM, 3), (signal.SIGKILL, -signal.SIGKILL)):
        with subprocess.Popen(command, cwd=project.path, stderr=subprocess.PIPE) as process:
            assert any(b"Crucible: judging" in line for line in process.stderr)
            os.kill(process.pid, number)
            assert process.wait() == expected
    ledger = open_ledger(project.path)
    assert not ledger.all(Judged)
    assert ouroboros(project, "run", settings=settings)["status"] == "promoted"
    assert [ended.status for ended in ledger.all(CycleEnded)] == ["stopped", "crashed", "promoted"]
    assert len(ledger.all(ContestHeld)) == 1
    states, names = runs_of(server, project), ("1: stopped", "2: crashed", "3: 1 rewrite promoted")
    assert [states[f"project, cycle {n}"] for n in names] == ["Stopped", "Crashed", "Promoted"]


@pytest.mark.usefixtures("direct")
def test_under_a_budget_cheap_verdicts_go_first_and_those_that_overran_last(
    shop, ouroboros, monkeypatch
):
    prints = "".join(f"    print(weight.{name})\n" for name in ("real", "imag")) * 30
    long = LIB.replace("can_ship", "long").replace("    return False", f"{prints}    return False")
    long = long.replace("    if paid:", "    if paid:\n      if weight != 7:")
    tests = "from big import long\ndef test_long():\n    assert long(5, True) > long(5, False)"
    project = shop({"big.py": long, "test_big.py": tests})
    one_at_a_time = "sandbox.network = true\n"

    def order(*arguments):
        judged = {}

        def overrun(target, incumbent, challenger, *_, **__):
            judged.update(challenger.edits)
            return Judgement(verdict=Verdict.UNPROVEN, reason="Time ran out.", finished=False)

        monkeypatch.setattr("crucible.steps.judge", overrun)
        report = ouroboros(project, "run", *arguments, settings=one_at_a_time)
        assert (report["status"], report["rejected"]) == ("unchanged", [])
        return [*judged]

    assert order("--only", "lib.py::can_ship") == ["lib.py"]
    assert order("--budget", "1h") == ["big.py", "lib.py"]
    assert order("--budget", "1h") == ["lib.py", "big.py"]
    assert order() == ["big.py", "lib.py"]  # the larger gain


@pytest.mark.usefixtures("direct")
def test_a_spent_budget_or_a_fault_of_ours_spends_no_unit(shop, ouroboros, monkeypatch):
    project, settings = shop(), agent("sound", "lib.py", SOUND)
    report = ouroboros(project, "run", "--budget", "0.01s", settings=settings)
    assert (report["status"], report["reason"]) == ("unchanged", "1 unit left for the next cycle")
    with monkeypatch.context() as patched:
        patched.setattr("crucible.steps.judge", lambda *_, **__: 1 / 0)
        report = ouroboros(project, "run", settings=settings)
    assert report["exit"] == 2 and "ZeroDivisionError" in report["error"]
    assert open_ledger(project.path).last(CycleEnded).status == "crashed"
    report = ouroboros(project, "run", "--only", "lib.py::can_ship", settings=settings)
    assert report["status"] == "promoted"
