"""Changes as people commit them: moves and classes, with their tests and their changelog."""

import pytest

from ouroboros.records import Verdict

AS_VERIFY = {"by_convention": True}
PARSE = "def parse(text: str):\n    return [int(part) for part in text.split()]\n"
TOTAL = "def total(text: str):\n    return sum(parse(text))\n"
TEST = "import shop\ndef test_total():\n    assert shop.total('1 2') == 3\n"


def moved(judged, head="", parse=PARSE, rest=TOTAL, tests=TEST, **more):
    after = {
        "shop/__init__.py": f"from shop._reader import parse\n{rest}",
        "shop/_reader.py": head + parse,
        **more,
    }
    return judged({"shop/__init__.py": head + parse + rest}, after, tests, AS_VERIFY)


def test_a_move_is_proved_and_its_changelog_passes(judged):
    judgement = moved(judged, **{"CHANGELOG.md": "Split the reader off.\n"})
    assert judgement.verdict is Verdict.PRESERVED and judgement.proof, judgement
    assert {each.code for each in judgement.functions} == {"moved", "paperwork"}
    assert "It moved to shop/_reader.py" in judgement.functions[0].reason


def test_a_move_that_renames_a_logger_is_caught(judged):
    head = "import logging\n_log = logging.getLogger(__name__)\n"
    judgement = moved(judged, head, PARSE.replace("    return", "    _log.info(text)\n    return"))
    assert judgement.verdict is Verdict.DIVERGED
    examples = (each.counterexample for each in judgement.functions)
    assert any(each and "shop._reader" in each.challenger for each in examples)


def test_a_setting_that_stays_behind_is_not_passed(judged):
    parse = PARSE.replace("int(part)", "int(part, _base)")
    setter = "def use_hex():\n    global _base\n    _base = 16\n"
    judgement = moved(judged, "_base = 10\n", parse, TOTAL + setter)
    assert judgement.verdict in (Verdict.DIVERGED, Verdict.UNPROVEN), judgement


def test_an_option_that_moves_is_doubted_and_listed_though_all_leaves_it_out(judged):
    parse = PARSE.replace("int(part)", "int(part, bases[0])")
    after = {
        "shop/__init__.py": f"from shop._reader import bases, parse\n__all__ = ['total']\n{TOTAL}",
        "shop/_reader.py": f"bases = [10]\n{parse}",
    }
    before = {"shop/__init__.py": f"__all__ = ['total']\nbases = [10]\n{parse}{TOTAL}"}
    judgement = judged(before, after, TEST, AS_VERIFY)
    assert judgement.verdict in (Verdict.DIVERGED, Verdict.UNPROVEN), judgement
    assert "shop.bases" in judgement.internal


def test_the_tests_follow_a_private_name(judged):
    private = (PARSE + TOTAL).replace("parse", "_parse")
    tests = f"{TEST}from shop import _parse\ndef test_parse():\n    assert _parse('4') == [4]"
    after = {"shop/__init__.py": private.replace("_parse", "_numbers")}
    judgement = judged({"shop/__init__.py": private}, after, tests, AS_VERIFY)
    assert (judgement.verdict, judgement.tests.passed) == (Verdict.PRESERVED, 2), judgement


@pytest.mark.parametrize(
    ("exported", "verdict"), [("total", "preserved"), ("total', 'parse", "diverged")]
)
def test_only_an_internal_name_may_go(judged, exported, verdict):
    head = f"__all__ = ['{exported}']\n"
    after = {"shop/__init__.py": head + (PARSE + TOTAL).replace("parse", "numbers")}
    judgement = judged({"shop/__init__.py": head + PARSE + TOTAL}, after, TEST, AS_VERIFY)
    assert judgement.verdict == verdict, judgement


