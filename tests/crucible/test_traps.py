"""Each file in traps/ holds small rewrites, one for each kind of mistake that a judge can make."""

import tomllib
from pathlib import Path

import pytest

from ouroboros.records import Verdict


def traps(name):
    cases = tomllib.loads((Path(__file__).parent / "traps" / name).read_text())
    return pytest.mark.parametrize("trap", cases.values(), ids=cases)


def verdict_on(judged, trap):
    before = {"subject.py": trap["source"], **trap.get("files", {})}
    after = dict(before)
    for old, new in trap["edits"]:
        assert old in after["subject.py"]
        edited = before if "public" in trap.get("settings", {}) else ["subject.py"]
        after |= {path: after[path].replace(old, new) for path in edited}
    test = f"from subject import *\ndef test_it(tmp_path):\n    {trap['test']}"
    return judged(before, after, test, **trap.get("settings", {}))


@traps("changed.toml")
def test_a_change_of_behaviour_is_refused_for_the_true_reason(judged, trap):
    judgement = verdict_on(judged, trap)
    assert judgement.verdict in (Verdict.DIVERGED, Verdict.UNPROVEN), judgement
    if judgement.verdict is Verdict.DIVERGED and not trap.get("gives_no_test"):
        assert any(f.counterexample and f.counterexample.test for f in judgement.functions)
    is_caught = trap.get("or_caught") and judgement.verdict is Verdict.DIVERGED
    assert is_caught or trap["code"] in {each.code for each in judgement.functions}, judgement


@traps("commits.toml")
def test_a_slip_in_a_whole_commit_is_refused_for_the_true_reason(judged, trap):
    after = {**trap.get("after", {}), **dict.fromkeys(trap.get("deleted", ()))}
    judgement = judged(trap["before"], after, trap["test"], {"by_convention": True})
    assert judgement.verdict in (Verdict.DIVERGED, Verdict.UNPROVEN), judgement
    assert any(trap["says"] in each.reason for each in judgement.functions), judgement


@traps("sound.toml")
def test_a_sound_rewrite_is_preserved(judged, trap):
    judgement = verdict_on(judged, trap)
    assert judgement.verdict is Verdict.PRESERVED, judgement
