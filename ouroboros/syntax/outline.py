"""A module without the bodies of its functions. Each statement has its place in one field."""

import ast
import builtins
import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ouroboros.syntax.names import (
    IMPORTS,
    annotations,
    bound_by,
    call_shape,
    dotted,
    imported,
    imports_in,
    last_name,
    mentions,
)
from ouroboros.syntax.source import FunctionNode, stored_names
from ouroboros.syntax.trees import (
    as_black_reads,
    copied,
    docstrings,
    first_line,
    header_only,
    is_docstring,
)

PLAIN_DECORATORS = {"property", "staticmethod", "classmethod"}
NAMING = {"namedtuple", "NamedTuple", "TypedDict", "TypeVar", "ParamSpec", "NewType", "Enum"}
PRIVATE_WORD = re.compile(r"\b_[^\W_]\w*")
FUTURE_ANNOTATIONS = "from __future__ import annotations"


@dataclass
class Outline:
    module: ast.Module
    origins: dict[str, str] = field(default_factory=dict)
    """The dotted name that each import gives, wherever in the file it stands."""
    bindings: dict[str, list[str]] = field(default_factory=dict)
    """The source that binds each variable, import or class, by its qualname."""
    nodes: dict[str, list[ast.stmt]] = field(default_factory=dict)
    """The statements that do so."""
    classes: dict[str, ast.ClassDef] = field(default_factory=dict)
    docstrings: dict[str, list[str]] = field(default_factory=dict)
    """Of the module, under `""`, and of each class."""
    for_type_checkers: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    """Everything else, in order. No call can show what a change to these does."""
    reads: dict[str, set[str]] = field(default_factory=dict)
    """The names that each binding is computed from. Those of the actions are under `""`."""
    order: list[str] = field(default_factory=list)
    """All that may act at import, or depend on what came before it."""

    @cached_property
    def values(self) -> dict[str, ast.expr]:
        """The expression that a variable is given, if it is given just one."""
        single = ((name, nodes[0]) for name, nodes in self.nodes.items() if len(nodes) == 1)
        plain = ((name, node) for name, node in single if len([*_bound(node, ())]) == 1)
        return {name: value for name, node in plain if (value := getattr(node, "value", None))}

    @cached_property
    def strings(self) -> set[str]:
        """The last part of each string that reads as a name, such as `"shop.tasks:send"`.

        Of the others, the private names, and the attributes that a format reads.
        """
        nodes = [*ast.walk(self.module)]
        skipped: set[ast.AST] = {node.value for node in nodes if is_docstring(node)}
        for node in nodes:
            match node:
                case ast.Assign([ast.Name(name)], ast.Call() as call) if given_name(call) == name:
                    skipped.add(call.args[0])
                case ast.FunctionDef(decorator_list=[]) | ast.AsyncFunctionDef(decorator_list=[]):
                    skipped.update(part for hint in annotations(node) for part in ast.walk(hint))
        constants = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in skipped)
        texts = {each for each in constants if isinstance(each, str)}
        names = (re.split("[.:]", text)[-1] for text in texts if re.fullmatch(r"[\w.:]+", text))
        fields = (field for text in texts for field in re.findall(r"\{[\w.\[\]]+[}!:]", text))
        read = (name for field in fields for name in re.findall(r"\.(\w+)", field))
        return {*names, *read, *(word for text in texts for word in PRIVATE_WORD.findall(text))}

    @cached_property
    def assigned(self) -> set[str]:
        """The module's variables, also those that are set under an `if` or a `try`."""
        nodes: list[ast.AST] = [self.module]
        for node in nodes:
            if not isinstance(node, FunctionNode | ast.ClassDef | ast.expr):
                nodes += ast.iter_child_nodes(node)
        names = (node for node in nodes if isinstance(node, ast.Name))
        return {each.id for each in names if isinstance(each.ctx, ast.Store)}

    @cached_property
    def loaded(self) -> set[str]:
        """What its top-level imports may load: each dotted name, and the package that holds it."""
        texts = (text for each in self.bindings.values() for text in each)
        names = {text.removeprefix("import ") for text in texts if text.startswith("import ")}
        return names | {name.rpartition(".")[0] for name in names}

    def is_import(self, name: str) -> bool:
        return any(isinstance(node, IMPORTS) for node in self.nodes.get(name, ()))

    def is_read_by_library(self, name: str) -> bool:
        """Whether a base or a decorator may make something of what this class declares."""
        node = self.classes[name]
        bases = {*map(ast.unparse, node.bases)} - vars(builtins).keys()
        return bool(node.decorator_list or node.keywords or bases)

    def fields(self, name: str) -> list[str]:
        """The members that a class annotates, or that an enum has, in order."""
        is_enum = re.search("Enum|Flag|Choices", first_line(self.classes[name]))
        body = (n for n in self.classes[name].body if is_enum or isinstance(n, ast.AnnAssign))
        return [key for node in body for key, _ in _bound(node, ())]


