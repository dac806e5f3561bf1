"""A module's contest: the gates and the verdicts blame the part at fault."""

import functools
import json

import pytest

from forge import hold_contest
from forge.parts.blame import Inquiry
from forge.parts.split import split
from ouroboros.records import Counterexample, Finding, Judgement, Unit, Verdict
from ouroboros.records.contest import Refusal
from ouroboros.records.spec import Spec
from ouroboros.target.parity import measure_baseline
from tests.forge.conftest import command
from tests.forge.test_models import agent, prompt, said, serve  # noqa: F401

OLD = {
    "_clean": "def _clean(text):\n    text = text.strip()\n    return text\n",
    "title": (
        "def title(text):\n    text = _clean(text)\n    text = text.lower()\n"
        "    text = text.title()\n    return text\n"
    ),
    "sign": "def sign(n):\n    s = '+'\n    if n < 0:\n        s = '-'\n    return s\n",
    "total": "def total(ns):\n    t = 0\n    for n in ns:\n        t += n\n    return t\n",
}
TITLE = "def title(text):\n    return _clean(text).lower().title()\n"
SIGN = "def sign(n):\n    return '-' if n < 0 else '+'\n"
TOTAL = "def total(ns):\n    return sum(ns)\n"
TESTS = """
from pkg.words import sign, title, total

def test_title():
    assert title(" aB ") == "Ab"

def test_sign():
    assert sign(-1) + sign(1) == "-+"

def test_total():
    assert total([1, 2]) == 3
"""
UNIT = Unit(path="pkg/words.py")


def module(**functions):
    return "\n\n".join(filter(None, (OLD | functions).values()))


def writing(files, **settings):
    script = "import json, sys\nfor p, t in json.loads(sys.argv[1]).items(): open(p, 'w').write(t)"
    return command(script, json.dumps(files), scope="module", **settings)


@pytest.fixture(scope="module")
def measured():
    return []


@pytest.fixture
def hold(make_project, measured):
    def contest(*agents):
        files = {"pkg/__init__.py": "", UNIT.path: module(), "pkg/far.py": OLD["total"]}
        project = make_project({**files, "test_words.py": TESTS})
        contest.target, contest.incumbent = target, incumbent = project.open(agents=agents)
        measured[:] = measured or [measure_baseline(target, incumbent)]
        return hold_contest(target, incumbent, UNIT, Spec(), measured[0])

    return contest


def outcome(contest):
    passed = [sorted(each.parts.values()) for each in contest.ranked]
    return passed, {each.detail.partition(":")[0]: each.refusal for each in contest.refused}


def test_only_the_parts_at_fault_are_refused(hold):
    golf = "def sign(n):\n    return ('+', '-')[n < 0]\n"
    files = {
        UNIT.path: module(title=TITLE, sign=golf, total=TOTAL.replace("sum", "len")),
        "pkg/far.py": TOTAL,
        "pkg/more.py": "",
        "test_words.py": "",
    }
    contest = hold(writing(files))
    assert contest.ranked[0].edits == {UNIT.path: module(title=TITLE).encode()}
    assert contest.ranked[0].tests.holds
    assert {(each.refusal, each.detail.partition("\n")[0][:44]) for each in contest.refused} == {
        (Refusal.POOR_TASTE, "sign: code golf: a condition used as an inde"),
        (Refusal.TESTS_FAIL, "total: test_words.py::test_total failed: ass"),
        (Refusal.TOUCHED_JUDGES, "total: it neither uses pkg/words.py nor is u"),
        (Refusal.TOUCHED_JUDGES, "it adds pkg/more.py, which is no private mod"),
        (Refusal.TOUCHED_JUDGES, "it changes test_words.py"),
    }


def test_a_public_function_is_not_removed(hold):
    contest = hold(writing({UNIT.path: module(sign=SIGN, total="")}))
    assert outcome(contest) == ([["sign"]], {"total": Refusal.PUBLIC_NAME})


def test_a_union_that_passed_before_is_not_tested_again(hold, measured):
    (first,) = hold(writing({UNIT.path: module(sign=SIGN)})).ranked
    earlier = first.but(tests=first.tests.but(passed=99))
    again = hold_contest(hold.target, hold.incumbent, UNIT, Spec(), measured[0], passed=[earlier])
    assert [each.tests.passed for each in again.ranked] == [99]


def test_work_that_moves_into_a_private_function_stays_with_its_caller(hold):
    clean = "def _clean(text):\n    text = text.strip()\n    return text.title()\n"
    title = "def title(text):\n    return _clean(text)\n"
    contest = hold(writing({UNIT.path: module(_clean=clean, title=title)}))
    assert outcome(contest) == ([["_clean, title"]], {})


def test_a_model_adds_a_module_and_repairs_what_was_rejected(hold, serve):  # noqa: F811
    def answer(total):
        code = module(title=TITLE, total=total)
        helper = "def add(ns):\n    return sum(ns)\n"
        return said(f"```python\n{code}```\nFile: `pkg/_sums.py`\n```python\n{helper}```\n")

    right = "from pkg._sums import add\n\n\ndef total(ns):\n    return add(ns)\n"
    server = serve(answer(TOTAL.replace("sum", "len")), answer(right))
    contest = hold(*agent(server, scope="module"))
    assert "An attempt that failed, total" in prompt(server) and "test_total" in prompt(server)
    assert outcome(contest)[0] == [["title", "total"], ["title"]] and len(server.requests) == 2
    assert contest.ranked[0].edits.keys() == {UNIT.path, "pkg/_sums.py"}


class TestBlame:
    """The findings are as the Crucible gives them: a difference shows in all that it passes."""

    NEW = module(_clean="def _clean(text):\n    return text.strip(' ')\n", title=TITLE, sign=SIGN)
    TEST = "from pkg.words import title\ndef test_tab():\n    assert title('\\ta') == 'A'\n"

    @pytest.fixture
    def blame(self, make_project):
        target, incumbent = make_project({"pkg/__init__.py": "", UNIT.path: module()}).open()
        read = functools.partial(target.clone.read, incumbent)
        parts = split({UNIT.path: read(UNIT.path)}, {UNIT.path: self.NEW.encode()})

        def at_fault(judgement, verdict=None):
            rejected = Inquiry(target, incumbent, read, verdict).at_fault(parts, judgement)
            return {part.name: each.verdict for part, each in rejected.items()}

        return at_fault

    def judged(self, test=None, **verdicts):
        example = Counterexample(call="title()", aspect="", incumbent="", challenger="", test=test)
        findings = [
            Finding(
                name=f"pkg.words.{name}",
                path=UNIT.path,
                verdict=verdict,
                reason="",
                calls=1,
                counterexample=example if verdict == "diverged" else None,
            )
            for name, verdict in verdicts.items()
        ]
        worst = Verdict.worst(finding.verdict for finding in findings)
        return Judgement(verdict=worst, reason="", functions=findings)

    def test_a_finding_names_its_part(self, blame):
        assert blame(self.judged(title="preserved", sign="unproven")) == {"sign": "unproven"}

    def test_the_counterexample_clears_the_caller(self, blame):
        judgement = self.judged(self.TEST, _clean="diverged", title="diverged", sign="unproven")
        assert blame(judgement) == {"_clean": "diverged"}

    def test_without_a_test_the_suspects_are_judged_apart(self, blame):
        def verdict(parts):
            return self.judged(
                **{p.name: "diverged" if p.name == "title" else "preserved" for p in parts}
            )

        judgement = self.judged(_clean="diverged", title="diverged", sign="preserved")
        assert blame(judgement, verdict) == {"title": "diverged"}