def test_a_base_class_may_be_extracted(judged):
    method = "    def area(self):\n        return self.side * self.side\n"
    square = "    def __init__(self, side: int):\n        self.side = side\n"
    judgement = judged(
        f"class Tile:\n{square}{method}",
        f"class _Shape:\n{method}class Tile(_Shape):\n{square}",
        "from subject import Tile\ndef test_area():\n    assert Tile(3).area() == 9",
        AS_VERIFY,
    )
    assert judgement.verdict is Verdict.PRESERVED, judgement


@pytest.mark.parametrize(("options", "verdict"), [("", "diverged"), ("eq=False, ", "preserved")])
def test_a_dataclass_must_keep_equality_and_hashing(judged, options, verdict):
    judgement = judged(
        "class Seat:\n    def __init__(self, row: int):\n        self.row = row\n",
        f"from dataclasses import dataclass\n@dataclass({options}repr=False)\n"
        "class Seat:\n    row: int\n",
        "from subject import Seat\ndef test_row():\n    assert Seat(3).row == 3",
        AS_VERIFY,
    )
    assert judgement.verdict == verdict, judgement


def test_a_value_from_the_clock_at_import_is_no_difference(judged):
    source = "import time\nSTARTED = time.time()\ndef age(now: float):\n    return {}\n"
    judgement = judged(
        source.format("max(now - STARTED, 0.0)"),
        source.format("max(-STARTED + now, 0.0)"),
        "from subject import age\ndef test_age():\n    assert age(1e10) > age(0.0)",
    )
    assert judgement.verdict is Verdict.PRESERVED, judgement


def test_an_order_that_comes_from_addresses_is_no_difference(judged):
    source = (
        "class Peg:\n    def __init__(self, n):\n        self.n = n\ndef pegs(ns: list[int]):\n"
    )
    judgement = judged(
        f"{source}    return [peg.n for peg in set(map(Peg, ns))]",
        f"{source}    return [peg.n for peg in {{Peg(n) for n in ns}}]",
        "from subject import pegs\ndef test_pegs():\n    assert sorted(pegs([2, 1])) == [1, 2]",
    )
    assert judgement.verdict is not Verdict.DIVERGED, judgement


def test_a_file_that_names_its_own_folder_is_no_difference(judged):
    source = "import os\ndef note(f, n: int):\n    f.write_text(os.path.relpath(f, '/usr') + {})"
    judgement = judged(
        source.format("str(n + 1)"),
        source.format("str(1 + n)"),
        "from subject import note\ndef test_note(tmp_path):\n    note(tmp_path / 'f', 1)\n"
        "    assert (tmp_path / 'f').read_text().endswith('2')",
    )
    assert judgement.verdict is Verdict.PRESERVED, judgement


def test_an_internal_registry_is_no_contract(judged):
    steps = (
        "STEPS = []\ndef step(function):\n    STEPS.append(function)\n    return function\n"
        "@step\ndef double({0}: int):\n    return 2 * {0}\n"
    )
    run = "from shop._steps import STEPS\ndef total(n: int):\n    return STEPS[0](n)"
    judgement = judged(
        {"shop/__init__.py": "", "shop/run.py": run, "shop/_steps.py": steps.format("n")},
        {"shop/_steps.py": steps.format("number")},
        "from shop.run import total\ndef test_total():\n    assert total(2) == 4",
        AS_VERIFY,
    )
    assert judgement.verdict is not Verdict.DIVERGED, judgement


def test_a_new_modules_imports_concern_nobody_else(judged):
    tidy = "def tidy(text):\n    return text.strip()\n"
    head = "import shop\nfrom shop._text import tidy\n"
    parse = PARSE.replace("text.split()", "tidy(text).split()")
    rest = f"{TOTAL}def untested(text):\n    return tidy(text), shop\n"
    before = {"shop/__init__.py": head + parse + rest, "shop/_text.py": tidy}
    after = {
        "shop/__init__.py": f"{head}from shop._reader import parse\n{rest}",
        "shop/_reader.py": f"from shop._text import tidy\n{parse}",
    }
    judgement = judged(before, after, TEST, AS_VERIFY)
    assert [(each.name, each.code) for each in judgement.functions] == [("shop.parse", "moved")]


