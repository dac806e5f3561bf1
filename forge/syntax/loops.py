"""Reading a `for` loop as the clauses of a comprehension."""

import ast
from dataclasses import dataclass

import libcst as cst

from forge.syntax.blocks import body
from forge.syntax.expressions import Precedence, negated, operand, parsed
from forge.syntax.nodes import Block, code_of, has, names, small, walk
from forge.syntax.site import Site
from forge.syntax.types import STRING_METHODS
from ouroboros.syntax.names import last_name

# These mean something else, or nothing, in a scope of their own.
BOUND_TO_SCOPE = (ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr, ast.Lambda)
NEVER_STOP = {"len", "isinstance", "issubclass", "callable", "abs", "int", "float", "str", "ord"}


@dataclass(frozen=True)
class Loop:
    header: str
    """`for item in items`"""
    test: cst.BaseExpression | None
    body: Block
    """What is done for the items that pass the test."""

    @property
    def clauses(self) -> str:
        return f"{self.header} if {operand(self.test, Precedence.OR)}" if self.test else self.header


def loop_of(node: cst.BaseStatement, site: Site, *, lazy: bool = False) -> Loop | None:
    """`lazy` is for a generator expression, which turns StopIteration into RuntimeError."""
    if not isinstance(node, cst.For) or node.orelse or node.asynchronous:
        return None
    if has(node, *BOUND_TO_SCOPE) or has(node.target, ast.Attribute, ast.Subscript):
        return None
    if "super" in names(node) or not all(map(site.scope.stays_in_its_loops, names(node.target))):
        return None
    if lazy and any(_may_stop(part, site) for part in walk(body(node))):
        return None
    header = f"for {code_of(node.target)} in {operand(node.iter, Precedence.OR)}"
    match body(node):
        case [cst.If(orelse=None) as only]:
            return Loop(header, only.test, body(only))
        case [cst.If(orelse=None) as skip, *rest] if isinstance(small(body(skip)), cst.Continue):
            test = negated(skip.test, site)
            return Loop(header, parsed(test), rest) if test else None
        case block:
            return Loop(header, None, block)


def added(block: Block, method: str) -> tuple[str, cst.BaseExpression] | None:
    """The name and the item of a lone `name.method(item)`."""
    match small(block):
        case cst.Expr(cst.Call(cst.Attribute(cst.Name(name), cst.Name(found)), [item])):
            if found == method and not item.star and not item.keyword:
                return name, item.value
    return None


def _may_stop(node: ast.AST, site: Site) -> bool:
    """A call or a property may raise StopIteration, as `next` does."""
    if isinstance(node, ast.Attribute):
        return node.attr not in STRING_METHODS or site.scope.type_of(node.value) != "str"
    if isinstance(node, ast.Call) and not isinstance(node.func, ast.Attribute):
        return last_name(node.func) not in NEVER_STOP or not site.scope.is_builtin(
            last_name(node.func)
        )
    return False
