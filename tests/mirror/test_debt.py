import pytest

from mirror.linker import describe
from mirror.snapshot import of_version, of_working_tree

CHECKS = """
def {name}(order, limit):
    total = order.price * order.count
    if total > limit:
        raise ValueError(total)
    if order.count < {least}:
        raise ValueError(order.count)
    order.mark(total)
    order.save()
    return order.{name}
"""
DEAD = "def _old_total(order):\n    return order.price\n"
METHOD = "class Till({base}):\n    def _on_sale(self):\n        return 1\n"


def told(spec):
    return {(d.kind, *(str(place.unit) for place in d.places)) for d in spec.debt}


def test_repeats_are_found_within_and_across_files(spec_of):
    buy, sell, lend = (CHECKS.format(name=name, least=1) for name in ("buy", "sell", "lend"))
    spec = spec_of({"a.py": buy + sell, "b.py": lend})
    (debt,) = spec.debt
    assert told(spec) == {("repeated", "a.py::buy", "a.py::sell", "b.py::lend")}
    assert (debt.places[0].lines, debt.saving) == ((2, 8), 9)


def test_other_literals_make_a_near_repeat_and_other_operators_none(spec_of):
    buy, sell = CHECKS.format(name="buy", least=1), CHECKS.format(name="sell", least=2)
    assert told(spec_of({"a.py": buy + sell})) == {("nearly repeated", "a.py::buy", "a.py::sell")}
    assert not spec_of({"a.py": buy + sell.replace("<", "<=")}).debt


def test_unused_functions_methods_classes_and_constants(spec_of):
    code = f"_RATES = {{1: 2}}\nclass _Draft:\n    size = 1\n{DEAD}{METHOD.format(base='')}"
    names = ("_RATES", "_Draft", "_old_total", "Till._on_sale")
    assert told(spec_of({"a.py": code})) == {("unused", f"a.py::{name}") for name in names}


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": DEAD, "b.py": "import a\na._old_total"},
        {"a.py": DEAD, "b.py": "HOOK = 'a:_old_total'"},
        {"a.py": DEAD, "page.html": "{{ _old_total(order) }}"},
        {"a.py": DEAD, "setup.cfg": "[options.entry_points]\nx = a:_old_total"},
        {"a.py": DEAD, "scripts/fix.py": "from a import _old_total"},
        {"a.py": DEAD, "a.pyi": DEAD},
        {"a.py": f"{DEAD}def run(name):\n    return globals()[name]"},
        {"a.py": DEAD, "b.py": "import a\ndef run(name):\n    return getattr(a, name)"},
        {"a.py": DEAD, "b.py": "import a\ndef run(name):\n    return vars(a)[name]"},
        {"a.py": DEAD, "b.py": "def name(kind):\n    return f'_{kind}_total'"},
        {"a.py": DEAD, "b.py": "def name(kind):\n    return '_old_' + kind"},
        {"a.py": f"import atexit\n@atexit.register\n{DEAD}"},
        {"a.py": f"# Kept for compatibility.\n{DEAD}"},
        {"a.py": "import atexit\n_HANDLE = atexit.register(print)"},
        {"a.py": "def total(): pass\n_total = total"},
        {"a.py": f"import cmd\n{METHOD.format(base='cmd.Cmd')}"},
        {"a.py": METHOD.format(base=""), "b.py": "import a, cmd\nclass B(a.Till, cmd.Cmd): pass"},
        {"a.py": METHOD.format(base="") + "    def do(self, n):\n        getattr(self, n)()"},
        {"a.py": METHOD.format(base=""), "b.py": "def do(o, n):\n    getattr(o, '_%s' % n)()"},
        {"a.py": "class A:\n    def __tax(self): pass", "b.py": "import a\na.A()._A__tax()"},
        {"a.py": "class A:\n    def _asdict(self): pass\n    def _repr_html_(self): pass"},
        {"a.py": "class A:\n    def __init_subclass__(cls): pass\nclass _Plugin(A): pass"},
        {"a.py": "class A: pass\nclass _Plugin(A): pass\nALL = A.__subclasses__()"},
    ],
)
def test_what_may_be_used_is_not_called_unused(spec_of, files):
    assert not spec_of(files).debt


def test_a_name_in_the_tests_alone_is_told_apart_in_a_checkout_and_in_a_commit(make_project):
    project = make_project(
        {
            "a.py": f"{DEAD}_UNIT = 1\n_SHOWN = 2",
            "test_a.py": "def test_it(): '_old_total'",
            "é.txt": "_SHOWN",
            "SPEC.md": "_UNIT",
        }
    )
    target, version = project.open()
    for snapshot in (of_working_tree(project.path), of_version(target.clone, version)):
        expected = {("named only by tests", "a.py::_old_total"), ("unused", "a.py::_UNIT")}
        assert told(describe(snapshot)) == expected


def test_an_unused_parameter_unless_the_function_is_handed_on(spec_of):
    code = "def _tax(price, rate):\n    return price\n"
    (debt,) = spec_of({"a.py": f"{code}_tax(1, 2)"}).debt
    assert (debt.kind, debt.detail) == ("unused parameter", "rate")
    assert not spec_of({"a.py": f"{code}map(_tax, [], [])"}).debt


def test_a_module_with_two_jobs(spec_of):
    body = "".join(f"    x{n}.a{n} = 1\n" for n in range(110))
    code = f"def parse():\n{body}def draw():\n{body.replace('.a', '.b')}"
    (debt,) = spec_of({"a.py": code}).debt
    assert (debt.kind, debt.detail) == ("several jobs", "draw; parse")
    assert not spec_of({"a.py": f"{code}    parse()\n"}).debt
