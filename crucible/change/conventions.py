"""What Python's conventions keep internal, although its own name has no underscore.

That is all of a module with an underscore, a name outside its module's `__all__`, and a type
variable that no `__all__` lists. The first two are public
after all if a public module re-exports it, if the docs or an entry point show it, or, for a class,
if a public function or class hands it out.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property

from ouroboros.syntax.names import Mentions, is_special, last_name, mentions, parameters, spelling
from ouroboros.syntax.program import Program, Symbol, is_package
from ouroboros.syntax.source import FunctionNode, is_private

TYPE_VARIABLES = ("TypeVar", "ParamSpec", "TypeVarTuple")
PASSING_ON = {
    *("list", "tuple", "set", "frozenset", "dict", "deque", "sorted", "reversed", "iter", "next"),
    *("min", "max", "map", "filter", "zip", "enumerate", "chain", "islice", "cast", "copy"),
}
FILLING = {"append", "appendleft", "add", "extend", "insert", "setdefault", "update", "put"}
KEPT = re.compile(rb"noqa(?!:)|noqa:.*F401")


class Conventions:
    def __init__(self, program: Program, others: Callable[[], Mapping[str, bytes]]) -> None:
        """`others` reads the docs, scripts and settings."""
        self.program, self.others = program, others
        self._is_shown = cache(self._find_out_if_shown)
        self._exports = cache(self._find_exports)

    def is_internal(self, symbol: Symbol) -> bool:
        top = Symbol(symbol.path, symbol.qualname.partition(".")[0])
        if self._is_shown(top) or is_special(top.name):
            return False
        # Whoever is handed an object needs no name for its class, unless it is an error to catch.
        needs_name = self.program.is_error(top) and not self.is_hidden(top.path)
        return (symbol == top and not needs_name) or not self._is_handed_out(top)

    def _find_out_if_shown(self, top: Symbol) -> bool:
        if not self.is_hidden(top.path):
            listed = self.program.namespace(top.path)["exported"]
            if top.name in (listed or ()) or (listed is None and not self._is_type_variable(top)):
                return not is_private(top.name)
        if self._is_type_variable(top):
            return False
        naming = (*self.program.paths_with(top.name), *self._wholesale)
        for path in (each for each in naming if not self.is_hidden(each)):
            if {top, top.owner} & self._exports(path) or self._is_lazily_offered(path, top):
                return True
        return self._is_documented(top)

    def _is_type_variable(self, top: Symbol) -> bool:
        value = self.program.outline(top.path).values.get(top.qualname)
        return is_type_variable(value)

    def is_hidden(self, path: str) -> bool:
        return any(map(is_private, self.program.module_name(path).split(".")[1:]))

    @cached_property
    def _wholesale(self) -> list[str]:
        """The files that may offer a name without spelling it."""
        return [*self.program.paths_with("import *"), *filter(is_package, self.program.files)]

    def _find_exports(self, path: str) -> set[Symbol]:
        program, names = self.program, self.program.offered(path)
        if program.namespace(path)["exported"] is None and not is_package(path):
            used = (
                program.namespace(path)["imports"].keys() & Mentions.of(program.module(path)).names
            )
            names -= {name for name in used if not passes_on(program, path, name)}
        meant = (each for name in names for each in program.meanings(path, name))
        return {value for each in meant for value in (each, *program.values(each))}

    def _is_lazily_offered(self, path: str, top: Symbol) -> bool:
        has_hook = "__getattr__" in self.program.functions(path)
        return has_hook and top.name in self.program.outline(path).strings

    def _is_documented(self, top: Symbol) -> bool:
        word = re.compile(rb"\b%b\b" % re.escape(top.name.encode()))
        module = self.program.module_name(top.path).encode()
        whole = re.compile(rb"(automodule::|:::) +%b\s" % re.escape(module))
        is_hidden = self.is_hidden(top.path)
        return any(
            (word.search(text) and (module in text or not is_hidden))
            or (is_hidden and whole.search(text))
            for text in self.others().values()
        )

    def _is_handed_out(self, kind: Symbol) -> bool:
        """Follows it through the classes, functions and variables that give it to their users."""
        program, carriers = self.program, [kind]
        for carrier in carriers:
            if carrier != kind and self._is_open(carrier):
                return True
            users = program.may_use(carrier.path, carrier.name)
            found = [
                *program.heirs(carrier),
                *(f for f in users if _gives(program.functions(f.path)[f.qualname].node, carrier)),
                *self._variables_with(carrier),
            ]
            if carrier.owner.qualname and not is_private(carrier.name):
                found.append(carrier.owner)  # whoever has the object can ask it
            carriers += [each for each in dict.fromkeys(found) if each not in carriers]
        return False

    def _is_open(self, symbol: Symbol) -> bool:
        top = Symbol(symbol.path, symbol.qualname.partition(".")[0])
        return self._is_shown(top) and (symbol == top or not is_private(symbol.name))

    def _variables_with(self, symbol: Symbol) -> Iterator[Symbol]:
        for path in self.program.paths_with(symbol.name):
            for name, value in self.program.outline(path).values.items():
                if mentions(value) & {symbol.name, f".{symbol.name}"}:
                    yield Symbol(path, name)


def passes_on(program: Program, path: str, name: str) -> bool:
    """Whether a module shows that it imports a name for its users.

    It does with `x as x`, with a `noqa` for the unused import, or if it holds nothing but imports.
    """
    outline, lines = program.outline(path), program.files[path].splitlines()
    nodes = outline.nodes.get(name, ())
    if any(each.name == each.asname == name for each in Mentions.of(*nodes).every(ast.alias)):
        return True
    is_kept = any(KEPT.search(line) for n in nodes for line in lines[n.lineno - 1 : n.end_lineno])
    is_a_shim = not outline.actions and all(map(is_special, program.namespace(path)["defined"]))
    return (is_kept or is_a_shim) and name not in Mentions.of(outline.module).names


def is_type_variable(value: ast.expr | None) -> bool:
    return isinstance(value, ast.Call) and last_name(value.func) in TYPE_VARIABLES


def _gives(function: FunctionNode, symbol: Symbol) -> bool:
    """Whether what a name gives is returned, raised, yielded, given to a callback or stored
    in a public attribute."""
    words = {symbol.name, f".{symbol.name}"}
    nodes = [*ast.walk(function)]

    def holds(value: ast.AST | None) -> bool:
        match value:
            case ast.Call(maker, given) if last_name(maker) in PASSING_ON:
                return any(map(holds, given))
            case ast.Call(maker):
                return ast.unparse(maker).rpartition(".")[2] in words or (
                    isinstance(maker, ast.Attribute) and ast.unparse(maker.value) == symbol.name
                )
            case ast.Name(name) | ast.Attribute(_, name):
                return name in words
        return value is not None and any(map(holds, ast.iter_child_nodes(value)))

    stores = [*_stores(nodes)]
    while filled := [each for each in stores if holds(each[1])]:
        stores = [each for each in stores if each not in filled]
        for target, _ in filled:
            if isinstance(target, ast.Attribute) and not is_private(target.attr):
                return True
            words.add(ast.unparse(target).rpartition(".")[2])
    callbacks = {each.arg for each in parameters(function)} - {"cls"}
    calls = (n for n in nodes if isinstance(n, ast.Call) and spelling(n.func) in callbacks)
    outlets: list[ast.AST] = [argument for call in calls for argument in call.args]
    outlets += (
        n for n in nodes if isinstance(n, ast.Return | ast.Yield | ast.YieldFrom | ast.Raise)
    )
    hint = ast.unparse(function.returns) if function.returns else ""
    return any(map(holds, outlets)) or bool(re.search(rf"\b{symbol.name}\b", hint))


def _stores(nodes: list[ast.AST]) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each variable, attribute or collection, with something that is put there."""
    for node in nodes:
        match node:
            case ast.Assign(targets, value):
                yield from (
                    (t.value if isinstance(t, ast.Subscript) else t, value) for t in targets
                )
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.NamedExpr(target, value)
            ):
                yield target, value
            case ast.Call(ast.Attribute(holder, method), [*_, value]) if method in FILLING:
                yield holder, value
