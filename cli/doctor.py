"""`ouroboros doctor`."""

from collections.abc import Iterator
from pathlib import Path

from cli.common import (
    CANNOT_RUN,
    DONE,
    HERE,
    Answer,
    Config,
    Repo,
    Tell,
)
from cli.terminal import warn
from forge import try_agents
from forge.taste.linters import check_linters
from handoff import Handoff
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger.database import address
from ouroboros.records import Version
from ouroboros.report.blocks import Paragraph
from ouroboros.target import Target, open_clone, open_target
from ouroboros.target.git import find_repository, git, has_uncommitted_changes
from ouroboros.target.parity import measure_baseline
from ouroboros.target.sandbox import Confinement, bubblewrap_trouble
from ouroboros.wording import count

CHECKS = (
    *("git", "settings", "ledger", "base", "interpreter", "sources"),
    *("sandbox", "agents", "linters", "suite"),
)
NEXT_LINE = "\n" + " " * 22  # under the first line of the detail
MOST_NAMED_TESTS = 10
Result = tuple[str, str]
"""A state and a detail."""


def doctor(tell: Tell, repo: Repo = HERE, config: Config = None) -> Answer:
    """It tries git, the settings, the interpreter, the sandbox, the agents, linters and tests."""
    checks, results, problem = [], _examine(repo, config), None
    for name in CHECKS:
        try:
            state, detail = ("not run", "") if problem else next(results)
        except CannotRun as error:
            state, detail, problem = "fails", error.cause, error
        checks.append({"name": name, "state": state, "detail": detail})
        line = f"{state:8} {name:12} {NEXT_LINE.join(detail.splitlines())}"
        tell(Answer(None, [Paragraph(line, state)]))
    if problem:
        warn(problem.fix)
    data = {"ok": not problem, "checks": checks, "fix": problem.fix if problem else None}
    return Answer(data, status=CANNOT_RUN if problem else DONE)


def _examine(path: Path, config: Path | None) -> Iterator[Result]:
    """One for each of CHECKS, in order."""

    repo = find_repository(path)
    yield "ok", f"{git(repo, '--version')}, {repo}"
    handoff = Handoff.open(repo, config)
    settings = handoff.settings
    yield "ok", ", ".join(sorted(settings.model_fields_set)) or "the defaults"
    clone = open_clone(repo)
    yield "ok", f"{address(handoff.ledger.engine)}; our home is {home()}"
    version = Version(base=handoff.fetch_base())
    yield _base(handoff, version)
    target = open_target(clone, version.base, settings)
    yield _interpreter(target)
    files = count(len(target.sources(version)), "file")
    yield "ok", f"{files} in {', '.join(target.layout.sources)}"
    yield _sandbox(target)
    yield _agents(target, version)
    yield _linters(target, version)
    yield _suite(target, version)


def _base(handoff: Handoff, version: Version) -> Result:

    notes = []
    if has_uncommitted_changes(handoff.repo):
        notes.append("uncommitted changes are left alone")
    try:
        handoff.require_own_branch()
    except CannotRun as error:
        notes.append(f"{error.cause} {error.fix}")
    where = f"{handoff.base_branch} at {version.base[:10]}"
    return "note" if notes else "ok", "; ".join((where, *notes))


def _interpreter(target: Target) -> Result:
    python = target.environment
    lines = [f"Python {'.'.join(map(str, python.version))}, {python.python}"]
    if python.lent:
        lines.append(f"what it lacks to run the tests with pytest comes from {python.lent}")
    if django := target.runner.django_settings:
        lines.append(f'Django\'s settings are {django}; `pytest_args = ["--ds=..."]` names others')
    return "ok", "\n".join(lines)


def _sandbox(target: Target) -> Result:

    if target.confinement is Confinement.NONE:
        return "note", "none, as settings say: tests can reach your files and the network"
    if target.confinement is Confinement.LANDLOCK:
        return "ok", f"Landlock; bubblewrap would let suites run at once\n{bubblewrap_trouble()}"
    return "ok", "bubblewrap"


def _agents(target: Target, version: Version) -> Result:

    tried = list(try_agents(target, version)) if target.settings.agents else []
    if failures := [f"{each.agent}: {each.failure}" for each in tried if each.failure]:
        raise CannotRun("\n".join(failures), "Correct that under [[agents]]: see docs/agents.md.")
    return "ok", "\n".join(f"{each.agent}: {each.text}" for each in tried) or "only built-in ones"


def _linters(target: Target, version: Version) -> Result:

    notes = "\n".join(check_linters(target, version))
    return "note" if "cannot run" in notes else "ok", notes or "none to run"


def _suite(target: Target, version: Version) -> Result:

    baseline = measure_baseline(target, version)
    lines = [f"{count(len(baseline.passing), 'test')} passed in {baseline.seconds:.1f} s"]
    by_cause: dict[str, list[str]] = {}
    for test, why in baseline.set_aside.items():
        by_cause.setdefault(" ".join(why.split()), []).append(test)
    for why, (first, *others) in [*by_cause.items()][:MOST_NAMED_TESTS]:
        more = f" and {len(others)} more" if others else ""
        lines.append(f"set aside: {first}{more}: {why}")
    if rest := [*by_cause.values()][MOST_NAMED_TESTS:]:
        lines.append(f"set aside: {count(sum(map(len, rest)), 'more test')}, for other reasons")
    return "note" if by_cause else "ok", "\n".join(lines)
