"""What stands between a change and `preserved`, besides a difference."""

import re
import subprocess
import time
from contextlib import ExitStack

import pytest

from crucible import judge
from crucible.checks.proof import proofs_of
from crucible.compare.pair import Pair
from ouroboros.records import Parity, Verdict
from ouroboros.target import sandbox
from ouroboros.target.hosts import OutOfTime
from tests.crucible.test_flows import change_of

BEFORE = "def f(n):\n    m = n + 1\n    return m"
AFTER = "def f(n):\n    return n + 1"
TEST = "from subject import *\ndef test_it():\n    assert f(1) == 2"


def test_failing_tests_are_broken_even_if_the_candidate_edits_them(judged):
    after = {"subject.py": "def f(n):\n    return n", "test_subject.py": "def test_it(): pass"}
    judgement = judged(BEFORE, after, TEST)
    assert judgement.verdict is Verdict.BROKEN
    assert list(judgement.tests.regressions) == ["test_subject.py::test_it"]


@pytest.mark.parametrize(
    "edit",
    [
        {"rates.json": "{}"},
        {"subject.py": f"print('loaded')\n{AFTER}"},
        {"subject.py": f"{AFTER}\ndef _unused():\n    return 1"},
    ],
)
def test_what_cannot_be_judged_is_named_and_never_preserved(judged, edit):
    judgement = judged(BEFORE, {"subject.py": AFTER, **edit}, TEST)
    assert judgement.verdict is Verdict.UNPROVEN
    assert [f.path for f in judgement.functions if f.verdict is Verdict.UNPROVEN] == [*edit]


@pytest.mark.parametrize(
    ("before", "after", "aspect"),
    [
        ("def g(a, b=1): pass", "def g(a, b=2): pass", "its signature"),
        ("def g(): pass", "", "a public name"),
        ("LIMIT = 3", "LIMIT = 4", "its value"),
    ],
)
def test_a_broken_contract_diverges(judged, before, after, aspect):
    judgement = judged(f"{BEFORE}\n{before}", f"{BEFORE}\n{after}", TEST)
    (finding,) = judgement.functions
    assert (finding.verdict, finding.counterexample.aspect) == (Verdict.DIVERGED, aspect)
    assert finding.counterexample.test


def test_a_deleted_branch_that_nothing_reaches_is_unproven(judged):
    before = """
        import os
        def f(n):
            try:
                return n + len(os.sep)
            except OSError:
                return 0
        """
    judgement = judged(before, "import os\ndef f(n):\n    return n + len(os.sep)", TEST)
    assert judgement.verdict is Verdict.UNPROVEN
    assert "incumbent line 6: return 0" in judgement.functions[0].unexercised


def test_an_untested_use_of_a_removed_variable_is_unproven(judged):
    tail = "    if os.sep == '?':\n        raise OSError(m)\n    return n + 1"
    judgement = judged(
        f"import os\ndef f(n):\n    m = n\n    n += 0\n{tail}",
        f"import os\ndef f(n):\n    n += 0\n{tail}",
        TEST,
    )
    assert judgement.verdict is Verdict.UNPROVEN
    assert "challenger line 5: raise OSError(m)" in judgement.functions[0].unexercised


def test_blunt_evidence_is_unproven_and_lists_the_survivors(judged):
    after = "def f(n):\n    max(n * 2, 3, 4, 5)\n    return n + 1"
    (finding,) = judged(BEFORE, after, TEST).functions
    assert finding.verdict is Verdict.UNPROVEN
    assert "@@ subject.py:2 @@\n-max(n * 2, 3, 4, 5)\n+pass" in finding.mutation.survivors


def test_decorated_functions_are_mutated_and_gaps_get_tests(judged, tmp_path, python):
    source = "import functools\n@functools.lru_cache\ndef f(n):\n{}"
    judgement = judged(
        source.format("    if n > 10:\n        return 10\n    return n + 1"),
        source.format("    return 10 if n > 10 else n + 1"),
        TEST,
        {"characterise": True},
    )
    mutation = judgement.functions[0].mutation
    assert judgement.verdict is Verdict.PRESERVED
    assert 0 < mutation.killed_by_tests < mutation.killed == mutation.total

    (tmp_path / "test_new.py").write_text(judgement.characterisation["test_subject_f.py"])
    for body, status in (("10 if n > 10 else n + 1", 0), ("10 if n >= 10 else n + 1", 1)):
        (tmp_path / "subject.py").write_text(source.format(f"    return {body}"))
        command = [python, "-B", "-m", "pytest", "test_new.py"]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == status


