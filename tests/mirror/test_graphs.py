from pathlib import Path

import grimp

from mirror.linker import describe
from mirror.snapshot import of_working_tree


def test_imports_resolve_or_are_marked_unknown(spec_of):
    user = """
        import json, yaml.nodes
        import space.deep.leaf as leaf
        from typing import TYPE_CHECKING
        from .. import core
        from ..gone import thing
        from .... import beyond
        if TYPE_CHECKING:
            from space.types import T
        def f():
            from . import late
    """
    empty = ("space/core.py", "space/types.py", "space/deep/leaf.py", "space/deep/late.py")
    spec = spec_of({"space/deep/user.py": user, **dict.fromkeys(empty, "")})
    (module,) = (each for each in spec.modules if each.name == "space.deep.user")
    assert module.imports == {
        "space.core": "import",
        "space.deep.late": "call",
        "space.deep.leaf": "import",
        "space.types": "typing",
    }
    assert module.outside_imports == ("json", "typing", "yaml")
    assert module.unknown_imports == ("....", "space.gone")


def test_our_own_import_graph_is_the_one_that_grimp_finds():
    packages = ("mirror", "ouroboros")
    spec = describe(of_working_tree(Path(__file__).parents[2], packages))
    graph = grimp.build_graph(*packages, cache_dir=None)
    ours = {module.name: set(module.imports) for module in spec.modules}
    assert len(graph.modules) > 20
    for name in graph.modules:
        assert ours[name] == graph.find_modules_directly_imported_by(name) - {name}


def test_layers_and_cycles(spec_of):
    architecture = spec_of(
        {
            "app.py": "import left",
            "left.py": "import right, base",
            "right.py": "import left",
            "base.py": "import typing\nif typing.TYPE_CHECKING:\n    import app",
        }
    ).architecture
    assert architecture.layers == (("app",), ("left", "right"), ("base",))
    assert architecture.cycles == (("left", "right"),)


def test_calls_follow_re_exports_aliases_stars_and_inheritance(functions_of):
    found = functions_of(
        {
            "p/__init__.py": "from .tool import tool as handy\nfrom ._impl import *",
            "p/tool.py": "def tool(): pass",
            "p/_impl.py": """
                __all__ = ["Base", "make"]
                class Base:
                    def __init__(self): pass
                    def run(self): pass
                    @property
                    def size(self): pass
                def make() -> Base: pass
                def hidden(): pass
            """,
            "user.py": """
                import p
                alias = p.handy
                class Child(p.Base):
                    def __init__(self, part: p.Base): self.part = part
                    def run(self): super().run()
                    def measure(self): return self.part.size
                def main(thing):
                    alias()
                    made = p.make()
                    made.run()
                    thing.run()
                    p.hidden()
            """,
        }
    )
    assert found["main"].calls == ("p/_impl.py::Base.run", "p/_impl.py::make", "p/tool.py::tool")
    assert set(found["main"].unknown_calls) == {"thing.run()", "p.hidden()"}
    assert found["Child.measure"].calls == ("p/_impl.py::Base.size",)
    assert found["Base.run"].callers == ("user.py::Child.run", "user.py::main")
    assert (found["make"].public, found["hidden"].public) == (True, False)


def test_a_name_with_two_values_or_a_circular_one_is_not_guessed(functions_of):
    code = """
        class A:
            def go(self): pass
        class B(B):
            def go(self): self.other()
        x = y
        y = x
        def f(flag):
            thing = A()
            if flag:
                thing = B()
            thing.go()
            x()
    """
    found = functions_of({"m.py": code})
    assert found["f"].calls == ()
    assert set(found["f"].unknown_calls) == {"thing.go()", "x()"}


def test_shared_state_and_the_coupling_that_it_hides(spec_of):
    spec = spec_of(
        {
            "store.py": "PRICES = {}\nLIMIT = 3\ndef price(k): return PRICES[k] * LIMIT",
            "sale.py": "from store import PRICES\ndef cut(k): PRICES[k] = 0",
        }
    )
    (state,) = spec.state
    assert (state.name, state.writers) == ("store.PRICES", ("sale.py::cut",))
    assert "store.py::price" in state.readers
    coupled = [(gap.path, gap.name) for gap in spec.gaps if gap.kind == "hidden coupling"]
    assert coupled == [("sale.py", "store.PRICES")]
