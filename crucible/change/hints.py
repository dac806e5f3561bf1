"""Reading type hints: what a value may be."""

import ast
from dataclasses import dataclass

from crucible.change.code import Code
from ouroboros.syntax.outline import outline_of


@dataclass(frozen=True)
class Hint:
    """One of the types that an annotation allows."""

    name: str
    arguments: tuple[ast.expr, ...] = ()


class HintReader:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.aliases: dict[str, ast.expr] = {}
        self._paths: set[str] = set()
        self._options: dict[ast.expr, list[Hint]] = {}

    def read_aliases(self, path: str) -> None:
        if path in self._paths:
            return
        self._paths.add(path)
        for node in self.code.module(path).body:
            if isinstance(node, ast.If):  # often under TYPE_CHECKING
                self.aliases.update(outline_of(ast.Module(node.body, [])).values)
        self.aliases.update(self.code.outline(path).values)

    def options(self, hint: ast.expr | None) -> list[Hint]:
        if hint is not None and hint not in self._options:
            self._options[hint] = []  # an alias may hold itself
            self._options[hint] = self._read(hint)
        return self._options[hint] if hint else []

    def _read(self, hint: ast.expr) -> list[Hint]:
        match hint:
            case ast.Constant(None):
                return [Hint("None")]
            case ast.Constant(str(text)):
                try:
                    return self.options(ast.parse(text, mode="eval").body)
                except SyntaxError:
                    return []
            case ast.BinOp(left=left, right=right):
                return self.options(left) + self.options(right)
            case ast.Name(name) if isinstance(
                self.aliases.get(name), ast.Subscript | ast.BinOp | ast.Constant
            ):
                return self.options(self.aliases[name])
            case ast.Name(name) | ast.Attribute(attr=name):
                return [Hint(name), Hint("int")] if name == "float" else [Hint(name)]
            case ast.Subscript(value=ast.Name(name) | ast.Attribute(attr=name), slice=inner):
                given = tuple(inner.elts) if isinstance(inner, ast.Tuple) else (inner,)
                if name in ("Union", "Optional"):
                    options = [option for each in given for option in self.options(each)]
                    return [*options, Hint("None")] if name == "Optional" else options
                return (
                    self.options(given[0])
                    if name in ("Annotated", "Final")
                    else [Hint(name, given)]
                )
        return []
