"""Where paths meet. Stopping at a state that was seen before is what makes a search end.

Each pair of addresses keeps a few states. One that arrives is dropped if a stored state covers it.
If there is no room for it, it is merged with the nearest into one that covers both, and the search
goes on from that. A merge only ever loses knowledge, so a loop settles after a few rounds.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable

from crucible.proof.limits import Budget
from crucible.proof.state import State, Symbols, generalised
from crucible.proof.values import Form, leaves


class JoinPoints:
    def __init__(self, budget: Budget, apart: int) -> None:
        """`apart` is how many states one place may keep, before two are generalised."""
        self.budget, self.apart = budget, apart
        self.symbols = Symbols()
        self.has_generalised = False
        self._stored: dict[tuple[int, ...], list[State]] = defaultdict(list)
        self._waiting: list[tuple[int, int, State]] = []

    def arrive(self, state: State) -> None:
        state.may_meet = False
        if state.facts:  # drop those about values that nobody holds
            state = generalised(state, state, self.symbols)
        stored = self._stored[tuple(state.addresses)]
        self.budget.spend(1 + len(stored) * len(state.stacks[0]))
        wider = [generalised(each, state, self.symbols) for each in stored]
        if any(a == b for a, b in zip(wider, stored, strict=True)):
            return
        if len(stored) < self.apart:
            stored.append(state)
        else:
            nearest = min(range(len(stored)), key=lambda n: _loss(stored[n], wider[n]))
            state = stored[nearest] = wider[nearest]
            self.has_generalised = True
        heapq.heappush(self._waiting, (sum(state.addresses), self.budget.left, state))

    def explore(self, start: State, step: Callable[[State], Iterable[State]]) -> None:
        """Go on from the earliest meeting in the code, so that paths meet before they go on."""
        running = [start]
        while running or self._waiting:
            if running:
                running += step(running.pop())
                continue
            state = heapq.heappop(self._waiting)[-1]
            if any(state is each for each in self._stored[tuple(state.addresses)]):
                running.append(state.copy())


def _loss(before: State, after: State) -> tuple[int, int]:
    """Unknowns that only one version has may stand in the way of a proof, so they count first."""
    symbols = [{v for v in leaves(stack) if v.form == Form.SYMBOL} for stack in after.stacks]
    slots = zip(before.stacks[0], after.stacks[0], strict=True)
    return len(symbols[0] ^ symbols[-1]), sum(a != b for a, b in slots)
