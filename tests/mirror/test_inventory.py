import ast
from pathlib import Path

import pytest

from mirror import survey
from mirror.promises import raised
from ouroboros import metrics
from ouroboros.records import Unit
from ouroboros.records.spec import Spec
from ouroboros.syntax import source
from ouroboros.target.parity import measure_baseline

SHOP = {
    "shop/__init__.py": "",
    "shop/prices.py": """
        def total(prices, discount=0):
            result = 0
            for price in prices:
                if price > 0:
                    result += price
            return round_price(result - discount)

        def round_price(price):
            return round(price, 2)

        def refund(price):
            return price if price > 0 else 0
    """,
    "tests/test_prices.py": """
        from shop.prices import total
        def test_total():
            assert total([1, 2], 0.5) == 2.5
    """,
}


def test_signatures_exceptions_and_invariants(functions_of):
    code = '''
        async def f(a, /, b: int = 2, *rest, c=None, **more) -> str:
            """Does it. At length."""
            assert a > 0
            if b is None:
                raise errors.Missing("b")
            a = a + 1
            if a > 9:
                raise OverflowError
            try:
                raise KeyError(a)
            except KeyError:
                pass
            except OSError:
                raise
            raise c
    '''
    function = functions_of({"m.py": code})["f"]
    assert function.signature == "(a, /, b: int = 2, *rest, c=None, **more) -> str"
    assert (function.asynchronous, function.summary) == (True, "Does it.")
    assert function.raises == ("Missing", "OSError", "OverflowError", "unknown")
    assert function.invariants == (
        "asserts a > 0",
        "raises Missing if b is None",
        "may raise OverflowError if a > 9",
    )


@pytest.mark.parametrize(
    ("body", "errors"),
    [
        ("try: raise A\nexcept Exception: pass", ""),
        ("try: raise A\nexcept B: raise C\nelse: raise D\nfinally: raise E", "A C D E"),
        ("try: pass\nexcept A:\n if x: raise", "A"),
        ("try: pass\nexcept A:\n try: raise\n except B: pass", "A"),
        ("try: pass\nexcept A:\n try: pass\n finally: raise", "A"),
    ],
)
def test_what_a_try_lets_out(body, errors):
    assert raised(ast.parse(body).body) == {*errors.split()}


def test_sizes_are_those_of_the_one_ordering(spec_of):
    import argparse
    import dataclasses

    files = {f"{m.__name__}.py": Path(m.__file__).read_bytes() for m in (argparse, dataclasses)}
    modules = spec_of(files).modules
    assert {m.path: m.size for m in modules} == {p: metrics.measure(c) for p, c in files.items()}
    for module in modules:
        units = source.functions(source.parse(files[module.path]))
        assert [function.unit.qualname for function in module.functions] == list(units)


def test_gaps(spec_of):
    methods = "".join(f"    def _m{n}(self): self._m{n}()\n" for n in range(21))
    code = """
        import cmd
        def bare(): _used(), getattr(bare, "_visit_" + "x")
        def told():
            "Documented."
        def _used(): pass
        def _dead(): pass
        def _visit_name(): pass
        class _Shell(cmd.Cmd):
            def _hook(self): _Shell
    """
    spec = spec_of({"m.py": code, "n.py": f"from m import _used\nclass _Big:\n{methods}_Big()"})
    assert {(gap.kind, gap.name) for gap in spec.gaps} == {
        ("undocumented", "bare"),
        ("unused private code", "_dead"),
        ("oversized class", "_Big"),
        ("hidden coupling", "m._used"),
    }


def test_a_cycle_adds_what_the_suite_shows(make_project):
    target, version = make_project(SHOP).open()
    spec = survey(target, version, measure_baseline(target, version))
    total = spec.function(Unit.parse("shop/prices.py::total"))
    assert total.tests == ("tests/test_prices.py::test_total",)
    assert total.argument_types == {"prices": ("list",), "discount": ("float",)}
    assert (spec.basis["tests"], spec.basis["effects"]) == ("observed", "read")
    (hotspot,) = spec.hotspots  # one of the others is untested, and one is trivial
    assert (hotspot.unit, hotspot.related[0].qualname) == (total.unit, "round_price")
    assert [(g.name, g.basis) for g in spec.gaps if g.kind == "untested"] == [
        ("refund", "observed")
    ]
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_a_survey_sees_a_versions_edits(make_project):
    target, version = make_project(SHOP).open()
    spec = survey(target, version.plus({"shop/prices.py": b"def only(): pass\n"}), None)
    assert [function.unit.qualname for function in spec.functions()] == ["only"]


def test_churn_callers_and_effects_order_functions_of_one_size(make_project):
    body = "def f(x):\n    if x:\n        return {}(x)\n"
    files = {f"{name}.py": body.format("len") for name in ("busy", "plain", "used")}
    project = make_project(
        {**files, "io_bound.py": body.format("open"), "app.py": "import used\nused.f(1)"}
    )
    project.commit({"busy.py": body.format("str")})
    hotspots = survey(*project.open(), None).hotspots
    assert [each.unit.path for each in hotspots] == [
        "used.py",
        "busy.py",
        "plain.py",
        "io_bound.py",
    ]
