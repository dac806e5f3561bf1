import json

import pytest

from cli.main import invoke
from ouroboros.campaign import control, idle
from ouroboros.campaign.lanes import Bounds, bounds_now, require_lanes
from ouroboros.errors import CannotRun
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import CycleEnded, CycleStarted, CycleStatus, Switched
from ouroboros.ledger.orders import Answered, Escalated
from ouroboros.records.release import Move, Release
from ouroboros.settings import Settings


@pytest.fixture
def project(make_project):
    return make_project({"shop/orders.py": "", "shop/orders_old.py": ""})


@pytest.fixture
def order(project, capsys, monkeypatch):
    monkeypatch.chdir(project.path / "shop")

    def give(*arguments):
        status = invoke([*arguments, "--json"])
        return {**json.loads(capsys.readouterr().out), "exit": status}

    return give


def test_a_stop_stands_until_resume_and_needs_no_settings(project, order):
    project.write({"ouroboros.toml": "not toml"})
    assert order("stop", "--wait", "--reason", "release week")["exit"] == 0
    project.write({"ouroboros.toml": None})
    report = order("run")
    assert (report["status"], report["exit"], report["cycle"]) == ("stopped", 3, None)
    assert "release week" in report["reason"]
    assert order("proof", str(report["record"]))["kind"] == "StopOrdered"
    assert order("status")["stopped"]["reason"] == "release week"
    assert not open_ledger(project.path).all(CycleStarted)
    assert [order("resume")["was_stopped"] for _ in range(2)] == [True, False]
    assert order("status")["stopped"] is None


def test_hands_off_lasts_a_day_or_as_given_or_until_released(project, order, skip_ahead):
    def held():
        return [each["path"] for each in order("status")["hands_off"]]

    order("hands-off", "orders.py")
    bounds = bounds_now(Settings(), open_ledger(project.path))
    assert bounds.objection("shop/orders.py") == "shop/orders.py is hands-off"
    assert bounds.objection("shop/orders_old.py") is None
    order("hands-off", str(project.path / "shop/orders_old.py"), "--for", "3d")
    order("hands-off", "..", "--until-released")
    skip_ahead(hours=23)
    assert held() == ["shop/orders.py", "shop/orders_old.py", "."]
    skip_ahead(hours=2)
    assert held() == ["shop/orders_old.py", "."]
    skip_ahead(days=300)
    assert bounds_now(Settings(), open_ledger(project.path)).objection("shop/orders.py")
    order("hands-off", "..", "--release")
    assert held() == []


def test_a_waiver_can_be_withdrawn(project, order):
    project.write({"ouroboros.toml": "campaign.start = 2020-01-01"})
    for day in ("30", "60"):
        assert order("gates")["exit"] == 1
        order("waive", day, "--for", "1h", "--reason", "a trial")
    assert order("gates")["exit"] == 0
    order("waive", "30", "--withdraw")
    assert [gate["state"] for gate in order("gates")["gates"]] == ["fails", "waived"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("hands-off order.py", "Did you mean `shop/orders.py`"),
        ("hands-off ../..", "not inside"),
        ("hands-off orders.py --for soon", "not a time"),
        ("hands-off orders.py --for 0s", "above zero"),
        ("hands-off orders.py --for 99999999999d", "up to ten years"),
        ("hands-off orders.py --for 1h --release", "exclude each other"),
        ("hands-off orders.py --release", "is not hands-off"),
        ("waive 31 --for 1d --reason why", "Name one of 30, 60"),
        ("waive 30 --for 1d", "needs a reason"),
        ("waive 30 --reason why", "with an expiry"),
        ("waive 30 --withdraw", "is waived"),
        ("answer idle", "Nothing has been asked"),
        ("proof 7", "no record 7"),
    ],
)
def test_a_bad_order_is_refused_and_leaves_no_record(order, arguments, told):
    refused = order(*arguments.split())
    assert refused["exit"] == 2 and told in refused["error"] + refused["fix"]
    assert order("proof", "1")["exit"] == 2


def test_lanes_of_the_target_and_of_each_agent():
    agents = [
        {"name": "a", "kind": "rules", "lane": ["src/**/a_*.py"]},
        {"name": "b", "kind": "ruff"},
    ]
    settings = Settings.model_validate({"lane": ["./src/", "one.py"], "agents": agents})
    paths = ["src/a_1.py", "src/b.py", "srcs/a_1.py", "one.py"]

    def allowed(agent):
        return [path for path in paths if not Bounds.of(settings, agent=agent).objection(path)]

    assert allowed("a") == ["src/a_1.py"]
    assert allowed("b") == allowed(None) == ["src/a_1.py", "src/b.py", "one.py"]
    require_lanes(settings, paths)
    with pytest.raises(CannotRun, match="agent `a` holds no source"):
        require_lanes(settings, ["one.py"])


def test_idle_cycles_escalate_once_and_the_default_follows_an_hour_later(
    ledger, tmp_path, skip_ahead
):
    def rest(*cycles):
        for cycle in cycles:
            ledger.within(cycle).append(CycleEnded(status=CycleStatus.UNCHANGED, idle=True))
            idle.escalate(ledger.within(cycle), 3, ["Add tests."])
        return [asked.cycle for asked in ledger.all(Escalated)]

    assert rest(1, 2, 3, 4) == [3]
    for minutes, expected in ((59, []), (2, [("idle", True)]), (60, [("idle", True)])):
        skip_ahead(minutes=minutes)
        idle.settle(ledger)
        assert [(each.choice, each.by_default) for each in ledger.all(Answered)] == expected
    assert rest(5, 6, 7) == [3]
    ledger.within(8).append(Switched(release=Release(base="b"), slot="blue", move=Move.PROMOTE))
    assert rest(8, 9, 10, 11) == [3, 11]
    idle.answer(tmp_path, ledger, "stop")
    assert control.is_stopped(ledger) and not idle.unanswered(ledger)