def test_a_clearly_slower_challenger_is_held_back(judged):
    after = "def f(n):\n    return n + len(set(map(bool, range(1, 500000))))"
    judgement = judged(BEFORE, after, TEST, crucible={"executions": 1, "mutation_score": 0})
    assert judgement.verdict is Verdict.UNPROVEN
    assert "slower" in judgement.reason


def test_running_out_of_time_is_no_verdict(judged):
    judgement = judged(BEFORE, AFTER, TEST, {"deadline": time.monotonic()})
    assert (judgement.verdict, judgement.finished) == (Verdict.UNPROVEN, False)


def test_the_deadline_ends_a_step_that_is_under_way(make_project):
    waiting = "import threading\ndef test_it():\n    threading.Event().wait()"
    target, version = make_project({"subject.py": BEFORE, "test_subject.py": waiting}).open()
    with ExitStack() as stack, pytest.raises(OutOfTime):
        pair = Pair(stack, target, (version, version), None)
        pair.end_at(time.monotonic() + 2)
        pair.in_tests(lambda probe, _: probe.test(cover=False, timeout=60))


def test_an_input_that_told_versions_apart_is_tried_first_next_time(make_project):
    before = "def f(n):\n    return n % 1000 == 777"
    project = make_project({"subject.py": before, "test_subject.py": TEST.replace("== 2", "== 0")})
    for executions, after in (
        (3000, b"def f(n):\n    return False"),
        (1, b"def f(n):\n    return bool()"),
    ):
        target, base = project.open(crucible={"executions": executions})
        assert judge(target, base, base.plus({"subject.py": after})).verdict is Verdict.DIVERGED
    assert len(list((target.home / "inputs").iterdir())) == 1


@pytest.mark.parametrize("bubblewrap", [True, False])
def test_varied_inputs_cannot_delete_what_is_outside(judged, tmp_path, bubblewrap):
    if bubblewrap and not sandbox.bubblewrap_works():
        pytest.skip("bubblewrap does not work here")
    decoy = tmp_path / "decoy"
    decoy.mkdir()
    (decoy / "precious").write_text("keep")
    source = f"""
        import os, shutil, subprocess
        def f(how):
            if how == "tree":
                shutil.rmtree({str(decoy)!r})
            if how == "file":
                os.remove({str(decoy / "precious")!r})
            if how == "shell":
                subprocess.run(["rm", "-r", {str(decoy)!r}])
            if how == "write":
                open({str(decoy / "precious")!r}, "w").close()
            return RESULT
        """
    # Only an input that reaches a deletion makes the versions differ, so one must have been tried.
    judgement = judged(
        source.replace("RESULT", "2"),
        source.replace("RESULT", "1 + 1").replace("shutil.rmtree(", "str("),
        "from subject import f\ndef test_it():\n    assert f('gently') == 2",
        sandbox={"bubblewrap": bubblewrap},
    )
    example = judgement.functions[0].counterexample
    assert (example.call, example.incumbent) == ("f('tree')", "reaches outside the replay's folder")
    assert judgement.verdict is Verdict.UNPROVEN
    assert (decoy / "precious").read_text() == "keep"


