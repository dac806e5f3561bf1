"""The mutation check: the evidence is sharp enough to have caught small faults in the new code.

Each mutant meets the cheapest evidence first: the corpus, all inputs, a search near it, reruns, and
last the project's tests. A kill by the tests counts, but it also tests the observer: see
`compare/blindness.py`.
"""

import ast
from collections.abc import Iterator, Sequence

from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.checks.coverage import gaps
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.blindness import BlindSpot, BlindSpots
from crucible.compare.mutation import (
    MAX_MUTANTS,
    Mutant,
    MutantRunner,
    alive,
    mutants_of,
    score,
    with_statement,
)
from crucible.compare.pair import CHALLENGER
from crucible.compare.tester import Tester
from crucible.evidence import Evidence
from crucible.proof import prove
from ouroboros.records.reasons import Reason

# A proved change gets this many mutants, and each this many inputs.
QUICK_MUTANTS, QUICK_INPUTS = 12, 10


class MutationCheck:
    def __init__(self, evidence: Evidence, thorough: bool, exhaustive: bool) -> None:
        """Mutants run until the threshold is met, or all of them if `exhaustive`.

        If `thorough`, the tests are asked about every mutant too, to score them alone.
        """
        self.evidence, self.thorough, self.exhaustive = evidence, thorough, exhaustive
        self.settings = evidence.pair.target.settings.crucible
        self.wanted = 1 if exhaustive else self.settings.mutation_score
        self.hunt = MutantRunner(evidence.shadow, self.settings.executions)
        self.tester = Tester(evidence.pair.hosts[CHALLENGER], evidence.in_place.hits)
        self.mutants: dict[Changed, list[Mutant]] = {}
        """Of each function that was checked, with what became of them."""

    def pooled(self, changed: Changed) -> list[Mutant]:
        family = [changed, *_helpers(self.evidence, changed)]
        return [mutant for each in family for mutant in self.mutants.get(each, ())]

    def check(self, family: Sequence[Changed]) -> Iterator[Result]:
        """A new helper is part of its caller's rewrite, so their mutants are scored together."""
        evidence, exercised = self.evidence, self.evidence.exercised()
        is_proved = family[0] in evidence.proofs
        is_quick = is_proved and not self.exhaustive
        fresh = [each for each in family if each not in self.mutants]
        for each in fresh:
            most = QUICK_MUTANTS if is_quick else MAX_MUTANTS
            ran = exercised - _partly_run(evidence, each)
            self.mutants[each] = mutants_of(each, ran, self.settings.seed, most)
        mutants = self.pooled(family[0])
        if is_quick:
            self.hunt.with_corpus(mutants, QUICK_INPUTS)
        else:
            self._run(family[0], mutants)
        blind = None if is_proved else self._blind_spot(mutants)
        mutation = score(mutants)
        for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, family):
            answer = ResultBuilder(Check.MUTATION, obligation)
            if blind and changed in (family[0], blind.mutant.changed):
                yield answer.not_run(Reason.BLIND_SPOT, test=blind.test, edit=blind.mutant)
            elif is_proved or not changed.new or (changed is not family[0] and mutation.total):
                yield answer.passed()
            elif not mutation.total and not gaps(evidence, changed):
                yield answer.not_run(Reason.NO_MUTANTS)
            elif _suffices(mutants, self.settings.mutation_score):
                yield answer.passed()
            else:
                wanted = f"{self.settings.mutation_score:.0%}"
                yield answer.failed(
                    Reason.MUTANTS_SURVIVE,
                    killed=mutation.killed,
                    total=mutation.total,
                    wanted=wanted,
                    edit=alive(mutants)[0],
                )

    def _run(self, changed: Changed, mutants: Sequence[Mutant]) -> None:
        def pending() -> list[Mutant]:
            is_settled = changed in self.evidence.shadow.settled or _suffices(mutants, self.wanted)
            return [] if is_settled else alive(mutants)

        def unshadowed() -> list[Mutant]:
            return [each for each in mutants if each.valid and not each.shadowed]

        if not mutants:
            return
        self.hunt.with_corpus(unshadowed())
        for mutant in unshadowed():
            mutant.valid = not _is_equivalent(self.evidence, mutant)
        self.hunt.with_all_inputs(pending())
        # This is a search for differences too, so it is made whatever the score.
        found = self.hunt.search_near(unshadowed())
        self.hunt.with_inputs(pending(), found)
        if self.thorough:
            self.tester.sample([each for each in mutants if each.valid and each.tested is None])
        for mutant in self.evidence.boundary.killed(pending()):
            mutant.shadowed = True
        for mutant in pending():
            if pending():
                self.tester.exhaust(mutant)

    def _blind_spot(self, mutants: Sequence[Mutant]) -> BlindSpot | None:
        """Among the mutants of statements that only the tests kill."""
        evidence = self.evidence
        unseen = [each for each in mutants if each.valid and each.edit and not each.shadowed]
        if not unseen or not evidence.is_open(unseen[0].changed):
            return None
        self.tester.sample([each for each in unseen if each.tested is None])
        subjects = [new.place for _, new in evidence.subjects]
        spots = BlindSpots(self.tester, subjects, evidence.pair.timeout)
        found = filter(None, (spots.shown_by(each) for each in unseen if each.tested))
        # A rerun sees more of a call than its first run does, such as the rows that it leaves.
        return next((each for each in found if not evidence.boundary.killed([each.mutant])), None)


def families(evidence: Evidence) -> list[list[Changed]]:
    """Each function with the helpers that only one version has. A helper may be in several."""
    found = [[each, *_helpers(evidence, each)] for each in evidence.changed if len(each.sides) == 2]
    return found + [[each] for each in evidence.changed if not any(each in some for some in found)]


def _partly_run(evidence: Evidence, changed: Changed) -> set[int]:
    """Where coverage already objects, mutants of a branch that never ran would only repeat that."""
    if not (changed.new and gaps(evidence, changed)):
        return set()
    exercised, marked = evidence.exercised(), changed.new.marked
    statements = {site.statement for site in marked.sites if site.mark not in exercised}
    return {mark for statement, mark in marked.statements.items() if statement in statements}


def _suffices(mutants: Sequence[Mutant], wanted: float) -> bool:
    valid = [mutant for mutant in mutants if mutant.valid]
    return sum(mutant.killed for mutant in valid) >= wanted * len(valid) - 1e-9


def _is_equivalent(evidence: Evidence, mutant: Mutant) -> bool:
    if not (mutant.edit and mutant.changed.new):
        return False
    path, qualname = mutant.changed.new.definition.key
    module: ast.Module = evidence.change.new.module(path)
    return bool(prove(module, with_statement(module, *mutant.edit), qualname, lenient=False))


def _helpers(evidence: Evidence, changed: Changed) -> list[Changed]:
    """Those that it calls, directly or through one another or through their class."""
    found = [changed]
    for caller in found:
        words = caller.mentions
        for each in evidence.changed:
            name, classes = each.definition.node.name, each.definition.function.classes
            if len(each.sides) == 1 and each not in found and words & {name, f".{name}", *classes}:
                found.append(each)
    return found[1:]
