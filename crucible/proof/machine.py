"""Running one version symbolically, as far as its next event.

An *event* is an operation that may run the project's code or raise. All that comes between two of
them only moves symbolic values about on the stack, so it is done here without asking the other
version. That is why the versions may differ freely in their variables and their jumps.
"""

from collections.abc import Callable
from typing import NamedTuple

from crucible.proof.limits import Budget
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.operations import is_one_of, refined, silently, truth
from crucible.proof.program import Instruction, Label, Operation, Region
from crucible.proof.state import State, unshared
from crucible.proof.values import BOOL, FALSE, OBJECT, TRUE, UNBOUND, Form, Value, boolean, held

TRUTH = Operation(Op.TRUTH, None, 1, (BOOL,))
RETURN = Operation(Op.RETURN, None, 1, (), raises=False)
PROPAGATE = Operation(Op.PROPAGATE, None, 1, (), raises=False)
ANSWERS = {TRUE: True, FALSE: False}
Lemma = Callable[[State, Operation, list[Value]], list[Value] | None]
"""Gives the results of more operations than `silently` does."""


class Event(NamedTuple):
    """Its operands are still on top of the stack."""

    operation: Operation
    region: Region


def advance(
    program: list[Instruction], state: State, side: int, budget: Budget, more: Lemma | None = None
) -> Event:
    """Raises `Split` at a silent test, before the instruction has changed anything."""
    stack, addresses = state.stacks[side], state.addresses
    while True:
        budget.spend()
        code, argument, region = program[addresses[side]]
        match code:
            case Opcode.LOAD:
                slot, detail = argument
                if is_one_of(state, stack[slot], UNBOUND):
                    return Event(Operation(Op.READ_UNBOUND, detail, 0, ()), region)
                stack.append(stack[slot])
            case Opcode.PERFORM:
                start = len(stack) - argument.operands
                results = more(state, argument, stack[start:]) if more else None
                if results is None:
                    results = silently(state, argument, stack[start:])
                if results is None:
                    return Event(refined(argument, stack[start:]), region)
                stack[start:] = results
            case Opcode.PUSH:
                stack.append(argument)
            case Opcode.STORE:
                state.released += ((side, each.key) for each in held([stack[argument]]))
                stack[argument] = stack[-1]
                stack.pop()
            case Opcode.LABEL:
                state.may_meet = True
            case Opcode.TRUTH:
                if (answer := truth(state, stack[-1])) is None:
                    return Event(TRUTH, region)
                if stack[-1].types & OBJECT and stack[-1].form != Form.TUPLE:
                    state.retests += -1 if side else 1
                stack[-1] = boolean(answer)
            case Opcode.JUMP_IF:
                if ANSWERS[stack.pop()] is argument[0]:
                    addresses[side] = argument[1].address
                    continue
            case Opcode.JUMP:
                addresses[side] = argument.address
                continue
            case Opcode.TRIM:
                del stack[argument]
            case Opcode.COPY:
                stack.append(stack[argument])
            case Opcode.LIFT:
                stack.append(stack.pop(argument))
            case Opcode.NOT:
                stack[-1] = boolean(not ANSWERS[stack[-1]])
            case Opcode.IS_MISSING:
                stack.append(boolean(is_one_of(state, stack[-1], UNBOUND)))
            case Opcode.BUILD:
                form, count = argument
                start = len(stack) - count
                stack[start:] = [Value(form, None, OBJECT, tuple(stack[start:]))]
            case Opcode.NEW:
                types, variable = argument
                taken = {each.key for each in unshared(stack)}
                keys = ((side, number, variable) for number in range(len(taken) + 1))
                stack.append(Value(Form.NEW, next(key for key in keys if key not in taken), types))
            case Opcode.THROW if region.handler:
                catch(state, side, region.handler, stack[-1])
                continue
            case Opcode.THROW:
                return Event(PROPAGATE, region)
            case Opcode.RETURN:
                return Event(RETURN, region)
            case _:
                raise AssertionError(code)
        addresses[side] += 1


def catch(state: State, side: int, handler: Label, exception: Value) -> None:
    assert handler.depth is not None
    state.stacks[side][handler.depth - 1 :] = [exception]
    state.addresses[side] = handler.address
