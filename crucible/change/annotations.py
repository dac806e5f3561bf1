"""What annotations mean, however they are spelt."""

import ast
from collections.abc import Iterator, Mapping

from ouroboros.syntax.names import dotted
from ouroboros.syntax.source import FunctionNode, tree_of

BUILTINS = {"List", "Dict", "Set", "FrozenSet", "Tuple", "Type"}
ALIASES = {
    **{f"typing.{name}": name.lower() for name in BUILTINS},
    "typing.Text": "str",
    "typing.DefaultDict": "collections.defaultdict",
    "typing.Deque": "collections.deque",
    "typing.OrderedDict": "collections.OrderedDict",
    "typing.Counter": "collections.Counter",
    "typing.AbstractSet": "collections.abc.Set",
    "typing.Pattern": "re.Pattern",
    "typing.Match": "re.Match",
}


def annotations_in(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.expr | None]]:
    """Those that exist at run time, of a function and of what it defines, each with a label."""
    if isinstance(node, FunctionNode):
        arguments = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
        yield from ((prefix + each.arg, each.annotation) for each in arguments)
        yield f"{prefix}return", node.returns
        for parameter in getattr(node, "type_params", ()):
            yield prefix + parameter.name, getattr(parameter, "bound", None)
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.AnnAssign) and isinstance(node, ast.ClassDef):
            yield prefix + ast.unparse(child.target), child.annotation
        elif isinstance(child, FunctionNode | ast.ClassDef):
            yield from annotations_in(child, f"{prefix}{child.name}.")
        else:
            yield from annotations_in(child, prefix)


def meaning(hint: ast.expr | None, origins: Mapping[str, str]) -> str:
    """The same for `Optional[List[int]]` and `"list[int] | None"`."""
    match hint:
        case None:
            return ""
        case ast.Constant(str(text)):
            try:
                return meaning(tree_of(text.strip(), "eval").body, origins)
            except (SyntaxError, ValueError):
                return repr(text)
        case ast.BinOp(left, ast.BitOr(), right):
            return f"{meaning(left, origins)} | {meaning(right, origins)}"
        case ast.List(items):
            return f"[{', '.join(meaning(each, origins) for each in items)}]"
        case ast.Subscript(value, inner):
            given = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            return _generic(meaning(value, origins), given, origins)
    return one_name(dotted(hint, origins) or ast.unparse(hint))


def one_name(name: str) -> str:
    """For a type that the standard library offers under several."""
    name = name.replace("typing_extensions.", "typing.").removeprefix("builtins.")
    name = ALIASES.get(name, name)
    return name if name.endswith(".Set") else name.replace("collections.abc.", "typing.")


def _generic(name: str, given: list[ast.expr], origins: Mapping[str, str]) -> str:
    # The arguments of these are values, in which a string is no type.
    types = {"typing.Literal": 0, "typing.Annotated": 1}.get(name, len(given))
    parts = [*(meaning(each, origins) for each in given[:types]), *map(ast.unparse, given[types:])]
    if name in ("typing.Union", "typing.Optional"):
        return " | ".join([*parts, "None"] if name.endswith("Optional") else parts)
    return f"{name}[{', '.join(parts)}]"
