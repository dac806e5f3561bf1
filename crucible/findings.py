"""From what the checks answered to the record that a person reads."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from crucible.change.changed import Changed
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.checks.results import Check, Result, ResultBuilder, Status
from crucible.identity import fingerprint
from crucible.verdicts import CLAIMS, fold, verdict_of
from ouroboros.records import Finding, Judgement, Verdict
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact

Silence = tuple[Reason, Mapping[str, object]]
"""Why the checks that gave no answer did not."""
# A pass with nothing to say gives way to one that has, and `unreached` to every other reason.
LAST = (Reason.NO_EFFECT, Reason.UNREACHED, Reason.NOT_RUN)
LISTED = (Reason.IGNORED, Reason.PAPERWORK)
# These are said of every part of a change, and once is enough.
OF_THE_WHOLE = (
    *(Reason.TESTS_FAIL, Reason.NO_TESTS),
    *(Reason.HOST_LOST, Reason.OUT_OF_TIME, Reason.NO_SKEPTIC, Reason.FAULT),
)
# These follow from there being no call, so any other reason says more.
WITHOUT_CALLS = (Reason.UNCALLED, Reason.UNCOMPARED, Reason.NO_MUTANTS, Reason.UNTIMED)
SUBJECTS = {
    Check.SHADOW: "what its calls give",
    Check.BOUNDARY: "its queries, requests and processes",
    Check.TRACE: "what it does to other libraries",
    Check.DOUBTS: "the conditions under which it would differ",
    Check.SWAPS: "the operations that only one version has",
    Check.MUTATION: "its mutants",
    Check.COVERAGE: "which of its lines ran",
}
"""What a check is about, where its name would not tell a user."""


def judgement_of(
    change: Change,
    results: Sequence[Result],
    details: Mapping[Changed, Mapping[str, object]],
    silence: Silence = (Reason.NOT_RUN, {}),
) -> Judgement:
    """`details` are further fields for the finding on each function."""
    verdict = fold(change.obligations, results)
    by_owner: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in (*results, *_unanswered(change.obligations, results, silence)):
        by_owner[result.obligation.path, result.obligation.qualname].append(result)
    findings = [_finding(change, each, details) for each in by_owner.values()]
    functions = {each.definition.name for each in change.reach.changed}
    findings.sort(key=lambda each: each.name not in functions)
    said = {each.reason for each in findings if each.name in functions}
    findings = [
        each for each in findings if each.name in functions or _adds_to(each, said, verdict)
    ]
    worst = sorted(
        (each for each in findings if each.verdict is verdict),
        key=lambda each: each.code in (*LAST, *LISTED),
    )
    code = worst[0].code if worst else Reason.NO_EFFECT if change.obligations else Reason.SAME_CODE
    assert code is not None
    reason = worst[0].reason if worst else code.sentence
    if worst and len(findings) > 1:
        reason = f"{worst[0].name}: {reason}"
    proofs = [each.proof for each in findings if each.name in functions]
    is_proved = verdict is Verdict.PRESERVED and proofs and all(proofs)
    return Judgement(
        verdict=verdict,
        reason=reason,
        code=code,
        proof=max(filter(None, proofs), key=lambda each: each.tier) if is_proved else None,
        judge=fingerprint(),
        functions=tuple(findings),
        obligations=len(change.obligations),
        internal=change.taken_for_internal(),
    )


def _unanswered(
    obligations: Sequence[Obligation], results: Sequence[Result], silence: Silence
) -> list[Result]:
    answered = {(each.obligation, each.check) for each in results}
    unclaimed = (each for each in obligations if not CLAIMS.get(each.kind))
    return [
        *(ResultBuilder(Check.FILES, each).not_run(Reason.UNCLAIMED) for each in unclaimed),
        *(
            ResultBuilder(check, each).not_run(
                silence[0], None, check=SUBJECTS.get(check, f"its {check}"), **silence[1]
            )
            for each in obligations
            for check in CLAIMS.get(each.kind, ())
            if (each, check) not in answered
        ),
    ]


def _adds_to(finding: Finding, said: set[str], verdict: Verdict) -> bool:
    """Whether a finding on something other than a function is worth a line."""
    if finding.verdict is Verdict.PRESERVED:
        return finding.code in LISTED
    if finding.code is Reason.NOT_RUN:
        return verdict is not Verdict.BROKEN
    return finding.code not in OF_THE_WHOLE or finding.reason not in said


def _finding(
    change: Change, results: Sequence[Result], details: Mapping[Changed, Mapping[str, object]]
) -> Finding:
    def rank(result: Result) -> tuple[int, ...]:
        badness, reason = [*Verdict].index(verdict_of(result)), result.reason
        # `unreached` must not hide that another check was never made.
        vagueness = reason is Reason.UNREACHED, reason in LAST, reason in WITHOUT_CALLS
        return -badness, *vagueness, [*Check].index(result.check)

    first = min(results, key=rank)
    path, qualname = first.obligation.path, first.obligation.qualname
    changed = next((each.obligation.function for each in results if each.obligation.function), None)
    is_file = first.obligation.kind in (ObligationKind.FILE, ObligationKind.MODE)
    module = change.old.layout.module_name(path)
    finding = Finding(
        name=path if is_file else ".".join(filter(None, (module, qualname))),
        path=changed.new.definition.path if changed and changed.new else path,
        verdict=verdict_of(first),
        reason=redact(first.sentence, 2500),
        code=first.reason,
        line=_line(change, path, qualname, changed),
        counterexample=first.counterexample,
    )
    if changed and not changed.is_edited:
        finding = finding.but(cause=", ".join(sorted({name for _, name in changed.uses})))
    finding = finding.but(**details.get(changed, {})) if changed else finding
    if finding.code is Reason.AGREED and (mutation := finding.mutation).total:
        killed = f", and {mutation.killed} of {mutation.total} mutants were killed"
        finding = finding.but(
            reason=Reason.AGREED.sentence.format(calls=finding.calls, mutants=killed)
        )
    if first.status is not Status.PASSED and finding.code is not Reason.PROVER_FAULT:
        finding = finding.but(proof=None)
    return (
        finding if finding.verdict is Verdict.UNPROVEN else finding.but(unexercised=(), example="")
    )


def _line(change: Change, path: str, qualname: str, changed: Changed | None) -> int | None:
    if changed:
        return changed.new.definition.node.lineno if changed.new else None
    function, nodes = change.new.definitions(path).get(qualname), change.new.outline(path).nodes
    return (
        function.node.lineno
        if function
        else next((n.lineno for n in nodes.get(qualname, ())), None)
    )
