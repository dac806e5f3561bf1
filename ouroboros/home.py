"""Where Ouroboros keeps its state."""

import hashlib
import os
import re
from pathlib import Path

from platformdirs import user_state_path


def home() -> Path:
    return Path(os.environ.get("OUROBOROS_HOME") or user_state_path("ouroboros")).resolve()


def target_key(repo: Path) -> str:
    """A name for a repository that is readable, unique and safe in paths."""
    name = re.sub(r"[^a-z0-9]+", "-", repo.name.lower()).strip("-")[:40] or "target"
    return f"{name}-{hashlib.sha256(os.fsencode(repo)).hexdigest()[:8]}"


def target_home(repo: Path) -> Path:
    return home() / "targets" / target_key(repo)
