"""The model of a program, against the interpreter's own answers."""

import ast
import functools
import importlib
import inspect
import symtable
import sys
import textwrap
from pathlib import Path

import pytest

from ouroboros.syntax import source
from ouroboros.syntax.names import Scope, is_mangled
from ouroboros.syntax.program import Program, Symbol
from ouroboros.syntax.trees import classes_of
from ouroboros.target.layout import Layout

PACKAGES = ("email", "asyncio", "httpx", "click")


def program_of(files):
    encoded = {path: textwrap.dedent(text).encode() for path, text in files.items()}
    return Program(encoded, Layout((".",), (".",)).module_name)


@functools.cache
def installed(package):
    """Its model, and those of its modules that importing it loads."""
    folder = Path(importlib.import_module(package).__file__).parent
    files = {str(f.relative_to(folder.parent)): f.read_bytes() for f in folder.rglob("*.py")}
    program = Program(files, Layout((".",), (".",)).module_name)
    return program, {p: sys.modules[n] for n, p in program.paths.items() if n in sys.modules}


def value_of(program, symbol):
    """What the interpreter has there."""
    if symbol.path:
        value, parts = sys.modules.get(program.module_name(symbol.path)), symbol.qualname
    else:
        first, _, parts = symbol.qualname.partition(".")
        value = sys.modules.get(first)
    for part in filter(None, parts.split(".")):
        value = getattr(value, part, None)
    return value


def tables_in(table):
    for child in table.get_children():
        yield child
        yield from tables_in(child)


@pytest.mark.parametrize("package", PACKAGES)
def test_scopes_agree_with_symtable(package):
    program, compared = installed(package)[0], 0
    for path, content in program.files.items():
        top = symtable.symtable(source.decode(content), path, "exec")
        tables = {(each.get_name(), each.get_lineno()): each for each in tables_in(top)}
        for node in ast.walk(program.module(path)):
            if not isinstance(node, source.FunctionNode | ast.ClassDef):
                continue
            scope, symbols = Scope(node), tables[node.name, node.lineno].get_symbols()
            if any(map(is_mangled, scope.bound)):
                continue
            # From Python 3.12 the variables of a comprehension are listed with the function's.
            loops = [n.target for n in ast.walk(node) if isinstance(n, ast.comprehension)]
            inlined = {*source.stored_names(*loops), "__class__"}
            local = {each.get_name() for each in symbols if each.is_local()}
            assert local - inlined == {*scope.locals} - inlined, (path, node.name)
            assert {s.get_name() for s in symbols if s.is_declared_global()} == scope.globals
            assert {s.get_name() for s in symbols if s.is_free()} - inlined <= scope.free
            compared += 1
    assert compared > 100


@pytest.mark.parametrize("package", PACKAGES)
def test_each_name_means_what_importing_gives_it(package):
    (program, modules), compared = installed(package), 0
    for path, module in modules.items():
        for name, value in [*vars(module).items()]:
            if name.startswith("__") or not (callable(value) or inspect.ismodule(value)):
                continue
            meanings = program.attribute(Symbol(path, ""), name)
            # A star import from outside the package binds names that the model cannot know.
            if meanings or {*program.namespace(path)["stars"]} <= program.paths.keys():
                assert any(value_of(program, each) is value for each in meanings), (path, name)
                compared += 1
    assert compared > 100


@pytest.mark.parametrize("package", PACKAGES)
def test_classes_have_the_ancestors_and_members_that_importing_gives_them(package):
    program, modules = installed(package)
    symbols = (Symbol(p, name) for p in modules for name, _ in classes_of(program.module(p)))
    values = {each: value_of(program, each) for each in symbols}
    classes = {s: v for s, v in values.items() if getattr(v, "__qualname__", "") == s.qualname}
    # Not those that an extension module replaces, or that are only dictionaries.
    classes = {s: v for s, v in classes.items() if v.__module__.startswith(package)}
    classes = {s: v for s, v in classes.items() if not hasattr(v, "__total__")}
    assert len(classes) > 30
    for symbol, kind in classes.items():
        ours = [classes[each] for each in program.lineage(symbol) if each in classes]
        assert ours == [each for each in kind.__mro__ if each in classes.values()], symbol
        methods = {n for n, v in vars(kind).items() if inspect.isfunction(v) and n[:1] != "_"}
        assert methods <= {*program.members(symbol)}, symbol
    for symbol, kind in [*classes.items()][::5]:
        heirs = {each for each, other in classes.items() if kind in other.__mro__[1:]}
        assert heirs <= {*program.heirs(symbol)}, symbol


SHOP = {
    "shop/__init__.py": "from .cart import *\nfrom .cart import Cart as Basket\nfrom . import tax",
    "shop/cart.py": """
        __all__ = ["Cart"]
        LIMIT = 3
        class Priced: size = 1
        class Listed(Priced): pass
        class Weighed(Priced): size = 2
        class Cart(Listed, Weighed):
            def __init__(self): self.items = []
    """,
    "shop/tax.py": "from .a import circle",
    "shop/a.py": "from .tax import circle",
    "club.py": "import shop\nBase = shop.Basket\nclass Gift(Base): pass",
    "vip.py": "from club import Gift as G\nclass Gold(G): pass",
}
CART = Symbol("shop/cart.py", "Cart")


def test_names_lead_through_stars_aliases_and_bases():
    program = program_of(SHOP)
    assert program.resolve("club.py", "shop.Cart") == CART
    assert program.resolve("club.py", "shop.LIMIT") is None
    assert program.resolve("club.py", "shop.tax.circle") is None
    assert program.resolve("vip.py", "Gold.size") == Symbol("shop/cart.py", "Weighed.size")
    assert program.meanings("vip.py", "len") == [Symbol("", "builtins.len")]
    assert [each.name for each in program.mro(CART)] == ["Cart", "Listed", "Weighed", "Priced"]
    assert [each.name for each in program.heirs(CART)] == ["Gift", "Gold"]
    assert [each.pattern for each in program.attributes(CART)] == ["items"]


@pytest.mark.parametrize(
    ("path", "code", "rebinds"),
    [
        ("shop/cart.py", "def f():\n global LIMIT\n LIMIT += 1", True),
        ("shop/cart.py", "def f():\n global LIMIT\n return LIMIT", False),
        ("shop/cart.py", "def f(**given): globals().update(given)", True),
        ("shop/cart.py", "def f(n):\n me = sys.modules[__name__]\n setattr(me, n, 1)", True),
        ("shop/cart.py", "def f(n): setattr(sys.modules[__name__], f'_{n}', 1)", False),
        ("club.py", "def f():\n from shop import cart as c\n c.LIMIT = 1", True),
        ("club.py", "import shop.cart\ndef f(n): vars(shop.cart)[n] = 1", True),
        ("club.py", "mock.patch('shop.cart.LIMIT', 1)", True),
        ("club.py", "from shop import cart\nmonkeypatch.setattr(cart, 'LIMIT', 1)", True),
        ("club.py", "from shop import cart\ndef f(rule): rule.LIMIT = cart.LIMIT", False),
    ],
)
def test_who_rebinds_a_variable(path, code, rebinds):
    program = program_of({**SHOP, path: f"LIMIT = 3\n{code}"})
    assert any(program.rebinders(Symbol("shop/cart.py", "LIMIT"))) is rebinds
