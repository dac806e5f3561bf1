"""Gathering the evidence on a change whose tests pass: in place, in shadow, and from mutants."""

import ast
import logging
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from crucible.change.code import Code, Definition
from crucible.change.reach import Changed, Reach
from crucible.checks import inplace
from crucible.checks.contract import Surface
from crucible.checks.mutation import Hunt, Mutant, mutants_of
from crucible.checks.tester import Tester
from crucible.inputs import seeds
from crucible.inputs.cases import Case
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import Variation
from crucible.inputs.variation.clues import Clues
from crucible.replay.pair import Pair
from crucible.replay.shadow import Shadow
from crucible.replay.trials import Trials
from ouroboros.target.hosts import HostLost

log = logging.getLogger(__name__)

INVENTED = 20
MAX_SEEDS = 150
EXTENSIONS = 2
# `executions` is for a change of about this many statements and branches, in both versions.
USUAL_SITES = 40
CLOCKS = {".time", ".now", ".today", ".utcnow", "random", "time"}


@dataclass
class Evidence:
    shadow: Shadow
    in_place: inplace.InPlace
    mutants: dict[Changed, list[Mutant]] = field(default_factory=dict)

    def observed(self) -> list[inplace.Observed]:
        repurposed = {subject.definition for subject in self.shadow.repurposed}
        return [call for call in self.in_place.calls if call.subject not in repurposed]

    def compared(self) -> list[frozenset[int]]:
        """The marks of each call on which both versions agreed."""
        agreed = (call.marks for call in self.observed() if not call.difference)
        return [*agreed, *(trial.marks for trial in self.shadow.agreed())]

    def exercised(self) -> frozenset[int]:
        return frozenset().union(*self.compared())


def examine(
    pair: Pair,
    codes: Sequence[Code],
    surfaces: Sequence[Surface],
    reach: Reach,
    tests: Sequence[str],
    settled: Collection[Changed],
) -> Evidence:
    old, new = codes
    settings = pair.target.settings.crucible
    subjects = [
        (c.old.definition, c.new.definition)
        for c in reach.changed
        if c.old and c.new and c.comparable
    ]
    subjects += [(d, now) for d in reach.callers if (now := new.definitions(d.path).get(d.key[1]))]
    own = [definition for definition, _ in subjects]
    record = [*own, *reach.siblings]
    log.debug("Recording and comparing the calls that %d tests make", len(tests))
    sides = (side for each in reach.changed for side in (each.old, each.new) if side)
    uses_sets = any(side.definition.uses_sets for side in sides)
    in_place = inplace.observe(pair, tests, subjects, record, uses_sets)
    shared = surfaces[0].keys() & surfaces[1].keys()
    recordings = [in_place.recording, *seeds.record_workload(pair.copies[0], record, shared)]
    variation = _variation(old, surfaces, reach, recordings, settings.seed)
    shadow = Shadow(Trials(pair, uses_sets), variation, reach.changed)
    shadow.settled.update(settled)
    shadow.inner = seeds.inner_functions(old, recordings)
    recorded = seeds.recorded_cases(old, recordings)
    for case in recorded:
        variation.learn(case)
    seen_in_place = frozenset().union(*(call.marks for call in in_place.calls))
    try:
        _search(shadow, old, own, recorded, _budget(reach, settings.executions), seen_in_place)
    except HostLost:
        if pair.replayers_started:
            raise
        log.warning("The target cannot be loaded without what its tests are granted: no replays")
    return Evidence(shadow, in_place)


def hunt(evidence: Evidence, changed: Sequence[Changed], thorough: bool) -> None:
    """Mutate the changed code. If `thorough`, the tests are asked about every mutant."""
    shadow, pair, hits = evidence.shadow, evidence.shadow.trials.pair, evidence.in_place.hits
    settings, exercised = pair.target.settings.crucible, evidence.exercised()
    understudy = pair.understudy(hits) if thorough and changed and hits else None
    evidence.mutants = {each: mutants_of(each, exercised, settings.seed) for each in changed}
    everything = [mutant for mutants in evidence.mutants.values() for mutant in mutants]
    tester = Tester(understudy() if understudy else pair.hosts[1], hits)
    with ThreadPoolExecutor(1) as aside:
        sampled = aside.submit(tester.sample, everything if thorough else ())
        if shadow.agreed():
            Hunt(shadow, settings.executions).with_shadow(everything)
        sampled.result()
    for each, mutants in evidence.mutants.items():
        if each not in shadow.settled:
            _test_survivors(tester, mutants, 1 if thorough else settings.mutation_score)


