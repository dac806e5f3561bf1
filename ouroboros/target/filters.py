"""Files that git converts as it checks them out: LFS and other filters, `eol`, `ident`, encodings.

Our clone holds what git stores, such as an LFS pointer. A copy gets what a checkout would.
"""

import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from ouroboros.files import AS_USUAL, replacing
from ouroboros.records import Version
from ouroboros.redact import redact
from ouroboros.target.clone import Clone
from ouroboros.target.generated import MAX_FILE_BYTES, looks_secret
from ouroboros.target.git import EXECUTABLE, FILE, GitFailed, git, git_bytes, lines, writing_to

log = logging.getLogger(__name__)

ATTRIBUTES = ("filter", "ident", "working-tree-encoding", "eol")
UNCONVERTED = ("unspecified", "unset", "lf")
# What these decrypt is a secret, which copies get only if settings name the file.
DECRYPTING = re.compile(r"crypt|sops|secret|vault|agebox")
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n.*\nsize (\d+)\n", re.DOTALL)


def find_converted(clone: Clone, version: Version, named: Collection[str]) -> list[str]:
    """Never Python files: what runs must be the very bytes that the Crucible reads."""
    modes = clone.modes(version)
    if not any(path.endswith(".gitattributes") for path in modes):
        return []
    files = (p for p, mode in modes.items() if mode in (FILE, EXECUTABLE) and p[-3:] != ".py")
    attributes = attributes_of(clone.repo, files)
    return [
        path
        for path, values in attributes.items()
        if path in named or not (looks_secret(Path(path)) or DECRYPTING.search(" ".join(values)))
    ]


def attributes_of(repo: Path, paths: Iterable[str]) -> dict[str, list[str]]:
    """The conversions that apply to each of these paths, if any does."""
    asked = ("check-attr", "-z", "--stdin", *ATTRIBUTES)
    fields = git(repo, *asked, stdin=lines(paths, "\0")).split("\0")
    found: dict[str, list[str]] = {}
    for path, name, value in zip(fields[0::3], fields[1::3], fields[2::3], strict=False):
        if value not in UNCONVERTED:
            found.setdefault(path, []).append(f"{name}={value}")
    return found


def convert(clone: Clone, paths: Iterable[str], tree: Path) -> None:
    """Replace these files of a fresh copy by their converted contents, each worked out once."""
    for path in paths:
        file = tree / path
        if file.is_file() and not file.is_symlink():
            stored = file.read_bytes()
            key = hashlib.sha256(os.fsencode(path) + b"\0" + stored).hexdigest()
            kept = conversions(clone) / key
            if kept.exists() or _keep_converted(clone, path, stored, kept):
                shutil.copyfile(kept, file)


def conversions(clone: Clone) -> Path:
    return clone.path.with_name("converted")


def _keep_converted(clone: Clone, path: str, stored: bytes, kept: Path) -> bool:
    if (pointer := LFS_POINTER.match(stored)) and int(pointer[1]) > MAX_FILE_BYTES:
        return False
    kept.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        env = writing_to(Path(folder), clone.root)
        try:
            blob = git(clone.root, "hash-object", "-w", "--stdin", env=env, stdin=stored)
            asked = ("cat-file", "--filters", f"--path={clone.from_root(path)}", blob)
            content = git_bytes(clone.root, *asked, env=env)
        except GitFailed as error:
            log.debug("Copies hold %s as git stores it. %s", path, redact(error.cause))
            return False
        if LFS_POINTER.match(content):  # git-lfs may be installed by the next time
            return False
    with replacing(kept, AS_USUAL) as draft:
        draft.write_bytes(content)
    return True