def outline_of(module: ast.Module, package: Sequence[str] = ()) -> Outline:
    """`package` is where its relative imports start."""
    outline = Outline(module)
    for name, origin in imports_in(module, package):
        outline.origins.setdefault(name, origin)
    _Reader(outline, package).read(module.body, "")
    return outline


def loop_variables(module: ast.Module) -> set[str]:
    """Names that only a top-level `for` or `with` leaves behind."""
    loops = (node for node in module.body if isinstance(node, ast.For | ast.With))
    return {*stored_names(*map(header_only, loops))}


def definitions_in(nodes: Iterable[ast.AST], prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Each qualname that these statements bind, with the one that does. Those of none go by "".

    It looks into classes, `if`, `try` and `with`. An import of several names is taken apart.
    """
    for node in nodes:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                yield prefix + name, node
            case ast.ClassDef(name):
                yield prefix + name, node
                yield from definitions_in(node.body, f"{prefix}{name}.")
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    single = copy.copy(node)
                    single.names = [alias]
                    yield f"{prefix}{bound_by(alias)}", single
            case ast.If() | ast.Try() | ast.With() | ast.ExceptHandler():
                yield from definitions_in(ast.iter_child_nodes(node), prefix)
            case ast.stmt():
                yield from ((prefix + name, node) for name in stored_names(node) or [""])


def interface_of(node: ast.stmt) -> str:
    """What the users of a definition rely on: how a function is called, or a class's header."""
    if isinstance(node, FunctionNode):
        return call_shape(node)
    return first_line(node) if isinstance(node, ast.ClassDef) else ast.dump(node)


class _Reader:
    def __init__(self, outline: Outline, package: Sequence[str]) -> None:
        self.outline, self.package = outline, package

    def read(self, block: list[ast.stmt], scope: str) -> None:
        outline = self.outline
        counts = Counter(name for node in block for name in self._names(node))
        rebound = {name for name, count in counts.items() if count > 1}
        declares = bool(scope) and outline.is_read_by_library(scope[:-1])
        for node in block:
            if is_docstring(node) or isinstance(node, ast.Pass):
                if scope or node is block[0]:  # a library may read those of a class's fields
                    outline.docstrings.setdefault(scope[:-1], []).extend(docstrings(node))
            elif self._is_for_type_checkers(node):
                outline.for_type_checkers.append(ast.unparse(node))
            else:
                outline.order += (
                    f"{key} in {scope}" for key in self._turns(node, rebound, declares)
                )
                self._statement(node, scope)

    def _statement(self, node: ast.stmt, scope: str) -> None:
        outline, bound = self.outline, list(_bound(node, self.package))
        for name, text in bound:
            outline.bindings.setdefault(scope + name, []).append(text)
            outline.nodes.setdefault(scope + name, []).append(node)
            if text and not isinstance(node, IMPORTS):
                source = getattr(node, "value", None) or header_only(node)
                outline.reads.setdefault(scope + name, set()).update(mentions(source))
        if isinstance(node, ast.ClassDef):
            outline.classes[scope + node.name] = node
            self.read(node.body, f"{scope}{node.name}.")
            if outline.is_read_by_library(scope + node.name):
                outline.bindings[scope + node.name] += outline.fields(scope + node.name)
        elif not bound and not isinstance(node, FunctionNode):
            hollow = _Hollow().visit(copied(node))
            outline.actions.append(scope + ast.unparse(hollow))
            outline.reads.setdefault("", set()).update(mentions(hollow))

    def _names(self, node: ast.stmt) -> list[str]:
        if isinstance(node, FunctionNode):
            return [node.name]
        return [] if isinstance(node, ast.Import) else [name for name, _ in _bound(node, ())]

    def _is_for_type_checkers(self, node: ast.stmt) -> bool:
        if not isinstance(node, ast.If) or node.orelse:
            return ast.unparse(node) == FUTURE_ANNOTATIONS if isinstance(node, IMPORTS) else False
        own_flag = self.outline.bindings.get(ast.unparse(node.test)) == ["False"]
        origin = dotted(node.test, self.outline.origins)
        return origin == "typing.TYPE_CHECKING" or (
            own_flag and first_line(node) == "if TYPE_CHECKING:"
        )

    def _turns(self, node: ast.stmt, rebound: set[str], declares: bool) -> list[str]:
        """Names for the parts of a statement whose place among the others may matter."""
        head, names = header_only(node), self._names(node)
        if rebound & {*names, *mentions(head)}:
            return [f"{type(node).__name__} {names or first_line(node)}"]
        match node:
            case ast.Import() | ast.ImportFrom() if [*_bound(node, ())]:
                return [f"import {origin}" for _, origin in imported(node, self.package)]
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return names if {*map(ast.unparse, node.decorator_list)} - PLAIN_DECORATORS else []
            case ast.ClassDef():
                return names if node.decorator_list or node.bases or node.keywords else []
        acts = declares or any(isinstance(inner, ast.Call) for inner in ast.walk(node))
        if not names:
            return [first_line(node)]
        return names if acts else []


def _bound(node: ast.stmt, package: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each name that a class, a plain import or an assignment binds, with what it is bound to."""
    match node:
        case ast.ImportFrom(module, [first, *_]) if module == "__future__" or first.name == "*":
            return
        case ast.Import() | ast.ImportFrom():
            yield from ((name, f"import {origin}") for name, origin in imported(node, package))
        case ast.ClassDef(name):
            yield name, first_line(node).replace(f"{name}(object):", f"{name}:")
        case ast.AnnAssign(target=ast.Name(name), value=value):
            yield name, ast.unparse(value) if value else ""
        case ast.Assign(targets=[ast.Name(name)], value=value):
            yield name, ast.unparse(value)
        case ast.Assign(names, ast.Name() | ast.Constant() as value) if _are_names(names):
            yield from ((ast.unparse(name), ast.unparse(value)) for name in names)
        case ast.Assign(targets=[ast.Tuple(names)]) if _are_names(names):
            yield from ((ast.unparse(name), ast.unparse(node)) for name in names)


def _are_names(targets: Iterable[ast.expr]) -> bool:
    return all(isinstance(each, ast.Name) for each in targets)


class _Hollow(ast.NodeTransformer):
    """Empties the functions under a top-level `if` or `try`: they are compared one by one."""

    def visit_FunctionDef(self, node: FunctionNode) -> ast.AST:
        return ast.Expr(ast.Constant(node.name))

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        texts = docstrings(node)
        return ast.Expr(ast.Constant(as_black_reads(texts[0]))) if texts else node


def given_name(value: ast.AST) -> str | None:
    """The name that a type is made under, as in `namedtuple("Point", ...)`."""
    match value:
        case ast.Call(maker, [ast.Constant(str(name)), *_]) if last_name(maker) in NAMING:
            return name
    return None