def test_a_new_field_concerns_no_reader_of_that_name(judged):
    rest = "def untested(other):\n    return other.start\n"
    before = "class Span:\n    def __init__(self, start: int):\n        self.start = start\n"
    after = "from dataclasses import dataclass\n@dataclass(eq=False, repr=False)\n"
    after += "class Span:\n    start: int\n"
    test = "from subject import *\ndef test_it():\n    assert Span(1).start == 1"
    judgement = judged(before + rest, after + rest, test, AS_VERIFY)
    assert judgement.verdict is Verdict.PRESERVED, judgement


def test_an_import_goes_with_the_dead_function_that_used_it(judged):
    dead = "import inspect\ndef _home(value):\n    return inspect.getmodule(value)\n"
    before, after = ({"shop/__init__.py": head + PARSE + TOTAL} for head in (dead, ""))
    assert judged(before, after, TEST, AS_VERIFY).verdict is Verdict.PRESERVED


@pytest.mark.parametrize(("field", "is_sound"), [("n:02X", True), ("n % 2:02X", False)])
def test_a_function_that_only_builds_a_table_is_judged_by_that_table(judged, field, is_sound):
    rest = "def code(n: int):\n    return _CODES[n % 3]\n"
    before = f"_CODES = ['%02X' % n for n in range(3)]\n{rest}"
    after = "def _table(size):\n    return [f'{FIELD}' for n in range(size)]\n_CODES = _table(3)\n"
    test = "from subject import code\ndef test_it():\n    assert code(1) == '01'"
    judgement = judged(before, after.replace("FIELD", field) + rest, test)
    assert judgement.verdict is (Verdict.PRESERVED if is_sound else Verdict.DIVERGED), judgement
    assert bool(judgement.functions) != is_sound


def test_a_mixin_without_slots_opens_the_instances(judged):
    method = "    def size(self):\n        return 1\n"
    before = f"class Part:\n    __slots__ = ()\n{method}"
    after = f"class _Sized:\n{method}class Part(_Sized):\n    __slots__ = ()\n"
    test = "from subject import Part\ndef test_it():\n    assert Part().size() == 1"
    judgement = judged(before, after, test)
    assert judgement.verdict is Verdict.DIVERGED and "take any attribute" in judgement.reason


@pytest.mark.parametrize("is_inherited", [True, False])
def test_a_new_member_may_hide_what_getattr_forwarded(judged, is_inherited):
    close = "    def close(self):\n        return None\n"
    body = (
        "    def __init__(self, inner):\n        self.inner = inner\n"
        "    def __getattr__(self, name):\n        return getattr(self.inner, name)\n"
    )
    after = (
        f"class _Base:\n{close}class Proxy(_Base):\n" if is_inherited else f"class Proxy:\n{close}"
    )
    test = "from subject import Proxy\ndef test_it():\n    assert Proxy('a').upper() == 'A'"
    judgement = judged(f"class Proxy:\n{body}", after + body, test)
    assert any("__getattr__" in each.reason for each in judgement.functions), judgement


def test_a_new_module_or_helper_is_not_blamed_on_code_that_cannot_reach_it(judged):
    others = (
        "import warnings\ndef usage():\n    warnings.warn('old')\n    return __doc__\n"
        "class Options:\n    def get(self, name):\n        return getattr(self, name)\n"
    )
    total = "    def total(self, text: str):\n        return sum(map(int, {}))\n"
    after = {
        "shop/__init__.py": others
        + total.format("self._words(text)")
        + "    def _words(self, text):\n        return text.split()\n",
        "shop/_notes.py": '"""Notes."""\ndef warn(text: str):\n    return text.upper()\n',
    }
    test = "import shop\ndef test_it():\n    assert shop.Options().total('1 2') == 3"
    judgement = judged({"shop/__init__.py": others + total.format("text.split()")}, after, test)
    found = {each.name: each.verdict for each in judgement.functions}
    assert found.keys() == {"shop.Options.total", "shop.Options._words", "shop._notes.warn"}
    assert found["shop.Options._words"] is Verdict.PRESERVED, judgement


