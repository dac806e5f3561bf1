"""Telling syntax that is newer than our interpreter from code that is broken."""

import functools
import re
import sys

from ouroboros.syntax.ruff import run_ruff

ADDED_IN = re.compile(rb"syntax was added in Python 3\.(\d+)")


@functools.lru_cache(maxsize=64)
def newer_syntax(code: bytes) -> str | None:
    """If that is why the code does not parse: the cause and its fix, to follow a file's name."""
    ours = sys.version_info.minor
    # Ruff knows no target that is newer than itself, so it is asked about our oldest.
    asked = ("--preview", "--select=E9", "--target-version=py311", "--output-format=concise", "-")
    said = run_ruff("check", *asked, code=code).stdout
    needed = max(map(int, ADDED_IN.findall(said)), default=0)
    if needed <= ours:
        return None
    return (
        f"uses syntax of Python 3.{needed}, and Ouroboros runs on 3.{ours}. Install Ouroboros "
        f"on the newer one: in its checkout, run `uv tool install --force --python 3.{needed} .`"
    )
