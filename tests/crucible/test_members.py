"""Members that move between classes or go, judged with no process started."""

import pytest

from crucible.change.conventions import Conventions
from crucible.change.lineages import class_difference
from crucible.change.users import hidden_user
from ouroboros.syntax.program import Symbol
from tests.crucible.test_flows import change_of

NAME, SIZE = "def name(self): return 'plain'", "def __len__(self): return 0"
OTHER = "class Other{}:\n    def name(self): return 'other'\n"
FORM = "class Base:\n    {}\nclass Heir(Base):\n    {}\n"
PASSING = "class Both(Heir, Other):\n    def name(self): return super().name()\n"
COUNTING = "class Counter(Base):\n    @classmethod\n    def add(cls): cls.count += 1\n"


@pytest.mark.parametrize(
    ("member", "was_in_base", "rest", "says"),
    [
        (NAME, False, "class Sibling(Base): pass", None),
        (NAME, True, OTHER.format("(Base)"), None),
        ("NAMES = ['a']", True, "", None),
        ("count = 0", True, "", None),
        (SIZE, False, "", "gains `__len__`"),
        (NAME, False, "def has(x): return hasattr(x, 'name')", "may ask for"),
        (NAME, False, OTHER.format("") + "class Both(Base, Other): pass", "comes from `Base`"),
        (NAME, True, OTHER.format("(Base)") + "class Both(Heir, Other): pass", "from `Other`"),
        (NAME, True, OTHER.format("(Base)") + PASSING, "from `Other`"),
        ("_hooks = []", True, "", "is now shared"),
        ("count = 0", True, COUNTING, "is now shared"),
    ],
)
def test_a_member_that_is_pulled_up_concerns_the_whole_family(member, was_in_base, rest, says):
    old = FORM.format(member if was_in_base else "pass", member)
    change = change_of(old + rest, FORM.format(member, "pass") + rest)
    why = class_difference(change.matching, base := Symbol("subject.py", "Base"))
    assert says in why if says else why is None
    assert (base in change.reach.names) == bool(says)


@pytest.mark.parametrize(
    ("use", "is_hidden"),
    [
        ("return getattr(self, '_step_%03d' % n)()", True),
        ("name = '_step_'; name += n; return getattr(self, name)()", True),
        ("return methodcaller('_st' + n)(self)", True),
        ("return vars(Job)[f'_{n}_002'](self)", True),
        ("return self.run(''.join(['_step_', n]))", True),
        ("return '<{0._step_002}>'.format(self)", True),
        ("return getattr(self, '_other_%03d' % n)()", False),
    ],
)
def test_a_private_name_may_be_put_together_or_stand_in_a_format(use, is_hidden):
    text = f"class Job:\n    def _step_002(self): pass\n    def go(self, n):\n        {use}\n"
    assert bool(hidden_user(change_of(text, text).old, "subject.py", "Job._step_002")) is is_hidden


@pytest.mark.parametrize(
    ("body", "is_internal"),
    [
        ("found = []; token = Token(); found.append(token); return found", False),
        ("return sorted(Token() for _ in text)", False),
        ("found = {}; found[text] = Token(); return found", False),
        ("text(Token())", False),
        ("return len([Token()])", True),
    ],
)
def test_a_class_is_public_however_its_instances_are_handed_out(body, is_internal):
    text = f"__all__ = ['scan']\nclass Token:\n    {NAME}\ndef scan(text):\n    {body}\n"
    conventions = Conventions(change_of(text, text).old, dict)
    assert conventions.is_internal(Symbol("subject.py", "Token.name")) is is_internal