def test_a_property_in_the_place_of_a_declared_attribute_is_a_new_function(judged):
    before = "class _Box:\n    size: int\n    def __init__(self):\n        self.size = 1\n"
    after = before.replace(" size", " _size").replace(".size", "._size")
    after += "    @property\n    def size(self):\n        return self._size\n"
    use = "def size():\n    return _Box().size\n"
    test = "import subject\ndef test_it():\n    assert subject.size() == 1"
    judgement = judged(before + use, after + use, test)
    assert "subject._Box.size" in {each.name for each in judgement.functions}


def test_a_proof_is_not_blamed_for_the_slip_beside_it(judged):
    before = (
        "def _sign(n):\n    if n < 0:\n        return -1\n    else:\n        return 1\n"
        "def scaled(n: int):\n    return _sign(n) * (n // 2)\n"
    )
    after = before.replace("else:\n        ", "").replace("(n // 2)", "int(n / 2)")
    test = "import subject\ndef test_it():\n    assert subject.scaled(4) == subject.scaled(-4)"
    codes = {
        each.name: each.code for each in judged(before, after, test, {"thorough": True}).functions
    }
    assert codes["subject.scaled"] == "differs" and "prover-fault" not in codes.values()


SIZE = "def size(items):\n    return len(items)\n"
SIZE_TEST = "import subject\ndef test_it():\n    assert subject.size([1]) == 1"
UNUSED = (
    "import threading\n"
    "def _ping(n):\n    return _pong(n - 1)\n"
    "def _pong(n):\n    return _ping(n) if n else _Worker()\n"
    "class _Worker(threading.Thread):\n    def run(self):\n        print(_ping(1))\n"
)


def test_private_code_that_only_uses_itself_may_go(judged):
    assert judged(SIZE + UNUSED, SIZE, SIZE_TEST).verdict is Verdict.PRESERVED


def test_private_code_that_something_may_reach_may_not(judged):
    user = "def run(name):\n    return globals()[f'_{name}'](1)\n"
    judgement = judged(SIZE + user + UNUSED, SIZE + user, SIZE_TEST)
    assert judgement.verdict is not Verdict.PRESERVED


UNTESTED = """def wrap(f):
    def inner(n{}):
        total{} = f(n)
        return total
    return inner
"""


def test_hints_may_come_to_code_that_no_test_enters(judged):
    head = (
        "from __future__ import annotations\nimport typing as t\n"
        "if t.TYPE_CHECKING:\n    from decimal import Decimal\n"
        "    class _Sized(t.Protocol):\n        def __len__(self): ...\n"
        "@t.overload\ndef size(items: str) -> int: ...\n@t.overload\ndef size(items: _Sized): ...\n"
    )
    after = head + SIZE + UNTESTED.format(": Decimal", ": int")
    judgement = judged(SIZE + UNTESTED.format("", ""), after, SIZE_TEST)
    assert judgement.verdict is Verdict.PRESERVED, judgement


def test_a_hint_that_fails_when_its_function_is_made_is_not_passed(judged):
    head = "import typing as t\nif t.TYPE_CHECKING:\n    from decimal import Decimal\n"
    after = head + SIZE + UNTESTED.format(": Decimal", "")
    assert judged(SIZE + UNTESTED.format("", ""), after, SIZE_TEST).verdict is not Verdict.PRESERVED


@pytest.mark.parametrize(
    ("taker", "verdict"),
    [("_TABLE.append", Verdict.PRESERVED), ("pytest.fixture", Verdict.UNPROVEN)],
)
def test_a_hint_matters_if_a_library_is_handed_its_function(judged, taker, verdict):
    form = (
        f"import pytest\n_TABLE = []\n{SIZE}def _twice(n{{}}):\n    return 2 * n\n{taker}(_twice)\n"
    )
    assert judged(form.format(": int"), form.format(": str"), SIZE_TEST).verdict is verdict


