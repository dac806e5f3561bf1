"""A variable that is used once, at once, and whose name explains nothing, is not needed."""

import ast
import re
from itertools import accumulate

import libcst as cst

from forge.syntax.expressions import Precedence, operand
from forge.syntax.nodes import (
    Block,
    assignment,
    code_of,
    has,
    is_name,
    lines_above,
    names,
    returned,
    small,
)
from forge.syntax.order import first_use
from forge.syntax.purity import stored
from forge.syntax.rule import Rule
from forge.syntax.site import Site

EMPTY_WORDS = {"res", "ret", "result", "tmp", "temp", "val", "value", "new", "num", "total", "all"}
DEEPEST_BRACKETS = 3  # deeper than this, the name was helping the reader
STEM = 3  # letters by which two words count as one, as `len` and `length` do
UNMOVABLE = (ast.Yield, ast.YieldFrom, ast.Lambda, ast.NamedExpr)
"""A walrus would set its variable after the statement had read it."""


def rewrite(site: Site) -> Block | None:
    found = assignment(site.statement)
    if not found or not site.rest or not site.scope.is_private(found[0]):
        return None
    (name, value), user = found, site.rest[0]
    part = _evaluated_first(user)
    if part is None or names(part)[name] != 1 or has(value, *UNMOVABLE):
        return None
    use = first_use(part, name, site.scope)
    if use is None or not _is_needless(name, value, part, site):
        return None
    if _keeps_alive(name, value, part, site):
        return None
    is_alone = use is part or re.search(rf"[(,=] ?{name}[,)]", code_of(part))
    if not is_alone and not isinstance(value, cst.Name | cst.Attribute | cst.Call | cst.Subscript):
        return None
    if has(value, ast.IfExp, ast.comprehension, ast.BoolOp) and not (use is part and small(user)):
        return None
    text = operand(value, Precedence.OR if use is part else Precedence.ATOM)
    if "\n" in text:
        return None
    inlined = cst.ensure_type(user.deep_replace(use, cst.parse_expression(text)), type(user))
    head, *others = code_of(inlined.with_changes(leading_lines=())).splitlines()
    if not site.fits(head) or (small(user) and others) or _depth(head) > DEEPEST_BRACKETS:
        return None
    return [inlined.with_changes(leading_lines=lines_above(site.statement, user)), *site.rest[1:]]


def _evaluated_first(statement: cst.BaseStatement) -> cst.BaseExpression | None:
    match small(statement) or statement:
        case cst.Assign(value=part) | cst.Return(value=part) | cst.Expr(value=part):
            return part
        case cst.If(test=part) | cst.For(iter=part):
            return None if "\n" in code_of(part) else part
    return None


def _keeps_alive(
    name: str, value: cst.BaseExpression, part: cst.BaseExpression, site: Site
) -> bool:
    """Without its variable, a temporary file is deleted as soon as its path has been read."""
    if not has(value, ast.Call) or site.type_of(value):
        return False
    user = site.rest[0]
    if is_name(part, name):  # another target holds it now
        return not isinstance(small(user), cst.Assign | cst.Return)
    last = part.func if isinstance(part, cst.Call) else part
    is_last_use = isinstance(last, cst.Attribute) and is_name(last.value, name)
    return not (is_last_use and (returned(user) is not None or name in stored(user)))


def _is_needless(
    name: str, value: cst.BaseExpression, part: cst.BaseExpression, site: Site
) -> bool:
    user = site.rest[0]
    if (again := assignment(user)) and again[0] == name:
        return not site.guarded
    if site.scope.uses[name] != 2 or name in site.scope.parameters:
        return False
    # One of a pair, such as `left` and `right`, is not inlined without the other.
    previous = assignment(site.before[-1:])
    if previous and previous[0] in names(part) and type(previous[1]) is type(value):
        return False
    if is_name(part, name) and small(user):
        return True
    around = re.sub(rf"\b{name}\b(?!=)", "", code_of(part), count=1)
    said = re.findall(r"[a-z]+", f"{code_of(value)} {around}".lower())
    words = {word for word in name.lower().split("_") if len(word) >= STEM} - EMPTY_WORDS
    return all(any(word[:STEM] in other for other in said) for word in words)


def _depth(code: str) -> int:
    steps = ((character in "([{") - (character in ")]}") for character in code)
    return max(accumulate(steps))


RULE = Rule(
    name="needless-temporary",
    summary="Drop needless temporaries",
    rewrite=rewrite,
    order=65,
    fires={
        """
        def f(text):
            text = text.strip()
            text = text.lower()
            print(text)
        """: """
        def f(text):
            text = text.strip().lower()
            print(text)
        """,
        """
        def f(rows, out):
            row_length = len(rows)
            out.width = max(row_length, 1)
        """: """
        def f(rows, out):
            out.width = max(len(rows), 1)
        """,
    },
    holds=[
        """
        def f(g):
            n = 0
            result = g(n := 5)
            return n, result
        """,
        """
        def f(make, name_of, exists):
            tmp = make()
            name = name_of(tmp)
            return exists(name), name
        """,
        """
        def f(make):
            tmp = make()
            return tmp.path.read_text()
        """,
        """
        def f(work):
            tmp = TemporaryDirectory()
            work(tmp.name)
        """,
        """
        def f(stack):
            top = stack.pop()
            top = stack.pop() - top
            print(top)
        """,
        """
        def f(price, rate):
            surcharge = round(price * rate)
            return surcharge + price
        """,
        """
        def f(one, other):
            b1 = one.read()
            b2 = other.read()
            return b1 == b2
        """,
        """
        def f(flag, stack):
            popped = stack.pop()
            return flag and popped
        """,
        """
        def f(box):
            result = box.refill()
            box.items.append(result)
        """,
    ],
)
