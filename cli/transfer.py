"""`ouroboros export` and `ouroboros import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.common import Json, emit
from cli.terminal import say
from ouroboros.errors import CannotRun
from ouroboros.home import home, path_key, remember_key

if TYPE_CHECKING:
    from ouroboros.ledger.archive import Manifest

File = Annotated[Path, typer.Argument(metavar="FILE", help="A zip file.")]
Moved = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="A target's checkout has another path here. Repeatable."),
]


def export(file: File, json: Json = False) -> None:
    """Save all history and releases to a new file."""
    from ouroboros.ledger import archive, recovery
    from ouroboros.ledger.startup import open_database

    if file.exists():
        raise CannotRun(f"{file} exists already.", "Name a new file.")
    if not file.parent.is_dir():
        raise CannotRun(f"There is no folder {file.parent}.", "Make it, or name another.")
    recovery.require_whole(engine := open_database())
    manifest = archive.write(engine, file, home() / "targets")
    _tell(f"Exported to {file}", manifest, json)


def import_(file: File, moved: Moved = None, json: Json = False) -> None:
    """Restore lost history from an export or a backup."""
    from ouroboros.ledger import archive, recovery
    from ouroboros.ledger.startup import open_for_repair

    manifest = archive.manifest_of(file)
    paths = dict(_move(manifest, each) for each in moved or ())
    keys = {old: path_key(path) for old, path in paths.items()}
    targets = {keys.get(k, k): str(paths.get(k, repo)) for k, repo in manifest.targets.items()}
    if len(targets) < len(manifest.targets):
        raise CannotRun("Two targets would have the same checkout.", "Give each its own path.")
    for key, repo in targets.items():
        if repo and key not in keys.values() and not Path(repo).is_dir() and not json:
            say(f"Note: {repo} is not on this machine. Any clone of it takes up its campaign.")
    archive.read(engine := open_for_repair(), file, home() / "targets", keys)
    for path in paths.values():
        remember_key(path, path_key(path))
    if (repeated := recovery.repeat_orders(engine)) and not json:
        say(f"Orders that were given after this file was written hold again: {repeated}.")
    _tell(f"Imported from {file}", manifest.but(targets=targets), json)


def _move(manifest: "Manifest", text: str) -> tuple[str, Path]:
    from ouroboros.target.git import find_repository

    for key, repo in manifest.targets.items():
        for prefix in (f"{repo}=", f"{repo}/=", f"{key}="):
            if repo and text.startswith(prefix):
                return key, find_repository(Path(text.removeprefix(prefix)).expanduser())
    known = ", ".join(filter(None, manifest.targets.values())) or "none"
    raise CannotRun(f"`{text}` names no target in the file.", f"Give OLD=NEW. It has: {known}")


def _tell(what: str, manifest: "Manifest", json: bool) -> None:
    if json:
        emit(manifest.model_dump(mode="json"))
        return
    say(f"{what}: {manifest.rows['entries']:,} entries.", bold=True)
    for key, repo in manifest.targets.items():
        say(f"  {repo or key}")
