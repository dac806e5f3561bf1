"""A comparison that was not made is no agreement."""

from pathlib import Path

import pytest

from crucible import checklist, evidence
from crucible.compare import inplace
from crucible.compare.comparison import NOISE, UNMATCHED, Outcome
from crucible.compare.observed import InPlace, Observed
from crucible.compare.uncompared import first_open
from ouroboros.records import Proof, Verdict
from ouroboros.records.reasons import Reason
from probe.messages import TOO_LARGE
from probe.observe import marks


def codes(judgement):
    return {each.name.removeprefix("subject."): each.code for each in judgement.functions}


def test_every_open_verdict_says_what_would_settle_it():
    passing = {Reason.SAME_CODE, Reason.NO_EFFECT, Reason.IGNORED, Reason.AGREED, Reason.PROVED}
    passing |= {Reason.MOVED, Reason.PAPERWORK}
    assert {reason for reason in Reason if not reason.advice} <= passing


def call(subject, outcome, why="", test="test_a", marks=(1, 2)):
    facts = {"subject": subject, "marks": frozenset(marks), "outcome": outcome, "why": why}
    return Observed(**facts, test=test, calls=({}, {}))


AGREED = call("f", Outcome.SAME)
NOISY = call("f", Outcome.PARTLY_SEEN, NOISE)
LARGE = call("f", Outcome.NOT_COMPARED, TOO_LARGE)


@pytest.mark.parametrize(
    ("in_place", "repeated", "is_open"),
    [
        ([AGREED, NOISY], [], True),
        ([NOISY], [AGREED], False),
        ([NOISY], [AGREED, NOISY], True),
        ([NOISY], [call("f", Outcome.SAME, marks=[1])], True),
        ([AGREED, LARGE], [AGREED], True),
        ([LARGE, call("caller", Outcome.SAME)], [], False),
        ([LARGE, call("caller", Outcome.SAME, test="test_b")], [], True),
        ([call("f", Outcome.NOT_COMPARED, TOO_LARGE, marks=[9])], [], False),
    ],
)
def test_only_a_comparison_that_covers_a_call_settles_it(in_place, repeated, is_open):
    assert bool(first_open({1, 2}, in_place, repeated)) == is_open


def test_late_threaded_and_long_calls_are_compared(judged):
    code = """
        def fee(amount: int):
            return %s
        def spin(n: int):
            return sum(map(_one, range(n))) %s
        def _one(n):
            return 1
        def tax(amount: int):
            return %s
    """
    tests = """
        from concurrent.futures import ThreadPoolExecutor
        from subject import *
        def test_many():
            assert all(fee(n * 7919) >= 0 for n in range(400))
        def test_short():
            assert spin(2) == 4
        def test_long():
            assert spin(110_000)
        def test_in_a_thread():
            with ThreadPoolExecutor() as pool:
                assert pool.submit(tax, 350 * 7919).result() >= 0
    """
    slip = f"amount % 10 + (amount * 31 % 100_003 == {350 * 7919 * 31 % 100_003})"
    long = f"* 2 + (n * 31 % 100_003 == {110_000 * 31 % 100_003})"
    before, after = code % ("amount % 10", "* 2", "amount % 10"), code % (slip, long, slip)
    judgement = judged(before, after, tests, {"thorough": True}, crucible={"executions": 100})
    assert codes(judgement) == {
        "fee": Reason.DIFFERS,
        "spin": Reason.DIFFERS,
        "tax": Reason.DIFFERS,
    }


@pytest.mark.parametrize(("patience", "code"), [(3, Reason.AGREED), (1, Reason.CALL_UNCOMPARED)])
def test_a_long_call_is_observed_again_and_stays_open_if_it_is_too_long(
    judged, monkeypatch, patience, code
):
    monkeypatch.setattr(inplace, "PATIENCE", patience)
    before = (
        "def spin(n: int):\n    return sum(map(_one, range(n))) * 2\ndef _one(n):\n    return 1"
    )
    tests = """
        from subject import *
        def test_short():
            assert spin(2) == 4
        def test_long():
            assert spin(110_000)
    """
    judgement = judged(before, before.replace("* 2", "<< 1"), tests, crucible={"executions": 100})
    assert codes(judgement) == {"spin": code}


