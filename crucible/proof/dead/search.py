"""Following every path through a function, to see which statements and outcomes none reaches.

One version is lowered with a mark on each statement and on each outcome of a condition, and is run
on the prover's machine with unknown arguments. A path ends where its facts contradict each other.
The marks that are left when no path goes on are dead.
"""

import ast
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crucible.proof.calls import ClosureCode
from crucible.proof.dead.knowledge import Knowledge
from crucible.proof.dead.lowering import Mark, MarkedLowering
from crucible.proof.dead.order import is_possible
from crucible.proof.dead.origins import Origins
from crucible.proof.dead.patterns import Pattern
from crucible.proof.joins import JoinPoints
from crucible.proof.limits import Budget, Refused
from crucible.proof.machine import PROPAGATE, RETURN, Event, advance, catch
from crucible.proof.module import Module
from crucible.proof.opcodes import Op
from crucible.proof.operations import ANSWERS, Split
from crucible.proof.outline import ModuleFrame
from crucible.proof.program import Operation
from crucible.proof.state import State
from crucible.proof.values import ANY, INT, OBJECT, STR, Form, Value
from crucible.proof.variables import ProofSubject
from ouroboros.syntax.names import parameters
from ouroboros.syntax.program import Program
from ouroboros.syntax.trees import all_statements

log = logging.getLogger(__name__)

STATES_APART = (8, 1)
"""More states know more. The second try is for a function that has too many paths for that."""


@dataclass(frozen=True)
class Dead:
    statements: set[ast.AST] = field(default_factory=set)
    """Statements, handlers and cases that can never run."""
    outcomes: set[tuple[ast.expr, bool | None]] = field(default_factory=set)
    """Conditions, each with a truth value that it never has, or None if it is always skipped."""


def unreachable(
    module: ast.Module, qualname: str, project: Program | None = None, path: str = ""
) -> Dead:
    """Whatever the arguments, under the prover's assumptions. Where in doubt, nothing is dead.

    `path` is the module's in the `project`.
    """
    try:
        known = Module(module)
        function = known.functions[qualname]
        subject = ProofSubject(function.node, ModuleFrame(known, known), function, tier=1)
        marks = _unreached(subject, Origins(known, function.node, project, path), None)
    except Exception:  # a refusal, or code that is nested too deeply
        log.debug("No dead branches are known in %s", qualname, exc_info=True)
        return Dead()
    inside = [*all_statements(function.node)]
    dead = {each for node in inside if node in marks for each in all_statements(node)}
    clauses = (node for node in inside if isinstance(node, ast.ExceptHandler | ast.match_case))
    dead |= {c for c in clauses if c.body[0] in dead and not getattr(c, "guard", None)}
    return Dead(dead, {mark for mark in marks if isinstance(mark, tuple)})


def _unreached(subject: ProofSubject, origins: Origins, pattern: Pattern | None) -> set[Mark]:
    """With a `pattern`, the function is only ever given a match of it."""
    for apart in STATES_APART:
        try:
            search = PathSearch(subject, origins, apart)
            if any(origins.is_rebound(name) for _, name in search.assumptions):
                break
            search.run(pattern)
        except Refused:
            continue
        closures = search.closures.values()
        inner = (_unreached(each, origins, search.callbacks.get(each.node)) for each in closures)
        return search.unreached.union(*inner)
    return set()


class PathSearch:
    def __init__(self, subject: ProofSubject, origins: Origins, apart: int) -> None:
        self.budget, node = Budget(), subject.node
        writer = MarkedLowering(subject, self.budget, origins)
        writer.body([ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body)
        self.program, self.unreached = writer.instructions, writer.marks
        self.assumptions = writer.assumptions
        self.callbacks, self.joins = writer.callbacks, JoinPoints(self.budget, apart)
        self.symbols, self.node = self.joins.symbols, node
        self.knowledge = Knowledge(self.symbols)
        self.closures: dict[ast.AST, ProofSubject] = {}

    def run(self, pattern: Pattern | None) -> None:
        given = [self.symbols.new(ANY) for _ in parameters(self.node)]
        start = State([0], [given], {})
        if pattern and self.node.args.args:
            given[0] = self.knowledge.match(start, pattern)
        self.joins.explore(start, self._step)

    def _silently(
        self, state: State, operation: Operation, operands: Sequence[Value]
    ) -> list[Value] | None:
        if operation.kind == Op.MARK:
            self.unreached.discard(operation.detail)
            return []
        result = self.knowledge.answer(state, operation, operands)
        return [result] if result else None

    def _step(self, state: State) -> Iterator[State]:
        try:
            event = advance(self.program, state, 0, self.budget, self._silently)
        except Split as split:
            self.budget.spend(len(state.stacks[0]) + len(state.facts) ** 2)
            yield from filter(_is_consistent, split.states)
            return
        state.forget()
        if event.operation in (RETURN, PROPAGATE):
            return
        if state.may_meet:
            self.joins.arrive(state)
        else:
            yield from self._outcomes(state, event)

    def _outcomes(self, state: State, event: Event) -> Iterator[State]:
        operation, stack = event.operation, state.stacks[0]
        if isinstance(operation.detail, ClosureCode) and (closure := operation.detail.subject):
            self.closures[closure.node] = closure
        if event.region.handler:
            raised = state.copy()
            catch(raised, 0, event.region.handler, self.symbols.new(OBJECT))
            yield raised
        if operation.kind != Op.READ_UNBOUND:
            start = len(stack) - operation.operands
            known = self.knowledge.result(state, operation, stack[start:])
            stack[start:] = [known] if known else map(self.symbols.new, operation.results)
            state.addresses[0] += 1
            yield state


def _is_consistent(state: State) -> bool:
    """Also puts a constant in the place of a value that was just found equal to it."""
    if not is_possible(state):
        return False
    for (test, a, b), answer in [*state.facts.items()]:
        if test not in ANSWERS or a.types != b.types or a.types not in (INT, STR):
            continue
        if a.form == b.form == Form.CONSTANT and ANSWERS[test](a.key, b.key) != answer:
            return False
        if test == "==" and answer and {a.form, b.form} == {Form.CONSTANT, Form.SYMBOL}:
            state.replace(*((a, b) if a.form == Form.SYMBOL else (b, a)))
    return True
