"""The interpreter that runs the target's code."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ouroboros.errors import CannotRun

OLDEST_PYTHON = (3, 9)
QUESTIONS = """
import importlib.util, json, sys
print(json.dumps({
    "version": sys.version_info[:2],
    "prefixes": [sys.prefix, sys.base_prefix],
    "path": sys.path,
    "has": [name for name in ("pytest", "xdist", "pytest_cov") if importlib.util.find_spec(name)],
}))
"""


@dataclass(frozen=True)
class Environment:
    python: Path
    version: tuple[int, ...]
    folders: tuple[Path, ...]
    """What the interpreter needs to read. Never the checkout itself."""
    editable_roots: tuple[str, ...]
    """Where an editable install points, from the repository's root."""
    plugins: frozenset[str]
    installed_from: Path
    """The checkout in which installing left its generated files."""
    libraries: tuple[Path, ...] = ()
    """The entries of `sys.path` that are the interpreter's own."""


def find_python(repo: Path, setting: str | None) -> Path | None:
    """The interpreter that settings name, else that of the target's own environment."""
    if setting is None:
        found = (repo / name / "bin/python" for name in (".venv", "venv"))
        return next((python for python in found if python.is_symlink() or python.exists()), None)
    named = repo / os.path.expanduser(setting)
    python = shutil.which(named / "bin/python" if named.is_dir() else named) or shutil.which(
        setting
    )
    if python is None:
        raise CannotRun(f"There is no Python at `{setting}`.", "Correct `python` in settings.")
    return Path(os.path.abspath(python))


def inspect(python: Path, checkout: Path) -> Environment:
    try:
        command = [str(python), "-I", "-B", "-c", QUESTIONS]
        done = subprocess.run(command, capture_output=True, check=True, timeout=60, cwd="/")
        answers = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        fix = "Make that environment again, or name another with `python` in settings."
        raise CannotRun(f"{python} does not run as Python 3.", fix) from error
    if tuple(answers["version"]) < OLDEST_PYTHON:
        raise CannotRun(f"{python} is older than Python 3.9.", "Name a newer `python` in settings.")
    if "pytest" not in answers["has"]:
        fix = f"Install it: uv pip install --python '{python}' pytest"
        raise CannotRun(f"pytest is not installed for {python}.", fix)
    prefixes = [Path(prefix) for prefix in answers["prefixes"]]
    path = [Path(entry) for entry in answers["path"] if entry]
    extra = [entry for entry in path if not any(map(entry.is_relative_to, prefixes))]
    editable = [entry.resolve() for entry in extra if entry.resolve().is_relative_to(checkout)]
    others = [entry for entry in extra if entry.resolve() not in editable]
    return Environment(
        python=python,
        version=tuple(answers["version"]),
        folders=(*prefixes, *_link_prefixes(python), *others),
        editable_roots=tuple(str(entry.relative_to(checkout)) for entry in editable),
        plugins=frozenset(answers["has"]),
        installed_from=checkout,
        libraries=tuple(entry for entry in path if entry not in extra),
    )


def _link_prefixes(python: Path) -> list[Path]:
    """The installations that the interpreter's chain of links passes through."""
    chain = [python]
    while chain[-1].is_symlink():
        chain.append(Path(os.path.normpath(chain[-1].parent / chain[-1].readlink())))
    return [
        link.parent.parent if link.parent.name == "bin" and _is_installation(link) else link
        for link in chain
        if not link.is_relative_to("/usr") and not link.is_relative_to("/bin")
    ]


def _is_installation(link: Path) -> bool:
    # ~/.local/bin/python is a link too, and ~/.local must stay out of sight.
    prefix = link.parent.parent
    return (prefix / "pyvenv.cfg").exists() or any(prefix.glob("lib/python3*/os.py"))
