"""Walking, comparing and quoting syntax trees."""

import ast
import copy
import functools
from collections.abc import Iterator
from typing import Any, TypeGuard

Header = ast.stmt | ast.ExceptHandler | ast.match_case
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
LEAVES = frozenset({"ctx", "op", "ops", "id", "attr", "arg", "name", "kind", "type_comment"})
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IDLE = "is_idle"
"""The attribute that marks an inner function's annotation as one that does nothing when it runs."""


@functools.cache
def _branches(kind: type) -> tuple[str, ...]:
    fields = () if kind is ast.Constant else getattr(kind, "_fields", ())
    return tuple(field for field in fields if field not in LEAVES or kind.__name__ == "TypeAlias")


def walk(node: ast.AST, stop: tuple[type, ...] = ()) -> list[Any]:
    """Several times as fast as `ast.walk`. It does not look into the nodes of `stop`.

    It leaves out operators, and also gives the names in `global`, `from` and class patterns.
    """
    found: list[Any] = [node]
    for each in found:
        if type(each) not in stop:
            for field in _branches(type(each)):  # type: ignore[arg-type]
                child = getattr(each, field, None)
                if type(child) is list:
                    found += child
                elif child is not None:
                    found.append(child)
    return found


def all_statements(parent: ast.AST) -> Iterator[ast.AST]:
    """Itself and those at any depth in it, without the cost of visiting expressions."""
    found = [parent]
    for node in found:
        if "body" in node._fields or "cases" in node._fields:
            for field in BLOCKS:
                found += getattr(node, field, ())
    return iter(found)


def same(a: Any, b: Any) -> bool:
    """Whether two trees, or lists of them, differ in nothing but their positions."""
    pairs = [(a, b)]
    for x, y in pairs:
        kind = type(x)
        if kind is not type(y):
            return False
        if kind is ast.Name:
            if x.id != y.id:  # its context follows from its place
                return False
        elif kind is list:
            if len(x) != len(y):
                return False
            pairs += zip(x, y, strict=True)
        elif isinstance(x, ast.AST):
            for field in x._fields:
                ours, theirs = getattr(x, field, None), getattr(y, field, None)
                if ours is not theirs:
                    pairs.append((ours, theirs))
        elif x != y or (kind in (float, complex, tuple) and repr(x) != repr(y)):
            return False
    return True


def own_statements(parent: ast.AST) -> Iterator[ast.stmt]:
    """The statements of one scope in order, those under `if`, `try` and the like included."""
    for field in BLOCKS:
        for node in getattr(parent, field, ()):
            if isinstance(node, ast.stmt):
                yield node
            if not isinstance(node, DEFINITIONS):
                yield from own_statements(node)


def classes_of(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.ClassDef]]:
    """Each with its qualname. One that a function defines belongs to that function."""
    for node in own_statements(parent):
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, node
            yield from classes_of(node, f"{prefix}{node.name}.")


def is_docstring(node: object) -> TypeGuard[ast.Expr]:
    """Any constant that stands alone, `...` too."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def header_only(node: Header) -> Header:
    """A copy in which every block is empty."""
    header = copy.copy(node)
    for block in BLOCKS:
        if isinstance(getattr(node, block, None), list):
            setattr(header, block, [ast.Pass()] if block == "body" else [])
    return header


def first_line(node: Header) -> str:
    return ast.unparse(header_only(node)).strip().removesuffix("\n    pass")


def idle_annotations(root: object) -> set[ast.AST | None]:
    """A function's own, which no call evaluates."""
    if not isinstance(root, ast.FunctionDef | ast.AsyncFunctionDef):
        return set()
    given = (each.annotation for each in ast.walk(root.args) if isinstance(each, ast.arg))
    return {None, root.returns, *given, *getattr(root, "type_params", ())}


def running(root: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without operators, and the annotations that take no part in a call."""
    nodes, idle = [root], idle_annotations(root)
    for node in nodes:
        yield node
        local = node.annotation if type(node) is ast.AnnAssign else None
        for field in _branches(type(node)):  # type: ignore[arg-type]
            child = getattr(node, field, None)
            for each in child if type(child) is list else (child,):
                if not isinstance(each, ast.AST) or each is local or each in idle:
                    continue
                if IDLE not in each.__dict__:
                    nodes.append(each)


def dump(root: object, *, bare: bool = False) -> str:
    """Equal for equal trees. If `bare`, docstrings and idle annotations are left out."""
    idle = idle_annotations(root) if bare else set()
    inside = all_statements(root) if idle and isinstance(root, ast.AST) else ()
    fields = {each for kind in inside if isinstance(kind, ast.ClassDef) for each in kind.body}

    def written(node: object) -> str:
        if isinstance(node, list):
            kept = (each for each in node if not (bare and is_docstring(each)))
            return f"[{','.join(map(written, kept))}]"
        if not isinstance(node, ast.AST) or node in idle or (bare and hasattr(node, IDLE)):
            return "None" if isinstance(node, ast.AST) else repr(node)
        local = "annotation" if bare and isinstance(node, ast.AnnAssign) else "kind"
        if idle and isinstance(node, ast.AnnAssign) and node.value and node not in fields:
            return written(ast.Assign([node.target], node.value))
        parts = (part for name, part in ast.iter_fields(node) if name not in ("kind", local))
        return f"{type(node).__name__}({','.join(map(written, parts))})"

    return written(root)


def docstrings(root: ast.AST) -> list[str]:
    texts = (getattr(node.value, "value", None) for node in ast.walk(root) if is_docstring(node))
    return [text for text in texts if isinstance(text, str)]


def as_black_reads(docstring: str) -> str:
    """A formatter may change the space at the ends of its lines, and nothing else."""
    return "\n".join(line.strip() for line in docstring.splitlines()).strip()


def error_types(node: Header) -> list[ast.expr]:
    """What a `try`, one of its handlers or a `with` catches."""
    if isinstance(node, ast.ExceptHandler):
        caught = node.type or ast.Name("BaseException")
        return caught.elts if isinstance(caught, ast.Tuple) else [caught]
    calls = (item.context_expr for item in getattr(node, "items", ()))
    suppressing = (
        c for c in calls if isinstance(c, ast.Call) and ast.unparse(c.func).endswith("suppress")
    )
    handled = (kind for each in getattr(node, "handlers", ()) for kind in error_types(each))
    return [*handled, *(kind for call in suppressing for kind in call.args)]


def copied(node: Any) -> Any:
    """A deep copy. `copy.deepcopy` takes so many frames a level that a long sum overflows."""
    if isinstance(node, list):
        return [*map(copied, node)]
    if not isinstance(node, ast.AST):
        return node
    twin = ast.AST.__new__(type(node))
    for name, value in vars(node).items():
        setattr(twin, name, copied(value))
    return twin
