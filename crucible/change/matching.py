"""Which definition became which, and whether it only moved.

A function, class or variable that one file lost is matched with what its old name now leads to, or
with the only new one of that name, or with the only new one that has the same code. A member that
its class lost is matched with what the class now inherits, or with what its heirs now have.

Two pieces of code are *alike* if they are equal once each global name is replaced by the place of
its definition, and each new place by the old one that it matches.
"""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from crucible.change.code import IDLE_BASES, Code
from ouroboros.syntax.names import IMPORTS, Scope, is_mangled, mentions, spelling
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import copied, dump, header_only

OF_THE_FILE = {"__name__", "__file__", "__package__", "__spec__", "__doc__", "globals", "vars"}
OF_THE_FILE |= {"eval", "exec", "namedtuple", ".namedtuple", "._getframe", ".currentframe"}
OF_THE_CLASS = {"super", "__class__"}


class Matching:
    def __init__(self, old: Code, new: Code, paths: Collection[str]) -> None:
        self.old, self.new, self.paths = old, new, paths
        before, after = ([*_defined(code, paths)] for code in (old, new))
        shared = {*before} & {*after}
        self.gone = [each for each in before if each not in shared]
        self.fresh = [each for each in after if each not in shared]
        self.became: dict[Symbol, Symbol] = {}
        """For each old definition that is now somewhere else."""
        self._match_tops()
        for member in (each for each in self.gone if each.owner.qualname):
            if found := self._inherited(member):
                self.became[member] = found

    def now(self, symbol: Symbol) -> Symbol:
        return self.became.get(symbol, symbol)

    @cached_property
    def homes(self) -> dict[str, str]:
        """For the probe: the old `module:name` of each new one at the top of a module."""
        name = self.old.layout.module_name
        return {
            f"{name(new.path)}:{new.qualname}": f"{name(old.path)}:{old.qualname}"
            for old, new in self.became.items()
            if not old.owner.qualname
        }

    def is_at_old_place(self, symbol: Symbol) -> bool:
        """Whether its old name still leads to it."""
        if symbol in self.gone and symbol not in self.became:
            return False
        found = self.new.meanings(*symbol) if symbol.path in self.new.files else []
        return self.now(symbol) in (value for each in found for value in self.new.values(each))

    def counterparts(self, symbol: Symbol) -> tuple[Symbol, Symbol] | None:
        """The match that an old or a new definition is part of."""
        pairs = self.became.items()
        return next(((old, new) for old, new in pairs if symbol in (old, new)), None)

    def are_alike(self, old: Symbol, new: Symbol) -> bool:
        """For two functions, variables or headers of classes."""
        ours, theirs = _statements(self.old, old), _statements(self.new, new)
        if not ours or len(ours) != len(theirs):
            return False
        words = {word for node in ours for word in mentions(node)}
        if old.path != new.path and words & OF_THE_FILE:
            return False
        is_of_its_class = words & OF_THE_CLASS or any(is_mangled(w.lstrip(".")) for w in words)
        if old.owner.qualname and is_of_its_class and not self._keeps_its_class(old, new):
            return False
        return all(map(lambda a, b: self.mean_the_same(old, a, new, b), ours, theirs))

    def mean_the_same(self, old: Symbol, ours: ast.AST, new: Symbol, theirs: ast.AST) -> bool:
        """For two pieces of these definitions."""
        return _resolved(self.old, old, ours, self.became) == _resolved(self.new, new, theirs, {})

    def leads_to_the_same(self, imported: Symbol) -> bool:
        """For an import. One that only one version has is judged through its users' words."""
        old, new = (code.meanings(*imported) for code in (self.old, self.new))
        is_moved = any(self.counterparts(each) for each in (*old, *new))
        return is_moved and (not (old and new) or [*map(self.now, old)] == new)

    def _keeps_its_class(self, old: Symbol, new: Symbol) -> bool:
        return self.now(old.owner) == new.owner and old.owner.name == new.owner.name

    def _match_tops(self) -> None:
        gone = [each for each in self.gone if not each.owner.qualname]
        fresh = [each for each in self.fresh if not each.owner.qualname]
        for candidates in (self._reexported, self._namesakes, self._lookalikes):
            for symbol in (each for each in gone if each not in self.became):
                free = [each for each in fresh if each not in self.became.values()]
                kind = _kind(self.old, symbol)
                found = [n for n in candidates(symbol, free) if _kind(self.new, n) == kind]
                if len(found) == 1:
                    self.became[symbol] = found[0]

    def _reexported(self, symbol: Symbol, free: list[Symbol]) -> Iterator[Symbol]:
        found = self.new.meanings(*symbol) if symbol.path in self.new.files else []
        return (each for each in found if each in free)

    def _namesakes(self, symbol: Symbol, free: list[Symbol]) -> Iterator[Symbol]:
        """An underscore may come or go with a move."""
        name = symbol.name.lstrip("_")
        is_special = symbol.name.startswith("__")
        return (each for each in free if each.name.lstrip("_") == name and not is_special)

    def _lookalikes(self, symbol: Symbol, free: list[Symbol]) -> Iterator[Symbol]:
        if self.old.is_private(*symbol) and (code := _nameless(self.old, symbol)):
            yield from (each for each in free if _nameless(self.new, each) == code)

    def _inherited(self, member: Symbol) -> Symbol | None:
        """A base that is gone leaves its members to its heirs, which must all find the same."""
        is_gone = not self.new.is_class(self.now(member.owner))
        heirs = self.old.heirs(member.owner) if is_gone else [member.owner]
        found = {self._found_by(self.now(each), member) for each in heirs}
        is_overridden = is_gone and any(member.name in self.old.members(each) for each in heirs)
        return found.pop() if len(found) == 1 and not is_overridden else None

    def _found_by(self, owner: Symbol, member: Symbol) -> Symbol | None:
        for base in self.new.mro(owner) if self.new.is_class(owner) else ():
            if not self.new.is_class(base):
                if not base.qualname.startswith(IDLE_BASES):
                    return None  # it may have that member too
            elif member.name.partition("#")[0] in self.new.members(base):
                found = base.member(member.name)
                is_alike = _kind(self.new, found) == _kind(self.old, member)
                is_whole = _accessors(self.new, found) == _accessors(self.old, member)
                return found if is_alike and is_whole else None
        return None


