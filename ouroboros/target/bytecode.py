"""Our cache of bytecode: the target's environment is read-only to us, and often has none."""

import contextlib
import os
from pathlib import Path

from ouroboros.home import home

ADOPTED = ".adopted"


def cache() -> Path:
    return home() / "cache/bytecode"


def cached(folder: Path) -> Path:
    """Where the bytecode of that folder is kept."""
    return cache() / folder.relative_to(folder.anchor)


def adopt(entry: Path) -> None:
    """Link, once, the bytecode that an entry of `sys.path` has. Python looks only in the cache.

    It checks each file against its source, and replaces a link that is out of date.
    """
    if (cached(entry) / ADOPTED).exists() or not entry.is_dir():
        return
    with contextlib.suppress(OSError):  # only a head start is lost
        for folder, inner, names in os.walk(entry):
            inner[:] = [name for name in inner if name.isidentifier() and name != "test"]
            if os.path.basename(folder) == "__pycache__":
                _link(Path(folder), [name for name in names if ".opt-" not in name])
        cached(entry).mkdir(parents=True, exist_ok=True)
        (cached(entry) / ADOPTED).touch()


def _link(own: Path, names: list[str]) -> None:
    ours = cached(own.parent)
    ours.mkdir(parents=True, exist_ok=True)
    for name in names:
        with contextlib.suppress(FileExistsError):
            os.symlink(f"{own}/{name}", f"{ours}/{name}")
