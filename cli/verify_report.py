"""The report of `verify`, for a terminal, a pull request or a program. The answer comes first."""

import json
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from cli.terminal import CONTROL
from cli.verification import Verification
from ouroboros.records import Finding, Verdict
from ouroboros.redact import without_known_secrets
from ouroboros.wording import count, fenced, plain

MAX_SURVIVORS = 8
MAX_NAMED_TESTS = 10
LONG_REPORT = 40  # lines, after which the answer has left a terminal's screen
TABLE_HEAD = "| changed | verdict | how | calls compared | mutants killed | by the tests alone |"
STATES = {
    "applies": "accepted",
    "lapsed": "lapsed, as that code has changed again",
    "unused": "not needed, as this change has no such difference",
}
Section = tuple[str, str, str]
"""A title, a language and a text."""


def as_text(done: Verification, written: Sequence[str]) -> str:
    parts = [f"{headline(done)}\n{_compared(done)}", *done.notes]
    for finding, name, accepted in done.findings():
        verdict = "accepted" if accepted else finding.verdict
        lines = [f"{verdict:10} {finding.name}{_place(finding)}"]
        lines += [f"  {_evidence(finding)}{' (from an earlier run)' * _is_reused(done, finding)}"]
        is_open = finding.verdict is not Verdict.PRESERVED and not accepted
        for title, _, text in _sections(finding, whole=is_open):
            lines += [f"  {title}:", textwrap.indent(text.rstrip(), "      ")]
        lines += [f"  {line}" for line in _next_steps(finding, name, accepted)]
        parts.append("\n".join(lines))
    for title, _, text in _about_the_whole(done, written):
        parts.append(f"{title}:\n{textwrap.indent(text, '  ')}")
    report = "\n\n".join(parts)
    again = f"\n\nVerdict: {done.judgement.verdict}." * (report.count("\n") > LONG_REPORT)
    return cleaned(report + again)


def as_markdown(done: Verification, written: Sequence[str]) -> str:
    parts = [f"## Ouroboros: {done.judgement.verdict}"]
    parts += map(plain, (_answer(done), _compared(done), *done.notes))
    if found := done.findings():
        head = TABLE_HEAD
        parts.append("\n".join([head, "| --- " * 6 + "|", *(_row(f, a) for f, _, a in found)]))
    for finding, name, accepted in found:
        blocks = [*map(_fenced, _sections(finding, whole=True))]
        if finding.verdict is not Verdict.PRESERVED:
            steps = map(plain, _next_steps(finding, name, accepted))
            title = plain(finding.name + _place(finding))
            parts += [f"### {title}", plain(finding.reason), *blocks, *steps]
        elif blocks:
            parts += ["<details><summary>", plain(finding.name), "</summary>"]
            parts += [*blocks, "</details>"]
    return cleaned("\n\n".join([*parts, *map(_fenced, _about_the_whole(done, written))]))


def as_json(done: Verification, written: Sequence[str]) -> str:
    report = done.judgement.model_dump(mode="json", exclude={"characterisation", "unproved_rules"})
    beside = {id(finding): rest for finding, *rest in done.findings()}
    for row, finding in zip(report["functions"], done.judgement.functions, strict=True):
        row["difference"], row["accepted"] = beside[id(finding)]
        row["advice"], row["reused"] = _advice(finding), _is_reused(done, finding)
    report["base"], report["notes"] = done.change.incumbent.base, done.notes
    report["accepted"] = [each.model_dump() for each in done.accepted]
    return without_known_secrets(json.dumps({**report, "emitted": written}, indent=2))


def headline(done: Verification) -> str:
    return f"{done.judgement.verdict.capitalize()}. {_answer(done)}"


def explanation(finding: Finding, accepted: str | None) -> str:
    """All that matters about one finding, in a few lines."""
    sections = (each for each in _sections(finding, whole=False))
    lines = [finding.reason, *(f"{title}:\n{text}" for title, _, text in sections)]
    lines += ["Never ran:", *finding.unexercised] * bool(finding.unexercised)
    return "\n".join([*lines, *_next_steps(finding, None, accepted)])


def cleaned(text: str) -> str:
    return CONTROL.sub("?", without_known_secrets(text))


def _answer(done: Verification) -> str:
    judgement, found = done.judgement, done.findings()
    accepted = sum(bool(reason) for *_, reason in found)
    judged = [finding for finding, *_ in found if finding.proof or finding.calls]
    if judgement.verdict is not Verdict.PRESERVED:
        others = sum(f.verdict is not Verdict.PRESERVED for f, *_ in found) - accepted - 1
        more = others > 0 and judgement.verdict is not Verdict.BROKEN
        advice = f" {judgement.code.advice}" if judgement.code and not found else ""
        return judgement.reason + f" There is more below, on {others} others." * more + advice
    if accepted:
        return f"No difference was found, but for {accepted} that a person accepted."
    if not judged:
        return judgement.reason
    proved = sum(finding.proof is not None for finding in judged)
    if proved == len(judged):
        return f"{_were(proved)} proved to perform the same operations in the same order."
    searched = f"{_were(len(judged) - proved)} searched, and no difference was found"
    return f"{_were(proved)} proved alike. " * bool(proved) + f"{searched}: evidence, not proof."