def test_a_field_that_becomes_a_class_variable_is_not_passed(judged):
    form = "import dataclasses, typing\n@dataclasses.dataclass\nclass _Box:\n    n: {} = 1\n"
    before, after = (SIZE + form.format(each) for each in ("int", "typing.ClassVar[int]"))
    assert judged(before, after, SIZE_TEST).verdict is not Verdict.PRESERVED


@pytest.mark.parametrize(
    ("module", "name", "verdict"), [("posixpath", "basename", True), ("sys", "stdout", False)]
)
def test_an_import_may_be_spelt_in_another_way_unless_it_is_rebound(judged, module, name, verdict):
    body = f"{SIZE}def _show(x):\n    return str({{}}) + x\ndef show(x):\n    return _show(x)\n"
    before = f"import {module}\n" + body.format(f"{module}.{name}")
    after = f"from {module} import {name}\n" + body.format(name)
    assert (judged(before, after, SIZE_TEST).verdict is Verdict.PRESERVED) is verdict


def test_an_import_for_type_checkers_is_no_other_spelling(judged):
    body = SIZE + "def _show(x):\n    return {}(x)\ndef show(x):\n    return _show(x)\n"
    head = "import typing\nif typing.TYPE_CHECKING:\n    from posixpath import basename\n"
    before = "import posixpath\n" + body.format("posixpath.basename")
    assert judged(before, head + body.format("basename"), SIZE_TEST).verdict != "preserved"


def test_a_function_is_proved_beside_other_edits(judged):
    before = "def sign(n):\n    if n < 0:\n        return -1\n    else:\n        return 1\n"
    after = before.replace("(n):", '(n: Any):\n    "Its sign."').replace("else:\n        ", "")
    after = f"from typing import Any\n{after}"
    judgement = judged(before + SIZE, after + SIZE, SIZE_TEST)
    assert judgement.verdict is Verdict.PRESERVED and judgement.proof, judgement


ELSEWHERE = "{}import winreg\nKEY = {}\ndef read(name{}):\n    return winreg.Query(KEY, name)\n"
LAZY = "from __future__ import annotations\nfrom typing import Any\n"


@pytest.mark.parametrize(
    ("parts", "is_preserved"),
    [((LAZY, 1, ": Any"), True), (("", 1, ": Any"), False), ((LAZY, 2, ""), False)],
)
def test_a_module_for_another_system_may_gain_lazy_hints(judged, parts, is_preserved):
    before = {"subject.py": SIZE, "registry.py": ELSEWHERE.format("", 1, "")}
    judgement = judged(before, {"registry.py": ELSEWHERE.format(*parts)}, SIZE_TEST)
    assert (judgement.verdict is Verdict.PRESERVED) is is_preserved, judgement


@pytest.mark.parametrize(("bases", "verdict"), [((0, 1), "preserved"), ((1, 0), "unproven")])
def test_a_class_may_become_generic_and_not_cease_to_be(judged, bases, verdict):
    form = "from typing import Generic, TypeVar\nT = TypeVar('T')\nclass Box{}:\n    pass\n" + SIZE
    before, after = (form.format("(Generic[T])" * each) for each in bases)
    assert judged(before, after, SIZE_TEST).verdict == verdict


def test_a_command_may_use_the_bytes_of_its_streams(judged):
    form = "import sys\ndef echo(n: int):\n    sys.stdout.buffer.write({}.read() + b'%d' % {})\n"
    test = "import io, subject\ndef test_it(monkeypatch):\n"
    test += (
        "    monkeypatch.setattr('sys.stdin', io.TextIOWrapper(io.BytesIO()))\n    subject.echo(1)"
    )
    before = form.format("getattr(sys.stdin, 'buffer', sys.stdin)", "n")
    judgement = judged(before, form.format("sys.stdin.buffer", "abs(n)"), test)
    example = judgement.functions[0].counterexample
    assert "-" in example.incumbent and "Error" not in example.challenger


