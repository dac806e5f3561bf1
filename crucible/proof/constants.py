"""Tables and patterns that are the same whether they are made in place or once, at import."""

import ast
import re

from crucible.proof.module import Module
from ouroboros.syntax.names import spelling
from ouroboros.syntax.trees import walk

OPERANDS = {
    **dict.fromkeys(("match", "fullmatch", "search", "findall", "finditer", "split"), 1),
    **dict.fromkeys(("sub", "subn"), 2),
}
"""How many arguments each method of a pattern needs."""
FLAGS = {f"re.{name}" for name in re.RegexFlag.__members__} - {"re.DEBUG"}


def is_literal(node: ast.expr | None, mutable: bool = False) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
        case ast.Tuple(items):
            return all(is_literal(item, mutable) for item in items)
        case ast.List(items) if mutable:
            return all(is_literal(item, mutable) for item in items)
        case ast.Set(items) if mutable:
            return all(map(is_literal, items))
        case ast.Dict(keys, values) if mutable:
            return all(map(is_literal, keys)) and all(is_literal(each, True) for each in values)
    return False


def constant_name(module: Module, node: ast.stmt) -> str | None:
    """The name, if a statement only binds one to a literal, a table or a pattern."""
    match node:
        case ast.Assign([ast.Name(name)], value):
            if is_literal(value, True) or table_in(module, value) or compiled_in(module, value):
                return name
    return None


def table_in(module: Module, node: ast.expr) -> ast.Tuple | ast.Set | ast.Dict | None:
    """The display that answers `in`, `[]` and `get` as it does, and holds nothing mutable."""
    match node:
        case ast.Call(ast.Name("frozenset"), [ast.Set(items) | ast.Tuple(items) | ast.List(items)]):
            is_plain = module.is_builtin("frozenset") and not node.keywords
            return table_in(module, ast.Set(items)) if is_plain else None
        case ast.Tuple(items) | ast.List(items) if all(map(is_literal, items)):
            return ast.Tuple(items)
        case ast.Set(items) if all(map(is_literal, items)):
            return node
        case ast.Dict(keys, values) if all(map(is_literal, (*keys, *values))):
            return node
    return None


def compiled_in(module: Module, node: ast.expr) -> str | None:
    """What stands for the pattern, if this compiles one that is written out."""
    match node:
        case ast.Call(function, [text, *flags], named) if spelling(function) == "re.compile":
            return pattern_of(module, text, flags, named)
    return None


def pattern_of(
    module: Module, text: ast.expr, flags: list[ast.expr], named: list[ast.keyword]
) -> str | None:
    given = [*flags, *(each.value for each in named)]
    imports = getattr(module.fixed.get("re"), "names", ())
    is_re = type(module.fixed.get("re")) is ast.Import and any(
        each.name == "re" and not each.asname for each in imports
    )
    names = [name for each in given for name in ast.unparse(each).split(" | ")]
    are_flags = len(given) < 2 and all(e.arg == "flags" for e in named) and FLAGS.issuperset(names)
    is_written_out = isinstance(text, ast.Constant) and isinstance(text.value, str | bytes)
    return (
        f"{ast.unparse(text)} {sorted(names)}" if is_re and are_flags and is_written_out else None
    )


def is_only_read(name: str, scope: ast.AST) -> bool:
    nodes, read = walk(scope), set[ast.AST]()
    for node in nodes:
        match node:
            case ast.Subscript(owner, _, ast.Load()) | ast.Call(ast.Attribute(owner, "get")):
                read.add(owner)
            case ast.Compare(_, [ast.In() | ast.NotIn()], [owner]):
                read.add(owner)
            case ast.Assign([ast.Name() as owner]) | ast.AnnAssign(ast.Name() as owner):
                read.add(owner)
            case ast.alias(asname=None):
                read.add(node)
    spellings = ("id", "attr", "name")
    return {n for n in nodes if any(getattr(n, each, None) == name for each in spellings)} <= read
