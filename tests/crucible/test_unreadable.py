"""A source that we cannot read may use anything that it spells."""

import sys

import pytest

from crucible.change.code import Code
from crucible.change.files import ChangedFile
from crucible.change.obligations import Change
from crucible.checks.files import check_files
from ouroboros.records import Verdict
from ouroboros.records.reasons import Reason
from ouroboros.syntax import source
from ouroboros.target.layout import Layout

STOCK = """
_SPARE = 2
def _boxes(count):
    return count // 6
def _crates(count):
    return _boxes(count) // 4
def needed(count):
    return _crates(count) + _SPARE
"""
FLAWS = {
    "broken": "def (:",
    "deep": "x = 1" + " + 1" * 400,
    "large": "#" * source.MAX_SOURCE_BYTES,
}
DEEP = {
    "sum": "x = 1" + " + 1" * 900,
    "sum beyond the parser": "x = 1" + " + 1" * 90_000,
    "calls": "x = y" + ".f()" * 300,
    "elif": "if x: pass\n" + "elif x: pass\n" * 300,
    "brackets": "x = " + "[" * 300 + "]" * 300,
    "signs": "x = " + "-" * 200 + "1",
}


def doubts(edit, other):
    before, after = STOCK.encode(), STOCK.replace(*edit).encode()
    layout = Layout(("stock.py", "other.py"), (".",))
    old, new = (Code({"stock.py": t, "other.py": other.encode()}, layout) for t in (before, after))
    return [*check_files(Change([ChangedFile("stock.py", (before, after))], old, new))]


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize(
    ("edit", "use"),
    [
        (("_SPARE = 2", "_SPARE = 3"), "stock._SPARE"),
        (("+ _SPARE", "+ 2"), "stock._SPARE = 5"),
        (("// 6", "// 7"), "stock._boxes(1)"),
        (("// 6", "// 7"), "stock._crates(1)"),
        (("// 6", "// 7"), "getattr(stock, name)"),
    ],
)
def test_it_may_use_what_changed(flaw, edit, use):
    (doubt,) = doubts(edit, f"import stock\n{use}\n{FLAWS[flaw]}")
    assert (doubt.obligation.path, doubt.reason) == ("other.py", Reason.UNREADABLE)


def test_it_does_not_stand_against_what_every_caller_can_rely_on():
    assert not doubts(("// 6", "// 7"), f"import stock\nstock.needed(1)\n{FLAWS['broken']}")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="this Python knows the syntax")
def test_newer_syntax_is_named_with_its_fix():
    (doubt,) = doubts(("// 6", "// 7"), "try: from stock import _boxes\nexcept A, B: pass")
    assert doubt.reason is Reason.NEWER_SYNTAX
    assert "--python 3.14" in doubt.sentence


@pytest.mark.parametrize("kind", DEEP)
def test_no_deep_tree_leaves_the_parser(kind):
    with pytest.raises(source.Unreadable, match="levels deep"):
        source.parse(DEEP[kind])


def test_a_deep_file_gets_a_verdict(judged):
    deep = f"{STOCK}\n{DEEP['sum']}"
    tests = "from subject import needed\ndef test_it():\n    assert needed(0) == 2"
    judgement = judged(deep, deep.replace("// 6", "// 7"), tests)
    assert (judgement.verdict, judgement.code) == (Verdict.UNPROVEN, Reason.UNREADABLE)


def test_the_deepest_tree_that_is_read_can_be_judged(judged):
    code = "def total(x: int):\n    return x" + " + x" * (source.MAX_DEPTH - 5)
    tests = "from subject import total\ndef test_it():\n    assert total(0) == 0"
    assert judged(code, code.replace("x + x", "x - x", 1), tests).verdict is Verdict.DIVERGED
