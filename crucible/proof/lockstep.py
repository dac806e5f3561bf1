"""Running both versions side by side, and requiring the same events of them.

From a shared state, each version runs to its next event. The two events must be the same operation
on the same operands, with the same objects alive and the same exception being handled. Both then
get the same unknown result, and every outcome is followed: a value, true, false and raised. By
induction on the events, the versions cannot be told apart. `joins` makes that end for loops.
"""

import ast
from collections.abc import Iterator

from crucible.proof.assumptions import Assumption, Kind
from crucible.proof.calls import ClosureCode
from crucible.proof.joins import JoinPoints
from crucible.proof.limits import Budget, Refused
from crucible.proof.machine import PROPAGATE, RETURN, TRUTH, Event, advance, catch
from crucible.proof.module import words_in
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.operations import Split, keeps_operands, shows_identity
from crucible.proof.outline import same_header
from crucible.proof.program import Instruction, Region
from crucible.proof.state import State
from crucible.proof.statements import lower
from crucible.proof.values import ANY, OBJECT, Form, Value, boolean, held, leaves
from crucible.proof.variables import ProofSubject
from ouroboros.syntax.names import parameters
from ouroboros.syntax.trees import same

STATES_APART = (1, 6)
"""How many states a meeting point may keep. The second try is for what a flag decides."""
OUTSIDE = Instruction(Opcode.THROW, None, Region())
"""The last instruction of each program: the handler of what nothing else handles."""
SUSPENDING = (Op.AWAIT, Op.YIELD, Op.YIELD_FROM)
"""What is held across one of these may be held for good."""


class Mismatch(Refused):
    """Keeping more states apart may help."""


def require_alike(
    old: ProofSubject, new: ProofSubject, budget: Budget, count_frames: bool
) -> set[Assumption]:
    """What it took to show the same events on every path. Raises `Refused` if that fails."""
    if isinstance(old.node, ast.Lambda) or isinstance(new.node, ast.Lambda):
        headers = same(old.node.args, new.node.args)
    else:
        headers = same_header(old.node, new.node)
    if not headers or len({s.outline.module.names_in(s.node).yields for s in (old, new)}) > 1:
        raise Refused("the signatures differ, or only one is a generator")
    lowered = [lower(subject, budget) for subject in (old, new)]
    programs = [[*each.instructions, OUTSIDE] for each in lowered]
    for apart in STATES_APART:
        search = Lockstep(programs, budget, apart, count_frames, new.is_lenient)
        try:
            search.run(len(parameters(old.node)))
        except Mismatch:
            if apart == STATES_APART[-1] or not search.joins.has_generalised:
                raise
        else:
            break
    made = lowered[0].assumptions | lowered[1].assumptions
    if search.has_retested:
        made.add(Assumption(Kind.TRUTH, old.holder.qualname))
    if search.has_held_longer:
        made.add(Assumption(Kind.LIFETIME, old.holder.qualname))
    for pair in search.closures.values():
        # The same words mean something else where they name a helper that is inlined.
        if not same(pair[0].node, pair[1].node) or words_in(pair[0].node) & old.outline.extra_names:
            made |= require_alike(*pair, budget, count_frames)
    return made


