"""A judgement, for a terminal or for a pull request."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from ouroboros import wording
from ouroboros.records import Finding, Judgement, Verdict

MAX_SURVIVORS = 8
MAX_NAMED_TESTS = 10
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
Section = tuple[str, str, str]
"""A title, a language and a text."""


def as_text(judgement: Judgement, written: Sequence[str]) -> str:
    parts = []
    for finding in judgement.functions:
        lines = [f"{finding.verdict:10} {finding.name}", f"  {finding.reason}"]
        lines += [f"  {_scores(finding)}"] * (finding.mutation.killed_by_tests is not None)
        for title, _, text in _sections(finding):
            lines += [f"  {title}:", textwrap.indent(text.rstrip(), "      ")]
        parts.append("\n".join(lines))
    for title, _, text in _suite(judgement, written):
        parts.append(f"{title}:\n{textwrap.indent(text, '  ')}")
    parts.append(f"Verdict: {judgement.verdict}. {_summary(judgement)}")
    return CONTROL.sub("?", "\n\n".join(parts))


def as_markdown(judgement: Judgement, written: Sequence[str]) -> str:
    parts = [f"## Ouroboros: {judgement.verdict}", _escaped(_summary(judgement))]
    if judgement.functions:
        head = ["| changed | verdict | calls compared | mutants killed | by the tests alone |"]
        parts.append("\n".join([*head, "| --- " * 5 + "|", *map(_row, judgement.functions)]))
    for finding in judgement.functions:
        blocks = list(map(_fenced, _sections(finding)))
        if finding.verdict is not Verdict.PRESERVED:
            parts += [f"### {_escaped(finding.name)}", _escaped(finding.reason), *blocks]
        elif blocks:
            parts += [
                "<details><summary>",
                _escaped(finding.name),
                "</summary>",
                *blocks,
                "</details>",
            ]
    return "\n\n".join([*parts, *map(_fenced, _suite(judgement, written))])


def _summary(judgement: Judgement) -> str:
    tests = judgement.tests
    passed = (
        f" {wording.count(tests.passed, 'test')} passed on both versions."
        if tests and tests.holds
        else ""
    )
    if judgement.verdict is Verdict.PRESERVED and judgement.functions:
        return f"No difference was found. This is evidence, not proof.{passed}"
    return judgement.reason + passed


def _scores(finding: Finding) -> str:
    mutation = finding.mutation
    alone = f"{mutation.killed_by_tests} by the tests alone"
    return f"Mutants killed: {mutation.killed} of {mutation.total} with shadow inputs, {alone}."


def _sections(finding: Finding) -> Iterator[Section]:
    if example := finding.counterexample:
        yield "Call", "python", example.call
        outcomes = f"before: {example.incumbent}\nafter:  {example.challenger}"
        yield f"Difference in {example.aspect}", "text", outcomes
        if example.test:
            yield "A test that shows it", "python", example.test
    if finding.unexercised:
        yield "Never ran", "text", "\n".join(finding.unexercised)
    if survivors := finding.mutation.survivors:
        more = [f"... and {len(survivors) - MAX_SURVIVORS} more (see --json)"]
        listed = [*survivors[:MAX_SURVIVORS], *more * (len(survivors) > MAX_SURVIVORS)]
        yield "Surviving mutants", "diff", "\n".join(listed)


def _suite(judgement: Judgement, written: Sequence[str]) -> Iterator[Section]:
    tests = judgement.tests
    groups = (
        {"Tests that no longer pass": tests.regressions, "Tests set aside": tests.set_aside}
        if tests
        else {}
    )
    for title, group in groups.items():
        if group:
            lines = (f"{test}: {what}" for test, what in [*group.items()][:MAX_NAMED_TESTS])
            yield f"{title} ({len(group)})", "text", "\n".join(lines)
    if written:
        yield "Tests written", "text", "\n".join(written)


def _row(finding: Finding) -> str:
    mutation = finding.mutation
    killed, alone = (
        f"{count} of {mutation.total}" if mutation.total and count is not None else "-"
        for count in (mutation.killed, mutation.killed_by_tests)
    )
    return (
        f"| {_escaped(finding.name)} | {finding.verdict} | {finding.calls} | {killed} | {alone} |"
    )


def _fenced(section: Section) -> str:
    title, language, text = section
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{_escaped(title)}:\n\n{fence}{language}\n{text.rstrip()}\n{fence}"


def _escaped(text: str) -> str:
    """Text from the target stays text."""
    return re.sub(r"[\\`*_\[\]<>|#&~@]", lambda found: f"\\{found[0]}", " ".join(text.split()))
