"""What the rewritings share: a walk that visits only the lines of interest, and what names mean."""

import ast
import builtins
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ouroboros.syntax.names import IMPORTS, Scope, bound_anywhere, imports_in, spelling
from ouroboros.syntax.source import FunctionNode

SCOPES = (FunctionNode, ast.Lambda, ast.ClassDef)


@dataclass
class File:
    module: ast.Module
    content: bytes
    oldest: tuple[int, int]

    @cached_property
    def bound(self) -> Counter[str]:
        return bound_anywhere(self.module)

    @cached_property
    def imports(self) -> dict[str, list[str]]:
        """Those of other packages that are sure to be made."""
        found = defaultdict(list)
        made = [
            s for s in self.module.body if isinstance(s, IMPORTS) and not getattr(s, "level", 0)
        ]
        for name, origin in imports_in(ast.Module([*made], [])):
            found[name].append(re.sub(r"^typing_extensions\b", "typing", origin))
        return dict(found)

    def origin(self, node: ast.AST) -> str:
        """The dotted name of an import or a builtin, if nothing in the file can hide it."""
        first, dot, rest = spelling(node).partition(".")
        origins = self.imports.get(first, [])
        if len({*origins}) == 1 and len(origins) == self.bound[first]:
            return origins[0] + dot + rest
        is_builtin = first in vars(builtins) and not (self.bound["*"] or self.bound[first])
        return f"builtins.{first}{dot}{rest}" if is_builtin else ""


class Respeller(ast.NodeTransformer):
    words: bytes
    """A regular expression. A statement in which it finds nothing is left as it is."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.around: list[Any] = []
        """The scopes that hold the present node."""

    def run(self) -> None:
        if (wanted := re.compile(self.words)).search(self.file.content):
            lines = enumerate(self.file.content.splitlines(), 1)
            self._lines = [number for number, line in lines if wanted.search(line)]
            self.visit(self.file.module)

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.stmt):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            at = bisect_left(self._lines, first)
            if at == len(self._lines) or self._lines[at] > (node.end_lineno or first):
                return node
        return super().visit(node)

    def generic_visit(self, node: Any) -> Any:
        is_scope = hasattr(node, "generators") or isinstance(node, SCOPES)
        filled = [name for name in ("body", "finalbody") if getattr(node, name, None)]
        self.around += [node] if is_scope else []
        super().generic_visit(node)
        self.around = self.around[:-1] if is_scope else self.around
        for name in filled if not isinstance(node, ast.Module) else ():
            setattr(node, name, getattr(node, name) or [ast.copy_location(ast.Pass(), node)])
        return node

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(statements, [])).body  # type: ignore[no-any-return]

    def shapes_its_function(self, *dead: Any) -> bool:
        """Code that never runs still makes a generator, or a name local or shared."""
        if not any(isinstance(each, FunctionNode | ast.Lambda) for each in self.around):
            return False
        scope, function = Scope(ast.Module([*dead], [])), Scope(self.around[-1])
        is_only_there = any(function.bound[name] == n for name, n in scope.bound.items())
        return scope.yields or is_only_there or bool(scope.globals | scope.nonlocals)
