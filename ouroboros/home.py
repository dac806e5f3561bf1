"""Where Ouroboros keeps its state."""

import contextlib
import hashlib
import os
import re
import stat
import uuid
from pathlib import Path

from platformdirs import user_state_path

from ouroboros.errors import CannotRun

OTHERS = stat.S_IRWXG | stat.S_IRWXO
OUR_ENTRIES = {"ledger.db", "targets", "prefect", "backups", "parcels", "skills", "fault.log"}
"""A folder that has one of these is a home."""


def home() -> Path:
    """It holds code and recorded values, so nobody gets its path before it is closed to others."""
    folder = Path(os.environ.get("OUROBOROS_HOME") or user_state_path("ouroboros")).resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return folder  # whoever needs it says what for, and that it cannot be made
    if _is_open(folder):
        _close(folder)
    return folder


def _is_open(folder: Path) -> bool:
    return bool(folder.stat().st_mode & OTHERS)


def _close(folder: Path) -> None:
    fix = "Set OUROBOROS_HOME to a new folder, which may be inside that one."
    if _has_other_uses(folder):
        raise CannotRun(f"The home {folder} is open to other accounts, and has other uses.", fix)
    with contextlib.suppress(OSError):
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~OTHERS)
    if _is_open(folder):  # it is another account's, or its disk keeps no modes
        fix = "Make it yours, or set OUROBOROS_HOME to a new folder on a disk with file modes."
        raise CannotRun(f"The home {folder} cannot be closed to other accounts.", fix)


def _has_other_uses(folder: Path) -> bool:
    """As /tmp or /srv has. To close it would lock others out of their own files."""
    names = {name for name in os.listdir(folder) if not name.startswith(".")}
    is_foreign = bool(names - {"lost+found", "cache"}) and names.isdisjoint(OUR_ENTRIES)
    return is_foreign or bool(folder.stat().st_mode & stat.S_ISVTX)


def path_key(repo: Path) -> str:
    """A name for a path that is readable, unique and safe in paths."""
    name = re.sub(r"[^a-z0-9]+", "-", repo.name.lower()).strip("-")[:40] or "target"
    return f"{name}-{hashlib.sha256(os.fsencode(repo)).hexdigest()[:8]}"


def target_key(repo: Path) -> str:
    """The name of a checkout's campaign, which is that of the path where it began.

    `open_ledger` finds it out for a checkout that has not been seen before.
    """
    try:
        return _pointer(repo).read_text() or path_key(repo)
    except OSError:
        return path_key(repo)


def remember_key(repo: Path, key: str) -> None:
    pointer = _pointer(repo)
    if not pointer.exists() or target_key(repo) != key:
        pointer.parent.mkdir(parents=True, exist_ok=True)
        draft = pointer.with_name(f".{uuid.uuid4().hex}")
        draft.write_text(key)
        draft.replace(pointer)


def _pointer(repo: Path) -> Path:
    return home() / "checkouts" / path_key(repo)


def target_home(repo: Path) -> Path:
    return home() / "targets" / target_key(repo)
