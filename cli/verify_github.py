"""The report of `verify` in a job of GitHub Actions: the log, annotations and the job's summary."""

import difflib
import os
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cli.verify_report import as_markdown, explanation, for_terminal, headline
from flows.verify import Verification
from ouroboros.records import Finding, Verdict
from ouroboros.report import text
from ouroboros.report.blocks import Block, Paragraph
from ouroboros.syntax import source
from ouroboros.target.clone import Clone

LEVELS = {Verdict.BROKEN: "error", Verdict.DIVERGED: "error", Verdict.UNPROVEN: "warning"}
MOST_SUMMARY_CHARACTERS = 250_000  # GitHub drops a summary of over 1 MiB, at four bytes for each
# The runner silently drops what is past these: of each level in a step, and of each annotation.
MOST_ANNOTATIONS = 10
MOST_ANNOTATION_CHARACTERS = 4096
CUT = "\n... The job's summary has the rest."
ESCAPES = {ord(each): f"%{ord(each):02X}" for each in "%\r\n"}
PROPERTY_ESCAPES = ESCAPES | {ord(each): f"%{ord(each):02X}" for each in ":,"}


def report(done: Verification, written: Sequence[str], clone: Clone) -> Iterator[Block]:
    """The log of the step. Once that is printed, the job's summary is written."""
    token = secrets.token_hex()  # until it comes again, no text of the target's is a command
    yield Paragraph(f"::stop-commands::{token}")
    yield from for_terminal(done, written)
    yield Paragraph(f"::{token}::")
    yield from map(Paragraph, _annotations(done, clone))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(as_markdown(done, written)[:MOST_SUMMARY_CHARACTERS] + "\n")


def _annotations(done: Verification, clone: Clone) -> Iterator[str]:
    by_level = defaultdict[str, list[str]](list)
    for finding, _, accepted in done.findings():
        if finding.verdict not in LEVELS:
            continue
        lines = _lines_at_fault(done, clone, finding)
        place = {"file": clone.from_root(finding.path), "line": lines[0], "endLine": lines[-1]}
        title = f"Ouroboros: {finding.name} is {'accepted' if accepted else finding.verdict}"
        level = "notice" if accepted else LEVELS[finding.verdict]
        message = explanation(finding, accepted)
        command = _command(level, message, **(place if finding.path else {}), title=title)
        by_level[level].append(command)
    for level, commands in by_level.items():
        if len(commands) > MOST_ANNOTATIONS:
            more = len(commands) - (MOST_ANNOTATIONS - 1)
            last = _command(level, f"{more} more are in the job's summary.", title="Ouroboros")
            commands[MOST_ANNOTATIONS - 1 :] = [last]
        yield from commands
    if not by_level and done.judgement.verdict in LEVELS:
        yield _command(LEVELS[done.judgement.verdict], headline(done), title="Ouroboros")


def _lines_at_fault(done: Verification, clone: Clone, finding: Finding) -> list[int]:
    """The edited lines of a function, or else the line at which the finding begins."""
    start, new = finding.line or 1, done.change.challenger.edits.get(finding.path)
    try:
        functions = source.functions(source.parse(new or b"")).values()
    except source.Unreadable:
        return [start]
    last = next((each.last_line for each in functions if each.node.lineno == start), start)
    old = clone.read(done.change.incumbent, finding.path)
    matcher = difflib.SequenceMatcher(None, (old or b"").splitlines(), (new or b"").splitlines())
    spans = ((a + 1, b) for tag, _, _, a, b in matcher.get_opcodes() if tag != "equal")
    edited = (line for first, end in spans for line in range(first, max(first, end) + 1))
    return [line for line in edited if start <= line <= last] or [start]


def _command(level: str, message: str, **properties: object) -> str:
    message = text.printable(message)
    if len(message) > MOST_ANNOTATION_CHARACTERS:
        message = message[: MOST_ANNOTATION_CHARACTERS - len(CUT)] + CUT
    listed = (
        f"{name}={text.printable(str(value)).translate(PROPERTY_ESCAPES)}"
        for name, value in properties.items()
    )
    return f"::{level} {','.join(listed)}::{message.translate(ESCAPES)}"
