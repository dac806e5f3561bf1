"""Files that the target needs but git does not hold: `_version.py`, extensions, submodules."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from ouroboros.target.git import git_paths, root_of
from ouroboros.target.layout import Layout, is_under

LITTER = (".*", "__pycache__", "node_modules", "*.pyc", "*.log")
SECRETS = ("*.env", "*.pem", "*.key", "*.p12", "*secret*", "*credential*", "id_rsa*")
MAX_FILE_BYTES = 200_000_000


def find_generated(checkout: Path, layout: Layout) -> dict[str, Path]:
    """Ignored files beside the sources."""
    ignored = git_paths(
        checkout, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    wanted = [path for path in ignored if _is_beside_sources(path, layout)]
    files = (file for path in wanted for file in _harmless_files(checkout / path))
    return {str(file.relative_to(checkout)): file for file in files}


def find_submodules(checkout: Path) -> dict[str, Path]:
    """The files that the submodules of the whole repository track, as they are checked out."""
    if not (root_of(checkout) / ".gitmodules").exists():
        return {}
    own = {*git_paths(checkout, "ls-files", "--", ":/")}
    every = git_paths(checkout, "ls-files", "--recurse-submodules", "--", ":/")
    return {path: checkout / path for path in every if path not in own}


def find_named(checkout: Path, patterns: Iterable[str]) -> dict[str, Path]:
    """The files and folders that the `generated` setting names."""
    matches = (match for pattern in patterns for match in checkout.glob(pattern))
    files = (file for match in matches for file in (match, *match.rglob("*")))
    return {str(file.relative_to(checkout)): file for file in files}


def copy_generated(files: Mapping[str, Path], tree: Path) -> None:
    for path, original in files.items():
        copy = tree / path
        if not os.path.lexists(copy) and original.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(original, copy)


def _is_beside_sources(path: str, layout: Layout) -> bool:
    homes = {
        os.path.dirname(source) if source.endswith(".py") else source for source in layout.sources
    }
    if "/" not in path.rstrip("/"):
        return path.endswith((".so", "version.py"))
    return any(is_under(path, home) for home in homes if home)


def looks_secret(path: Path) -> bool:
    return path.suffix not in (".py", ".so") and any(fnmatchcase(path.name, p) for p in SECRETS)


def _harmless_files(path: Path) -> Iterator[Path]:
    if looks_secret(path) or any(fnmatchcase(path.name, pattern) for pattern in LITTER):
        return
    if path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
        for child in path.iterdir():
            yield from _harmless_files(child)
    elif path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
        yield path
