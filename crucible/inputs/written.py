"""Making a case of offered statements, so that they run as they are written.

A case is set-up and one last expression, whose outcome is compared. For an offered call the set-up
is all that came before it in its block, where an error does not end the block. A last statement
that is no expression, such as a loop, goes into a function, and the values of the expressions in
it are collected in a list. If anything is awaited the whole becomes one coroutine, so that all of
it runs in one event loop.
"""

import ast
import inspect
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from crucible.change.code import Definition
from crucible.inputs.cases import Case, Step
from crucible.inputs.offered import Statement
from crucible.inputs.subjects import Subject
from ouroboros.syntax.names import IMPORTS, bindings_in, mentions
from ouroboros.syntax.trees import copied

OUTCOMES, ENTRY = "offered_outcomes", "offered_calls"


def cases_for(subject: Definition, before: Sequence[Statement], call: Statement) -> list[Case]:
    """The same call while watching all the variables, those that it names, and none.

    The later ones are for when a variable, such as a database engine, cannot be compared.
    """
    variables = variables_in("\n".join(each.text for each in before))
    named = [name for name in variables if name in mentions(call.node)]
    choices = dict.fromkeys(map(tuple, (variables, named, ())))
    return [_case(subject, before, call, watched) for watched in choices]


def whole_block(subject: Definition, block: Sequence[Statement]) -> Case:
    """One case whose outcome is that of every call, for where a case is costly."""
    body = [_tolerant(_noted(each.node), f"{OUTCOMES}.append(error)") for each in block]
    if any(_awaits(each.node) for each in block):
        return _of(subject, [f"{OUTCOMES} = []", *_function("async def", body)], [OUTCOMES])
    return _of(subject, [f"{OUTCOMES} = []", *body, OUTCOMES], ())


def simpler(case: Case) -> Iterator[Case]:
    """Without the tolerance for errors, and without one statement at a time."""
    tree = ast.parse(case.written)
    entries = (each for each in tree.body if isinstance(each, ast.AsyncFunctionDef))
    holder: ast.Module | ast.AsyncFunctionDef = next((e for e in entries if e.name == ENTRY), tree)
    body = holder.body
    choices = [[*map(_intolerant, body)]]
    if not case.fresh:  # each try would import the target anew
        choices += ([*body[:at], *body[at + 1 :]] for at in range(len(body) - 1))
        choices += (
            [*body[:at], _intolerant(each), *body[at + 1 :]] for at, each in enumerate(body)
        )
    for holder.body in choices:
        yield replace(case, written=ast.unparse(tree))


def variables_in(text: str) -> list[str]:
    assignments = (n for n in ast.parse(text).body if isinstance(n, ast.Assign | ast.AnnAssign))
    return [*dict.fromkeys(name for node in assignments for name in bindings_in(node))]


def _case(
    subject: Definition, before: Sequence[Statement], call: Statement, watched: Sequence[str]
) -> Case:
    setup = [_tolerant(each.text) if _may_fail(each) else each.text for each in before]
    last, start = _expression(call.node), f"{OUTCOMES} = []"
    if any(_awaits(each.node) for each in (*before, call)):
        watching = [f"{OUTCOMES}.append({name})" for name in watched]
        body = [*setup, *watching, f"return {last}" if last else _noted(call.node)]
        return _of(subject, [start, *_function("async def", body)], [OUTCOMES])
    if last:
        return _of(subject, [*setup, last], watched)
    earlier = {name for each in before for name in bindings_in(each.node)}
    rebound = ", ".join(f"{name}={name}" for name in bindings_in(call.node) if name in earlier)
    function = _function("def", [_noted(call.node)], rebound)
    return _of(subject, [*setup, start, *function], [OUTCOMES, *watched])


def _of(subject: Definition, lines: Sequence[str], watched: Sequence[str]) -> Case:
    step = Step(Subject(subject), {})
    return Case((step,), written="\n".join(lines), watched=tuple(watched), varied=True)


def _function(keyword: str, body: Sequence[str], parameters: str = "") -> list[str]:
    """Its definition, and a call of it."""
    return [f"{keyword} {ENTRY}({parameters}):", *map(_indented, body), f"{ENTRY}()"]


def _tolerant(text: str, handler: str = "") -> str:
    clause = f"except Exception as error:\n    {handler}" if handler else "except Exception: pass"
    return f"try:\n{_indented(text)}\n{clause}"


def _intolerant(node: ast.stmt) -> ast.stmt:
    match node:
        case ast.Try([only], [ast.ExceptHandler(body=[ast.Pass()])], [], []):
            return only
    return node


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def _may_fail(statement: Statement) -> bool:
    return statement.is_a_call or isinstance(statement.node, (*IMPORTS, ast.ClassDef))


def _expression(node: ast.stmt) -> str:
    """The one whose value is all that a statement gives, if there is one."""
    match node:
        case ast.Expr(value) | ast.Assert(value) | ast.Assign([ast.Name() | ast.Tuple()], value):
            return ast.unparse(value)
        case ast.AnnAssign(ast.Name(), _, ast.expr() as value):
            return ast.unparse(value)
    return ""


def _awaits(node: ast.stmt) -> bool:
    code = compile(ast.unparse(node), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    return bool(code.co_flags & inspect.CO_COROUTINE)


def _noted(node: ast.stmt) -> str:
    return ast.unparse(_Noting().visit(ast.Module([copied(node)], [])))


class _Noting(ast.NodeTransformer):
    """Has the value of each expression and of each variable that is set added to the list."""

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.expr():
                return node
            case ast.Expr(value) | ast.Assert(value):
                return self._note(ast.unparse(value))
            case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)):
                return [node, self._note(name)]
        return self.generic_visit(node)

    def _note(self, expression: str) -> ast.stmt:
        return ast.parse(f"{OUTCOMES}.append(({expression}))").body[0]
