"""`ouroboros verify`: the Crucible, on uncommitted work or on any two commits.

The Crucible is imported late, as the time for that counts against `--budget`.
"""

import contextlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.common import (
    DONE,
    HERE,
    NO,
    NO_ANSWER,
    Answer,
    Config,
    Repo,
)
from ouroboros.errors import CannotRun
from ouroboros.redact import redact, without_known_secrets
from ouroboros.report.blocks import Block, Paragraph

if TYPE_CHECKING:
    from ouroboros.settings import Settings
    from ouroboros.settings.model import Acceptance
    from ouroboros.target.change import VersionPair
    from ouroboros.target.clone import Clone

EXIT_CODES = {"preserved": DONE, "diverged": NO, "broken": NO, "unproven": NO_ANSWER}
MOST_INPUT_BYTES = 200_000  # thousands of calls, which is more than a search makes
HOOK_BUDGET = "9m"  # Claude Code gives a hook ten minutes


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    GITHUB = "github"
    STOP_HOOK = "stop-hook"


Base = Annotated[
    str | None,
    typer.Option(
        metavar="REF",
        help="The code before, whose tests judge. Default: HEAD, or the candidate's merge base.",
    ),
]
Candidate = Annotated[
    str | None, typer.Option(metavar="REF", help="The code after. Default: the working tree.")
]
EmitTests = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write tests that kill mutants which the suite missed."),
]
Style = Annotated[
    Format,
    typer.Option(
        "--format",
        help="markdown suits a pull request, github a job of Actions, and stop-hook Claude Code.",
    ),
]
Staged = Annotated[bool, typer.Option("--staged", help="Judge the index, not the working tree.")]
Budget = Annotated[
    str | None, typer.Option(metavar="TIME", help="End after this long, such as 45s or 10m.")
]
Accept = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME@ID=REASON", help="Accept a difference that a report has named."),
]
Inputs = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Further calls to try, written in Python.")
]
IfPython = Annotated[
    bool, typer.Option("--if-python", help="Judge nothing, and exit 0, if no Python file differs.")
]
Draft = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write the open questions here, as a start for --inputs."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Use nothing that earlier runs found.")]


def verify(
    base: Base = None,
    candidate: Candidate = None,
    repo: Repo = HERE,
    emit_tests: EmitTests = None,
    style: Style = Format.TEXT,
    config: Config = None,
    staged: Staged = False,
    budget: Budget = None,
    accept: Accept = None,
    fresh: Fresh = False,
    inputs: Inputs = None,
    if_python: IfPython = False,
    draft: Draft = None,
) -> Answer:
    """By default, the change that is not yet committed."""
    if style is Format.STOP_HOOK:
        judged = partial(verify, base, candidate, config=config, staged=staged, accept=accept)
        judged = partial(judged, budget=budget or HOOK_BUDGET, inputs=inputs, if_python=True)
        return _as_stop_hook(judged, repo)
    deadline = None if budget is None else time.monotonic() + seconds_of(budget)
    from cli import verify_github, verify_report
    from flows.verify import VerifyOptions, verify_change

    if staged and candidate:
        raise CannotRun("--staged and --candidate both name the code after.", "Give one of them.")
    if emit_tests and emit_tests.exists() and not emit_tests.is_dir():
        raise CannotRun(f"{emit_tests} is not a folder.", "Give `--emit-tests` a folder.")
    accepted, offered = [*map(_acceptance, accept or ())], _read(inputs) if inputs else None
    wanted = VerifyOptions(deadline, accepted, fresh, emit_tests is not None, offered)
    clone, settings, change = open_change(repo, config, base, candidate, staged)
    if if_python and not any(path.endswith((".py", ".pyi")) for path in change.challenger.edits):
        reason = "No Python file differs, so nothing was judged."
        return Answer({"verdict": None, "reason": reason}, [Paragraph(reason)])
    done = verify_change(clone, settings, change, wanted)
    tests = done.judgement.characterisation
    written = [_write(emit_tests / name, text) for name, text in tests.items() if emit_tests]
    if draft and (calls := verify_report.draft(done)):
        written.append(_write(draft, calls))
    blocks: Iterable[Block]
    if style is Format.GITHUB:
        blocks = verify_github.report(done, written, clone)
    elif style is Format.MARKDOWN:
        blocks = [Paragraph(verify_report.as_markdown(done, written))]
    else:
        blocks = verify_report.for_terminal(done, written)
    return Answer(verify_report.as_json(done, written), blocks, EXIT_CODES[done.judgement.verdict])


