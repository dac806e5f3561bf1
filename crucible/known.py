"""Earlier findings that still stand. They answer for the checks that search."""

from collections.abc import Iterator, Mapping, Sequence

from crucible.change.changed import Changed
from crucible.change.obligations import Change
from crucible.checks.results import Check, Result, Status
from crucible.verdicts import CLAIMS
from ouroboros.records import Finding, Proof, Verdict

SEARCHING = (
    Check.SHADOW,
    Check.TRACE,
    Check.BOUNDARY,
    Check.DOUBTS,
    Check.SWAPS,
    Check.MUTATION,
    Check.SPEED,
    Check.COVERAGE,
)
STATUSES = {Verdict.PRESERVED: Status.PASSED, Verdict.DIVERGED: Status.FAILED}
DETAILS = ("calls", "mutation", "unexercised", "swaps", "proof", "skeptics", "example")


def matched(
    change: Change, known: Sequence[Finding], proofs: Mapping[Changed, Proof]
) -> dict[Changed, Finding]:
    """A proof reads the whole project, so a finding stands only if its proof is as it was."""
    by_name = {(each.path, each.name): each for each in known if each.code}
    names = ((c, (c.definition.path, c.definition.name)) for c in change.reach.changed)
    found = {changed: by_name[name] for changed, name in names if name in by_name}
    return found if all(each.proof == proofs.get(c) for c, each in found.items()) else {}


def results_of(change: Change, known: Mapping[Changed, Finding]) -> Iterator[Result]:
    for obligation in change.obligations:
        if obligation.function and (finding := known.get(obligation.function)) and finding.code:
            status = STATUSES.get(finding.verdict, Status.NOT_RUN)
            for check in (each for each in CLAIMS[obligation.kind] if each in SEARCHING):
                said = {"sentence": finding.reason}
                yield Result(check, obligation, status, finding.code, said, finding.counterexample)


def details_of(known: Mapping[Changed, Finding]) -> dict[Changed, dict[str, object]]:
    return {c: {name: getattr(finding, name) for name in DETAILS} for c, finding in known.items()}
