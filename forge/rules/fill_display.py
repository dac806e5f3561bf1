"""Items added straight after a list or dict is written belong in it."""

import libcst as cst

from forge.syntax.expressions import operand
from forge.syntax.loops import added
from forge.syntax.nodes import Block, assignment, code_of, is_literal, is_name, line, names, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    match assignment(site.statement):
        case (name, cst.List() | cst.Dict() as display) if site.scope.is_private(name):
            items = [_bare(element) for element in display.elements]
        case _:
            return None
    moved = 0
    for statement in site.rest:
        item = _item(statement, name, display)
        if item is None or names(statement)[name] != 1:
            break
        items.append(item)
        moved += 1
    if not moved or site.guarded:
        return None
    left, right = "[]" if isinstance(display, cst.List) else "{}"
    return [line(f"{name} = {left}{', '.join(items)}{right}", site.statement), *site.rest[moved:]]


def _bare(element: cst.CSTNode) -> str:
    return code_of(element.with_changes(comma=cst.MaybeSentinel.DEFAULT))


def _item(statement: cst.BaseStatement, name: str, display: cst.List | cst.Dict) -> str | None:
    if isinstance(display, cst.List):
        found = added([statement], "append")
        return operand(found[1]) if found and found[0] == name else None
    match small(statement):
        case cst.Assign([cst.AssignTarget(cst.Subscript(owner, [only]))], value):
            match only:
                case cst.SubscriptElement(cst.Index(key), cst.MaybeSentinel.DEFAULT):
                    if is_name(owner, name) and is_literal(key):
                        return f"{operand(key)}: {operand(value)}"
    return None


RULE = Rule(
    name="fill-display",
    summary="Build collections in one go",
    rewrite=rewrite,
    fires={
        """
        def f(user):
            record = {}
            record["name"] = user.name
            record["age"] = user.age
            print(record)
        """: """
        def f(user):
            record = {"name": user.name, "age": user.age}
            print(record)
        """
    },
    holds=[
        """
        def f(first):
            items = [first]
            items.append(len(items))
            print(items)
        """
    ],
)
