"""Running one version symbolically, as far as its next event."""

from collections.abc import Callable
from typing import NamedTuple

from crucible.proof.limits import Budget
from crucible.proof.operations import is_one_of, refined, silently, truth
from crucible.proof.program import Instruction, Label, Operation, Region
from crucible.proof.state import State, unshared
from crucible.proof.values import BOOL, FALSE, OBJECT, TRUE, UNBOUND, Value, boolean, held

TRUTH = Operation("truth", None, 1, (BOOL,))
RETURN = Operation("return", None, 1, (), raises=False)
PROPAGATE = Operation("let an exception out", None, 1, (), raises=False)
ANSWERS = {TRUE: True, FALSE: False}
UNBOUND_READ = "read an unbound variable"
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
            case "load":
                slot, detail = argument
                if is_one_of(state, stack[slot], UNBOUND):
                    return Event(Operation(UNBOUND_READ, detail, 0, ()), region)
                stack.append(stack[slot])
            case "perform":
                start = len(stack) - argument.operands
                results = more(state, argument, stack[start:]) if more else None
                if results is None:
                    results = silently(state, argument, stack[start:])
                if results is None:
                    return Event(refined(argument, stack[start:]), region)
                stack[start:] = results
            case "push":
                stack.append(argument)
            case "store":
                state.released += ((side, each.key) for each in held([stack[argument]]))
                stack[argument] = stack[-1]
                stack.pop()
            case "label":
                state.may_meet = True
            case "truth":
                if (answer := truth(state, stack[-1])) is None:
                    return Event(TRUTH, region)
                stack[-1] = boolean(answer)
            case "jump if":
                if ANSWERS[stack.pop()] is argument[0]:
                    addresses[side] = argument[1].address
                    continue
            case "jump":
                addresses[side] = argument.address
                continue
            case "trim":
                del stack[argument]
            case "copy":
                stack.append(stack[argument])
            case "lift":
                stack.append(stack.pop(argument))
            case "not":
                stack[-1] = boolean(not ANSWERS[stack[-1]])
            case "is missing":
                stack.append(boolean(is_one_of(state, stack[-1], UNBOUND)))
            case "build":
                form, count = argument
                start = len(stack) - count
                stack[start:] = [Value(form, None, OBJECT, tuple(stack[start:]))]
            case "new":
                types, variable = argument
                taken = {each.key for each in unshared(stack)}
                keys = ((side, number, variable) for number in range(len(taken) + 1))
                stack.append(Value("new", next(key for key in keys if key not in taken), types))
            case "throw" if region.handler:
                catch(state, side, region.handler, stack[-1])
                continue
            case "throw":
                return Event(PROPAGATE, region)
            case "return":
                return Event(RETURN, region)
            case _:
                raise AssertionError(code)
        addresses[side] += 1


def catch(state: State, side: int, handler: Label, exception: Value) -> None:
    assert handler.depth is not None
    state.stacks[side][handler.depth - 1 :] = [exception]
    state.addresses[side] = handler.address
