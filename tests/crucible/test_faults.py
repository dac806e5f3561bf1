"""A fault of our own costs the evidence that it touched, is reported, and never passes."""

import itertools

import pytest

from crucible.compare import mutation
from crucible.compare.reruns import Experiments
from crucible.compare.trials import Trials
from crucible.inputs import strategies
from crucible.report import replay_tests
from ouroboros.records import Verdict
from ouroboros.records.reasons import Reason

BEFORE = "def f(n: int):\n    return n + n if n < 40 else 0"
SOUND, SLIP = BEFORE.replace("n + n", "2 * n"), BEFORE.replace("<", "<=")
TEST = "from subject import f\ndef test_it():\n    assert (f(1), f(50)) == (2, 0)"


def fail(monkeypatch, owner, name, times):
    """Make the first so many calls raise."""
    real, calls = getattr(owner, name), itertools.count()

    def faulty(*arguments, **options):
        if next(calls) < times:
            raise OverflowError("out of range")
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, faulty)


@pytest.mark.parametrize(
    ("owner", "name", "times", "after", "code"),
    [
        (strategies, "at_random", 2, SOUND, Reason.AGREED),
        (strategies, "at_random", 10**6, SOUND, Reason.FAULT),
        (mutation.MutantRunner, "with_corpus", 1, SOUND, Reason.FAULT),
        (Trials, "confirm", 10**6, SLIP, Reason.DIFFERS),  # by a rerun inside its test
        (replay_tests, "write_test", 10**6, SLIP, Reason.DIFFERS),
    ],
    ids=["a few inputs", "every input", "a check", "a suspect", "the test to paste"],
)
def test_a_fault_costs_only_its_own_evidence(judged, monkeypatch, owner, name, times, after, code):
    fail(monkeypatch, owner, name, times)
    judgement = judged(BEFORE, after, TEST, has_faults=True)
    assert judgement.code is code
    assert (judgement.verdict is Verdict.PRESERVED) == (code is Reason.AGREED)
    assert "OverflowError('out of range')" in judgement.faults[0]


def test_a_suspect_that_no_runner_can_confirm_stays_a_doubt(judged, monkeypatch):
    for runner in (Trials, Experiments):
        fail(monkeypatch, runner, "confirm", 10**6)
    assert judged(BEFORE, SLIP, TEST, has_faults=True).code is Reason.DOUBTFUL
