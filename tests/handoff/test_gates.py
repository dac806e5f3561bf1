from datetime import timedelta

from handoff.day_gates.criteria import CRITERIA, UNEXPLAINED
from handoff.day_gates.gates import evaluate
from handoff.day_gates.remedies import REMEDIES
from handoff.history.people import note_commits
from handoff.moves.drill import drill
from handoff.moves.import_time import time_imports
from handoff.releases.health import check_live
from ouroboros import clock
from ouroboros.campaign import control
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import (
    CycleEnded,
    CycleStatus,
    ImportTimed,
    Judged,
    StopAsked,
    Surveyed,
    Swept,
    Switched,
    Switching,
)
from ouroboros.ledger.handoffs import Watched
from ouroboros.records import Size, Verdict
from ouroboros.records.release import Move, Release
from ouroboros.settings import Settings
from tests.handoff.conftest import LIB, QuickDesk


def on_day(day, *gates):
    start = clock.now().date() - timedelta(days=day)
    return Settings.model_validate({"campaign": {"start": start, "gates": gates}})


def failing(ledger, settings):
    gates = evaluate(ledger, settings, due_only=True)
    return {reading.criterion for gate in gates for reading in gate.failing}


def test_what_was_not_measured_fails_from_the_gates_day_on(tmp_path):
    ledger = open_ledger(tmp_path)
    works = {"spec", "rewrites", "parity", "drill", "cycles"}
    pays = {"earlier_gates", "progress", "mutation", "cycle_score", "import_time"}
    assert [failing(ledger, on_day(day)) for day in (29, 30, 60)] == [set(), works, works | pays]


def test_a_gate_blocks_on_its_very_day_unless_it_is_waived(tmp_path):
    ledger = open_ledger(tmp_path)

    def first(day):
        gate = evaluate(ledger, on_day(day))[0]
        return gate.name, gate.days_left, gate.blocks, bool(gate.forecast)

    assert first(29) == ("day 30: it works", 1, False, True)
    assert first(30) == first(31) == ("day 30: it works", 0, True, False)
    control.waive(ledger, on_day(30), 30, "an outage", 3600)
    assert first(30) == ("day 30: it works", 0, False, False)


def test_the_criteria_are_met_by_real_work_and_a_drill_expires(desk, monkeypatch):
    ledger, release = desk.ledger, desk.simplify("abc")
    check_live(desk.target, desk.live)
    assert drill(desk.target, desk.live, release).passed
    desk.assert_live(release)
    time_imports(desk.target, ledger, release)
    survey = Surveyed(commit=release.commit, version="", size=Size(sloc=8), modules=1, hotspots=4)
    ledger.append(survey, *[CycleEnded(status=CycleStatus.UNCHANGED)] * 10)
    settings = on_day(60, {"day": 60, "import_slowdown": 1000})
    assert failing(ledger, settings) == {"cycle_score"}  # those cycles accounted for nothing
    ledger.append(CycleEnded(status=CycleStatus.CRASHED))
    later = clock.now() + timedelta(days=31)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert failing(ledger, settings) == {"cycle_score", "cycles", "drill", "earlier_gates"}


def test_only_a_sweep_with_nothing_unproven_excuses_progress(tmp_path):
    ledger = open_ledger(tmp_path)
    settings = on_day(5, {"day": 5, "criteria": ["rewrites"]})
    ledger.append(Swept(unproven=1))
    assert failing(ledger, settings) == {"rewrites"}
    ledger.append(Swept(unproven=0, untested=("lib.py::a",)))
    (reading,) = evaluate(ledger, settings)[0].failing
    assert "1 function that no test enters (lib.py::a)" in reading.fix
    ledger.append(Swept(unproven=0))
    assert not failing(ledger, settings)


def test_every_failing_criterion_says_what_would_meet_it(tmp_path):
    ledger = open_ledger(tmp_path)
    ledger.append(CycleEnded(status=CycleStatus.CRASHED))
    fixes = {r.criterion: r.fix for gate in evaluate(ledger, on_day(60)) for r in gate.failing}
    assert all(fixes.values()) and fixes["cycles"] == "Run 19 more cycles."
    assert REMEDIES.keys() == CRITERIA.keys()


