"""Writing expressions as text, with parentheses only where they are needed."""

import ast
import re
from enum import IntEnum

import libcst as cst

from forge.syntax.nodes import code_of, has, is_name, same, tree
from forge.syntax.site import Site

OPPOSITES = {
    cst.Is: "is not",
    cst.IsNot: "is",
    cst.In: "not in",
    cst.NotIn: "in",
    cst.Equal: "!=",
    cst.NotEqual: "==",
    cst.LessThan: ">=",
    cst.LessThanEqual: ">",
    cst.GreaterThan: "<=",
    cst.GreaterThanEqual: "<",
}
DELIBERATE_BREAKS = re.compile(r"""#|"{3}|'{3}|\\\n|,\s*\n\s*[)\]}]|["']\s*\n\s*\w*["']""")
"""Comments, long strings, backslashes, trailing commas, and strings written in parts."""


class Precedence(IntEnum):
    """How tightly."""

    WALRUS = 0
    CONDITIONAL = 1
    OR = 2
    AND = 3
    NOT = 4
    COMPARISON = 5
    ATOM = 6


def operand(node: cst.BaseExpression, needs: Precedence = Precedence.CONDITIONAL) -> str:
    if isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield):
        return code_of(node) if node.lpar else f"({code_of(node)})"
    bare = _unwrapped(code_of(node.with_changes(lpar=(), rpar=())))
    return bare if _binding(tree(node)) >= needs else f"({bare})"


def _unwrapped(code: str) -> str:
    """On one line, unless the breaks were made on purpose. The layout wraps it anew."""
    if DELIBERATE_BREAKS.search(code):
        return code
    tight = re.sub(r"(?<=[(\[{])\s*\n\s*|\s*\n\s*(?=[)\]}])|(?<=\))\s*\n\s*(?=\.)", "", code)
    return re.sub(r"\s*\n\s*", " ", tight)


def enclosed(text: str) -> str:
    return f"({text})" if "\n" in text else text


def joined(word: str, *nodes: cst.BaseExpression) -> str:
    """An `and` inside an `or` gets parentheses too, for the reader."""
    kind = cst.And if word == "and" else cst.Or
    return f" {word} ".join(
        operand(
            node,
            Precedence.OR if isinstance(getattr(node, "operator", 0), kind) else Precedence.NOT,
        )
        for node in nodes
    )


def negated(node: cst.BaseExpression, site: Site) -> str | None:
    """The opposite condition, or None if it cannot be said both plainly and truly."""
    match node:
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            return operand(inner)
        case cst.Comparison(left=left, comparisons=[cst.ComparisonTarget() as only]):
            if not _has_opposite(left, only, site):
                return None
            sides = (operand(side, Precedence.ATOM) for side in (left, only.comparator))
            return f" {OPPOSITES[type(only.operator)]} ".join(sides)
        case cst.BooleanOperation(operator=operator):
            return _negated_terms(node, "or" if isinstance(operator, cst.And) else "and", site)
    return f"not {operand(node, Precedence.COMPARISON)}"


def truth(node: cst.BaseExpression, site: Site) -> str | None:
    """A condition as a value: True or False, and nothing else."""
    if site.type_of(node) == "bool":
        return operand(node)
    return f"bool({operand(node)})" if site.scope.is_builtin("bool") else None


def as_flag(
    test: cst.BaseExpression,
    then: cst.BaseExpression | None,
    orelse: cst.BaseExpression | None,
    site: Site,
) -> str | None:
    """A choice between True and False, without them."""
    if is_name(then, "True") and is_name(orelse, "False"):
        return truth(test, site)
    if not (is_name(then, "False") and is_name(orelse, "True")):
        return None
    opposite = negated(test, site)
    plain = opposite and site.type_of(parsed(opposite)) == "bool"
    if not plain and isinstance(test, cst.Comparison) and _tests_equality(test):
        return None  # people would only change `not (a == b)` to `!=`
    return opposite if plain else f"not {operand(test, Precedence.ATOM)}"


