"""How sharp the evidence is: the share of small faults in the changed code that it would catch."""

import ast
import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Any

from crucible.change.marks import swappable
from crucible.change.reach import Changed, Side
from crucible.change.statements import BLOCKS, Header, Need, header_only
from crucible.replay.shadow import Shadow
from crucible.replay.trials import Trial, replay, spread
from ouroboros.records import Mutation

MAX_MUTANTS = 150
# Each mutant meets the corpus first. Survivors share a budget for more, then get a search.
FIRST_INPUTS, MOST_INPUTS, DIRECTED_EXECUTIONS = 40, 600, 400
LEAST_SECONDS, SLOWER = 0.15, 30


@dataclass(eq=False)
class Mutant:
    changed: Changed
    write: Callable[[], dict[str, Any]]
    """Makes its orders. A long function has thousands of mutants, of which few are chosen."""
    marks: frozenset[int]
    """An input has to reach one of these to have a chance of killing it."""
    diff: str
    valid: bool = True
    shadowed: bool = False
    killer: Trial | None = None
    tested: bool | None = None
    """Whether the project's tests kill it, if they were asked."""

    @cached_property
    def orders(self) -> dict[str, Any]:
        return self.write()

    @property
    def killed(self) -> bool:
        return self.shadowed or bool(self.tested)


def mutants_of(changed: Changed, exercised: Collection[int], seed: int) -> list[Mutant]:
    """Of the challenger's changed statements or, if it only lost some, of those that are left."""
    side = changed.new
    if side is None:
        return []
    found = list(_of_constants(changed, side))
    for least in (Need.TO_RUN, Need.NOTHING):
        ran = (
            n for n, mark in side.marked.statements.items() if mark in exercised and n in side.needs
        )
        found += (m for node in ran if side.needs[node] >= least for m in _of(changed, side, node))
        if found:
            break
    unique = list({mutant.diff + str(mutant.marks): mutant for mutant in found}.values())
    chosen = set(Random(seed).sample(unique, min(len(unique), MAX_MUTANTS)))
    return [mutant for mutant in unique if mutant in chosen]


def score(mutants: Sequence[Mutant]) -> Mutation:
    valid = [mutant for mutant in mutants if mutant.valid]
    asked = valid and all(mutant.tested is not None for mutant in valid)
    return Mutation(
        killed=sum(mutant.killed for mutant in valid),
        total=len(valid),
        killed_by_tests=sum(bool(mutant.tested) for mutant in valid) if asked else None,
        survivors=tuple(mutant.diff for mutant in valid if not mutant.killed),
    )


class Hunt:
    """Runs mutants against the shadow inputs."""

    def __init__(self, shadow: Shadow, executions: int) -> None:
        self.shadow, self.executions = shadow, executions
        self.pair = shadow.trials.pair
        self.pool: list[Trial] = []
        self._index: dict[Trial, int | None] = {}

    def with_shadow(self, mutants: Sequence[Mutant]) -> None:
        agreed = spread(self.shadow.agreed())
        self._run(mutants, spread(self.shadow.corpus()), FIRST_INPUTS)
        if survivors := _alive(mutants):
            share = min(MOST_INPUTS, max(FIRST_INPUTS, 2 * self.executions // len(survivors)))
            self._run(survivors, agreed, share)
        if survivors := _alive(mutants):
            # Inputs that reach a survivor are close to a boundary that nothing has tested yet.
            near = [t for m in survivors for t in _reaching(m, agreed)[:FIRST_INPUTS]]
            found = self.shadow.search(DIRECTED_EXECUTIONS, near)
            self._run(survivors, found, max(FIRST_INPUTS, self.executions // len(survivors)))

    def _run(self, mutants: Sequence[Mutant], trials: Sequence[Trial], most: int) -> None:
        chosen = [_reaching(mutant, trials)[:most] for mutant in mutants]
        self._hold(dict.fromkeys(trial for each in chosen for trial in each))
        orders = [
            {**mutant.orders, "scripts": [i for t in each if (i := self._index[t]) is not None]}
            for mutant, each in zip(mutants, chosen, strict=True)
        ]
        replies = self.pair.replayers[1].ask("shadow_mutants", mutants=orders)
        for mutant, order, reply in zip(mutants, orders, replies, strict=True):
            killer = reply.get("killer")  # -1 if the mutant hung or crashed its process
            mutant.valid = not reply.get("invalid")
            mutant.shadowed = killer is not None and bool(order["scripts"])
            mutant.killer = self.pool[killer] if mutant.shadowed and killer >= 0 else None

    def _hold(self, trials: Collection[Trial]) -> None:
        """Only an input whose outcome repeats may judge: noise would kill every mutant."""
        fresh = [trial for trial in reversed([*trials]) if trial not in self._index]
        host = self.pair.replayers[1]
        (replies,) = replay([host], [trial.script for trial in fresh])
        scripts = []
        for trial, reply in zip(fresh, replies, strict=True):
            steady = reply.get("digest", "") == trial.replies[1].get("digest")
            self._index[trial] = len(self.pool) if steady else None
            if steady:
                self.pool.append(trial)
                seconds = LEAST_SECONDS + SLOWER * reply["seconds"]
                scripts.append(trial.script.orders(digest=reply["digest"], seconds=seconds))
        host.ask("hold", scripts=scripts)


def _alive(mutants: Sequence[Mutant]) -> list[Mutant]:
    return [mutant for mutant in mutants if mutant.valid and not mutant.killed]


def _reaching(mutant: Mutant, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not mutant.marks.isdisjoint(trial.marks)]


def _of(changed: Changed, side: Side, node: Header) -> Iterator[Mutant]:
    from crucible.checks.mutants import mutated_statements  # slow to import, and not always needed

    definition, before = side.definition, _first_line(node)

    def orders(mutated: Header) -> dict[str, Any]:
        source = swappable(definition, _replaced(definition.node, node, mutated))
        return {"place": definition.place, "source": source}

    for mutated in mutated_statements(node):
        if (after := _first_line(mutated)) != before:
            where = f"@@ {definition.path}:{getattr(node, 'lineno', definition.node.lineno)} @@"
            marks = frozenset([side.marked.statements[node]])
            yield Mutant(changed, partial(orders, mutated), marks, f"{where}\n-{before}\n+{after}")


def _of_constants(changed: Changed, side: Side) -> Iterator[Mutant]:
    from crucible.checks.mutants import mutated_expressions

    for (module, name), value in changed.constants.items():
        before = ast.unparse(value)
        for after in map(ast.unparse, mutated_expressions(value)):
            orders = {"name": f"{module}:{name}", "source": after}
            diff = f"@@ {module} @@\n-{name} = {before}\n+{name} = {after}"
            yield Mutant(changed, orders.copy, frozenset(side.marked.marks), diff)


def _first_line(node: Header) -> str:
    return ast.unparse(header_only(node)).strip().removesuffix("\n    pass")


def _replaced(parent: Any, old: Header, new: Header) -> Any:
    if parent is old:
        return new
    rebuilt = copy.copy(parent)
    for name in BLOCKS:
        if isinstance(block := getattr(parent, name, None), list):
            setattr(rebuilt, name, [_replaced(inner, old, new) for inner in block])
    return rebuilt