def _as_stop_hook(judged: Callable[[Path], Answer], repo: Path) -> Answer:
    """Claude Code reads the output. Any status but 0 would block it, or show as an error."""
    from cli.verify_agents import for_stop_hook, outcome_of

    answer = {}
    try:
        event = json.loads(sys.stdin.read() or "{}")
        if not event.get("stop_hook_active"):  # it was sent back once already
            report = judged(Path(event.get("cwd", ""), repo)).data
            answer = for_stop_hook(outcome_of(report)) if report and report["verdict"] else {}
    except Exception as error:
        answer = {"systemMessage": redact(f"Ouroboros could not judge the change: {error}")}
    print(without_known_secrets(json.dumps(answer)))
    return Answer(None)


def open_change(
    path: Path, config: Path | None, base: str | None, candidate: str | None, staged: bool
) -> tuple["Clone", "Settings", "VersionPair"]:
    from ouroboros.settings import load_settings
    from ouroboros.target import open_clone
    from ouroboros.target.change import find_change
    from ouroboros.target.git import find_repository

    repo = find_repository(path)
    settings, clone = load_settings(repo, config), open_clone(repo)
    branch = settings.base or (_campaigns_branch(repo) if candidate and not base else None)
    return clone, settings, find_change(clone, base, candidate, staged, branch)


def _campaigns_branch(repo: Path) -> str | None:
    """It starts no ledger."""
    from ouroboros.home import home
    from ouroboros.ledger import open_ledger
    from ouroboros.ledger.entries import Began

    if (home() / "ledger.db").exists() or os.environ.get("OUROBOROS_LEDGER"):
        with contextlib.suppress(CannotRun):
            began = open_ledger(repo).last(Began)
            return began.branch if began and began.branch != "HEAD" else None
    return None


def seconds_of(budget: str) -> float:
    from ouroboros.settings.campaign import seconds_in

    fix = "Give a time above zero, such as 45s, 10m or 1h30m."
    try:
        seconds = seconds_in(budget)
    except ValueError:
        seconds = 0
    if seconds <= 0:
        raise CannotRun(f"`{budget}` is not a budget.", fix)
    return seconds


def _read(inputs: Path) -> str:
    from ouroboros.syntax import source

    fix = "Give `--inputs` a Python file of calls: see docs/verdicts.md."
    try:
        with inputs.open("rb") as file:
            content = file.read(MOST_INPUT_BYTES + 1)
        if len(content) > MOST_INPUT_BYTES:
            raise source.Unreadable(f"is larger than {MOST_INPUT_BYTES:,} bytes")
        source.parse(content)
        return source.decode(content)
    except OSError as error:
        raise CannotRun(f"Cannot read {inputs}: {error.strerror}.", fix) from error
    except source.Unreadable as error:
        raise CannotRun(f"{inputs} {error}.", fix) from error


def _acceptance(text: str) -> "Acceptance":
    from ouroboros.settings.model import Acceptance

    if not (found := re.fullmatch(r"(.+?@[0-9a-f]{8})=\s*(\S.*)", text, re.DOTALL)):
        fix = "Copy the name from the report, and say why: --accept 'shop.total@1a2b3c4d=A bug fix'"
        raise CannotRun(f"`{text}` is not a difference with a reason.", fix)
    return Acceptance(difference=found[1], reason=found[2])


def _write(wanted: Path, text: str) -> str:
    """Never over a file that holds something else."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    file, number, content = wanted, 1, without_known_secrets(text).encode()
    while file.exists() and file.read_bytes() != content:
        number += 1
        file = wanted.with_stem(f"{wanted.stem}_{number}")
    file.write_bytes(content)
    return str(file)