def choice(
    test: cst.BaseExpression, then: cst.BaseExpression, orelse: cst.BaseExpression, site: Site
) -> str | None:
    """One expression for `then if test else orelse`, or None if it would be hard to read."""
    if flag := as_flag(test, then, orelse, site):
        return flag
    if any(
        has(part, ast.IfExp, ast.Lambda, ast.NamedExpr, ast.Yield) for part in (test, then, orelse)
    ):
        return None
    if any(isinstance(part, cst.BooleanOperation) for part in (then, orelse)):
        return None
    if len(terms(test)) > 2:
        return None
    if is_name(then, "True") or is_name(then, "False"):
        return _short_circuit(test, is_name(then, "True"), orelse, site)
    if is_name(orelse, "True") or is_name(orelse, "False"):
        opposite = negated(test, site)
        truthy = is_name(orelse, "True")
        return _short_circuit(parsed(opposite), truthy, then, site) if opposite else None
    if isinstance(test, cst.Name) and same(test, then):
        return joined("or", then, orelse)
    if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        return choice(test.expression, orelse, then, site)
    return "{} if {} else {}".format(
        *(operand(part, Precedence.OR) for part in (then, test, orelse))
    )


def parsed(text: str) -> cst.BaseExpression:
    return cst.parse_expression(f"({text})")


def terms(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The operands of a run of `and`s, or of `or`s."""
    if not isinstance(node, cst.BooleanOperation):
        return [node]
    continues = type(getattr(node.left, "operator", None)) is type(node.operator)
    return [*(terms(node.left) if continues else [node.left]), node.right]


def _short_circuit(
    test: cst.BaseExpression, flag: bool, other: cst.BaseExpression, site: Site
) -> str | None:
    """`flag if test else other`, which `or` and `and` say only for a test that is a bool."""
    first = operand(test) if flag else negated(test, site)
    if not first or site.type_of(parsed(first)) != "bool":
        return None
    return joined("or" if flag else "and", parsed(first), other)


def _negated_terms(node: cst.BooleanOperation, word: str, site: Site) -> str | None:
    parts = terms(node)
    if any(isinstance(part, cst.BooleanOperation) for part in parts):
        return None
    opposites = [negated(part, site) for part in parts]
    if all(opposite and opposite.startswith("not ") for opposite in opposites):
        return f"not ({operand(node)})"
    known = [parsed(opposite) for opposite in opposites if opposite]
    return joined(word, *known) if len(known) == len(parts) else None


def _tests_equality(test: cst.Comparison) -> bool:
    return isinstance(test.comparisons[0].operator, cst.Equal | cst.NotEqual)


def _has_opposite(left: cst.BaseExpression, right: cst.ComparisonTarget, site: Site) -> bool:
    sides = (left, right.comparator)
    if isinstance(right.operator, cst.Is | cst.IsNot | cst.In | cst.NotIn):
        return True
    # A subclass of `str` that defines only `__eq__` keeps the `!=` of `str`, so hints will not do.
    types = {site.scope.exact.type_of(tree(side)) for side in sides}
    if isinstance(right.operator, cst.Equal | cst.NotEqual):
        return None not in types
    # With NaN, or with sets, neither `a < b` nor `a >= b` need hold.
    return types in ({"int"}, {"str"})


def _binding(node: ast.AST) -> Precedence:
    match node:
        case ast.NamedExpr() | ast.Lambda():
            return Precedence.WALRUS
        case ast.IfExp():
            return Precedence.CONDITIONAL
        case ast.BoolOp(operator):
            return Precedence.OR if isinstance(operator, ast.Or) else Precedence.AND
        case ast.UnaryOp(ast.Not()):
            return Precedence.NOT
        case ast.Compare():
            return Precedence.COMPARISON
    return Precedence.ATOM
