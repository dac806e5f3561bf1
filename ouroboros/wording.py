"""How gains and evidence read, alike in commits, the terminal and the UI."""

from ouroboros.records import Judgement, Parity, Size


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def gain(size: Size) -> str:
    changes = {"lines": size.sloc, "cognitive complexity": size.cognitive}
    changes["excess complexity"] = size.excess
    return ", ".join(f"{name} {-less:+}" for name, less in changes.items() if less) or "none"


def evidence(judgement: Judgement) -> str:
    calls = sum(finding.calls for finding in judgement.functions)
    killed = sum(finding.mutation.killed for finding in judgement.functions)
    total = sum(finding.mutation.total for finding in judgement.functions)
    parts = [f"{count(judgement.tests.passed, 'test')} passed"] if judgement.tests else []
    if calls:
        parts.append(f"{count(calls, 'call')} compared")
    if total:
        parts.append(f"{killed} of {count(total, 'mutant')} killed")
    return ", ".join(parts) or judgement.reason.rstrip(".")


def regressions(parity: Parity) -> str:
    if not parity.regressions:
        return "no test passed"
    test, what = next(iter(parity.regressions.items()))
    more = len(parity.regressions) - 1
    return f"{test} {what}" + (f" (and {more} more)" if more else "")
