"""Evidence holds only for the judge that gathered it, in the environment where it did."""

import subprocess
import sys

import pytest

import crucible
from ouroboros.ledger import open_ledger, queries
from ouroboros.ledger.entries import Judged
from ouroboros.records import Judgement, Verdict

pytestmark = pytest.mark.xdist_group("prefect")

LIB = """
import weights


def can_ship(weight):
    if weights.is_sane(weight):
        return True
    else:
        return False
"""
TESTS = """
from lib import can_ship

def test_both():
    assert can_ship(5) is True and can_ship(31) is False
"""
# It lets an empty parcel through, which no test tries.
SLIP = "weight == 0 or weights.is_sane(weight)"
BLOCKING = '[[campaign.gates]]\nday = 0\ncriteria = ["cycles"]\n'


def agent(expression):
    code = f"import weights\\n\\n\\ndef can_ship(weight):\\n    return {expression}\\n"
    command = f"""["sh", "-c", "printf '{code}' > lib.py"]"""
    table = f'[[agents]]\nname = "a"\nkind = "command"\ncommand = {command}\n'
    return f"crucible.executions = 200\n{table}"


@pytest.fixture
def weights(tmp_path, python):
    """A dependency's file, in an environment of this test's own."""
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,), (shared,) = (
        each.glob("lib/*/site-packages") for each in (venv, python.parents[1])
    )
    (packages / "shared.pth").write_text(str(shared))
    (packages / "weights.py").write_text("def is_sane(w):\n    return 0 < w <= 30\n")
    return packages / "weights.py"


@pytest.fixture
def project(shop):
    return shop({"lib.py": LIB, "test_lib.py": TESTS})


@pytest.fixture
def cycle(project, weights, direct, monkeypatch):
    """With `blind`, it runs as an earlier release whose judge passed everything."""

    def run(settings, *arguments, blind=False):
        with monkeypatch.context() as patched:
            if blind:
                passed = Judgement(verdict=Verdict.PRESERVED, reason="So.")
                for module in (crucible, crucible.steps):
                    patched.setattr(module, "judge", lambda *_, **__: passed)
                patched.setattr(crucible, "fingerprint", lambda: "earlier")
            return direct(project, "run", *arguments, settings=settings, python=weights.parents[3])

    return run


def is_bare(project):
    return project.git("rev-parse", "ouroboros/live") == project.git("rev-parse", "main")


def test_a_new_judge_takes_back_a_live_rewrite_that_diverges(project, cycle):
    assert cycle(agent(SLIP), blind=True)["status"] == "promoted"
    assert cycle(agent(SLIP), "--budget", "0.001s")["status"] == "unchanged"
    assert queries.unconfirmed(open_ledger(project.path)) and not is_bare(project)
    report = cycle(agent(SLIP))
    assert (report["status"], report["exit"]) == ("rolled-back", 1) and is_bare(project)
    (story,) = report["rejected"]
    assert story["fate"] == "taken-back" and "is diverged" in story["reason"]
    assert story["counterexample"]


def test_what_waits_is_not_promoted_on_an_old_judges_verdict(project, cycle):
    assert len(cycle(agent(SLIP) + BLOCKING, blind=True)["waiting"]) == 1
    assert cycle(agent(SLIP))["status"] == "unchanged" and is_bare(project)
    assert open_ledger(project.path).tally(Judged) == {"preserved": 1, "diverged": 1}


def test_a_rewrite_that_an_upgrade_breaks_is_taken_back(project, cycle, weights):
    settings = agent("weights.is_sane(weight)")
    assert cycle(settings, blind=True)["status"] == "promoted"
    weights.write_text("def is_sane(w):\n    return 0 < w <= 30 or None\n")  # now no test passes
    report = cycle(settings, blind=True)
    assert report["status"] == "rolled-back" and "the environment has changed" in report["reason"]
    assert is_bare(project) and len(queries.taken_back(open_ledger(project.path))) == 1
