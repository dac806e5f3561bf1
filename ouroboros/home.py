"""Where Ouroboros keeps its state."""

import hashlib
import os
import re
import uuid
from pathlib import Path

from platformdirs import user_state_path


def home() -> Path:
    return Path(os.environ.get("OUROBOROS_HOME") or user_state_path("ouroboros")).resolve()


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