RULES = "_R = []\ndef _rule(g):\n    _R.append(g)\n"
OPEN = "def g(path):\n    try:\n        open(path).close()\n    except {}:\n        return 'no'"
RUN = "import subprocess\ndef g():\n    return subprocess.{}"
CENTS = (
    "def _c(n):\n    return n{}\ndef g(n):\n    return _c(n){}\ndef h(n, to):\n    to.pay(_c(n))"
)
BEYOND_CALLS = {
    "a name bound to another function": ("g = lambda x: x * 2", "g = lambda x: x + 2", ""),
    "an import that others use": ("from math import floor as g", "from math import ceil as g", ""),
    "decorators in another order": (
        f"{RULES}@_rule\ndef _a(): pass\n@_rule\ndef _b(): pass",
        f"{RULES}@_rule\ndef _b(): pass\n@_rule\ndef _a(): pass",
        "",
    ),
    "an import for its effect": ("import iniconfig", "", ""),
    "an import that a script needs": (
        "import sys\nif __name__ == '__main__':\n    sys.exit()",
        "if __name__ == '__main__':\n    sys.exit()",
        "",
    ),
    "a table too large to compare": (
        "_K = 7\nT = [i % _K for i in range(30000)]",
        "_K = 8\nT = [i % _K for i in range(30000)]",
        "",
    ),
    "one error fewer": (
        OPEN.format("(FileNotFoundError, BlockingIOError)"),
        OPEN.format("FileNotFoundError"),
        "assert g('gone')",
    ),
    "another value, where it differs at every import": (
        "import secrets\nDUE = secrets.randbits(40) + 60",
        "import secrets\nDUE = secrets.randbits(40) + 90",
        "assert f",
    ),
    "another default, where it differs at every import": (
        "import secrets\ndef g(due=secrets.randbits(40) + 60):\n    return due > 0",
        "import secrets\ndef g(due=secrets.randbits(40) + 90):\n    return due > 0",
        "from subject import g; assert g()",
    ),
    "a steady part of a value that differs at every import": (
        "import secrets\n_TRIES = 1\nPLAN = (secrets.randbits(40), _TRIES)",
        "import secrets\n_TRIES = 2\nPLAN = (secrets.randbits(40), _TRIES)",
        "assert f",
    ),
    "a helper's forgotten caller": (
        CENTS.format("", " + 1"),
        CENTS.format(" + 1", ""),
        "assert g(1)",
    ),
}


@pytest.mark.parametrize("name", BEYOND_CALLS)
def test_what_no_call_showed_is_not_preserved(judged, name):
    before, after, check = BEYOND_CALLS[name]
    judgement = judged(f"{BEFORE}\n{before}", f"{BEFORE}\n{after}", f"{TEST}\n    {check}")
    assert judgement.verdict is Verdict.UNPROVEN, judgement


def test_a_mutant_that_cannot_be_put_in_place_is_not_killed(judged):
    source = (
        "import enum\nclass _E(enum.Enum):\n    B = {}\ndef f(n):\n    b = _E.B\n    return n + 1"
    )
    judgement = judged(source.format(2), source.format("1 + 1"), TEST)
    assert all(finding.mutation.killed == 0 for finding in judgement.functions)


def test_tests_that_passed_only_with_the_function_swapped_in_late_are_run_afresh(judged):
    code = "SEEN = []\ndef note(n):\n    {}\n    return n\nnote(1)\n"
    tests = "from subject import *\ndef test_it():\n    assert note(2) == 2 and SEEN[0] == 1\n"
    before, after = code.format("SEEN.append(n)"), code.format("SEEN.append(n * (n > 1))")
    judgement = judged(before, after, tests, options={"tests": Parity(passed=1)})
    assert judgement.verdict is Verdict.BROKEN


def test_tripping_over_a_value_that_the_target_never_makes_is_no_alarm(judged):
    code = """
        def words(text):
            return [(word, len(word)) for word in text.split()]
        def initials(pairs):
            return [{} for word, _ in pairs]
        def shorten(text):
            return "".join(initials(words(text)))
    """
    tests = "from subject import *\ndef test_it():\n    assert shorten('ab cd') == 'ac'\n"
    judgement = judged(code.format("word[0]"), code.format("word[:1]"), tests)
    assert judgement.verdict is Verdict.UNPROVEN
    assert "IndexError" in judgement.functions[0].counterexample.incumbent


def test_a_process_whose_failure_is_no_longer_raised_diverges(judged):
    before, after = (
        RUN.format("check_output(['echo'])"),
        RUN.format("run(['echo'], stdout=-1).stdout"),
    )
    judgement = judged(before, after, "from subject import g\ndef test_it():\n    assert g()")
    assert judgement.verdict is Verdict.DIVERGED
    assert "CalledProcessError" in judgement.functions[0].counterexample.incumbent


MADE_AT_IMPORT = """
def step(n):
    m = n + 1
    return m
def maker():
    def made(n):
        return step(n)
    return made
handler = maker()
"""


@pytest.mark.parametrize(
    ("more", "proofs", "verdict"),
    [
        ("", False, Verdict.PRESERVED),
        ("handler(0)\n", False, Verdict.UNPROVEN),
        ("handler(0)\n", True, Verdict.PRESERVED),
    ],
)
def test_a_closure_made_at_import_is_doubted_only_if_unproved_code_ran_then(
    judged, more, proofs, verdict
):
    before = MADE_AT_IMPORT + more
    after = before.replace("m = n + 1\n    return m", "return n + 1")
    test = "from subject import *\ndef test_it():\n    assert handler(1) == 2"
    assert judged(before, after, test, crucible={"proofs": proofs}).verdict is verdict


