"""A module's rewrite through whole cycles: what lands, what goes back, and what is reviewed."""

import json

import pytest

import crucible
from ouroboros.campaign.stop import Stop
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import ContestHeld
from ouroboros.ledger.parts import Reviewed
from tests.flows.conftest import LIB, TESTS

pytestmark = pytest.mark.xdist_group("prefect")

OLD = f"""{LIB}

def fee(weight):
    if weight > 20:
        amount = 9
    else:
        amount = 5
    return amount


def label(code):
    if hash(code) == 0x5EED * 0xF00D:
        text = "special"
        return text
    code = str(code)
    size = len(code)
    text = "plain" * size
    return text
"""
SHIP = "def can_ship(weight, paid):\n    return bool(paid and 0 < weight <= 30)\n"
FEE = "def fee(weight):\n    return 9 if weight > 20 else 5\n"
LABEL = """def label(code):
    if hash(code) == 0x5EED * 0xF00D:
        return "special"[:]
    code = str(code)
    return "plain" * len(code)
"""
MORE_TESTS = """
def test_the_rest():
    from lib import fee, label
    assert (fee(1), fee(25), label("a")) == (5, 9, "plain")
"""
# It gets `fee` right only once it has been shown the counterexample.
SCRIPT = """
import sys
told = "An attempt that failed, fee" in (brief := sys.stdin.read()) and "fee(20" in brief
open("lib.py", "w").write(sys.argv[1].replace("> 20", "> 20" if told else ">= 20"))
"""
NEW = "\n\n".join((SHIP, FEE, LABEL))
SETTINGS = f"""
crucible.executions = 100
[[agents]]
name = "tool"
kind = "command"
scope = "module"
command = {json.dumps(["python", "-c", SCRIPT, NEW])}
"""


def test_a_module_lands_in_parts_and_a_person_approves_the_rest(shop, direct, monkeypatch):
    from flows.serving.actions import ACTIONS, Call  # once the fixture has set Prefect up
    from flows.serving.jobs import ReviewForm, ServedTarget

    project = shop({"lib.py": OLD, "test_lib.py": TESTS + MORE_TESTS})

    def do(*arguments, **more):
        return direct(project, *arguments, settings=SETTINGS, **more)

    def live():
        return project.git("show", "ouroboros/live:lib.py")

    spared, judge = [], crucible.judge

    def watched(*arguments, known=(), **options):
        spared.append({finding.name for finding in known})
        return judge(*arguments, known=known, **options)

    monkeypatch.setattr("crucible.steps.judge", watched)
    first = do("run", "--only", "lib.py")
    assert not spared[0] and "lib.can_ship" in spared[-1]
    assert len(first["rewrites"]) == 1 and '"plain" * len(code)' in live()
    assert SHIP in live() and FEE in live() and 'text = "special"' in live()
    held = open_ledger(project.path).all(ContestHeld)
    assert [str(each.contest.unit) for each in held] == ["lib.py", "lib.py"]
    assert do("agents")["agents"][0]["gain"] > 0

    slip = next(story for story in first["rejected"] if story["hypothesis"] == "Simplify fee")
    assert "is diverged, and cannot be approved" in do("approve", slip["id"])["error"]
    (part,) = do("review")["parts"]
    assert "special" in " ".join(part["unknown"]["lib.label"]) and "weight" not in part["diff"]
    assert f"approve {part['id']}" in do("review", text=True)

    order = ReviewForm(id=part["id"], by="Another", reason="not yet")
    ACTIONS["reject"](
        Call(ServedTarget(project.path), open_ledger(project.path), Stop(None), order)
    )
    assert "rejected by Another" in do("show", part["id"])["reason"]
    assert do("review")["parts"] == []
    assert do("approve", part["id"], "--by", "A. Person", "--reason", "read it")["exit"] == 0
    assert str(open_ledger(project.path).last(Reviewed)) == "approved by A. Person (read it)"
    second = do("run", "--only", "lib.py")
    assert [story["id"] for story in second["rewrites"]] == [part["id"]]
    assert LABEL.strip() in live() and second["score"] == first["score"]
    assert do("show", part["id"])["judgement"]["verdict"] == "unproven"
    assert "approved by A. Person" in do("show", part["id"])["judgement"]["reason"]
    readings = {r["criterion"]: r["value"] for r in do("gates")["gates"][0]["readings"]}
    assert readings["rewrites"].startswith("1 ")
    assert "is live" in do("reject", part["id"])["error"]

    project.commit({"notes.txt": "People go on committing."})
    assert do("run", "--only", "lib.py")["advanced"] and LABEL.strip() in live()
