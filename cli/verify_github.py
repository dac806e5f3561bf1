"""The report of `verify` in a job of GitHub Actions: the log, annotations and the job's summary."""

import difflib
import os
import secrets
from collections.abc import Iterator, Sequence

from cli.terminal import say
from cli.verification import Verification
from cli.verify_report import as_markdown, as_text, cleaned, explanation, headline
from ouroboros.records import Finding, Verdict
from ouroboros.syntax import source
from ouroboros.target.clone import Clone

LEVELS = {Verdict.BROKEN: "error", Verdict.DIVERGED: "error", Verdict.UNPROVEN: "warning"}
MOST_SUMMARY_CHARACTERS = 250_000  # GitHub drops a summary of over 1 MiB, at four bytes for each
ESCAPES = {ord(each): f"%{ord(each):02X}" for each in "%\r\n"}
PROPERTY_ESCAPES = ESCAPES | {ord(each): f"%{ord(each):02X}" for each in ":,"}


def report_to_github(done: Verification, written: Sequence[str], clone: Clone) -> None:
    token = secrets.token_hex()  # until it comes again, no text of the target's is a command
    say(f"::stop-commands::{token}\n{as_text(done, written)}\n::{token}::")
    for line in _annotations(done, clone):
        say(line)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(as_markdown(done, written)[:MOST_SUMMARY_CHARACTERS] + "\n")


def _annotations(done: Verification, clone: Clone) -> Iterator[str]:
    found = [row for row in done.findings() if row[0].verdict in LEVELS]
    for finding, _, accepted in found:
        lines = _lines_at_fault(done, clone, finding)
        place = {"file": clone.from_root(finding.path), "line": lines[0], "endLine": lines[-1]}
        title = f"Ouroboros: {finding.name} is {'accepted' if accepted else finding.verdict}"
        level = "notice" if accepted else LEVELS[finding.verdict]
        text = explanation(finding, accepted)
        yield _command(level, text, **(place if finding.path else {}), title=title)
    if not found and (level := LEVELS.get(done.judgement.verdict, "")):
        yield _command(level, headline(done), title="Ouroboros")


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
    listed = (f"{k}={cleaned(str(v)).translate(PROPERTY_ESCAPES)}" for k, v in properties.items())
    return f"::{level} {','.join(listed)}::{cleaned(message).translate(ESCAPES)}"
