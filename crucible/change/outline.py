"""A module without its functions: the names that it binds, and what else it does at import."""

import ast
import copy
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from crucible.change.code import mentions
from crucible.change.statements import header_only, is_docstring
from ouroboros.source import FunctionNode

PLAIN_DECORATORS = {"property", "staticmethod", "classmethod"}


@dataclass
class Outline:
    bindings: dict[str, list[str]] = field(default_factory=dict)
    """The source that binds each variable, import or class, by its qualname."""
    values: dict[str, ast.expr] = field(default_factory=dict)
    """The expression that a variable is given, if it is given just one."""
    actions: list[str] = field(default_factory=list)
    """Everything else, in order. No call can show what a change to these does."""
    reads: dict[str, set[str]] = field(default_factory=dict)
    """The names that each binding is computed from. Those of the actions are under `""`."""
    order: list[str] = field(default_factory=list)
    """All that may act at import, and so may depend on what came before it."""
    decorators: dict[str, list[str]] = field(default_factory=dict)
    """Of each class."""
    fields: dict[str, list[str]] = field(default_factory=dict)
    """The declarations of each class whose base or decorator may read them."""


def outline_of(module: ast.Module) -> Outline:
    outline = Outline()
    _read(module.body, "", outline)
    return outline


def foreign_imports(node: ast.AST) -> dict[str, str]:
    """What an import binds from outside the standard library: the origin, by name."""
    match node:
        case ast.Import(names=aliases):
            found = {(a.asname or a.name).partition(".")[0]: a.name for a in aliases}
        case ast.ImportFrom(module=module, names=aliases, level=level):
            found = {a.asname or a.name: f"{'.' * level}{module or a.name}" for a in aliases}
        case _:
            return {}
    return {n: o for n, o in found.items() if o.partition(".")[0] not in sys.stdlib_module_names}


def loop_variables(module: ast.Module) -> set[str]:
    """Names that only a top-level `for` or `with` leaves behind."""
    loops = (node for node in module.body if isinstance(node, ast.For | ast.With))
    inner = (inner for node in loops for inner in ast.walk(header_only(node)))
    return {
        each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }


def imported_names(module: ast.Module) -> set[str]:
    imports = (node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom))
    return {(a.asname or a.name).partition(".")[0] for node in imports for a in node.names}


def same_syntax(old: ast.AST, new: ast.AST) -> bool:
    """Equal but for what a formatter changes, which includes the layout of docstrings."""
    return _dump(old) == _dump(new)


def without_docstrings(node: ast.AST) -> str:
    return _dump(node, keep_docstrings=False)


def docstrings(module: ast.Module) -> list[str]:
    found = (ast.unparse(node) for node in ast.walk(module) if is_docstring(node))
    return sorted("".join(str(ast.literal_eval(text)).split()) for text in found if text != "...")


def _dump(node: object, keep_docstrings: bool = True) -> str:
    if isinstance(node, list):
        kept = (each for each in node if keep_docstrings or not is_docstring(each))
        return f"[{','.join(_dump(each, keep_docstrings) for each in kept)}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return repr("".join(str(node.value.value).split()))
    parts = (_dump(part, keep_docstrings) for name, part in ast.iter_fields(node) if name != "kind")
    return f"{type(node).__name__}({','.join(parts)})"


def _read(block: list[ast.stmt], scope: str, outline: Outline) -> None:
    for node in block:
        outline.order += (f"{key} in {scope}" for key in _acting(node))
        if is_docstring(node) or isinstance(node, FunctionNode | ast.Pass):
            continue
        if isinstance(node, ast.ClassDef):
            _read_class(node, scope, outline)
            continue
        bound = list(_bound(node))
        for name, text in bound:
            outline.bindings.setdefault(scope + name, []).append(text)
            outline.values.pop(scope + name, None)
        value = getattr(node, "value", None)
        if len(bound) == 1 and value and len(outline.bindings[scope + bound[0][0]]) == 1:
            outline.values[scope + bound[0][0]] = value
        for name, _ in bound if value else ():
            outline.reads.setdefault(scope + name, set()).update(mentions(value or node))
        if not bound:
            hollow = _Hollow().visit(copy.deepcopy(node))
            outline.actions.append(scope + ast.unparse(hollow))
            outline.reads.setdefault("", set()).update(mentions(hollow))


def _acting(node: ast.stmt) -> list[str]:
    """Names for the parts of a statement that may have an effect."""
    match node:
        case ast.Import() | ast.ImportFrom():
            return [f"import {module}" for module in foreign_imports(node).values()]
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            decorators = {ast.unparse(each) for each in node.decorator_list}
            return [f"def {node.name}"] * bool(decorators - PLAIN_DECORATORS)
        case ast.ClassDef():
            return [f"class {node.name}"] * bool(node.decorator_list or node.bases or node.keywords)
    if names := [name for name, _ in _bound(node)]:
        return names * any(isinstance(inner, ast.Call) for inner in ast.walk(node))
    return [] if is_docstring(node) else [ast.unparse(header_only(node))]


def _read_class(node: ast.ClassDef, scope: str, outline: Outline) -> None:
    name = scope + node.name
    parents = ", ".join(map(ast.unparse, (*node.bases, *node.keywords)))
    outline.bindings.setdefault(name, []).append(f"class({parents.removeprefix('object')})")
    outline.decorators[name] = list(map(ast.unparse, node.decorator_list))
    if parents or node.decorator_list:
        annotated = (inner for inner in node.body if isinstance(inner, ast.AnnAssign))
        outline.fields[name] = [
            ast.unparse(a.target) + ast.unparse(a.annotation) for a in annotated
        ]
        if "Enum" in parents or "Flag" in parents:
            outline.fields[name] = [key for inner in node.body for key, _ in _bound(inner)]
    _read(node.body, f"{name}.", outline)


def _bound(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """Each name that a plain import or assignment binds, with what it is bound to."""
    match node:
        case ast.Import(names=aliases):
            yield from ((a.asname or a.name.split(".")[0], f"import {a.name}") for a in aliases)
        case ast.ImportFrom(module=module, names=aliases, level=level):
            if module != "__future__" and aliases[0].name != "*":
                origin = "." * level + (module or "")
                yield from ((a.asname or a.name, f"from {origin} {a.name}") for a in aliases)
        case ast.AnnAssign(target=ast.Name(name), value=value):
            yield name, ast.unparse(value) if value else ""
        case ast.Assign(targets=[ast.Name(name)], value=value):
            yield name, ast.unparse(value)
        case ast.Assign(targets=[ast.Tuple(names)]) if all(isinstance(n, ast.Name) for n in names):
            yield from ((ast.unparse(name), ast.unparse(node)) for name in names)


class _Hollow(ast.NodeTransformer):
    """Empties the functions under a top-level `if` or `try`: they are compared one by one."""

    def visit_FunctionDef(self, node: FunctionNode) -> ast.AST:
        return ast.Expr(ast.Constant(node.name))

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test).endswith("TYPE_CHECKING"):
            node.body = [ast.Pass()]
        return self.generic_visit(node)
