"""How sharp the evidence is: the share of small faults in the changed code that it would catch."""

import ast
import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Any

from crucible.change.changed import Changed, Side
from crucible.change.marks import swappable
from crucible.compare.shadow import Shadow
from crucible.compare.trials import Trial, replay, spread, within
from ouroboros.records import Mutation
from ouroboros.syntax.outline import given_name
from ouroboros.syntax.statements import Need
from ouroboros.syntax.trees import BLOCKS, Header, first_line
from probe import messages

# A sample of this size gives the score to within a few points.
MAX_MUTANTS = 150
# Each mutant meets the corpus first. Survivors share a budget for more, then get a search.
FIRST_INPUTS, MOST_INPUTS, DIRECTED_EXECUTIONS = 40, 600, 400
# A mutant is taken to be endless after this long, plus so many times what the challenger took.
LEAST_SECONDS, SLOWER = 0.15, 30


@dataclass(eq=False)
class Mutant:
    changed: Changed
    write: Callable[[], messages.Mutant]
    """Makes its orders. A long function has thousands of mutants, of which few are chosen."""
    marks: frozenset[int]
    """An input has to reach one of these to have a chance of killing it."""
    diff: str
    edit: tuple[Header, Header] | None = None
    """The statement, and what stands in its place."""
    valid: bool = True
    """False if it cannot be put in place, or was proved to be the same as the original."""
    shadowed: bool = False
    killer: Trial | None = None
    tested: bool | None = None
    """Whether the project's tests kill it, if they were asked."""

    @cached_property
    def orders(self) -> messages.Mutant:
        return self.write()

    @property
    def killed(self) -> bool:
        return self.shadowed or bool(self.tested)

    def __str__(self) -> str:
        _, before, after = self.diff.split("\n", 2)
        return f"`{before[1:].strip()}` becomes `{after[1:].strip()}`"


def mutants_of(
    changed: Changed, exercised: Collection[int], seed: int, most: int = MAX_MUTANTS
) -> list[Mutant]:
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
    chosen = set(Random(seed).sample(unique, min(len(unique), most)))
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


