"""Branches that can never run."""

import ast
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dead:
    statements: set[ast.AST] = field(default_factory=set)
    """Statements, handlers and cases that can never run."""
    outcomes: set[tuple[ast.expr, bool]] = field(default_factory=set)
    """Conditions, each with the truth value that it can never have."""


def unreachable(module: ast.Module, qualname: str) -> Dead:
    return Dead()
