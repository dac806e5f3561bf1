"""Reading and writing statements. LibCST keeps the layout, and `ast` answers the questions."""

import ast
import functools
from collections import Counter
from collections.abc import Iterator, Sequence

import libcst as cst
from libcst import matchers

from ouroboros.syntax import source

Block = Sequence[cst.BaseStatement]
Piece = cst.CSTNode | Block

_PLAIN = cst.Module([])


@functools.lru_cache(maxsize=4096)
def code_of(node: cst.CSTNode) -> str:
    return _PLAIN.code_for_node(node)


@functools.lru_cache(maxsize=4096)
def tree(node: cst.CSTNode) -> ast.AST:
    """The `ast` of a statement or an expression. It is shared, so never change it."""
    if not isinstance(node, cst.BaseExpression):
        return source.parse(code_of(node)).body[0]
    expression: ast.expr = source.tree_of(f"({code_of(node)})", "eval").body
    return expression


def walk(*pieces: Piece) -> Iterator[ast.AST]:
    for piece in pieces:
        for node in [piece] if isinstance(piece, cst.CSTNode) else piece:
            whole = not isinstance(node, cst.SimpleStatementLine) or len(node.body) == 1
            yield from ast.walk(tree(node) if whole else source.parse(code_of(node)))


def has(piece: Piece, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in walk(piece))


def names(*pieces: Piece) -> Counter[str]:
    return Counter(node.id for node in walk(*pieces) if isinstance(node, ast.Name))


def same(one: Piece, other: Piece) -> bool:
    if isinstance(one, cst.CSTNode) and isinstance(other, cst.CSTNode):
        return type(one) is type(other) and _dump(one) == _dump(other)
    if isinstance(one, cst.CSTNode) or isinstance(other, cst.CSTNode):
        return False
    return len(one) == len(other) and all(map(same, one, other))


def _dump(node: cst.CSTNode) -> str:
    is_expression = isinstance(node, cst.BaseExpression)
    return ast.dump(tree(node) if is_expression else source.parse(code_of(node)))


def small(piece: Piece) -> cst.BaseSmallStatement | None:
    """The simple statement, if a line or a block holds just one."""
    match piece:
        case cst.SimpleStatementLine(body=[only]) | [cst.SimpleStatementLine(body=[only])]:
            return only
    return None


def assignment(piece: Piece) -> tuple[str, cst.BaseExpression] | None:
    """The name and the value of `name = value`."""
    match small(piece):
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))], value=value):
            return name, value
    return None


def returned(piece: Piece) -> cst.BaseExpression | None:
    statement = small(piece)
    return statement.value if isinstance(statement, cst.Return) else None


def is_name(node: cst.CSTNode | None, name: str) -> bool:
    return isinstance(node, cst.Name) and node.value == name


def is_literal(node: cst.BaseExpression) -> bool:
    """A value that cannot change, and whose evaluation cannot be observed."""
    match tree(node):
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
        case ast.Tuple(items):
            return all(isinstance(item, ast.Constant) for item in items)
    return False


def line(code: str, *replaced: cst.CSTNode) -> cst.BaseStatement:
    """A new statement, with the comments that stood above those that it replaces."""
    return cst.parse_statement(code).with_changes(leading_lines=lines_above(*replaced))


def lines_above(*nodes: cst.CSTNode) -> list[cst.EmptyLine]:
    first, *others = [getattr(node, "leading_lines", ()) for node in nodes] or [()]
    return [*first, *(empty for lines in others for empty in lines if empty.comment)]


def led_by(lines: Sequence[cst.EmptyLine], block: Block) -> list[cst.BaseStatement]:
    """The block, with these lines above it."""
    if not block:
        return []
    own = list(getattr(block[0], "leading_lines", ()))
    if lines and own and not lines[-1].comment and not own[0].comment:
        own = own[1:]
    return [block[0].with_changes(leading_lines=[*lines, *own]), *block[1:]]


def has_comments(*pieces: Piece) -> bool:
    nodes = (n for piece in pieces for n in ([piece] if isinstance(piece, cst.CSTNode) else piece))
    return any(matchers.findall(node, matchers.Comment()) for node in nodes if "#" in code_of(node))


def length(block: Block) -> int:
    """In statements, at any depth."""
    return sum(isinstance(node, ast.stmt) for node in walk(block))


def statements(block: Block) -> list[ast.stmt]:
    return source.parse("".join(map(code_of, block))).body
