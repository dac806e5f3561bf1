"""A climb is proved step by step, and only what is left is searched."""

import textwrap

import pytest

from crucible.steps import Steps, judge_candidate, proofs_again
from ouroboros import wording
from ouroboros.records import Size, Unit, Verdict
from ouroboros.records.contest import Candidate
from ouroboros.target.parity import measure_baseline

OLD = """\
def price(code: int, coupon):
    if code == 1:
        cents = 100
    elif code == 2:
        cents = 250
    else:
        cents = 0
    if coupon is not None:
        if coupon.secret() == 987654:
            return coupon.apply()
    return cents
"""
MERGED = OLD.replace(":\n        if coupon.secret", " and coupon.secret").replace(
    "    return coupon.apply", "return coupon.apply"
)
LADDER = OLD[OLD.index("    if code") : OLD.index("    if coupon")]
TABLE = MERGED.replace(LADDER, "    cents = {1: 100, 2: 250}.get(code, 0)\n")
WRONG = TABLE.replace("get(code, 0)", "get(code, 0 if code < 4 else 1)")
TESTS = """
    from subject import price
    def test_prices():
        assert [price(code, None) for code in (1, 2, 3)] == [100, 250, 0]
"""
NO_TESTS = "def test_import():\n    import subject\n"


def climb(*texts):
    return Steps.of(texts[0].encode(), texts[-1].encode(), "price", texts[1:])


def test_the_stretch_leaves_out_the_proved_steps():
    assert climb(OLD, MERGED).proof
    assert climb(OLD, MERGED, TABLE).stretch == (MERGED.encode(), TABLE.encode())


def test_drafts_cannot_make_a_proof():
    assert not Steps.of(OLD.encode(), WRONG.encode(), "price", [OLD, MERGED]).proof


def candidate_of(*drafts):
    return Candidate(
        id="1",
        unit=Unit(path="subject.py", qualname="price"),
        agent="rules",
        hypothesis="Simplify",
        edits={"subject.py": drafts[-1].encode()},
        steps=("merge", "table")[: len(drafts)],
        drafts={"price": drafts},
        diff="",
        gain=Size(),
    )


@pytest.mark.parametrize(("carried", "is_proved"), [(MERGED, True), (WRONG, False)])
def test_a_live_rewrite_is_proved_again_beside_a_searched_one(make_project, carried, is_proved):
    target, base = make_project({"subject.py": OLD + "def apply(): return 1 + 1\n"}).open()
    live = base.plus({"subject.py": (carried + "def apply(): return 2\n").encode()})
    assert bool(proofs_again(target, base, live, [candidate_of(MERGED)])) == is_proved


@pytest.fixture
def judged(make_project):
    def run(tests, *drafts, **settings):
        project = make_project({"subject.py": OLD, "test_subject.py": textwrap.dedent(tests)})
        target, incumbent = project.open(crucible={"executions": 600}, **settings)
        candidate = candidate_of(*drafts)
        return judge_candidate(target, incumbent, candidate, measure_baseline(target, incumbent))

    return run


def test_a_branch_that_only_a_proved_step_changed_needs_no_input(judged):
    judgement = judged(TESTS, MERGED, TABLE)
    assert (judgement.verdict, judgement.proof) == (Verdict.PRESERVED, None)
    assert wording.evidence(judgement).startswith("searched; 1 test passed")


def test_a_slip_in_the_stretch_is_caught(judged):
    judgement = judged(TESTS, MERGED, WRONG)
    assert (judgement.verdict, judgement.unproved_rules) == (Verdict.DIVERGED, ("table",))


def test_untested_code_lands_with_a_proof_and_is_marked(judged):
    judgement = judged(NO_TESTS, MERGED, forge={"untested": True})
    assert judgement.verdict == Verdict.PRESERVED
    assert [finding.untested for finding in judgement.functions] == [True]
    assert wording.evidence(judgement).startswith("proved")
    assert "in code that no test enters" in wording.evidence(judgement)


def test_untested_code_without_a_proof_names_the_lines_to_leave(judged):
    judgement = judged(NO_TESTS, MERGED, TABLE, forge={"untested": True})
    assert judgement.verdict == Verdict.UNPROVEN
    (finding,) = judgement.functions
    assert "incumbent line 2: if code == 1:" in finding.unexercised
    assert not any("coupon" in line for line in finding.unexercised)
