"""Our cache of bytecode: the target's environment is read-only to us, and often has none."""

import contextlib
import os
from collections.abc import Iterator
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


@contextlib.contextmanager
def shared(original: Path, copy: Path) -> Iterator[None]:
    """Let a short-lived copy of a folder use the bytecode that earlier copies of it left."""
    kept, ours = cached(original), cached(copy)
    with contextlib.suppress(OSError):
        ours.mkdir(parents=True, exist_ok=True)
        for file in kept.rglob("*.pyc"):
            (link := ours / file.relative_to(kept)).parent.mkdir(exist_ok=True)
            link.symlink_to(file)
    yield
    with contextlib.suppress(OSError):
        # Python corrects the file name in the bytecode that it loads, and pytest does not.
        for file in (
            f for f in ours.rglob("*.pyc") if not f.is_symlink() and "-pytest-" not in f.name
        ):
            (place := kept / file.relative_to(ours)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)


def _link(own: Path, names: list[str]) -> None:
    ours = cached(own.parent)
    ours.mkdir(parents=True, exist_ok=True)
    for name in names:
        with contextlib.suppress(FileExistsError):
            os.symlink(f"{own}/{name}", f"{ours}/{name}")
