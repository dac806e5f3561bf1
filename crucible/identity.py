"""Which judge this is. A verdict is only as good as the code that reached it."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path

JUDGING_CODE = ("crucible", "ouroboros/probe", "ouroboros/target", "ouroboros/source.py")


@functools.cache
def fingerprint() -> str:
    digest, root = hashlib.sha256(version("mutmut").encode()), Path(__file__).parent.parent
    for place in (root / name for name in JUDGING_CODE):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