def _were(functions: int) -> str:
    return f"{count(functions, 'function')} {'was' if functions == 1 else 'were'}"


def _compared(done: Verification) -> str:
    change, tests = done.change, done.judgement.tests
    commit = change.incumbent.base
    base = commit[:10] if commit.startswith(change.base) else f"{change.base} ({commit[:10]})"
    text = f"Compared {change.candidate} with {base}."
    passed = f" {count(tests.passed, 'test')} passed on both." if tests and tests.holds else ""
    return text + passed


def _place(finding: Finding) -> str:
    line = f":{finding.line}" if finding.line else ""
    return f"  ({finding.path}{line})" if finding.path and finding.path != finding.name else ""


def _is_reused(done: Verification, finding: Finding) -> bool:
    return finding.name in done.reused


def _method(finding: Finding) -> str:
    if finding.proof:
        return "proved; no test enters it" if finding.untested else "proved"
    return "searched" if finding.calls else "-"


def _evidence(finding: Finding) -> str:
    mutation = finding.mutation
    if finding.verdict is not Verdict.PRESERVED or _method(finding) == "-":
        return finding.reason
    measured = mutation.total and mutation.killed_by_tests is not None
    alone = f" The tests alone kill {mutation.killed_by_tests}." if measured else ""
    return f"{_method(finding).capitalize()}. {finding.reason}{alone}"


def _advice(finding: Finding) -> str | None:
    return finding.code.advice or None if finding.code else None


def _next_steps(finding: Finding, name: str | None, accepted: str | None) -> Iterator[str]:
    if accepted:
        yield f"Accepted, because: {accepted}"
        return
    if finding.verdict is Verdict.UNPROVEN and (advice := _advice(finding)):
        yield f"To settle it: {advice}"
    if name:
        yield f"To accept it: --accept {shlex.quote(f'{name}=YOUR REASON')}"


def _sections(finding: Finding, whole: bool) -> Iterator[Section]:
    if example := finding.counterexample:
        yield "Call", "python", example.call
        outcomes = f"before: {example.incumbent}\nafter:  {example.challenger}"
        yield f"Difference in {example.aspect}", "text", outcomes
        if example.test and whole:
            yield "A test that shows it", "python", example.test
    elif finding.swaps:
        yield "Operations that were swapped", "text", "\n".join(finding.swaps)
    if not whole:
        return
    if finding.proof and finding.proof.assumptions:
        yield "The proof assumes", "text", "\n".join(finding.proof.assumptions)
    if finding.unexercised:
        yield "Never ran", "text", "\n".join(finding.unexercised)
    if (survivors := finding.mutation.survivors) and not example:
        more = [f"... and {len(survivors) - MAX_SURVIVORS} more (see --json)"]
        listed = [*survivors[:MAX_SURVIVORS], *more * (len(survivors) > MAX_SURVIVORS)]
        yield "Surviving mutants", "diff", "\n".join(listed)


def _about_the_whole(done: Verification, written: Sequence[str]) -> Iterator[Section]:
    if tests := done.judgement.tests:
        yield from _tests("Tests that no longer pass", tests.regressions)
        yield from _tests("Tests set aside", tests.set_aside)
    discarded = done.judgement.discarded
    if discarded and done.judgement.verdict in (Verdict.PRESERVED, Verdict.UNPROVEN):
        lines = (f"{number:,}: {cause}" for cause, number in discarded.items())
        yield "Calls that were not compared", "text", "\n".join(lines)
    if offered := done.judgement.offered:
        useful = f"{offered.compared:,} were compared, and {offered.helped:,} of those helped."
        unusable = (f"{number:,} unusable: {cause}" for cause, number in offered.unusable.items())
        yield "Calls that were offered", "text", "\n".join((useful, *unusable))
    if done.accepted:
        lines = (f"{a.difference} ({STATES[a.state]}): {a.reason}" for a in done.accepted)
        yield "Accepted differences", "text", "\n".join(lines)
    if written:
        yield "Tests written", "text", "\n".join(written)


def _tests(title: str, group: Mapping[str, str]) -> Iterator[Section]:
    if group:
        lines = (f"{test}: {what}" for test, what in [*group.items()][:MAX_NAMED_TESTS])
        yield f"{title} ({len(group)})", "text", "\n".join(lines)


def _row(finding: Finding, accepted: str | None) -> str:
    mutation = finding.mutation
    scores = (
        f"{killed} of {mutation.total}" if mutation.total and killed is not None else "-"
        for killed in (mutation.killed, mutation.killed_by_tests)
    )
    verdict = finding.verdict + ", accepted" * bool(accepted)
    cells = (plain(finding.name), verdict, _method(finding), str(finding.calls), *scores)
    return f"| {' | '.join(cells)} |"


def _fenced(section: Section) -> str:
    title, language, text = section
    return f"{plain(title)}:\n\n{fenced(text, language)}"
