"""Feedback on a method, whose code is indented and so cannot be parsed as it stands."""

from forge.agents.lessons import lessons_from
from forge.brief import Brief
from forge.document import Document, Excerpt
from ouroboros.contest import Attempt, Candidate
from ouroboros.records import Finding, Judgement, Size, Unit, Verdict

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


def test_an_unreached_line_holds_back_a_step_that_sets_its_variables():
    unit = Unit.parse("shop.py::Shop.price")
    edits = {"shop.py": BEFORE.replace(*CHOICE).replace(*DIRECT).encode()}
    candidate = Candidate(
        id="1", unit=unit, agent="rules", hypothesis="", edits=edits, diff="", gain=Size()
    )
    lines = ("incumbent line 8: raise ValueError('negative', rate)",)
    finding = Finding(
        name="Shop.price", path="shop.py", verdict=Verdict.UNPROVEN, reason="", unexercised=lines
    )
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", functions=(finding,))
    attempt = Attempt(candidate=candidate, reason="", judgement=judgement)
    lessons = lessons_from(Brief(unit, Document(BEFORE.encode()), attempts=(attempt,)))
    code = Excerpt.of(BEFORE, "Shop.price").code
    assert lessons.allow(code, code.replace(*DIRECT))
    assert not lessons.allow(code, code.replace(*CHOICE))
