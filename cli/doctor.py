"""`ouroboros doctor`."""

from collections.abc import Iterator
from pathlib import Path

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import say, warn
from ouroboros.errors import CannotRun

CHECKS = ("git", "settings", "ledger", "base", "interpreter", "sources", "sandbox", "suite")


def doctor(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Check git, the settings, the interpreter, the sandbox and the suite."""
    checks, results, problem = [], _examine(repo, config), None
    for name in CHECKS:
        try:
            state, detail = ("not run", "") if problem else next(results)
        except CannotRun as error:
            state, detail, problem = "fails", error.cause, error
        checks.append({"name": name, "state": state, "detail": detail})
        if not json:
            say(f"{state:8} {name:12} {detail}".rstrip(), tone=state)
    if json:
        emit({"ok": not problem, "checks": checks, "fix": problem.fix if problem else None})
    if problem:
        warn(problem.fix)
        raise typer.Exit(2)


def _examine(path: Path, config: Path | None) -> Iterator[tuple[str, str]]:
    """A state and a detail for each of CHECKS, in order."""
    from handoff.history.base import base_branch, fetch_base
    from handoff.releases import branch
    from ouroboros.home import home
    from ouroboros.ledger import open_ledger
    from ouroboros.ledger.database import address
    from ouroboros.records import Version
    from ouroboros.settings import load_settings
    from ouroboros.target import open_clone, open_target
    from ouroboros.target.git import find_repository, git, has_uncommitted_changes
    from ouroboros.target.parity import measure_baseline
    from ouroboros.wording import count

    repo = find_repository(path)
    yield "ok", f"{git(repo, '--version')}, {repo}"
    settings = load_settings(repo, config)
    yield "ok", ", ".join(sorted(settings.model_fields_set)) or "the defaults"
    clone, ledger = open_clone(repo), open_ledger(repo)
    yield "ok", f"{address(ledger.engine)}; our home is {home()}"
    branch.require_room(clone)
    followed = base_branch(clone, ledger, settings)
    version = Version(base=fetch_base(clone, followed))
    dirty = "; uncommitted changes are left alone" * has_uncommitted_changes(repo)
    yield "note" if dirty else "ok", f"{followed} at {version.base[:10]}{dirty}"
    target = open_target(clone, version.base, settings)
    python = target.environment
    yield "ok", f"Python {'.'.join(map(str, python.version))}, {python.python}"
    yield (
        "ok",
        f"{count(len(target.sources(version)), 'file')} in {', '.join(target.layout.sources)}",
    )
    if target.confined:
        yield "ok", "bubblewrap"
    else:
        yield "note", "no bubblewrap: tests can reach your files and the network"
    baseline = measure_baseline(target, version)
    passed = f"{count(len(baseline.passing), 'test')} passed in {baseline.seconds:.1f} s"
    aside = "".join(f"\n{'':22}set aside: {test}" for test in [*baseline.set_aside][:10])
    yield "note" if aside else "ok", passed + aside
