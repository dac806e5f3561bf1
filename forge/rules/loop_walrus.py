"""A loop that fetches before it starts, and again at its end, fetches in its condition."""

import ast

import libcst as cst

from forge.syntax.blocks import body, jumps_out, with_body
from forge.syntax.expressions import negated, parsed
from forge.syntax.nodes import (
    Block,
    assignment,
    code_of,
    has,
    is_name,
    lines_above,
    same,
    small,
    statements,
    tree,
)
from forge.syntax.rule import Rule
from forge.syntax.site import Site

TESTS = ("not {}", "{} is None", "{} is not None")


def rewrite(site: Site) -> Block | None:
    if site.style.python < (3, 8):
        return None
    match site.statement, site.rest:
        case cst.While(test, orelse=None) as loop, rest if is_name(test, "True"):
            match body(loop):
                case [fetch, cst.If(orelse=None) as stop, *work] if work:
                    breaks = isinstance(small(body(stop)), cst.Break)
                    opposite = negated(stop.test, site) if breaks else None
                    new = _loop(loop, fetch, parsed(opposite), work, site) if opposite else None
                    return [new, *rest] if new else None
        case fetch, [cst.While() as loop, *rest]:
            *work, again = body(loop)
            # `continue` would skip the fetch at the end, but not one in the condition.
            if work and same(fetch, again) and not jumps_out(statements(work), ast.Continue):
                new = _loop(loop, fetch, loop.test, work, site)
                above = lines_above(fetch, loop)
                return [new.with_changes(leading_lines=above), *rest] if new else None
    return None


def _loop(
    loop: cst.While, fetch: cst.BaseStatement, test: cst.BaseExpression, work: Block, site: Site
) -> cst.While | None:
    name, value = assignment(fetch) or ("", None)
    if not isinstance(value, cst.Call | cst.Await) or has(value, ast.NamedExpr):
        return None
    named = f"{name} := {code_of(value)}"
    tests = {name: named} | {form.format(name): form.format(f"({named})") for form in TESTS}
    header = f"while {tests.get(ast.unparse(tree(test)), '')}:"
    if header == "while :" or not site.fits(header):
        return None
    condition = cst.ensure_type(cst.parse_statement(f"{header} pass"), cst.While).test
    spaced = loop.with_changes(test=condition, whitespace_after_while=cst.SimpleWhitespace(" "))
    return with_body(spaced, work)


RULE = Rule(
    name="loop-walrus",
    summary="Fetch in the loop's condition",
    rewrite=rewrite,
    order=45,
    fires={
        """
        def f(file, out):
            chunk = file.read(4096)
            while chunk:
                out.write(chunk)
                chunk = file.read(4096)
        """: """
        def f(file, out):
            while chunk := file.read(4096):
                out.write(chunk)
        """,
        """
        def f(queue):
            while True:
                job = queue.get()
                if job is None:
                    break
                job.run()
        """: """
        def f(queue):
            while (job := queue.get()) is not None:
                job.run()
        """,
    },
    holds=[
        """
        def f(file, out):
            chunk = file.read(4096)
            while chunk:
                if not out.write(chunk):
                    continue
                chunk = file.read(4096)
        """
    ],
)
