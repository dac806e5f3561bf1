import pytest

from handoff.moves.recheck import judge_again
from handoff.releases.undo import way_back
from ouroboros.ledger import queries
from ouroboros.ledger.conditions import note_conditions
from ouroboros.records import Parity, Verdict
from tests.handoff.conftest import LIB, QuickDesk


@pytest.fixture
def desk(make_project):
    desk = QuickDesk(make_project({"lib.py": LIB}))
    note_conditions(desk.ledger, "old", "same")
    for name in "abc":
        desk.simplify(name)
    note_conditions(desk.ledger, "old", "same")
    assert not queries.unconfirmed(desk.ledger)
    note_conditions(desk.ledger, "new", "same")
    return desk


def rejudge(desk, cycle, *verdicts):
    """There is time for just these. None stands for a verdict that time cuts short."""
    left, live = (
        [*verdicts],
        type(desk.live)(desk.live.clone, desk.ledger.within(cycle), desk.live.fill),
    )

    def judge(old, new):
        verdict = left.pop(0)
        return desk.judgement("a", verdict or Verdict.UNPROVEN).but(finished=bool(verdict))

    return judge_again(live, judge, lambda _: Parity(passed=1), lambda: bool(left))


def test_only_what_is_refuted_stays_out_for_good(desk):
    why = rejudge(desk, 1, Verdict.UNPROVEN, Verdict.DIVERGED, Verdict.PRESERVED)
    assert why == "judged again, the rewrite of lib.py::b is diverged: So"
    desk.assert_live(release := desk.live.release)
    assert (release.ids, queries.taken_back(desk.ledger)) == (("c",), {"b"})
    assert not queries.unconfirmed(desk.ledger)
    assert way_back(desk.ledger, release).ids == ()


def test_short_budgets_get_through_them_and_a_slow_one_holds_up_no_other(desk):
    rejudge(desk, 1, None)
    rejudge(desk, 2, *[Verdict.PRESERVED] * 3)
    assert queries.unconfirmed(desk.ledger) == ["a"]
    rejudge(desk, 3, Verdict.PRESERVED)
    assert not queries.unconfirmed(desk.ledger) and desk.live.release.ids == ("a", "b", "c")
