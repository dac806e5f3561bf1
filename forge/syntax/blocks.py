"""Blocks, and the arms of `if` statements."""

import ast
from collections.abc import Sequence
from typing import TypeVar

import libcst as cst

from forge.syntax.nodes import Block, led_by, tree
from forge.taste.preservation import DIRECTIVE
from ouroboros.syntax.source import JUMPS

Arm = cst.If | cst.Else
Node = TypeVar("Node", bound=cst.CSTNode)


def body(node: cst.CSTNode | None) -> list[cst.BaseStatement]:
    """The statements under a header. An `elif` is an `else` that holds one `if`."""
    match getattr(node, "body", None):
        case cst.IndentedBlock(body=statements):
            return list(statements)
        case cst.SimpleStatementSuite(body=parts, trailing_whitespace=end):
            return [cst.SimpleStatementLine(parts, trailing_whitespace=end)]
    return []


def otherwise(node: cst.If) -> list[cst.BaseStatement]:
    return [node.orelse] if isinstance(node.orelse, cst.If) else body(node.orelse)


def with_body(node: Node, block: Block) -> Node:
    suite = getattr(node, "body", None)
    indented = suite if isinstance(suite, cst.IndentedBlock) else cst.IndentedBlock([])
    return node.with_changes(body=indented.with_changes(body=block))


def unwrapped(arm: cst.CSTNode) -> list[cst.BaseStatement]:
    """The body of an arm whose header goes away, under the comments that the header had."""
    return led_by([empty for empty in lines_of_header(arm) if empty.comment], body(arm))


def lines_of_header(arm: cst.CSTNode) -> list[cst.EmptyLine]:
    """The lines above a header, and the comment beside it as one more."""
    lines = list(getattr(arm, "leading_lines", ()))
    header = getattr(getattr(arm, "body", None), "header", None)
    if header and header.comment and not DIRECTIVE.search(header.comment.value):
        lines.append(cst.EmptyLine(comment=header.comment))
    return lines


def arms(node: cst.If) -> list[Arm]:
    rest = node.orelse
    return [node, *(arms(rest) if isinstance(rest, cst.If) else [rest] if rest else [])]


def chained(parts: Sequence[Arm]) -> cst.If:
    first, *others = parts
    rest = None if not others else others[0] if isinstance(others[0], cst.Else) else chained(others)
    return cst.ensure_type(first, cst.If).with_changes(orelse=rest)


def is_complete(node: cst.If) -> bool:
    return isinstance(arms(node)[-1], cst.Else)


def with_test(node: cst.If, test: str) -> cst.If:
    header = cst.parse_statement(f"if ({test}): pass" if "\n" in test else f"if {test}: pass")
    return node.with_changes(
        test=cst.ensure_type(header, cst.If).test, whitespace_before_test=cst.SimpleWhitespace(" ")
    )


def exits(block: Block) -> bool:
    """Whether control never falls off the end."""
    return bool(block) and _exits([tree(block[-1])])


def _exits(block: Sequence[ast.AST]) -> bool:
    match block[-1] if block else None:
        case ast.If(_, then, orelse):
            return _exits(then) and _exits(orelse)
        case ast.Try(tried, handlers, orelse, _):
            return _exits(orelse or tried) and all(_exits(handler.body) for handler in handlers)
        case last:
            return isinstance(last, JUMPS)


def jumps_out(block: Sequence[ast.AST], *kinds: type[ast.AST]) -> bool:
    """Whether it holds a `break` or `continue` that belongs to a loop around it."""
    return any(
        isinstance(node, kinds)
        or jumps_out(
            node.orelse
            if isinstance(node, ast.For | ast.AsyncFor | ast.While)
            else list(ast.iter_child_nodes(node)),
            *kinds,
        )
        for node in block
    )


def guard(node: cst.If, test: str, leave: Block) -> list[cst.BaseStatement]:
    """`if test: leave`, and then what the `if` held."""
    header = cst.If(node.test, cst.IndentedBlock(_unspaced(leave)))
    # Comments above the `if` are about the case that it tested, so they stay with that case.
    about = any(empty.comment for empty in node.leading_lines)
    blank = [] if about and node.leading_lines[0].comment else node.leading_lines[:1]
    return [with_test(header, test).with_changes(leading_lines=blank), *unwrapped(node)]


def two_ways(node: cst.If, rest: Block) -> tuple[Block, Block]:
    """What runs if the test fails, given that the first arm exits; and what comes after both."""
    return (otherwise(node), rest) if node.orelse else (rest, [])


def _unspaced(block: Block) -> Block:
    comments = [empty for empty in getattr(block[0], "leading_lines", ()) if empty.comment]
    return [block[0].with_changes(leading_lines=comments), *block[1:]]
