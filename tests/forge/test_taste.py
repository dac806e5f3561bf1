import functools

import pytest

from forge.agents import ruff
from forge.agents.steps import take_steps
from forge.brief import open_functions
from forge.document import Document, Excerpt
from forge.lines import code_lines
from forge.rules import catalogue
from forge.taste.golf import golf
from forge.taste.layout import lay_out, overlong, wrapped
from forge.taste.linters import new_finding
from forge.taste.preservation import lost, restored
from forge.taste.style import Style, read_style
from ouroboros.records import Unit
from tests.forge.test_rules import apply

CODE = '''def f(x: int):
    """Twice."""
    assert x
    # Why.
    y: int = x * 0xFF  # noqa: X1
    z = open(x)  # Only for now.
    return y
'''


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("# Why.", "", "comment"),
        ("Twice.", "Double.", "docstring"),
        ("x: int", "x", "hint"),
        ("y: int", "y", "hint"),
        ("assert x", "pass", "assert"),
        ("0xFF", "255", "spells"),
        ("  # noqa: X1", "\n    # noqa: X1", "from its line"),
        ("z = open(x)  # Only for now.", "z = open(x).z", "comment"),
    ],
)
def test_what_people_wrote_survives(old, new, complaint):
    assert complaint in lost(CODE, CODE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    # Why.\n", ""),
        ("Twice.", "Double."),
        ('    """Twice."""\n', ""),
        ("x: int", "x"),
        ("y: int", "y"),
        ("0xFF", "255"),
        ("  # noqa: X1", ""),
        ("  # Only for now.", ""),
    ],
)
def test_what_was_lost_is_put_back(old, new):
    assert restored(CODE, CODE.replace(old, new)) == CODE


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CODE, CODE.replace("# Why.", "# The reason.")),
        (
            CODE,
            CODE.replace("  # Only for now.", "").replace("return y", "return y  # For now only"),
        ),
        (CODE, CODE.replace("assert x", "assert bool(x)")),
        (CODE.replace("def f", "def _f"), CODE.replace("def f", "def _f").replace("Twice", "2x")),
        (CODE.replace("def f", "def _f"), CODE.replace("def f(x: int", "def _f(x: float")),
        (CODE + 'def _g():\n    """Gone."""\n', CODE),
        ("def f():\n    n: int\n    n = 1\n    return n\n", "def f():\n    n = 1\n    return n\n"),
    ],
)
def test_what_changed_with_its_code_is_no_fault(before, after):
    assert lost(before, after) is None


def test_long_comments_and_docstrings_are_wrapped():
    after = (
        'def f():\n    """Give the one and only answer."""\n    return 42  # As all of us know\n'
    )
    assert wrapped("", after, Style(width=30)) == (
        'def f():\n    """Give the one and only\n    answer."""\n'
        "    # As all of us know\n    return 42\n"
    )


def test_a_comment_may_go_with_its_code():
    assert lost(CODE, CODE.replace("    z = open(x)  # Only for now.\n", "")) is None


def test_a_comment_may_become_a_helpers_docstring():
    helper = '\n\ndef _explain():\n    """Why, and how."""\n'
    assert lost(CODE, CODE.replace("    # Why.\n", "") + helper) is None


def test_a_hint_may_go_with_its_variable():
    other = "def g(y):\n    return y\n"
    assert (
        lost(f"def f():\n    y: int = 1\n    return y\n{other}", f"def f():\n    return 1\n{other}")
        is None
    )


@pytest.mark.parametrize(
    "trick",
    [
        "y = 1 if a else 2 if b else 3",
        "a and print(a)",
        "y = ('no', 'yes')[a > 1]",
        "y = 1; z = 2",
        "y = [c for a in x for b in a for c in b]",
        "def _helper_1():\n    pass",
    ],
)
def test_golf_loses_unless_it_was_there_before(trick):
    assert golf("y = 0\n", f"{trick}\n").startswith("code golf")
    assert golf(f"{trick}\n", f"{trick}\ny = 0\n") is None


