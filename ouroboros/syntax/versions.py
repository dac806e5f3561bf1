"""Versions of Python: the oldest that a project supports, what they have, and newer syntax."""

import functools
import pkgutil
import re
import sys

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ouroboros.syntax.ruff import run_ruff

ADDED_IN = re.compile(rb"syntax was added in Python 3\.(\d+)")
PYTHON_2_BUILTINS = {"basestring", "long", "raw_input", "unichr", "unicode", "xrange"}
PYTHON_2_MODULES = {
    *("BaseHTTPServer", "ConfigParser", "Cookie", "HTMLParser", "Queue", "StringIO", "UserDict"),
    *("__builtin__", "cPickle", "cStringIO", "cookielib", "htmlentitydefs", "httplib", "urllib2"),
    "urlparse",
}
# These have the same names on every system, and no release since 3.11 has taken any away.
PORTABLE = {
    *("abc", "argparse", "collections", "collections.abc", "configparser"),
    *("contextlib", "contextvars", "dataclasses", "datetime", "enum", "functools", "html"),
    *("importlib.metadata", "inspect", "io", "itertools", "json", "logging", "math", "operator"),
    *("pathlib", "pickle", "queue", "re", "shlex", "string", "textwrap", "tomllib", "types"),
    *("typing", "urllib.error", "urllib.parse", "weakref", "zoneinfo"),
}


def oldest_python(requirement: str) -> tuple[int, int] | None:
    """The first that it allows. None if it is empty, or cannot be read."""
    try:
        allowed = SpecifierSet(requirement.replace("^", ">="))
    except InvalidSpecifier:
        return None
    minors = (n for n in range(30) if f"3.{n}.0" in allowed or f"3.{n}.99" in allowed)
    return next(((3, minor) for minor in minors if requirement), None)


def is_standard(origin: str, oldest: tuple[int, int]) -> bool | None:
    """Whether every Python 3 from `oldest` on has a module or its member. None if it depends."""
    if origin.partition(".")[0] in PYTHON_2_MODULES:
        return False
    module = origin if origin in PORTABLE else origin.rpartition(".")[0]
    if "._" in origin:
        return None
    if module not in PORTABLE or any(
        _added().get(each, oldest) > oldest for each in (module, origin)
    ):
        return None
    try:
        pkgutil.resolve_name(origin)
    except (AttributeError, ValueError):
        return None
    return True


@functools.cache
def _added() -> dict[str, tuple[int, int]]:
    """The release of Python 3 that brought each name of the standard library."""
    from vermin import Config, rules  # slow to import, and seldom needed

    known = rules.MOD_REQS(Config()) | rules.MOD_MEM_REQS(Config())
    known["importlib.metadata.PackageMetadata"] = None, (3, 10)
    flags = ("CONFORM", "CONTINUOUS", "EJECT", "KEEP", "NAMED_FLAGS", "STRICT", "UNIQUE")
    known |= {f"enum.{name}": (None, (3, 11)) for name in flags}
    return {name: third for name, (_, third) in known.items() if third}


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