def test_a_call_that_is_given_the_time_of_day_is_observed_again(judged, monkeypatch):
    # As in a large suite, where no replay or rerun happens to take this call's path.
    monkeypatch.setattr(
        evidence, "first_open", lambda marks, calls, _: first_open(marks, calls, ())
    )
    before = "def days(seconds: float):\n    return int(seconds // 86_400) * 2"
    tests = """
        import time
        from subject import *
        def test_fixed():
            assert days(90_000.0) == 2
        def test_now():
            assert days(time.time()) > 0
    """
    judgement = judged(before, before.replace("* 2", "<< 1"), tests, crucible={"executions": 100})
    assert codes(judgement) == {"days": Reason.AGREED}


def test_a_mutant_that_only_a_test_can_see_shows_a_blind_spot(judged):
    code = """
        import ctypes
        def fail_with(number: int) -> int:
            return int(ctypes.set_errno(%s) * 0) + %s
    """
    tests = """
        import ctypes
        from subject import fail_with
        def test_errno():
            assert fail_with(2) == 6
            assert ctypes.get_errno() == 4
    """
    judgement = judged(
        code % ("number * 2", "number * 3"), code % ("2 * number", "3 * number"), tests
    )
    assert judgement.code is Reason.BLIND_SPOT
    assert "test_errno" in judgement.reason and "set_errno" in judgement.reason


def test_the_check_on_a_proof_picks_its_tests_by_the_lines_that_they_reach(judged, monkeypatch):
    wrong = Proof(tier=1, assumptions=())
    monkeypatch.setattr(checklist, "proofs_of", lambda c, _: dict.fromkeys(c.reach.changed, wrong))
    code = """
        import zlib
        def label(name: str):
            if zlib.crc32(name.encode()) == zlib.crc32(b"ra" + b"re"):
                return %r
            return name
    """
    tests = """
        import pytest
        from subject import label
        @pytest.mark.parametrize("name", ["a", "rare", *map(str, range(60))])
        def test_label(name):
            assert label(name)
    """
    judgement = judged(code % "old", code % "new", tests)
    assert (judgement.verdict, judgement.code) == (Verdict.DIVERGED, Reason.PROVER_FAULT)


def test_a_target_that_has_a_probe_of_its_own_is_still_observed(judged):
    probe = Path(marks.__file__).read_text().splitlines()[-1]
    before = f"import builtins\nMARKS = None\n{probe}\ndef twice(n: int):\n    return n * 2"
    tests = "from subject import twice\ndef test_twice():\n    assert twice(2) == 4"
    judgement = judged(before, before.replace("* 2", "<< 1"), tests, crucible={"executions": 100})
    assert codes(judgement) == {"twice": Reason.AGREED}


def test_a_call_stays_open_if_observing_it_again_fails():
    unmatched = call("f", Outcome.NOT_COMPARED, UNMATCHED)
    found = InPlace(calls=[unmatched])

    class Failing(inplace.Observer):
        def _on_both(self, *_):
            return [{"hits": {"test_a": [1, 2]}, "sampled": []}] * 2

        def _compare(self, *_):
            raise RuntimeError

    with pytest.raises(RuntimeError):
        Failing(None, (), False, None).observe_again("test_a", 0, found)
    assert found.calls == [unmatched]


def test_a_varied_call_does_not_strand_the_threads_that_wait_for_its_own(judged):
    code = "def tax(amount: int):\n    return %s\n"
    tests = """
        from threading import Barrier, Thread
        from subject import *
        def test_in_step():
            barrier = Barrier(2)
            def work():
                tax(350 * 7919)
                barrier.wait()
            threads = [Thread(target=work) for _ in range(2)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
    """
    before, after = code % "amount * 2", code % "amount + amount"
    judgement = judged(before, after, tests, crucible={"executions": 100})
    assert codes(judgement) == {"tax": Reason.AGREED}


def test_the_time_in_a_call_that_an_earlier_test_shapes_is_no_doubt(judged):
    before = (
        "import time\ndef stamp(number: int):\n    return '%d at %r' % (number, time.time_ns())\n"
    )
    after = before.replace(
        "'%d at %r' % (number, time.time_ns())", "f'{number:d} at {time.time_ns()!r}'"
    )
    tests = """
import subject
numbers = [0]
def test_first():
    numbers.append(1)
    assert subject.stamp(7).startswith("7 at")
""" + "".join(
        f"def test_{n}():\n    numbers.append(1)\n    assert subject.stamp(len(numbers) * 100)\n"
        for n in range(8)
    )
    judgement = judged(before, after, tests)
    assert judgement.verdict is Verdict.PRESERVED, judgement