def _test_survivors(tester: Tester, mutants: Sequence[Mutant], wanted: float) -> None:
    """Until that share is killed."""
    valid = [mutant for mutant in mutants if mutant.valid]
    survivors = [mutant for mutant in valid if not mutant.killed]
    for mutant in survivors:
        if sum(each.killed for each in valid) >= wanted * len(valid) + 1e-9:
            return
        tester.exhaust(mutant)


def _budget(reach: Reach, executions: int) -> int:
    sites = sum(len(each.required) for each in reach.changed)
    return int(executions * max(1, sites / USUAL_SITES) ** 0.5)


def _search(
    shadow: Shadow,
    code: Code,
    subjects: Sequence[Definition],
    recorded: Sequence[Case],
    executions: int,
    in_place: frozenset[int],
) -> None:
    target = shadow.trials.pair.target
    uncallable = {each.definition for each in shadow.changed if not each.comparable}
    wanted = [c for c in recorded if c.subject.definition not in uncallable]
    wanted = [
        c for c in wanted if c.subject.definition in subjects or not c.subject.definition.private
    ]
    kept = [
        case for each in shadow.changed for case in seeds.kept_cases(target, code, each.definition)
    ]
    shadow.try_cases([case for case in kept if case.subject.definition not in uncallable])
    agreed = shadow.try_cases(wanted)
    # The same call twice shows state that is kept, and results that are shared.
    shadow.try_cases([t.case.with_steps(*t.case.steps * 2) for t in agreed[:MAX_SEEDS]])
    invented = (
        shadow.variation.invent(Subject(each)) for each in subjects for _ in range(INVENTED)
    )
    shadow.try_cases([case for case in invented if case])
    shadow.try_edges(executions // 4)
    shadow.search(executions // 2)
    shadow.try_edges(executions // 4)
    shadow.search(executions // 2)
    # A lead to follow, or a branch that is yet to be reached, is worth a longer search.
    for _ in range(EXTENSIONS):
        reached = frozenset().union(in_place, *(trial.marks for trial in shadow.corpus()))
        gaps = any(each.required - reached for each in shadow.changed if each not in shadow.settled)
        if gaps or shadow.variation.leads:
            shadow.search(executions // 2)


def _variation(
    code: Code,
    surfaces: Sequence[Surface],
    reach: Reach,
    recordings: Sequence[Mapping[str, Any]],
    seed: int,
) -> Variation:
    clues = Clues()
    variation = Variation(code, clues, seed)
    for each in reach.changed:
        for side, surface in zip((each.old, each.new), surfaces, strict=True):
            if side:
                clues.read(side.definition, surface)
                variation.has_clock |= bool(side.definition.mentions & CLOCKS)
        if each.old:
            clues.read_ducks(each.old.definition)
            variation.hints.read_aliases(each.old.definition.path)
        if (overridable := _overridable(each)) is not None:
            variation.overridable = sorted({*overridable, *(variation.overridable or ())})
    clues.read_relatives(code.files.values())
    for recording in recordings:
        variation.values.constructors.update(recording.get("constructors", {}))
    return variation


def _overridable(changed: Changed) -> set[str] | None:
    """If the code names its own class: the members that it reaches by that name."""
    sides = [side.definition for side in (changed.old, changed.new) if side]
    classes = sides[0].function.classes
    named: list[set[str]] = [set(), set()]
    for found, definition in zip(named, sides, strict=False):
        for node in (inner for statement in definition.node.body for inner in ast.walk(statement)):
            match node:
                case ast.Attribute(value=ast.Name(name), attr=member) if name in classes:
                    found.add(member)
                case ast.Name(name) if name in classes:
                    found.add("")
    return (named[0] ^ named[1]) - {""} if named[0] or named[1] else None