CHOICE = "import sys\nif sys.version_info < (3, {}):\n    import pickle as codec\n"
CHOICE += "else:\n    import json as codec\n"


@pytest.mark.parametrize(("minor", "is_preserved"), [(10, True), (9, False)])
def test_a_choice_of_imports_may_move(judged, minor, is_preserved):
    rest = SIZE + "def dump(n: int):\n    return codec.dumps(n)\n"
    after = {
        "subject/__init__.py": f"from subject._compat import codec\n{rest}",
        "subject/_compat.py": CHOICE.format(minor),
    }
    judgement = judged({"subject/__init__.py": CHOICE.format(10) + rest}, after, SIZE_TEST)
    assert (judgement.verdict is Verdict.PRESERVED) is is_preserved, judgement


def test_an_option_that_gets_its_name_is_no_sure_breach(judged):
    before = SIZE + "def tag(**options):\n    return options.pop('bold', False), options\n"
    after = SIZE + "def tag(*, bold=False, **options):\n    return bold, options\n"
    assert judged(before, after, SIZE_TEST).verdict is not Verdict.DIVERGED


READER = """class Reader:
    def __init__(self, lines):
        self._lines = (line.strip() for line in enumerate_lines(lines))
    def read(self):
{}
def enumerate_lines(lines):
    for number, line in enumerate(lines):
        yield f"{{number}} {{line}}"
"""
READ = "        line = next(self._lines)\n        return line.upper()"


@pytest.mark.parametrize(
    ("body", "is_preserved"),
    [
        ("        return str.upper(next(self._lines))", True),
        (READ.replace("return", "next(self._lines, None)\n        return"), False),
    ],
)
def test_an_iterator_in_an_attribute_is_compared_by_where_it_stands(judged, body, is_preserved):
    test = "import subject\ndef test_it():\n    assert subject.Reader(['a', 'b']).read() == '0 A'"
    judgement = judged(READER.format(READ), READER.format(body), test)
    codes = {each.code for each in judgement.functions}
    assert codes.isdisjoint({"call-uncompared", "uncompared", "differs"}) is is_preserved, judgement


@pytest.mark.parametrize(
    ("names", "verdict"), [("'size', 'LIMIT'", "preserved"), ("'size'", "diverged")]
)
def test_a_first_list_of_exports_must_leave_out_nothing_public(judged, names, verdict):
    before = f"import os\nLIMIT = 3\n{SIZE}"
    assert judged(before, f"{before}__all__ = [{names}]\n", SIZE_TEST).verdict == verdict


@pytest.mark.parametrize(
    ("call", "is_proved"), [("_twice(n)", True), ("_twice(**{'x': n})", False)]
)
def test_a_private_parameter_may_be_renamed_if_no_call_names_it(judged, call, is_proved):
    form = SIZE + "def _twice({0}):\n    return 2 * {0}\ndef twice(n: int):\n    return {1}\n"
    judgement = judged(form.format("x", call), form.format("number", call), SIZE_TEST)
    assert (judgement.verdict is Verdict.PRESERVED) is is_proved, judgement


@pytest.mark.parametrize(("factor", "verdict"), [(2, "preserved"), (3, "diverged")])
def test_a_private_base_may_be_folded_into_its_heir(judged, factor, verdict):
    method = "    def twice(self, n: int):\n        return n * {}\n"
    before = f"class _Base:\n{method.format(2)}class Tile(_Base):\n    pass\n"
    test = "import subject\ndef test_it():\n    assert subject.Tile().twice(0) == 0"
    assert judged(before, f"class Tile:\n{method.format(factor)}", test).verdict == verdict


def test_a_script_of_the_manual_is_no_user_of_a_private_name(judged):
    form = SIZE + "def {0}(n):\n    return 2 * n\ndef twice(n: int):\n    return {0}(n)\n"
    before = {"subject.py": form.format("_twice"), "docs/conf.py": "hidden = ['_twice']\n"}
    assert judged(before, form.format("_double"), SIZE_TEST).verdict is Verdict.PRESERVED


