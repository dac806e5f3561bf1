"""The packages that Ouroboros consists of, and a digest of their code."""

import functools
import hashlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SHARED = ("ouroboros", "probe")
PACKAGES = ("cli", "crucible", "flows", "forge", "handoff", "mirror", *SHARED)


@functools.cache
def code_digest(*stages: str) -> str:
    """Of these packages and the shared ones, which is all of ours that a stage can import.

    Stored results are keyed on it. It takes whole packages, so that no file can be forgotten.
    """
    digest = hashlib.sha256()
    for package in (*stages, *SHARED):
        for file in sorted((ROOT / package).rglob("*.py")):
            digest.update(file.relative_to(ROOT).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()
