"""From the evidence on one changed function to its verdict."""

from collections.abc import Collection, Sequence

from crucible.change.reach import Changed
from crucible.checks.mutation import Mutant, score
from crucible.checks.speed import slowdown
from crucible.evidence import Evidence
from crucible.report import counterexamples
from ouroboros.reasons import Reason
from ouroboros.records import Counterexample, Finding, Verdict
from ouroboros.redact import redact


def unexercised(changed: Changed, exercised: Collection[int]) -> list[str]:
    """The changed lines and branches that no compared call reached, in either version."""
    found: dict[tuple[str, int], str] = {}
    for version, side in (("incumbent", changed.old), ("challenger", changed.new)):
        for site in side.marked.sites if side else ():
            if site.required and site.mark not in exercised:
                found.setdefault((version, site.line), redact(site.text))
    return [f"{version} line {line}: {text}" for (version, line), text in found.items()]


def is_open(changed: Changed, evidence: Evidence) -> bool:
    """Whether mutants are all that stands between it and `preserved`."""
    differs = any(call.difference and call.marks & changed.marks for call in evidence.observed())
    shadow = evidence.shadow
    return not (differs or changed in shadow.settled or shadow.doubt_about(changed))


def verdict_on(
    changed: Changed, evidence: Evidence, explained: dict[object, Counterexample]
) -> Finding:
    """`explained` keeps counterexamples that several functions share."""
    shadow, pair = evidence.shadow, evidence.shadow.trials.pair
    settings = pair.target.settings.crucible
    mutation = score(_pooled(changed, evidence))
    gaps = unexercised(changed, evidence.exercised())
    calls = sum(not marks.isdisjoint(changed.marks) for marks in evidence.compared())

    def finding(verdict: Verdict, reason: str, example: Counterexample | None = None) -> Finding:
        return Finding(
            name=changed.definition.name,
            path=changed.definition.path,
            verdict=verdict,
            reason=reason,
            code=Reason.UNREACHED if reason == Reason.UNREACHED.sentence else None,
            calls=calls,
            counterexample=example,
            mutation=mutation,
            unexercised=tuple(gaps) if verdict is Verdict.UNPROVEN else (),
        )

    if trial := shadow.counterexample_for(changed):
        if trial not in explained:
            explained[trial] = counterexamples.counterexample(
                pair, counterexamples.shrunk(shadow, trial)
            )
        return finding(Verdict.DIVERGED, _differs(explained[trial]), explained[trial])
    in_place = [c for c in evidence.observed() if c.difference and c.marks & changed.marks]
    for call in in_place:
        if call.difference and not call.subject.private:
            return finding(Verdict.DIVERGED, _differs(call.difference), call.difference)
    doubt = shadow.doubt_about(changed)
    if doubt or in_place:
        example = counterexamples.counterexample(None, doubt) if doubt else in_place[0].difference
        reason = "The versions differ on this call, though no caller was shown to see it."
        return finding(Verdict.UNPROVEN, reason, example)
    if not calls:
        return finding(Verdict.UNPROVEN, "No call to it was compared: it needs a test.")
    if gaps:
        return finding(
            Verdict.UNPROVEN, "Some changed lines or branches never ran: they need a test."
        )
    if changed.required & shadow.refused_at and changed.calls_differ:
        reason = (
            "A changed call reaches the network, a process or outside files. It cannot be varied."
        )
        return finding(Verdict.UNPROVEN, reason)
    if changed.new and not _is_helper(changed, evidence):
        if not mutation.total:
            return finding(Verdict.UNPROVEN, "No mutant of it could be run.")
        if mutation.killed < settings.mutation_score * mutation.total - 1e-9:
            reason = f"Only {mutation.killed} of {mutation.total} mutants were killed"
            return finding(Verdict.UNPROVEN, f"{reason}; {settings.mutation_score:.0%} must be.")
        reaching = [trial for trial in shadow.agreed() if trial.marks & changed.marks]
        if reaching and (ratio := slowdown(pair, reaching, settings.slowdown)):
            return finding(
                Verdict.UNPROVEN, f"It is {ratio:.1f} times slower on the recorded calls."
            )
    killed = f", and {mutation.killed} of {mutation.total} mutants were killed" * bool(
        mutation.total
    )
    return finding(Verdict.PRESERVED, f"Both versions agreed on {calls} calls{killed}.")


def _differs(example: Counterexample) -> str:
    return f"The versions differ in {example.aspect}."


def _helpers(changed: Changed, everything: Sequence[Changed]) -> list[Changed]:
    """The new functions that it calls, directly or through one another."""
    found = [changed]
    for caller in found:
        words = caller.new.definition.mentions if caller.new else frozenset()
        for each in everything:
            name = each.definition.node.name
            if each.old is None and each not in found and words & {name, f".{name}"}:
                found.append(each)
    return found[1:]


def _is_helper(changed: Changed, evidence: Evidence) -> bool:
    everything = evidence.shadow.changed
    return any(changed in _helpers(each, everything) for each in everything if each.old)


def _pooled(changed: Changed, evidence: Evidence) -> list[Mutant]:
    """A new helper is part of its caller's rewrite, so their mutants are scored together."""
    family = [changed, *_helpers(changed, evidence.shadow.changed)]
    return [mutant for each in family for mutant in evidence.mutants.get(each, ())]