def test_a_file_that_is_skipped_for_a_reason_does_not_block(tmp_path):
    ledger, settings = open_ledger(tmp_path), on_day(5, {"day": 5, "criteria": ["spec"]})
    for why, expected in (("is not valid Python", set()), (UNEXPLAINED, {"spec"})):
        missing = {"template.py": why}
        ledger.append(
            Surveyed(commit="", version="", size=Size(), modules=1, hotspots=0, missing=missing)
        )
        assert failing(ledger, settings) == expected


def test_a_module_that_needs_a_fixture_is_timed_in_the_suite(make_project):
    tests = """
        def test_a(monkeypatch):
            monkeypatch.setenv("R", "1")
            import lib
            assert lib.a()
    """
    files = {
        "lib.py": f"import os\nos.environ['R']\n{LIB}",
        "test_lib.py": tests,
    }
    desk = QuickDesk(make_project(files))
    slow = desk.promote(desk.verified("a", "import os", "import os; sum(range(2_000_000))"))
    time_imports(desk.target, desk.ledger, slow)
    assert desk.ledger.last(ImportTimed).ratio > 2
    broken = desk.promote(desk.verified("b", "import os", "import gone, os"))
    time_imports(desk.target, desk.ledger, broken)
    (reading,) = evaluate(desk.ledger, on_day(5, {"day": 5, "criteria": ["import_time"]}))[
        0
    ].failing
    assert "No module named 'gone'" in reading.value


def test_a_switch_after_a_stop_is_a_stop_ignored(tmp_path):
    ledger = open_ledger(tmp_path).within(1)
    ledger.append(StopAsked(asked=clock.now()))
    assert "stops" not in failing(ledger, on_day(30))
    ledger.append(Switching(release=Release(base="b"), slot="blue", move=Move.PROMOTE))
    assert "stops" in failing(ledger, on_day(30))


def test_a_counterexample_or_a_failed_watch_on_live_is_a_divergence(desk):
    ledger, release = desk.ledger, desk.simplify("a")
    settings = on_day(5, {"day": 5, "criteria": ["divergences"]})
    for entry, expected in (
        (Watched(commit=release.commit, passed=False, detail=""), {"divergences"}),
        (Watched(commit=release.commit, passed=True, detail=""), set()),
        (
            Judged(candidate="a", judgement=desk.judgement("a", Verdict.DIVERGED), incumbent=""),
            {"divergences"},
        ),
    ):
        ledger.append(entry)
        assert failing(ledger, settings) == expected


def test_only_a_persons_commit_counts_and_from_when_it_arrived(desk, skip_ahead, monkeypatch):
    settings = on_day(5, {"day": 5, "criteria": ["no_commits"]})

    def is_quiet(**identity):
        with monkeypatch.context() as patched:
            for role, name in identity.items():
                patched.setenv(f"GIT_{role}_NAME", name)
            if identity:
                desk.project.commit({})
        note_commits(desk.target.clone, desk.ledger, desk.target.clone.fetch("HEAD"))
        desk.ledger.append(Surveyed(commit="", version="", size=Size(), modules=1, hotspots=0))
        return not failing(desk.ledger, settings)

    assert not is_quiet()
    skip_ahead(days=8)
    assert is_quiet()
    assert is_quiet(AUTHOR="deps[bot]", COMMITTER="deps[bot]")
    assert not is_quiet(AUTHOR="deps[bot]")  # a person merged it, and its date is 8 days old


def test_a_forecast_goes_by_the_pace_and_by_what_ages_out(tmp_path):
    ledger = open_ledger(tmp_path)
    back = Switched(release=Release(base="b"), slot="blue", move=Move.ROLLBACK)
    ledger.append(*[CycleEnded(status=CycleStatus.UNCHANGED)] * 4, back, back)

    def forecast(today, day, *criteria):
        gates = evaluate(ledger, on_day(today, {"day": day, "criteria": criteria}))
        (gate,) = (gate for gate in gates if gate.day == day)
        assert gate.failing and not gate.blocks and gate.days_left == day - today
        return gate.forecast

    assert [forecast(today, 30, "cycles") for today in (0, 12, 13)] == [
        "too early to tell",
        "on track",
        "at risk",
    ]
    assert [forecast(10, day, "rollbacks") for day in (39, 41)] == ["at risk", "on track"]
    assert forecast(10, 30, "cycles", "drill") == "too early to tell"
