"""`ouroboros export` and `ouroboros import`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.common import Answer
from ouroboros.errors import CannotRun
from ouroboros.home import home, path_key, remember_key
from ouroboros.ledger import archive, recovery
from ouroboros.ledger.archive import Manifest
from ouroboros.ledger.startup import open_database, open_for_repair
from ouroboros.report.blocks import Block, Paragraph, Table
from ouroboros.target.git import find_repository

File = Annotated[Path, typer.Argument(metavar="FILE", help="A zip file.")]
Moved = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="A target's checkout has another path here. Repeatable."),
]


def export(file: File) -> Answer:

    if file.exists():
        raise CannotRun(f"{file} exists already.", "Name a new file.")
    if not file.parent.is_dir():
        raise CannotRun(f"There is no folder {file.parent}.", "Make it, or name another.")
    recovery.require_whole(engine := open_database())
    manifest = archive.write(engine, file, home() / "targets")
    return _contents(f"Exported to {file}", manifest, [])


def import_(file: File, moved: Moved = None) -> Answer:

    manifest = archive.manifest_of(file)
    paths = dict(_move(manifest, each) for each in moved or ())
    keys = {old: path_key(path) for old, path in paths.items()}
    targets = {keys.get(k, k): str(paths.get(k, repo)) for k, repo in manifest.targets.items()}
    if len(targets) < len(manifest.targets):
        raise CannotRun("Two targets would have the same checkout.", "Give each its own path.")
    notes = [
        f"Note: {repo} is not on this machine. Any clone of it takes up its campaign."
        for key, repo in targets.items()
        if repo and key not in keys.values() and not Path(repo).is_dir()
    ]
    archive.read(engine := open_for_repair(), file, home() / "targets", keys)
    for path in paths.values():
        remember_key(path, path_key(path))
    if repeated := recovery.repeat_orders(engine):
        notes.append(f"Orders that were given after this file was written hold again: {repeated}.")
    return _contents(f"Imported from {file}", manifest.but(targets=targets), notes)


def _move(manifest: Manifest, text: str) -> tuple[str, Path]:

    for key, repo in manifest.targets.items():
        for prefix in (f"{repo}=", f"{repo}/=", f"{key}="):
            if repo and text.startswith(prefix):
                return key, find_repository(Path(text.removeprefix(prefix)).expanduser())
    known = ", ".join(filter(None, manifest.targets.values())) or "none"
    raise CannotRun(f"`{text}` names no target in the file.", f"Give OLD=NEW. It has: {known}")


def _contents(what: str, manifest: Manifest, notes: list[str]) -> Answer:
    blocks: list[Block] = [
        *map(Paragraph, notes),
        Paragraph(f"{what}: {manifest.rows['entries']:,} entries.", bold=True),
        Table(rows=[(repo or key,) for key, repo in manifest.targets.items()]),
    ]
    return Answer(manifest.model_dump(mode="json"), blocks)
