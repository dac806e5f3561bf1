"""The obligations of a diff and the fold, with no process started."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crucible.change.code import Code
from crucible.change.files import ChangedFile
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.checks.files import check_files
from crucible.checks.results import Check, Result, Status
from crucible.findings import judgement_of
from crucible.verdicts import CLAIMS, fold
from ouroboros.records import Verdict
from ouroboros.records.reasons import Reason
from ouroboros.target.git import EXECUTABLE, FILE, LINK, SUBMODULE
from ouroboros.target.layout import Layout
from tests.crucible.test_properties import seeded

SHOP = '''
"""A shop."""
from __future__ import annotations
import os.path
from typing import TYPE_CHECKING
from decimal import Decimal as Money
if TYPE_CHECKING:
    from collections.abc import Sequence
if not TYPE_CHECKING:
    os.sep.join(["a", "b"])
RATE: int = 20
_LOW, _HIGH = 1, 9
class Basket(dict, metaclass=type):
    """Holds items."""
    limit: int = 3
    def total(self, prices: Sequence[int], *, tip=0) -> int:
        """The sum."""
        try:
            return sum(price for price in prices if price > _LOW) + tip
        except KeyError:
            return 0
@staticmethod
def gross(net: int):
    def inner(extra: int = 2):
        return net + extra
    while net < _HIGH:
        net += RATE
    return Money(inner())
'''


def change_of(before, after):
    old, new = (
        Code({"shop.py": text.encode()}, Layout(("shop.py",), (".",))) for text in (before, after)
    )
    return Change([ChangedFile("shop.py", (before.encode(), after.encode()))], old, new)


def edits(module):
    """Each changes one leaf or drops one statement, and says which definition holds that."""

    def walk(node, owner):
        for name, part in ast.iter_fields(node):
            is_text = isinstance(part, str) and name not in ("name", "kind")
            if is_text or (name == "value" and type(part) is int):
                yield owner, lambda n=node, f=name, p=part: setattr(n, f, p + p + type(p)(1))
            for child in part if isinstance(part, list) else [part]:
                is_scope = isinstance(child, ast.FunctionDef | ast.ClassDef)
                inner = (
                    f"{owner}.{child.name}".lstrip(".") if is_scope and owner != "gross" else owner
                )
                if isinstance(child, ast.stmt) and len(part) > 1:
                    yield inner, lambda block=part, each=child: block.remove(each)
                if isinstance(child, ast.AST):
                    yield from walk(child, inner)

    return list(walk(module, ""))


EDITS = len(edits(ast.parse(SHOP)))


@pytest.mark.parametrize("number", range(EDITS))
def test_every_edit_has_an_obligation_of_its_own(number):
    module = ast.parse(SHOP)
    owner, edit = edits(module)[number]
    edit()
    obligations = change_of(SHOP, ast.unparse(module)).obligations
    owners = [each.qualname for each in obligations if each.kind is not ObligationKind.MODULE]
    assert any(name.startswith(owner) for name in owners), ast.unparse(module)


@seeded
@given(st.integers(0, EDITS - 1), st.randoms(), st.sampled_from(Check))
def test_switching_a_check_off_never_makes_a_change_preserved(number, random, off):
    module = ast.parse(SHOP)
    edits(module)[number][1]()
    obligations = change_of(SHOP, ast.unparse(module)).obligations
    obligations += [Obligation(ObligationKind.FILE, "rates.json")] * random.randrange(2)
    claims = [(check, each) for each in obligations for check in CLAIMS[each.kind]]
    objecting = random.sample(claims, random.randrange(3))
    against = random.choice([Status.FAILED, Status.NOT_RUN])
    results = [Result(*claim, against if claim in objecting else Status.PASSED) for claim in claims]
    assert (fold(obligations, results) is Verdict.PRESERVED) == (not objecting)
    left = [each for each in results if each.check is not off]
    assert fold(obligations, left) is not Verdict.PRESERVED or (left == results and not objecting)


@pytest.mark.parametrize(
    ("check", "status", "verdict"),
    [
        (Check.TESTS, Status.FAILED, Verdict.BROKEN),
        (Check.SHADOW, Status.FAILED, Verdict.DIVERGED),
        (Check.MUTATION, Status.FAILED, Verdict.UNPROVEN),
        (Check.SPEED, Status.NOT_RUN, Verdict.UNPROVEN),
        (Check.SPEED, Status.PASSED, Verdict.PRESERVED),
    ],
)
def test_the_fold(check, status, verdict):
    function = Obligation(ObligationKind.FUNCTION, "shop.py", "gross")
    results = [
        Result(each, function, status if each is check else Status.PASSED)
        for each in CLAIMS[ObligationKind.FUNCTION]
    ]
    assert fold([function], results) is verdict


def test_an_obligation_that_no_check_claims_is_unproven(monkeypatch):
    change = change_of("print(1)", "print(2)")
    passes = [Result(check, each, Status.PASSED) for each in change.obligations for check in Check]
    assert judgement_of(change, passes, {}).verdict is Verdict.PRESERVED
    monkeypatch.delitem(CLAIMS, ObligationKind.ACTION)
    judgement = judgement_of(change, passes, {})
    assert (judgement.verdict, judgement.code) == (Verdict.UNPROVEN, Reason.UNCLAIMED)


@pytest.mark.parametrize(
    ("contents", "modes", "said"),
    [
        ((b"a = 1", b"a = 1"), (EXECUTABLE, FILE), "execute bit"),
        ((b"1f", b"2e"), (SUBMODULE, SUBMODULE), "submodule moved"),
        ((b"a", b"(a)"), (LINK, LINK), "link was edited"),
        ((b"#!/bin/python3\na = 1", b"#!/bin/python2\na = 1"), (FILE, FILE), "`#!` line"),
    ],
)
def test_what_is_no_code_is_not_preserved(contents, modes, said):
    code = change_of("", "").old
    change = Change([ChangedFile("shop.py", contents, modes)], code, code)
    judgement = judgement_of(change, [*check_files(change)], {})
    assert judgement.verdict is Verdict.UNPROVEN
    assert said in judgement.reason


def required(before, after):
    statements = change_of(before, after).of_kind(ObligationKind.STATEMENT)
    return {each.detail.text for each in statements}


def test_a_statement_has_only_moved_if_it_stands_under_the_same_conditions():
    nested = "def f(a, b):\n    if a:\n        if b:\n            g()\n            rare()"
    guarded = "def f(a, b):\n    if not a or not b:\n        return\n    g()\n    rare()"
    assert "rare()" not in required(nested, guarded)
    assert "rare()" in required(nested, guarded.replace("not a or ", ""))
    assert "rare()" in required(nested, guarded.replace("not b", "b"))


def test_a_statement_in_a_new_helper_has_only_moved_if_its_names_came_along():
    before = "def f(a, b):\n    if a > b:\n        raise E(a)\n    return a"
    after = before.replace("f(", "_check(").replace("    return a", "def f(a, b):\n    _check({})")
    after += "\n    return a"
    assert "raise E(a)" not in required(before, after.format("a, b"))
    assert "raise E(a)" in required(before, after.format("b, a"))


def test_swaps_are_paired_and_a_move_is_none():
    before = "import glob\ndef f(a, b):\n    c = len(b)\n    return a.lower() < c, glob.glob(b)"
    after = "import glob\ndef f(a, b):\n    return a.casefold() < (c := len(b)), sorted(b)"
    swaps = {str(each.detail) for each in change_of(before, after).of_kind(ObligationKind.SWAP)}
    assert {"a.lower() -> a.casefold()", "glob.glob(b) -> sorted(b)"} <= swaps
    assert not any(swap.startswith(("len(b)", "nothing -> len")) for swap in swaps)


@pytest.mark.parametrize(
    ("lookup", "reached"),
    [
        ("getattr(row, name)", []),
        ("getattr(self, name)", ["_member"]),
        ("getattr(row, f'_m{name}')", ["_member"]),
        ("globals()[name]", ["_helper"]),
        ("eval(name)", ["_helper", "_member"]),
    ],
)
def test_a_computed_name_reaches_only_what_it_can(lookup, reached):
    source = f"def _helper(): ...\nclass C:\n    _member = 1\n    def f(self): return {lookup}"
    code = change_of(source, source).old
    assert [n for n in ("_helper", "_member") if any(code.computing("shop.py", n))] == reached
