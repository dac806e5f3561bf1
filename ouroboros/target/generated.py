"""Files that the target needs but git does not hold: `_version.py`, extensions, submodules."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from ouroboros.target.git import git_paths
from ouroboros.target.layout import Layout, is_under

LITTER = (".*", "__pycache__", "node_modules", "*.pyc", "*.log")
SECRETS = ("*.env", "*.pem", "*.key", "*.p12", "*secret*", "*credential*", "id_rsa*")
MAX_FILE_BYTES = 200_000_000


def find_generated(checkout: Path, layout: Layout) -> dict[str, Path]:
    """Ignored files beside the sources, and the files of submodules."""
    ignored = git_paths(
        checkout, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    staged = (entry.split("\t", 1) for entry in git_paths(checkout, "ls-files", "--stage"))
    submodules = [path for entry, path in staged if entry.startswith("160000")]
    wanted = [path for path in ignored if _is_beside_sources(path, layout)] + submodules
    files = (file for path in wanted for file in _harmless_files(checkout / path))
    return {str(file.relative_to(checkout)): file for file in files}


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


def _harmless_files(path: Path) -> Iterator[Path]:
    code = path.suffix in (".py", ".so")
    if any(fnmatchcase(path.name, p) for p in (LITTER if code else LITTER + SECRETS)):
        return
    if path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
        for child in path.iterdir():
            yield from _harmless_files(child)
    elif path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
        yield path