class Lockstep:
    def __init__(
        self,
        programs: list[list[Instruction]],
        budget: Budget,
        apart: int,
        count_frames: bool,
        may_hold_longer: bool,
    ) -> None:
        """If it `may_hold_longer`, the new version may keep more objects alive, but never fewer."""
        self.programs, self.budget = programs, budget
        self.count_frames, self.may_hold_longer = count_frames, may_hold_longer
        self.has_held_longer = False
        self.has_retested = False
        """Whether one version tested an object's truth more often than the other."""
        self.joins = JoinPoints(budget, apart)
        self.symbols = self.joins.symbols
        self.closures: dict[tuple[ast.AST, ast.AST], tuple[ProofSubject, ProofSubject]] = {}

    def run(self, arguments: int) -> None:
        given = [self.symbols.new(ANY) for _ in range(arguments)]
        self.joins.explore(State([0, 0], [given, [*given]], {}), self._step)

    def _step(self, state: State) -> Iterator[State]:
        try:
            old = advance(self.programs[0], state, 0, self.budget)
            new = advance(self.programs[1], state, 1, self.budget)
        except Split as split:
            self.budget.spend(len(state.stacks[0]))
            yield from split.states
            return
        self._match(state, old, new)
        self.has_retested |= state.retests != 0
        if old.operation in (RETURN, PROPAGATE):
            return
        state.forget()
        if state.may_meet:
            state.share_all(self.symbols)
            self.joins.arrive(state)
        else:
            yield from self._outcomes(state, old, new)

    def _match(self, state: State, old: Event, new: Event) -> None:
        operation = old.operation
        if operation != new.operation:
            raise Mismatch(f"one version does {operation}, and the other {new.operation}")
        count = operation.operands
        olds, news = (stack[len(stack) - count :] for stack in state.stacks)
        if olds != news:
            self._share_operands(state, count)
            olds, news = (stack[len(stack) - count :] for stack in state.stacks)
        if olds != news:
            raise Mismatch(f"the operands of {operation} differ")
        if shows_identity(operation, olds):
            raise Refused("it asks for the identity of an immutable value")
        if len(state.released) > 2 and _order_of_release(state, 0) != _order_of_release(state, 1):
            raise Mismatch("variables let go of their objects in another order")
        if operation in (RETURN, PROPAGATE):
            return
        if _handled(state, 0, old) != _handled(state, 1, new):
            raise Mismatch(f"another exception is being handled at {operation}")
        if self.count_frames and old.region.frames != new.region.frames:
            raise Refused("a warning may name another frame")
        lent = 0 if keeps_operands(operation, olds) else count
        first, second = (held(stack[: len(stack) - lent]) for stack in state.stacks)
        if first < second and self.may_hold_longer and operation.kind not in SUSPENDING:
            self.has_held_longer = True
        elif first != second:
            raise Mismatch(f"only one version keeps an object alive at {operation}")
        ours, theirs = operation.detail, new.operation.detail
        if (
            isinstance(ours, ClosureCode)
            and isinstance(theirs, ClosureCode)
            and ours.subject
            and theirs.subject
        ):
            self.closures[ours.subject.node, theirs.subject.node] = ours.subject, theirs.subject

    def _share_operands(self, state: State, count: int) -> None:
        olds, news = ([*leaves(stack[len(stack) - count :])] for stack in state.stacks)
        done: set[Value] = set()
        for old, new in zip(olds, news, strict=False):
            if (
                old.form == new.form == Form.NEW
                and old.types == new.types
                and not {old, new} & done
            ):
                state.share(old, new, self.symbols)
                done |= {old, new}

    def _outcomes(self, state: State, old: Event, new: Event) -> Iterator[State]:
        operation = old.operation
        if operation.raises and (old.region.handler or new.region.handler):
            yield self._raised(state.copy(), old, new)
        if operation.kind == Op.READ_UNBOUND:
            return
        tested = state.stacks[0][-1] if operation is TRUTH else None
        results = [self.symbols.new(types) for types in operation.results]
        for side, stack in enumerate(state.stacks):
            stack[len(stack) - operation.operands :] = results
            state.addresses[side] += 1
        if tested is None:
            yield state
            return
        for answer, each in ((True, state.copy()), (False, state)):
            each.facts["truth", tested, tested] = answer
            for stack in each.stacks:
                stack[-1] = boolean(answer)
            yield each

    def _raised(self, state: State, *events: Event) -> State:
        exception = self.symbols.new(OBJECT)
        for side, event in enumerate(events):
            if event.region.handler:
                catch(state, side, event.region.handler, exception)
            else:
                state.stacks[side].append(exception)
                state.addresses[side] = len(self.programs[side]) - 1
        return state


def _order_of_release(state: State, side: int) -> list[object]:
    """Of the objects that both versions dropped from a variable, the last first."""
    released = reversed(state.released)
    both = (key for by, key in released if by == side and (1 - side, key) in state.released)
    return [*dict.fromkeys(both)]


def _handled(state: State, side: int, event: Event) -> Value | None:
    slot = event.region.handling
    return None if slot is None else state.stacks[side][slot]
