"""Feedback on a method, whose code is indented and so cannot be parsed as it stands."""

from forge.agents.lessons import lessons_from
from forge.brief import Brief
from forge.document import Document, Excerpt
from ouroboros.records import Finding, Judgement, Size, Unit, Verdict
from ouroboros.records.contest import Attempt, Candidate

BEFORE = """\
class Shop:
    def price(self, count):
        if self.member:
            rate = 8
        else:
            rate = 10
        if count < 0:
            raise ValueError("negative", rate)
        total = count * rate
        return total
"""
CHOICE = (
    "if self.member:\n            rate = 8\n        else:\n            rate = 10",
    "rate = 8 if self.member else 10",
)
DIRECT = ("total = count * rate\n        return total", "return count * rate")
CHECK = 'if count < 0:\n            raise ValueError("negative", rate)'
CODE = Excerpt.of(BEFORE, "Shop.price").code


def lessons_when_the_raise_never_ran(rejected):
    unit = Unit.parse("shop.py::Shop.price")
    edits = {"shop.py": rejected.encode()}
    candidate = Candidate(
        id="1", unit=unit, agent="rules", hypothesis="", edits=edits, diff="", gain=Size()
    )
    lines = ("incumbent line 8: raise ValueError('negative', rate)",)
    finding = Finding(
        name="Shop.price", path="shop.py", verdict=Verdict.UNPROVEN, reason="", unexercised=lines
    )
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", functions=(finding,))
    attempt = Attempt(candidate=candidate, reason="", judgement=judgement)
    return lessons_from(Brief(unit, Document(BEFORE.encode()), attempts=(attempt,)))


def test_an_unreached_line_holds_back_a_step_that_sets_its_variables():
    lessons = lessons_when_the_raise_never_ran(BEFORE.replace(*CHOICE).replace(*DIRECT))
    assert lessons.allow(CODE, CODE.replace(*DIRECT))
    assert not lessons.allow(CODE, CODE.replace(*CHOICE))


def test_an_unreached_line_stays_out_of_a_helper():
    def extracted(code):
        helper = f"    def _check(self, count, rate):\n        {CHECK}\n"
        return code.replace(CHECK, "self._check(count, rate)") + helper

    lessons = lessons_when_the_raise_never_ran(extracted(BEFORE))
    assert lessons.allow(CODE, CODE.replace(*DIRECT))
    assert not lessons.allow(CODE, extracted(CODE))
