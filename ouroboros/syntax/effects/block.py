"""One pass over a block of code, noting what it binds, uses, assigns to and passes on."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ouroboros.syntax.names import source_module
from ouroboros.syntax.source import FunctionNode

# `a.b(c)[0]` is ("a", "b", "()", "[]"). A root such as "/os/path" is a module, not a variable.
Chain = tuple[str, ...]
CALL, ITEM, SLICE = "()", "[]", "[:]"
UNKNOWN: Chain = ("?",)


def root_of(module: str) -> str:
    return "/" + module.replace(".", "/")


def absolute(node: ast.ImportFrom, package: str) -> str:
    """The module that an import names, or "" if its dots climb out of the top package."""
    parts = package.split(".") if package else []
    if node.level > len(parts):
        return ""
    return source_module(node, parts)


def chain_of(node: ast.AST) -> Chain:
    parts = []
    while not isinstance(node, ast.Name):
        if isinstance(node, ast.Attribute):
            parts.append(node.attr)
        elif isinstance(node, ast.Subscript):
            parts.append(SLICE if isinstance(node.slice, ast.Slice) else ITEM)
        elif isinstance(node, ast.Call):
            parts.append(CALL)
        elif not isinstance(node, ast.Await):
            return (*UNKNOWN, *reversed(parts))
        node = node.func if isinstance(node, ast.Call) else node.value
    return (node.id, *reversed(parts))


def instance_of(annotation: ast.expr | None) -> Chain:
    """A value of the annotated type, where that is one class, or one class or None."""
    match annotation:
        case ast.Constant(str(text)) if all(map(str.isidentifier, text.split("."))):
            return (*text.split("."), CALL)
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return instance_of(inner)
        case ast.Subscript(ast.Name("Optional") | ast.Attribute(attr="Optional"), inner):
            return instance_of(inner)
        case ast.Name() | ast.Attribute():
            return (*chain_of(annotation), CALL)
    return UNKNOWN


def is_main_guard(node: ast.AST) -> bool:
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return True
    return False


class Block:
    """A function's body with its closures, or else what a module or class runs at import."""

    def __init__(self, code: Iterable[ast.stmt], package: str, *, in_function: bool) -> None:
        self.package = package
        self.in_function = in_function
        self.bindings = defaultdict[str, set[Chain]](set)
        self.declared_global = set[str]()
        self.uses = set[Chain]()
        self.stores = defaultdict[Chain, set[Chain]](set)
        self.passes = set[tuple[Chain, int | str, Chain]]()
        for statement in code:
            self._visit(statement)

    def _visit(self, node: Any) -> None:
        _VISITORS.get(type(node), Block._children)(self, node)

    def _children(self, node: ast.AST) -> None:
        for field in node._fields:
            value = getattr(node, field, None)
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, ast.AST) and child._fields:
                    self._visit(child)

    def _chain(self, node: ast.expr) -> None:
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            self._bind(node, UNKNOWN)
        else:
            self.uses.add(chain_of(node))
            self._links(node)

    def _links(self, node: ast.expr) -> None:
        """Visit what hangs on a chain: arguments, subscripts, and a root that is not a name."""
        while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
            if isinstance(node, ast.Call):
                self._call(node)
            elif isinstance(node, ast.Subscript):
                self._visit(node.slice)
            node = node.func if isinstance(node, ast.Call) else node.value
        if not isinstance(node, ast.Name):
            self._visit(node)

    def _call(self, node: ast.Call) -> None:
        callee = chain_of(node.func)
        self.uses.add((*callee, CALL))
        given: list[tuple[int | str, ast.expr]] = [*enumerate(node.args)]
        given += [(keyword.arg or "**", keyword.value) for keyword in node.keywords]
        for slot, argument in given:
            self._visit(argument)
            if isinstance(argument, ast.Name | ast.Attribute | ast.Subscript):
                self.passes.add((callee, slot, chain_of(argument)))

    def _bind(self, target: ast.expr, value: Chain | None) -> None:
        """A `value` of None is the constant None, which says nothing about a name's type."""
        values = {value} if value else set()
        if isinstance(target, ast.Name):
            self.bindings[target.id] |= values
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self.stores[chain_of(target)] |= values
            self._links(target)
        else:
            self._children(target)

    def _assign(self, node: ast.Assign | ast.NamedExpr) -> None:
        self._visit(node.value)
        nothing = isinstance(node.value, ast.Constant) and node.value.value is None
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self._bind(target, None if nothing else chain_of(node.value))

    def _annotated(self, node: ast.AnnAssign) -> None:
        given = chain_of(node.value) if node.value else UNKNOWN
        declared = instance_of(node.annotation)
        self._bind(node.target, given if declared == UNKNOWN else declared)
        if node.value:
            self._visit(node.value)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.comprehension) -> None:
        self._bind(node.target, (*chain_of(node.iter), ITEM))
        inside = node.ifs if isinstance(node, ast.comprehension) else node.body + node.orelse
        for child in (node.iter, *inside):
            self._visit(child)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                self.bindings[alias.asname or name].add((root_of(name),))
            elif alias.name != "*":
                module = absolute(node, self.package)
                value = (root_of(module), alias.name) if module else UNKNOWN
                self.bindings[alias.asname or alias.name].add(value)

    def _definition(self, node: FunctionNode | ast.ClassDef | ast.Lambda) -> None:
        if self.in_function:
            self._named(node)
            return
        # Bodies are blocks of their own. Only these parts run now.
        now = node.bases if isinstance(node, ast.ClassDef) else node.args.defaults
        for child in (*now, *getattr(node, "decorator_list", ())):
            self._visit(child)

    def _named(self, node: ast.AST) -> None:
        for field in ("name", "arg", "rest"):
            if name := getattr(node, field, None):
                self.bindings[name].add(UNKNOWN)
        self._children(node)

    def _if(self, node: ast.If) -> None:
        if self.in_function or not is_main_guard(node):
            self._children(node)

    def _global(self, node: ast.Global) -> None:
        self.declared_global.update(node.names)


_VISITORS: dict[type, Any] = {
    **dict.fromkeys((ast.Name, ast.Attribute, ast.Subscript, ast.Call), Block._chain),
    **dict.fromkeys((ast.Assign, ast.NamedExpr), Block._assign),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.comprehension), Block._loop),
    **dict.fromkeys((ast.Import, ast.ImportFrom), Block._import),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), Block._definition),
    **dict.fromkeys((ast.ClassDef, ast.Lambda), Block._definition),
    **dict.fromkeys((ast.arg, ast.ExceptHandler, ast.MatchAs), Block._named),
    **dict.fromkeys((ast.MatchStar, ast.MatchMapping), Block._named),
    ast.AnnAssign: Block._annotated,
    ast.If: Block._if,
    ast.Global: Block._global,
    ast.Constant: lambda block, node: None,
}