def _defined(code: Code, paths: Collection[str]) -> Iterator[Symbol]:
    """A class comes before its members."""
    for path in paths:
        names = (*code.namespace(path)["defined"], *code.functions(path))
        yield from (Symbol(path, name) for name in dict.fromkeys(names))


def _kind(code: Code, symbol: Symbol) -> str:
    if code.is_class(symbol):
        return "class"
    return "function" if symbol.qualname in code.functions(symbol.path) else "variable"


def _accessors(code: Code, member: Symbol) -> int:
    """How many functions share its name, as a property's getter and setter do."""
    name = member.qualname.partition("#")[0]
    return sum(each.partition("#")[0] == name for each in code.functions(member.path))


def _statements(code: Code, symbol: Symbol) -> list[Any]:
    if function := code.functions(symbol.path).get(symbol.qualname):
        return [function.node]
    nodes = code.outline(symbol.path).nodes.get(symbol.qualname, [])
    if code.is_class(symbol):
        return [*map(header_only, nodes)]
    value = code.outline(symbol.path).values.get(symbol.qualname)
    return [value] if value else []


def _nameless(code: Code, symbol: Symbol) -> str:
    whole = code.classes(symbol.path).get(symbol.qualname)
    text = dump(whole or _statements(code, symbol), bare=True)
    return "" if text == "[]" else text.replace(repr(symbol.name), "")


def _resolved(code: Code, symbol: Symbol, node: ast.AST, became: Mapping[Symbol, Symbol]) -> str:
    resolver = _Resolver(code, symbol, node, became)
    tree = resolver.visit(copied(node))
    if isinstance(tree, FunctionNode | ast.ClassDef):
        tree.name = ""
    return dump(tree, bare=True)


class _Resolver(ast.NodeTransformer):
    """Puts the place of its definition where a global name stands."""

    def __init__(
        self, code: Code, symbol: Symbol, root: ast.AST, became: Mapping[Symbol, Symbol]
    ) -> None:
        self.code, self.path, self.became = code, symbol.path, became
        self.imported: set[str] = set()
        self.variables = {*code.members(symbol.owner)} if symbol.owner.qualname else set()
        if isinstance(root, FunctionNode):
            imports = (each for each in ast.walk(root) if isinstance(each, IMPORTS))
            self.imported = {name for each in imports for name in Scope(_alone(each)).locals}
            in_header = self.variables & mentions(header_only(root))
            self.variables = ({*Scope(root).locals} | in_header) - self.imported

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        first, *rest = spelling(node).split(".")
        if not first:
            return self.generic_visit(node)
        if first in self.variables or not (first in self.imported or self._is_global(first)):
            return node
        found = self.code.candidates(self.path, first)
        while rest and found and not any(each.path and each.qualname for each in found):
            found = self.code.follow(found, [rest.pop(0)])
        if not found:
            return node
        places = [self.became.get(each, each) for each in found]
        return ast.Name(repr((places, rest)), node.ctx)

    visit_Attribute = visit_Name

    def _is_global(self, name: str) -> bool:
        """An import for type checkers, or in another function, does not bind it here."""
        outline = self.code.outline(self.path)
        is_for_checkers = any(re.search(rf"\b{name}\b", each) for each in outline.for_type_checkers)
        is_bound = name in outline.bindings or not (is_for_checkers and name in outline.origins)
        return is_bound and bool(self.code.meanings(self.path, name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        names = [ast.Name(alias.asname or alias.name, ast.Load()) for alias in node.names]
        return ast.Expr(ast.Tuple([*map(self.visit, names)]))


def _alone(statement: ast.stmt) -> ast.Module:
    return ast.Module([statement], [])
