"""The report of `verify`, for a terminal, a pull request or a program. The answer comes first."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from flows.verify import Verification
from ouroboros.records import Finding, Verdict
from ouroboros.report import markdown, text
from ouroboros.report.blocks import Block, Code, Paragraph, Prose, Section, Table
from ouroboros.wording import count

Row = tuple[Finding, str | None, str | None]
"""With the name of its difference, and the reason if that was accepted."""
MAX_SURVIVORS = 8
MAX_NAMED_TESTS = 10
LONG_REPORT = 40  # lines, after which the answer has left a terminal's screen
COLUMNS = ("changed", "verdict", "how", "calls compared", "mutants killed", "by the tests alone")
STATES = {
    "applies": "accepted",
    "lapsed": "lapsed, as that code has changed again",
    "unused": "not needed, as this change has no such difference",
}


def for_terminal(done: Verification, written: Sequence[str]) -> list[Block]:
    verdict = done.judgement.verdict
    blocks: list[Block] = [Paragraph(headline(done), verdict, bold=True)]
    blocks += map(Paragraph, (_compared(done), *done.notes))
    for (finding, name, accepted), *others in _by_cause(done):
        state = "accepted" if accepted else finding.verdict
        reused = " (from an earlier run)" if _is_reused(done, finding) else ""
        is_open = finding.verdict is not Verdict.PRESERVED and not accepted
        inner: list[Block] = [Paragraph(_evidence(finding) + reused)]
        inner += _details(finding, whole=is_open)
        inner += (*_next_steps(finding, name, accepted), _affected(finding, others))
        blocks.append(Section(f"{state:10} {finding.name}{_place(finding)}", inner, state))
    blocks += _about_the_whole(done, written)
    if text.render(blocks).count("\n") > LONG_REPORT:
        blocks.append(Paragraph(f"Verdict: {verdict}.", verdict, bold=True))
    return blocks


def as_markdown(done: Verification, written: Sequence[str]) -> str:
    groups = _by_cause(done)
    found = [first for first, *_ in groups]
    blocks: list[Block] = [Paragraph(Prose(_answer(done)))]
    blocks += map(Paragraph, (_compared(done), *done.notes))
    blocks.append(Table("", COLUMNS, [_row(finding, accepted) for finding, _, accepted in found]))
    for (finding, name, accepted), *others in groups:
        inner: list[Block] = [*_details(finding, whole=True), _affected(finding, others)]
        if finding.verdict is Verdict.PRESERVED:
            blocks.append(Section(finding.name, inner, folded=True))
        else:
            inner.insert(0, Paragraph(Prose(finding.reason)))
            inner += _next_steps(finding, name, accepted)
            blocks.append(Section(finding.name + _place(finding), inner))
    blocks += _about_the_whole(done, written)
    whole = Section(f"Ouroboros: {done.judgement.verdict}", blocks)
    return text.printable(markdown.render([whole]))


def as_json(done: Verification, written: Sequence[str]) -> dict[str, Any]:
    report = done.judgement.model_dump(mode="json", exclude={"characterisation", "unproved_rules"})
    beside = {id(finding): rest for finding, *rest in done.findings()}
    for row, finding in zip(report["functions"], done.judgement.functions, strict=True):
        row["difference"], row["accepted"] = beside[id(finding)]
        row["advice"], row["reused"] = _advice(finding), _is_reused(done, finding)
    report["base"], report["notes"] = done.change.incumbent.base, done.notes
    report["accepted"] = [each.model_dump() for each in done.accepted]
    return {**report, "emitted": written, "draft": draft(done) or None}


def draft(done: Verification) -> str:
    """A start on a file for `--inputs`: each open question, with a call that comes near it."""
    parts = []
    for (finding, _, accepted), *_ in _by_cause(done):
        if finding.example and not accepted:
            questions = [f"{finding.name}: {finding.reason}"]
            questions += (f"Reach {line}" for line in finding.unexercised)
            questions += (f"Tell apart {swap}" for swap in finding.swaps)
            comments = (f"# {line}" for each in questions for line in each.splitlines())
            parts.append("\n".join((*comments, finding.example, "")))
    return "\n".join(parts)


def _by_cause(done: Verification) -> list[list[Row]]:
    """Functions that were not edited, and fare alike for the same reason, make one finding."""
    groups: dict[object, list[Row]] = {}
    for row in done.findings():
        finding, _, accepted = row
        cause = (finding.cause, finding.verdict, bool(accepted)) if finding.cause else id(finding)
        groups.setdefault(cause, []).append(row)
    return [*groups.values()]


def _affected(first: Finding, others: Sequence[Row]) -> Code:
    names = (name or finding.name for finding, name, _ in others)
    return _listed(f"The change to {first.cause} has the same verdict for", names)


def headline(done: Verification) -> str:
    return f"{done.judgement.verdict.capitalize()}. {_answer(done)}"


def explanation(finding: Finding, accepted: str | None) -> str:
    """All that matters about one finding, in a few lines."""
    blocks: list[Block] = [Paragraph(finding.reason), *_details(finding, whole=False)]
    blocks += [_never_ran(finding), *_next_steps(finding, None, accepted)]
    return text.render(blocks)


def _answer(done: Verification) -> str:
    judgement, found = done.judgement, done.findings()
    accepted = sum(bool(reason) for *_, reason in found)
    judged = [finding for finding, *_ in found if finding.proof or finding.calls]
    if judgement.verdict is not Verdict.PRESERVED:
        firsts = (first for first, *_ in _by_cause(done))
        others = sum(f.verdict is not Verdict.PRESERVED and not why for f, _, why in firsts) - 1
        answer = judgement.reason
        if others > 0 and judgement.verdict is not Verdict.BROKEN:
            answer += f" There is more below, on {others} {'other' if others == 1 else 'others'}."
        if judgement.code and not found:
            answer += f" {judgement.code.advice}"
        return answer
    if accepted:
        return f"No difference was found, but for {accepted} that a person accepted."
    if not judged:
        return judgement.reason
    proved = sum(finding.proof is not None for finding in judged)
    if proved == len(judged):
        return f"{_were(proved)} proved to perform the same operations in the same order."
    searched = f"{_were(len(judged) - proved)} searched, and no difference was found"
    alike = f"{_were(proved)} proved alike. " if proved else ""
    return f"{alike}{searched}: evidence, not proof."


def _were(functions: int) -> str:
    return f"{count(functions, 'function')} {'was' if functions == 1 else 'were'}"


def _compared(done: Verification) -> str:
    change, tests = done.change, done.judgement.tests
    commit = change.incumbent.base
    base = commit[:10] if commit.startswith(change.base) else f"{change.base} ({commit[:10]})"
    passed = f" {count(tests.passed, 'test')} passed on both." if tests and tests.holds else ""
    return f"Compared {change.candidate} with {base}.{passed}"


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


def _next_steps(finding: Finding, name: str | None, accepted: str | None) -> Iterator[Paragraph]:
    if accepted:
        yield Paragraph(f"Accepted, because: {accepted}")
        return
    if finding.verdict is Verdict.UNPROVEN and (advice := _advice(finding)):
        yield Paragraph(Prose(f"To settle it: {advice}"))
    if name:
        yield Paragraph(f"To accept it: --accept {shlex.quote(f'{name}=YOUR REASON')}")


def _details(finding: Finding, whole: bool) -> Iterator[Code]:
    if example := finding.counterexample:
        yield Code(example.call, "python", "Call")
        outcomes = (f"before: {example.incumbent}", f"after:  {example.challenger}")
        yield _listed(f"Difference in {example.aspect}", outcomes)
        if example.test and whole:
            yield Code(example.test, "python", "A test that shows it")
    else:
        yield _listed("Operations that were swapped", finding.swaps)
    if not whole:
        return
    if finding.proof:
        yield _listed("The proof assumes", finding.proof.assumptions)
    yield _never_ran(finding)
    if not example:
        survivors = [*finding.mutation.survivors]
        if (more := len(survivors) - MAX_SURVIVORS) > 0:
            survivors[MAX_SURVIVORS:] = [f"... and {more} more (see --json)"]
        yield Code("\n".join(survivors), "diff", "Surviving mutants")


def _never_ran(finding: Finding) -> Code:
    return _listed("Never ran", finding.unexercised)


def _about_the_whole(done: Verification, written: Sequence[str]) -> Iterator[Code]:
    if tests := done.judgement.tests:
        yield _tests("Tests that no longer pass", tests.regressions)
        yield _tests("Tests set aside", tests.set_aside)
    yield _listed(
        "Names taken for internal (set `public` if they are not)", done.judgement.internal
    )
    if done.judgement.verdict in (Verdict.PRESERVED, Verdict.UNPROVEN):
        lines = (f"{number:,}: {cause}" for cause, number in done.judgement.discarded.items())
        yield _listed("Calls that were not compared", lines)
    if offered := done.judgement.offered:
        useful = f"{offered.compared:,} were compared, and {offered.helped:,} of those helped."
        yield _listed("Calls that were offered", (useful, *map(str, offered.calls)))
    lines = (f"{a.difference} ({STATES[a.state]}): {a.reason}" for a in done.accepted)
    yield _listed("Accepted differences", lines)
    yield _listed("Files written", written)


def _tests(title: str, group: Mapping[str, str]) -> Code:
    lines = (f"{test}: {what}" for test, what in [*group.items()][:MAX_NAMED_TESTS])
    return _listed(f"{title} ({len(group)})", lines)


def _listed(title: str, lines: Iterable[str]) -> Code:
    return Code("\n".join(lines), "text", title)


def _row(finding: Finding, accepted: str | None) -> tuple[object, ...]:
    mutation = finding.mutation
    scores = (
        f"{killed} of {mutation.total}" if mutation.total and killed is not None else "-"
        for killed in (mutation.killed, mutation.killed_by_tests)
    )
    verdict = f"{finding.verdict}, accepted" if accepted else finding.verdict
    return finding.name, verdict, _method(finding), finding.calls, *scores
