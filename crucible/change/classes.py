"""What else has a say in a class: its decorators, its foreign bases and its heirs."""

import ast
import builtins
from collections.abc import Iterator

from crucible.change.code import Code, Definition
from crucible.change.toplevel import is_pure, may_act
from ouroboros.syntax.names import dotted
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.resolution import OBJECT
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import is_docstring

DATACLASS = "dataclasses.dataclass"


def head(wrapper: ast.expr) -> ast.expr:
    """A decorator or a base without its arguments."""
    while isinstance(wrapper, ast.Call | ast.Subscript):
        wrapper = wrapper.func if isinstance(wrapper, ast.Call) else wrapper.value
    return wrapper


def full_name(code: Code, path: str, wrapper: ast.expr) -> str:
    return dotted(head(wrapper), code.outline(path).origins) or ast.unparse(head(wrapper))


def wrappers(code: Code, classes: list[Symbol]) -> Iterator[tuple[str, ast.expr]]:
    """Their decorators and metaclasses, and the bases that are no class of the target's."""
    for kind in classes:
        node = code.classes(kind.path)[kind.qualname]
        bases = zip(node.bases, code.bases(kind), strict=True)
        foreign = (spelt for spelt, base in bases if not code.is_class(base) and base != OBJECT)
        keywords = (each.value for each in node.keywords)
        yield from ((kind.path, each) for each in (*node.decorator_list, *foreign, *keywords))


def overrider(code: Code, kind: Symbol, member: str) -> str | None:
    """An heir, or a mixin of one, that has a member of this name."""
    having = [each for each in code.family(kind) if member in code.members(each)]
    others = [each for each in having if each not in code.lineage(kind)]
    if len(having) < 2 or not others:  # a mixin may use what just one other base provides
        return None
    return code.dotted_name(others[0])


def forwarder(code: Code, kind: Symbol) -> Symbol | None:
    """A class of its family whose `__getattr__` answers for the names that it lacks."""
    return next((each for each in code.family(kind) if "__getattr__" in code.members(each)), None)


def may_register(code: Code, path: str, wrapper: ast.expr) -> bool:
    """Whether a decorator, a base or a metaclass may do more than make what it is applied to."""
    name = full_name(code, path, wrapper)
    if is_pure(name) or name in vars(builtins) or name.endswith((".setter", ".deleter")):
        return False
    return own_wrapper(code, path, wrapper) is None


def own_wrapper(code: Code, path: str, decorator: ast.expr) -> FunctionNode | None:
    """Its definition, if it is the project's and does nothing but return a closure."""

    def only_returns_a_closure(function: FunctionNode, depth: int) -> bool:
        match [node for node in function.body if not is_docstring(node)]:
            case [ast.FunctionDef() | ast.AsyncFunctionDef() as inner, ast.Return(ast.Name())]:
                is_plain = all("wraps" in ast.unparse(each) for each in inner.decorator_list)
                return is_plain and (not depth or only_returns_a_closure(inner, depth - 1))
        return False

    there, name = code.resolve(path, head(decorator)) or ("", "")
    own = code.functions(there).get(name)
    is_factory = isinstance(decorator, ast.Call)
    return own.node if own and only_returns_a_closure(own.node, int(is_factory)) else None


def registrar(code: Code, kind: Symbol) -> str | None:
    """What may register a class as it is made. No base in the standard library does."""
    lineage = code.lineage(kind)
    for there, base in lineage[1:]:
        has_hook = f"{base}.__init_subclass__" in code.definitions(there)
        if has_hook or any(code.paths_with("__subclasses__")):
            return base
    bases = {base for path, name in lineage for base in code.classes(path)[name].bases}
    acting = (
        each
        for there, each in wrappers(code, lineage)
        if may_register(code, there, each)
        if each not in bases or may_act(full_name(code, there, each))
    )
    return next(map(ast.unparse, acting), None)


def is_abstract(method: Definition) -> bool:
    return any("abstract" in each for each in method.decorators)


def asks_what_is_abstract(code: Code) -> bool:
    return any(any(code.paths_with(each)) for each in ("isabstract", "__abstractmethods__"))


def is_dataclass(code: Code, kind: Symbol) -> bool:
    node = code.classes(kind.path).get(kind.qualname)
    given = node.decorator_list if node else ()
    return any(full_name(code, kind.path, each) == DATACLASS for each in given)