class MutantRunner:
    """Runs mutants against the shadow inputs."""

    def __init__(self, shadow: Shadow, executions: int) -> None:
        self.shadow, self.executions = shadow, executions
        self.pair = shadow.trials.pair
        self.pool: list[Trial] = []
        self._index: dict[Trial, int | None] = {}
        self._tried: dict[Mutant, set[Trial]] = {}

    def with_corpus(self, mutants: Sequence[Mutant], most: int = FIRST_INPUTS) -> None:
        self._run(mutants, spread(self.shadow.corpus()), most)

    def with_all_inputs(self, survivors: Sequence[Mutant]) -> None:
        share = min(MOST_INPUTS, max(FIRST_INPUTS, 2 * self.executions // max(1, len(survivors))))
        self._run(survivors, spread(self.shadow.agreed()), share)

    def search_near(self, survivors: Sequence[Mutant]) -> list[Trial]:
        """Inputs that reach a survivor are close to a boundary that nothing has tested yet."""
        agreed = spread(self.shadow.agreed())
        near = [trial for each in survivors for trial in _reaching(each, agreed)[:FIRST_INPUTS]]
        return self.shadow.search(DIRECTED_EXECUTIONS, near)

    def with_inputs(self, survivors: Sequence[Mutant], trials: Sequence[Trial]) -> None:
        self._run(survivors, trials, max(FIRST_INPUTS, self.executions // max(1, len(survivors))))

    def _run(self, mutants: Sequence[Mutant], trials: Sequence[Trial], most: int) -> None:
        if not mutants or not trials:
            return
        chosen = [self._untried(mutant, trials, most) for mutant in mutants]
        self._hold(dict.fromkeys(trial for each in chosen for trial in each))
        orders: list[messages.Mutant] = [
            {**mutant.orders, "scripts": [i for t in each if (i := self._index[t]) is not None]}
            for mutant, each in zip(mutants, chosen, strict=True)
        ]
        replies = self.pair.replayers[1].probe.shadow_mutants(mutants=orders)
        for mutant, order, reply in zip(mutants, orders, replies, strict=True):
            mutant.valid = not reply.get("invalid")
            if (killer := reply.get("killer")) is not None and order["scripts"]:
                mutant.shadowed, mutant.killer = True, self.pool[killer] if killer >= 0 else None

    def _untried(self, mutant: Mutant, trials: Sequence[Trial], most: int) -> list[Trial]:
        tried = self._tried.setdefault(mutant, set())
        chosen = within((each for each in _reaching(mutant, trials) if each not in tried), most)
        tried.update(chosen)
        return chosen

    def _hold(self, trials: Collection[Trial]) -> None:
        """Only an input whose outcome repeats may judge: noise would kill every mutant."""
        fresh = [trial for trial in reversed([*trials]) if trial not in self._index]
        host = self.pair.replayers[1]
        (replies,) = replay([host], [trial.script for trial in fresh])
        scripts: list[messages.Held] = []
        for trial, reply in zip(fresh, replies, strict=True):
            steady = reply.get("digest", "") == trial.replies[1].get("digest")
            self._index[trial] = len(self.pool) if steady else None
            if steady:
                self.pool.append(trial)
                seconds = LEAST_SECONDS + SLOWER * reply["seconds"]
                digest = messages.with_effects(trial.replies[1])
                is_traced = digest != reply["digest"]
                script = trial.script.orders()
                scripts.append(
                    {"script": script, "digest": digest, "is_traced": is_traced, "seconds": seconds}
                )
        host.probe.hold(scripts=scripts)


def alive(mutants: Sequence[Mutant]) -> list[Mutant]:
    return [mutant for mutant in mutants if mutant.valid and not mutant.killed]


def _reaching(mutant: Mutant, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not mutant.marks.isdisjoint(trial.marks)]


def _of(changed: Changed, side: Side, node: Header) -> Iterator[Mutant]:
    from crucible.compare.mutmut_adapter import (
        mutated_statements,  # slow to import, and not always needed
    )

    definition, before = side.definition, first_line(node)

    def orders(mutated: Header) -> messages.Mutant:
        source = swappable(definition, with_statement(definition.node, node, mutated))
        return {"place": definition.place, "source": source}

    for mutated in mutated_statements(node):
        if (after := first_line(mutated)) != before:
            where = f"@@ {definition.path}:{getattr(node, 'lineno', definition.node.lineno)} @@"
            marks = frozenset([side.marked.statements[node]])
            diff = f"{where}\n-{before}\n+{after}"
            yield Mutant(changed, partial(orders, mutated), marks, diff, (node, mutated))


def _of_constants(changed: Changed, side: Side) -> Iterator[Mutant]:
    from crucible.compare.mutmut_adapter import mutated_expressions

    known = {_members(node) for node in ast.walk(changed.definition.node)} if changed.old else set()
    for (module, name), value in changed.constants.items():
        if (members := _members(value)) and members in known:
            continue  # the incumbent has the same, so no slip of the pen can be among them
        before = ast.unparse(value)
        mutated = mutated_expressions(value)
        if given_name(value) == name:  # what a new type calls itself is not a value to get wrong
            mutated = (each for each in mutated if given_name(each) == name)
        for after in map(ast.unparse, mutated):
            orders: messages.Mutant = {"name": f"{module}:{name}", "source": after}
            diff = f"@@ {module} @@\n-{name} = {before}\n+{name} = {after}"
            yield Mutant(changed, orders.copy, frozenset(side.marked.marks), diff)


def _members(node: ast.AST) -> tuple[str, ...]:
    """The literals in a display, also if it is made into another collection."""
    match node:
        case ast.Call(ast.Name("frozenset" | "set" | "tuple" | "list"), [inner], []):
            return _members(inner)
    parts = getattr(node, "elts", ())
    is_literal = all(isinstance(each, ast.Constant) for each in parts)
    return (*map(ast.unparse, parts),) if is_literal else ()


def with_statement(parent: Any, old: Header, new: Header) -> Any:
    if parent is old:
        return new
    rebuilt = copy.copy(parent)
    for name in BLOCKS:
        if isinstance(block := getattr(parent, name, None), list):
            setattr(rebuilt, name, [with_statement(inner, old, new) for inner in block])
    return rebuilt
