"""Versions of Python: the oldest that a project supports, and syntax that is newer than ours."""

import functools
import re
import sys

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ouroboros.syntax.ruff import run_ruff

ADDED_IN = re.compile(rb"syntax was added in Python 3\.(\d+)")


def oldest_python(requirement: str) -> tuple[int, int] | None:
    """The first that it allows. None if it is empty, or cannot be read."""
    try:
        allowed = SpecifierSet(requirement.replace("^", ">="))
    except InvalidSpecifier:
        return None
    minors = (n for n in range(30) if f"3.{n}.0" in allowed or f"3.{n}.99" in allowed)
    return next(((3, minor) for minor in minors if requirement), None)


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
