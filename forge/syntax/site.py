"""A site: one statement, with all that a rule may know about where it stands."""

import ast
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import libcst as cst

from forge.syntax.blocks import body, with_body
from forge.syntax.nodes import Block, Piece, names, tree
from forge.syntax.scope import Scope, Surroundings
from forge.taste.style import Style
from ouroboros.syntax import source


@dataclass(frozen=True)
class WithHelper:
    """A rewritten block, and a new function to stand beside the one that holds it."""

    block: Block
    helper: cst.FunctionDef


@dataclass(frozen=True)
class WithConstant:
    """A rewritten block, and an assignment to stand above the function that holds it."""

    block: Block
    constant: cst.BaseStatement


Rewritten = Block | WithHelper | WithConstant


@dataclass(frozen=True)
class Place:
    """What all the statements of a block share."""

    scope: Scope
    style: Style
    rebuild: Callable[[Block], cst.Module]
    """The module, given a new block here."""
    column: int
    ending: Literal["return", "continue"] | None
    """What falling off the end of the block amounts to."""
    guarded: bool = False
    """Inside `try` or `with`, so that variables can be seen after an exception."""
    is_elif: bool = False
    in_closure: bool = False
    in_class: bool = False
    passed: tuple[cst.CSTNode, ...] = ()
    """The statements and loop targets that are sure to have run before the block."""


@dataclass(frozen=True, kw_only=True)
class Site(Place):
    before: Block
    statement: cst.BaseStatement
    rest: Block

    def fits(self, code: str) -> bool:
        """Whether this would be one line here."""
        return "\n" not in code and self.column + len(code) <= self.style.width

    def fits_wrapped(self, value: str) -> bool:
        """Whether this would be one line in brackets of its own, a level deeper."""
        return self.fits(self.style.indent.expandtabs(4) + value)

    def type_of(self, node: cst.BaseExpression) -> str | None:
        return self.scope.type_of(tree(node))

    def only_in(self, name: str, *pieces: Piece) -> bool:
        """Whether a local variable is mentioned nowhere else."""
        return self.scope.is_private(name) and names(*pieces)[name] == self.scope.uses[name]

    def code_with(self, rewritten: Rewritten) -> str:
        if not isinstance(rewritten, WithHelper | WithConstant):
            return self.rebuild([*self.before, *rewritten]).code
        module = self.rebuild([*self.before, *rewritten.block])
        if isinstance(rewritten, WithConstant):
            gap_below = "\n\n" if isinstance(module.body[0], cst.FunctionDef) else ""
            return module.code_for_node(rewritten.constant) + gap_below + module.code
        gap = [cst.EmptyLine(indent=False)] * (1 if self.in_class else 2)
        helper = rewritten.helper.with_changes(leading_lines=gap)
        if self.in_class:
            holder = module.body[0]
            return module.with_changes(body=[with_body(holder, [*body(holder), helper])]).code
        return module.with_changes(body=[*module.body, helper]).code


def sites_of(module: cst.Module, surroundings: Surroundings, style: Style) -> Iterator[Site]:
    """Every site in an excerpt, the innermost first."""
    first = module.body[0]
    in_class = isinstance(first, cst.ClassDef)
    functions = body(first) if in_class else list(module.body)

    def rebuild(index: int, block: Block) -> cst.Module:
        new = [*functions[:index], with_body(functions[index], block), *functions[index + 1 :]]
        return module.with_changes(body=[with_body(first, new)] if in_class else new)

    step = len(style.indent.expandtabs(4))
    column = step + (len(module.default_indent.expandtabs(4)) if in_class else 0)
    for index, function in enumerate(functions):
        if not isinstance(function, cst.FunctionDef):
            continue  # a constant that an earlier step named
        scope = _scope(function, surroundings)
        place = Place(scope, style, functools.partial(rebuild, index), column, "return")
        yield from _sites(body(function), replace(place, in_class=in_class))


def _sites(block: Block, place: Place) -> Iterator[Site]:
    for index, statement in enumerate(block):
        before, rest = block[:index], block[index + 1 :]
        site = Site(**vars(place), before=before, statement=statement, rest=rest)
        for inner, put, changes in _inner_blocks(site):
            rebuild = functools.partial(_rebuild, site, put)
            passed = (*place.passed, *before, *changes.pop("passed", ()))
            yield from _sites(inner, replace(place, rebuild=rebuild, passed=passed, **changes))
        yield site


def _rebuild(site: Site, put: Callable[[Block], cst.BaseStatement], block: Block) -> cst.Module:
    return site.rebuild([*site.before, put(block), *site.rest])


def _inner_blocks(
    site: Site,
) -> Iterator[tuple[Block, Callable[[Block], cst.BaseStatement], dict[str, Any]]]:
    """Each block of a statement, how to put a new one there, and how its place differs."""
    node = site.statement
    step = len(site.style.indent.expandtabs(4))
    deeper: dict[str, Any] = {"column": site.column + step, "is_elif": False, "ending": None}
    own = deeper
    match node:
        case cst.FunctionDef():
            scope = _scope(node, site.scope.module, site.scope)
            own = deeper | {
                "scope": scope,
                "ending": "return",
                "guarded": False,
                "in_closure": True,
            }
        case cst.If():
            own = deeper = deeper | {"ending": None if site.rest else site.ending}
        case cst.For() | cst.While():
            target = [node.target] if isinstance(node, cst.For) else []
            own = deeper | {"ending": "continue", "passed": target}
        case cst.Try() | cst.With():
            own = deeper = deeper | {"guarded": True}
        case cst.Match():
            pass
        case _:
            return  # a class body has scoping rules of its own
    if not isinstance(node, cst.Match):
        yield body(node), functools.partial(with_body, node), own
    for field in ("orelse", "finalbody"):
        clause = getattr(node, field, None)
        put = functools.partial(_with_clause, node, field)
        if isinstance(clause, cst.If):
            yield [clause], put, deeper | {"column": site.column, "is_elif": True}
        elif clause:
            yield body(clause), put, deeper
    for field in ("handlers", "cases"):
        for index, clause in enumerate(getattr(node, field, ())):
            column = deeper["column"] + (step if field == "cases" else 0)
            put = functools.partial(_with_one_of, node, field, index)
            yield body(clause), put, deeper | {"column": column}


def _with_clause(node: cst.BaseStatement, field: str, block: Block) -> cst.BaseStatement:
    clause = getattr(node, field)
    if isinstance(clause, cst.If):
        if len(block) == 1 and isinstance(block[0], cst.If):
            return node.with_changes(orelse=block[0])
        clause = cst.Else(cst.IndentedBlock([]))
    return node.with_changes(**{field: with_body(clause, block)})


def _with_one_of(node: cst.BaseStatement, field: str, at: int, block: Block) -> cst.BaseStatement:
    clauses = list(getattr(node, field))
    clauses[at] = with_body(clauses[at], block)
    return node.with_changes(**{field: clauses})


def _scope(
    function: cst.BaseStatement, surroundings: Surroundings, outer: Scope | None = None
) -> Scope:
    node = tree(function)
    assert isinstance(node, source.FunctionNode), ast.dump(node)
    return Scope(node, surroundings, outer)
