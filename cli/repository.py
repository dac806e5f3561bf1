"""From a command's arguments to the repository, its settings and its ledger."""

import shlex
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from ouroboros.ledger import Ledger, open_ledger
from ouroboros.records import Unit
from ouroboros.target.git import find_repository

if TYPE_CHECKING:
    from handoff import Handoff
    from ouroboros.settings import Settings


def open_handoff(path: Path, config: Path | None, *, fetch: bool = False) -> "Handoff":
    from handoff import Handoff  # which `stop` has no time for

    return Handoff.open(find_repository(path), config, fetch=fetch)


def open_repo(path: Path, config: Path | None) -> "tuple[Path, Settings, Ledger]":
    handoff = open_handoff(path, config)
    return handoff.repo, handoff.settings, handoff.ledger


def open_without_settings(path: Path) -> tuple[Path, Ledger]:
    """For orders such as `stop`, which a slip in the settings must not keep from being given."""
    repo = find_repository(path)
    return repo, open_ledger(repo)


def as_argument(repo: Path) -> str:
    """What to put after a command that we suggest, so that it can be pasted."""
    return "" if Path.cwd().resolve().is_relative_to(repo) else f" {shlex.quote(str(repo))}"


def unit_in(repo: Path, only: str | None) -> Unit | None:
    """What `--only` names."""
    if only is None:
        return None
    unit = Unit.parse(only)
    return unit.but(path=str(PurePosixPath(unit.path.removeprefix(f"{repo}/"))))
