"""Small questions about syntax trees."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from typing import TypeGuard

Header = ast.stmt | ast.ExceptHandler | ast.match_case
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
# Patterns for a computed name of which no part is known.
ANY_MEMBER, ANY_NAME = ".*", ".+"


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
    """A function's own, which no call evaluates. Those of the functions inside it do run."""
    if not isinstance(root, ast.FunctionDef | ast.AsyncFunctionDef):
        return set()
    given = (each.annotation for each in ast.walk(root.args) if isinstance(each, ast.arg))
    return {None, root.returns, *given, *getattr(root, "type_params", ())}


def running(root: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the annotations that take no part in a call."""
    nodes, idle = [root], idle_annotations(root)
    for node in nodes:
        yield node
        local = node.annotation if isinstance(node, ast.AnnAssign) else None
        nodes += (n for n in ast.iter_child_nodes(node) if n not in idle and n is not local)


def mentions(node: ast.AST) -> frozenset[str]:
    """Names as they are, and attributes with a dot in front. A string may name an attribute."""
    found = set()
    for inner in running(node):
        match inner:
            case ast.Name(id=name) | ast.alias(name=name):
                found.add(name)
            case ast.Attribute(attr=name):
                found.add(f".{name}")
            case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]):
                found.add(f".{name!s}")
    return frozenset(found)


def computed_names(root: ast.AST) -> list[str]:
    """A pattern for each name that is put together at run time."""
    found = []
    for node in running(root):
        match node:
            case ast.Call(ast.Name("getattr"), [holder, name, *_]):
                if (pattern := _pattern(name, root)) != ANY_MEMBER:
                    found += [] if isinstance(name, ast.Constant) else [pattern]
                elif "module" in ast.unparse(holder):
                    found.append(ANY_NAME)
                elif ast.unparse(holder) in ("self", "cls", "type(self)"):
                    found.append(ANY_MEMBER)
            case ast.Name("globals" | "eval" | "getmembers") | ast.Attribute(attr="getmembers"):
                found.append(ANY_NAME)
    return found


def _pattern(text: ast.expr, scope: ast.AST | None = None) -> str:
    match text:
        case ast.Constant(str(part)):
            return re.escape(part)
        case ast.JoinedStr(parts):
            return "".join(map(_pattern, parts))
        case ast.BinOp(left, ast.Add(), right):
            return _pattern(left) + _pattern(right)
        case ast.BinOp(ast.Constant(str(form)), ast.Mod()) | ast.Call(
            ast.Attribute(ast.Constant(str(form)), "format")
        ):
            return ".*".join(map(re.escape, re.split(r"%\w|\{.*?\}", form)))
        case ast.Name(name) if scope:
            assignments = (each for each in ast.walk(scope) if isinstance(each, ast.Assign))
            given = [each.value for each in assignments if ast.unparse(each.targets[0]) == name]
            return _pattern(given[0]) if len(given) == 1 else ".*"
    return ".*"


def dotted(node: ast.expr, origins: Mapping[str, str]) -> str | None:
    """Where a name such as `path.join` leads, if it begins with an import."""
    match node:
        case ast.Name(name):
            return origins.get(name)
        case ast.Attribute(value, attribute) if owner := dotted(value, origins):
            return f"{owner}.{attribute}"
    return None


def dump(root: object, *, bare: bool = False) -> str:
    """Equal for equal trees. If `bare`, docstrings and idle annotations are left out."""
    idle = idle_annotations(root) if bare else set()

    def written(node: object) -> str:
        if isinstance(node, list):
            kept = (each for each in node if not (bare and is_docstring(each)))
            return f"[{','.join(map(written, kept))}]"
        if not isinstance(node, ast.AST) or node in idle:
            return "None" if isinstance(node, ast.AST) else repr(node)
        local = "annotation" if bare and isinstance(node, ast.AnnAssign) else "kind"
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