@pytest.mark.parametrize(
    "table",
    [
        "try:\n    TABLE = [size()] * 30_000\nexcept NameError:\n    TABLE = [0] * 30_000\n",
        "TABLE, OTHER = [_or_zero(size)] * 30_000, 0\n",
        "TABLE = [0] * 30_000\ndef _fill():\n    TABLE[5] = _or_zero(size)\n_fill()\n",
        "def _fill():\n    global TABLE\n    TABLE = [_or_zero(size)] * 30_000\n_fill()\n",
        "import os\nTABLE = [os.urandom(9), *range(5000)]\n"
        "def _fill():\n    TABLE[5] = _or_zero(size)\n_fill()\n",
    ],
    ids=["under a try", "unpacked", "filled by a call", "bound by a call", "noisy"],
)
def test_a_large_value_is_doubted_however_changed_code_helped_to_make_it(judged, table):
    functions = """
def size():
    return len("abc") + 1
def _or_zero(function):
    try:
        return function()
    except NameError:
        return 0
"""
    before = functions + table
    after = before.replace('len("abc")', "_length()") + 'def _length():\n    return len("abc")\n'
    test = "from subject import *\ndef test_it():\n    assert size() == 4 and TABLE"
    verdicts = {each.name: each.verdict for each in judged(before, after, test).functions}
    assert verdicts["subject.TABLE"] is Verdict.UNPROVEN


def test_a_function_is_proved_beside_one_that_is_searched(judged):
    shared = "def f(n):\n    {}\ndef g(n):\n    return {}\n"
    before = shared.format("m = g(n)\n    return m", "n + n")
    judgement = judged(before, shared.format("return g(n)", "n * 2"), TEST)
    assert judgement.verdict is Verdict.PRESERVED and not judgement.proof
    assert {f.name: bool(f.proof) for f in judgement.functions} == {
        "subject.f": True,
        "subject.g": False,
    }


def test_no_proof_rests_on_a_helper_that_may_differ_behind_another():
    before = """
def f(n):
    m = _outer(n)
    return m
def _outer(n):
    m = _inner(n)
    return m
def _inner(n):
    return n
"""
    after = re.sub(r"m = (.*)\n    return m", r"return \1", before).replace("return n", "return -n")
    assert proofs_of(change_of(before, after), {}) == {}


def test_a_written_test_gives_a_prompt_the_empty_input_that_the_replay_had(judged):
    before = """
def drop(name, sure=True):
    try:
        return name if sure else input("Sure? ")
    except EOFError:
        return "kept"
"""
    test = "from subject import *\ndef test_it():\n    assert drop('a') == 'a'"
    (finding,) = judged(before, before.replace('"kept"', '"dropped"'), test).functions
    assert '"sys.stdin"' in finding.counterexample.test


def test_without_proofs_a_provable_change_is_searched(judged):
    (finding,) = judged(BEFORE, AFTER, TEST, crucible={"proofs": False}).functions
    assert (finding.verdict, finding.proof) == (Verdict.PRESERVED, None)


def test_a_branch_that_only_a_late_test_reaches_is_compared_after_the_budget_is_spent(judged):
    before = """
        def f(rows, rare):
            if rare():
                return [len(rows)]
            return len(rows)
    """
    tests = """
        import pytest
        from subject import f
        ROWS = [[n] for n in range(900)]
        @pytest.mark.parametrize("n", range(21))
        def test_usual(n):
            for _ in range(12):
                f(ROWS, bool)
        def test_rare():
            assert list(f(ROWS, lambda: True)) == [900]
    """
    judgement = judged(before, before.replace("[len(rows)]", "(len(rows),)"), tests)
    assert judgement.verdict is Verdict.DIVERGED
    assert "its test makes too many calls" in judgement.discarded


@pytest.mark.parametrize(
    "condition", ["n > 0 or hashed(n) == 'c0ffee'", "hashed(n) != 'c0ffee' and n > 0"]
)
def test_a_dropped_part_of_a_condition_must_have_decided_it_once(judged, condition):
    code = """
        import hashlib
        def hashed(n):
            return hashlib.sha256(str(n).encode()).hexdigest()[:6]
        def f(n):
            if {}:
                return n + 1
            return 0
    """
    (finding,) = judged(code.format(condition), code.format("n > 0"), TEST).functions
    assert finding.verdict is Verdict.UNPROVEN
    assert "c0ffee" in finding.unexercised[0]
