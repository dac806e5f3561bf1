"""A hundred days of real cycles, with only the clock injected."""

from datetime import timedelta

import pytest

from ouroboros import clock
from ouroboros.campaign.score import scores
from ouroboros.ledger import open_ledger

pytestmark = [pytest.mark.xdist_group("prefect"), pytest.mark.usefixtures("direct")]

SETTINGS = """
crucible.executions = 200

[[agents]]
name = "rules"
kind = "rules"

[[campaign.gates]]
day = 30
min_cycles = 3

[[campaign.gates]]
day = 60
import_slowdown = 100  # it is measured, but a busy machine must not decide a test

[[campaign.gates]]
day = 90
name = "it runs itself"
criteria = ["earlier_gates", "import_gain", "no_commits"]
import_modules = ["tables"]
"""
DAY_90 = ("earlier_gates", "import_gain", "no_commits")
CODE = """
def can_ship(weight, paid):
    if paid:
        if weight > 0:
            return True
    return False
"""
TEST = """
from {0} import can_ship

def test_can_ship():
    assert [can_ship(1, True), can_ship(0, True), can_ship(1, False)] == [True, False, False]
"""


def module(name):
    return {f"{name}.py": CODE, f"test_{name}.py": TEST.format(name)}


def test_a_campaign_of_90_days(make_project, ouroboros, skip_ahead, monkeypatch):
    skip_ahead(hours=6 - clock.now().hour)  # far from midnight, when the day would turn
    project = make_project({**module("air"), "tables.py": "TOTAL = sum(range(2_000_000))\n"})
    start = clock.now()

    def on(day):
        skip_ahead(days=day - (clock.now() - start) // timedelta(days=1))
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{clock.now():%Y-%m-%dT%H:%M:%S%z}")

    def do(*arguments):
        return ouroboros(project, *arguments, settings=SETTINGS)

    def promotes():
        report = do("run")
        assert (report["status"], report["exit"]) == ("promoted", 0), report["reason"]
        assert project.git("rev-parse", "ouroboros/live") == report["live"]
        return [story["unit"].partition(".")[0] for story in report["rewrites"]]

    def blocked_by():
        report = do("run")
        assert (report["status"], report["exit"]) == ("blocked", 1)
        assert len(report["waiting"]) == 1 and report["waiting"][0]["commit"] is None
        assert report["base"] == project.git("rev-parse", "main")  # people are never held back
        readings = ((gate["day"], r) for gate in report["gates"] for r in gate["readings"])
        return {(day, reading["criterion"]) for day, reading in readings if not reading["holds"]}

    assert promotes() == ["air"]
    on(24)
    project.commit(module("sea"))
    assert promotes() == ["sea"]
    ahead = do("gates")["gates"][0]
    assert (ahead["days_left"], ahead["forecast"]) == (6, "at risk")
    assert [r["criterion"] for r in ahead["readings"] if not r["expected"]] == ["cycles"]

    on(30)
    project.commit(module("rail"))
    assert do("gates")["exit"] == 1
    assert blocked_by() == {(30, "cycles")}
    assert do("gates")["exit"] == 0
    on(31)
    assert promotes() == ["rail"]

    on(35)
    assert (do("rollback")["exit"], do("rollback")["exit"]) == (0, 0)
    on(60)
    project.commit(module("road"))
    assert blocked_by() == {(60, "rollbacks"), (60, "cycle_score")}
    on(66)
    assert promotes() == ["road"]

    on(90)
    project.commit(module("post"))
    assert blocked_by() == {(60, "cycle_score"), *((90, name) for name in DAY_90)}
    assert do("waive", "90", "--for", "2d", "--reason", "the tables are being fixed")["exit"] == 0
    on(91)
    assert promotes() == ["post"]
    assert do("gates")["gates"][2]["state"] == "waived"
    on(93)
    project.commit({**module("bike"), "tables.py": "TOTAL = 1_999_999_000_000\n"})
    assert blocked_by() == {(90, "no_commits")}
    on(100)
    assert promotes() == ["bike"]
    assert [gate["state"] for gate in do("gates")["gates"]] == ["holds"] * 3
    assert [scored.total for scored in scores(open_ledger(project.path))] == [6] * 10