def test_an_enums_member_is_no_value_of_any_kind(judged):
    form = "import enum\nclass Quote(enum.Enum):\n    A = 1\n    B = 2\n    C = 3\n"
    form += "    def is_plain(self):\n        return self in {}\n"
    test = "from subject import Quote\ndef test_it():\n"
    test += "    assert [each.is_plain() for each in Quote] == [True, True, False]"
    before, after = (form.format(each) for each in ("(Quote.A, Quote.B)", "{Quote.A, Quote.B}"))
    assert judged(before, after, test).verdict is Verdict.PRESERVED


SIDED = "    def __init__(self, side: int):\n        self.side = side\n"


@pytest.mark.parametrize(
    ("rest", "is_preserved"),
    [("", True), ("def is_shape(thing):\n    return isinstance(thing, _Shape)\n", False)],
)
def test_a_class_may_gain_a_private_base_that_nothing_tests_for(judged, rest, is_preserved):
    head = f"class _Shape:\n{SIDED}{rest}"
    test = "import subject\ndef test_it():\n    assert subject.Tile(2).side == 2"
    judgement = judged(
        f"{head}class Tile:\n{SIDED}", f"{head}class Tile(_Shape):\n    pass\n", test
    )
    assert (judgement.verdict is Verdict.PRESERVED) is is_preserved, judgement


@pytest.mark.parametrize(("at", "is_preserved"), [(1, True), (0, False)])
def test_only_a_modules_first_text_is_its_docstring(judged, at, is_preserved):
    parts = [SIZE + "def usage():\n    return __doc__\n_LIMIT = 3\n"]
    before = "".join(parts)
    parts.insert(at, '"The most that fit."\n')
    assert (judged(before, "".join(parts), SIZE_TEST).verdict is Verdict.PRESERVED) is is_preserved


def test_a_module_with_a_chain_of_aliases_may_move(judged):
    old = "from typing import Any\nKey = Value = Any\ndef first(a: Key):\n    return a[0]\n"
    form = "from shop import {0}\n" + TOTAL.replace("sum(parse(text))", "{0}.first([len(text)])")
    before = {"shop/__init__.py": form.format("_old"), "shop/_old.py": old}
    after = {"shop/__init__.py": form.format("_new"), "shop/_old.py": None, "shop/_new.py": old}
    assert judged(before, after, TEST, AS_VERIFY).verdict is Verdict.PRESERVED


def test_an_imported_internal_function_may_lose_a_default(judged):
    user = "from shop._reader import parse\n" + TOTAL.replace("parse(text)", "parse(text, 10)")
    form = PARSE.replace("str)", "str, base{})").replace("(part)", "(part, base)")
    before = {"shop/__init__.py": "from shop.sums import total\n", "shop/sums.py": user}
    before["shop/_reader.py"] = form.format("=10")
    judgement = judged(before, {"shop/_reader.py": form.format("")}, TEST, AS_VERIFY)
    assert judgement.verdict is Verdict.PRESERVED, judgement


@pytest.mark.parametrize(("path", "is_preserved"), [("subject.py", True), ("__main__.py", False)])
def test_a_project_may_be_run_as_a_folder(judged, path, is_preserved):
    form = SIZE + "def sign(n):\n    if n < 0:\n        return -1\n{}"
    before = dict.fromkeys(("subject.py", "__main__.py"), form.format("    return 1\n"))
    after = form.format(f"    else:\n        return {int(is_preserved)}\n")
    assert (judged(before, {path: after}, SIZE_TEST).verdict is Verdict.PRESERVED) is is_preserved


def test_an_error_that_leaves_its_public_base_is_caught(judged):
    form = SIZE + "class ParseError(ValueError):\n    pass\n{}class ArityError({}):\n    pass\n"
    after = form.format("class _CallError(ValueError):\n    pass\n", "_CallError")
    judgement = judged(form.format("", "ParseError"), after, SIZE_TEST)
    (example,) = (each.counterexample for each in judgement.functions if each.code == "contract")
    assert example.aspect == "whether it is a `ParseError`" and example.test