def test_only_changed_lines_take_the_targets_layout_and_quotes():
    style, before = Style(width=30, quote="'"), "odd  =  ( 1,2 )\nx = 'a'\n"
    after = 'odd  =  ( 1,2 )\nx = function("a", "b", 1_000_000_000)\n'
    assert overlong(before, after, style)
    assert lay_out(before, after, style) == (
        "odd  =  ( 1,2 )\nx = function(\n    'a', 'b', 1_000_000_000\n)\n"
    )


def test_a_comment_between_brackets_is_no_line_of_code():
    assert code_lines('"""Doc."""\nx = (\n    # why\n\n    """a\nb""",\n)\n') == 4


def test_style_comes_from_the_targets_settings(tmp_path):
    (tmp_path / "tox.ini").write_text("[flake8]\nmax-line-length = 99\n")
    (tmp_path / "pyproject.toml").write_text("project.requires-python = '>=3.7.2'\n[tool.mypy]\n")
    style = read_style(tmp_path, "pkg/a.py", "if x:\n\ty = 'a'\n")
    assert style == Style(99, "\t", "'", (3, 7), frozenset({"mypy"}))


def test_rules_respect_the_oldest_python():
    (rule,) = (rule for rule in catalogue() if rule.name == "walrus")
    code = next(iter(rule.fires))
    assert ":=" in apply([rule], code, Style(python=(3, 8)))
    assert ":=" not in apply([rule], code, Style(python=(3, 7)))


@pytest.mark.parametrize(("hint", "fires"), [(": dict", True), ("", False)])
def test_a_fix_of_ruffs_that_needs_a_type_must_know_it(hint, fires):
    text = f"def f(row{hint}):\n    if 'a' in row:\n        x = row['a']\n"
    text += "    else:\n        x = 0\n    print(x)\n"
    steps = functools.partial(ruff.steps, ["SIM108"], Style())
    code, _ = take_steps(Excerpt.of(text, "f"), steps, lambda before, after: True)
    assert ("row.get(" in code) == fires


def test_a_mark_keeps_the_function_or_class_that_it_is_on():
    text = (
        "import os\n# ouroboros: keep\nclass A:\n    def a(self): ...\n"
        "class B:\n    def b(self):\n        pass  # ouroboros: keep\n    def c(self): ...\n"
    )
    assert open_functions(Unit(path="a.py"), text) == ["B.c"]


def test_a_bom_and_mixed_line_endings_survive():
    document = Document(b"\xef\xbb\xbfa = 1\r\nb = 2\nc = 3\r\n")
    assert document.encode("a = 0\nb = 2\nc = 3\n") == b"\xef\xbb\xbfa = 0\r\nb = 2\nc = 3\r\n"


@pytest.mark.parametrize(
    ("code", "earlier", "refused"), [("UP045", 3, False), ("UP045", 2, True), ("B006", 9, True)]
)
def test_new_code_may_follow_a_files_habit_of_spelling_but_not_its_bugs(code, earlier, refused):
    before = [(code, "as ever")] * earlier
    assert bool(new_finding("ruff", before, [*before, (code, "once more")])) == refused


@pytest.mark.parametrize(
    ("encoding", "spelling"), [("cp932", b"\xfa\x54"), ("big5", b"\xa2\xcc"), ("utf-7", b"+AEE-")]
)
def test_a_second_spelling_of_a_character_survives(encoding, spelling):
    assert spelling.decode(encoding).encode(encoding) != spelling
    head, note = f"# coding: {encoding}\n".encode(), b"# %b\n" % spelling
    document = Document(head + note + b"a = 1\nb = 2\nc = 3\n")
    assert document.encode(document.text.replace("2\nc", "0\nc")).startswith(head + note)
    first, comment, *rest = document.text.splitlines(keepends=True)
    assert document.encode("".join((first, *rest, comment))).endswith(note)
