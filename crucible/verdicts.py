"""The fold: from obligations and what the checks answered, to the verdict."""

from collections.abc import Collection, Iterable

from crucible.change.obligations import Obligation, ObligationKind
from crucible.checks.results import Check, Result, Status
from ouroboros.records import Verdict

CLAIMS: dict[ObligationKind, tuple[Check, ...]] = {
    ObligationKind.FILE: (Check.FILES,),
    ObligationKind.MODE: (Check.FILES,),
    ObligationKind.MODULE: (Check.TESTS, Check.IMPORTS, Check.CONTRACT, Check.DECLARATIONS),
    ObligationKind.ACTION: (Check.DECLARATIONS,),
    ObligationKind.IMPORT: (Check.CONTRACT, Check.DECLARATIONS),
    ObligationKind.BINDING: (Check.CONTRACT, Check.DECLARATIONS),
    ObligationKind.DOCSTRING: (Check.DECLARATIONS,),
    ObligationKind.ANNOTATION: (Check.DECLARATIONS,),
    ObligationKind.FUNCTION: (
        Check.TESTS,
        Check.CONTRACT,
        Check.SHADOW,
        Check.DECLARATIONS,
        Check.TRACE,
        Check.BOUNDARY,
        Check.DOUBTS,
        Check.MUTATION,
        Check.SPEED,
    ),
    ObligationKind.STATEMENT: (Check.COVERAGE,),
    ObligationKind.SWAP: (Check.SWAPS,),
}
"""The checks that must all pass an obligation of each kind."""
ON_FAILURE = {
    Check.TESTS: Verdict.BROKEN,
    Check.IMPORTS: Verdict.DIVERGED,
    Check.CONTRACT: Verdict.DIVERGED,
    Check.SHADOW: Verdict.DIVERGED,
}
"""Any other failure says that the evidence is weak, not that the versions differ."""


def fold(obligations: Iterable[Obligation], results: Collection[Result]) -> Verdict:
    passed = {(each.obligation, each.check) for each in results if each.status is Status.PASSED}
    earned = all(
        CLAIMS.get(each.kind) and all((each, check) in passed for check in CLAIMS[each.kind])
        for each in obligations
    )
    return Verdict.worst(
        [Verdict.PRESERVED if earned else Verdict.UNPROVEN, *map(verdict_of, results)]
    )


def verdict_of(result: Result) -> Verdict:
    if result.status is Status.FAILED:
        return ON_FAILURE.get(result.check, Verdict.UNPROVEN)
    return Verdict.PRESERVED if result.status is Status.PASSED else Verdict.UNPROVEN