def test_a_list_that_callers_may_replace_is_doubted_when_it_moves(judged):
    parse = PARSE.replace("text.split()", "text.split(separators[0])")
    after = {
        "shop/__init__.py": f"from shop.reader import parse, separators\n{TOTAL}",
        "shop/reader.py": (head := "separators = [' ']\n") + parse,
    }
    judgement = judged({"shop/__init__.py": head + parse + TOTAL}, after, TEST, AS_VERIFY)
    assert judgement.verdict in (Verdict.DIVERGED, Verdict.UNPROVEN), judgement


def test_a_new_base_may_bring_no_member_that_code_asks_for(judged):
    rest = SIZE + "def finish(thing):\n    return hasattr(thing, 'close')\n"
    close = "    def close(self):\n        return 1\n"
    before = f"{rest}class File:\n{close}class Store:\n    pass\n"
    after = (
        f"{rest}class _Base:\n{close}class File(_Base):\n    pass\nclass Store(_Base):\n    pass\n"
    )
    assert "class-changed" in {each.code for each in judged(before, after, SIZE_TEST).functions}


def test_a_move_must_take_the_import_of_a_submodule_along(judged):
    parse = "def parse(text: str):\n    return [*map(int, urllib.parse.unquote(text).split())]\n"
    after = {
        "shop/__init__.py": f"from shop._reader import parse\n{TOTAL}",
        "shop/_reader.py": f"import urllib\n{parse}",
    }
    before = {"shop/__init__.py": f"import urllib.parse\n{parse}{TOTAL}"}
    assert "nothing loads `urllib.parse" in judged(before, after, TEST, AS_VERIFY).reason


@pytest.mark.parametrize(
    ("form", "module"),
    [
        ("from .{} import *\n", "def kind(name):\n    return {!r}\n"),
        ("from . import {}\n", "import mimetypes\nmimetypes.add_type('text/{}', '.rep')\n"),
    ],
)
def test_imports_whose_order_decides_are_not_sorted(judged, form, module):
    def package(order):
        return {"shop/__init__.py": "".join(map(form.format, order)) + PARSE + TOTAL}

    modules = {f"shop/{name}.py": module.format(name) for name in "ab"}
    judgement = judged(modules | package("ba"), package("ab"), TEST, AS_VERIFY)
    assert judgement.verdict is Verdict.UNPROVEN, judgement


def test_methods_that_are_listed_are_not_reordered(judged):
    a, b = (f"    def check_{name}(self):\n        return {name!r}\n" for name in "ab")
    first = "def first():\n    return [n for n in vars(Rules) if n.startswith('check_')][0]\n"
    before, after = (f"class Rules:\n{body}{first}{SIZE}" for body in (a + b, b + a))
    assert "lists names" in judged(before, after, SIZE_TEST).reason


@pytest.mark.parametrize(
    ("more", "verdict"),
    [("", "unproven"), ("    assert render('a', fill='.') == 'a.'\n", "broken")],
)
def test_a_private_parameter_keeps_its_name_if_callers_can_pass_it(judged, more, verdict):
    form = "def _render(text, {0}=' '):\n    return text.ljust(2, {0})\n"
    form += "def render(text: str, **options):\n    return _render(text, **options)\n"
    test = f"from subject import *\ndef test_render():\n    assert render('a') == 'a '\n{more}"
    judgement = judged(form.format("fill"), form.format("pad"), test, AS_VERIFY)
    assert judgement.verdict == verdict, judgement


def test_an_unused_import_may_go_although_its_line_is_excused_for_something_else(judged):
    line = "from shop import parse, total  # noqa: E402\ndef main():\n    return total('1')\n"
    before = {"shop/__init__.py": PARSE + TOTAL, "shop/cli.py": line}
    judgement = judged(before, {"shop/cli.py": line.replace("parse, ", "")}, TEST, AS_VERIFY)
    assert judgement.verdict is Verdict.PRESERVED, judgement
