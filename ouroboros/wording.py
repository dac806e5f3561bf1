"""How gains and evidence read, alike in commits, the terminal and the UI."""

from datetime import datetime

from ouroboros.records import Judgement, Parity, Size, Verdict


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def gain(size: Size) -> str:
    changes = {"lines": size.sloc, "cognitive complexity": size.cognitive}
    changes["excess complexity"] = size.excess
    return ", ".join(f"{name} {-less:+}" for name, less in changes.items() if less) or "none"


def kind(judgement: Judgement) -> str:
    """Which kind of evidence a rewrite has."""
    return "proved" if judgement.proof else "searched"


def evidence(judgement: Judgement) -> str:
    findings, proof, reason = judgement.functions, judgement.proof, judgement.reason.rstrip(".")
    calls = sum(finding.calls for finding in findings)
    killed = sum(finding.mutation.killed for finding in findings)
    total = sum(finding.mutation.total for finding in findings)
    parts = [f"{count(judgement.tests.passed, 'test')} passed"] if judgement.tests else []
    if calls:
        parts.append(f"{count(calls, 'call')} compared")
    if total and not proof:  # a proof needs no score, and a quick pass gives no fair one
        parts.append(f"{killed} of {count(total, 'mutant')} killed")
    if skeptics := sorted({name for finding in findings for name in finding.skeptics}):
        parts.append(f"a skeptic looked ({', '.join(skeptics)})")
    if not parts:
        return reason
    if judgement.verdict != Verdict.PRESERVED:
        return f"{', '.join(parts)}; unproven: {reason}"
    heading = kind(judgement)
    if proof:
        heading += f" to do the same operations in the same order (tier {proof.tier})"
    elif proved := sum(bool(finding.proof) for finding in findings):
        heading += f", but for {count(proved, 'proved function')}"
    if any(finding.untested for finding in findings):
        heading += ", in code that no test enters"
    return f"{heading}; {', '.join(parts)}"


def regressions(parity: Parity) -> str:
    if not parity.regressions:
        return "no test passed"
    test, what = next(iter(parity.regressions.items()))
    more = len(parity.regressions) - 1
    return f"{test} {what}" + (f" (and {more} more)" if more else "")
