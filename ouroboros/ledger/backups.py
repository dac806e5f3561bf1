"""Automatic backups. Each is an export without the clones, which `ouroboros import` restores."""

import contextlib
import hashlib
import logging
import shutil
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Engine

from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import archive, database
from ouroboros.locks import Busy, locked
from ouroboros.settings.serving import BackupSettings

log = logging.getLogger(__name__)

STAMP = "%Y%m%dT%H%M%SZ"
KEPT_FROM_MIGRATIONS = 3


def back_up_daily(engine: Engine, settings: BackupSettings, *, again: bool = False) -> Path | None:
    """Returns the new backup, unless today has one or another process is taking it.

    `again` replaces today's, after a promotion or a rollback, which a restore must not forget.
    """
    if not settings.keep:
        return None
    with contextlib.suppress(Busy), locked(home() / "backup.lock", wait=again):
        taken = _taken(_folder(settings), _prefix(engine, "daily"))
        todays = [file for at, file in taken.items() if at.date() == clock.now().date()]
        # An empty ledger's backup could only crowd out one that is worth having.
        if (again or not todays) and not database.is_empty(engine):
            return _back_up(engine, _folder(settings), "daily", settings.keep, todays)
    return None


def fullest_backup() -> Path | None:
    """Of those in the home. It goes by entries and not by date, as a clock may have been wrong."""
    sizes = {}
    for file in sorted(_folder(BackupSettings()).glob("ledger-*.zip")):
        with contextlib.suppress(CannotRun, OSError):
            sizes[archive.manifest_of(file).rows["entries"]] = file
    return sizes[max(sizes)] if sizes else None


def back_up_before_migration(engine: Engine) -> Path:
    with locked(home() / "backup.lock"):
        return _back_up(engine, _folder(BackupSettings()), "migration", KEPT_FROM_MIGRATIONS)


def last_backup(engine: Engine, settings: BackupSettings) -> datetime | None:
    return max(_taken(_folder(settings), _prefix(engine, "daily")), default=None)


def _back_up(
    engine: Engine, folder: Path, occasion: str, keep: int, replaced: Collection[Path] = ()
) -> Path:
    prefix = _prefix(engine, occasion)
    file = folder / f"{prefix}{clock.now().astimezone(UTC):{STAMP}}.zip"
    drafts = folder / f".{prefix}drafts"
    try:
        shutil.rmtree(drafts, ignore_errors=True)  # what a crash left
        drafts.mkdir(parents=True)
        archive.write(engine, drafts / file.name)
        (drafts / file.name).replace(file)
        drafts.rmdir()
    except OSError as error:
        cause = f"Cannot back the ledger up to {folder}: {error.strerror}."
        raise CannotRun(cause, "Check that folder, and the free space there.") from error
    others = [p for _, p in sorted(_taken(folder, prefix).items()) if p not in (file, *replaced)]
    for old in {*others[::-1][keep - 1 :], *replaced} - {file}:
        old.unlink(missing_ok=True)
    log.info("The ledger is backed up in %s", file)
    return file


def _folder(settings: BackupSettings) -> Path:
    return home() / Path(settings.folder or "backups").expanduser()


def _prefix(engine: Engine, occasion: str) -> str:
    """Names the ledger too, so that two with one folder never rotate each other's away."""
    where = database.address(engine)
    return f"ledger-{hashlib.sha256(ascii(where).encode()).hexdigest()[:8]}-{occasion}-"


def _taken(folder: Path, prefix: str) -> dict[datetime, Path]:
    found = {}
    for path in folder.glob(f"{prefix}*.zip"):
        with contextlib.suppress(ValueError):  # a copy that someone renamed is theirs
            found[datetime.strptime(path.stem.removeprefix(prefix), STAMP).replace(tzinfo=UTC)] = (
                path
            )
    return found
