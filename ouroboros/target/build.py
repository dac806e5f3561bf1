"""Building an environment for a target that has none, from its own declarations."""

import fcntl
import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from uv import find_uv_bin

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.settings.reading import read_toml
from ouroboros.target import sandbox
from ouroboros.target.clone import Clone
from ouroboros.target.environment import Environment, inspect

log = logging.getLogger(__name__)

REQUIREMENTS = re.compile(
    r"((tests?/)?((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?"
    r"|requirements/(base|main|dev|tests?|testing))\.txt"
)
DECLARATIONS = ("pyproject.toml", "setup.py", "setup.cfg", "uv.lock")
COMPILED = (".c", ".cc", ".cpp", ".h", ".pyx", ".pxd", ".rs")
TEST_NAMES = ("test", "tests", "testing")
# How this machine reaches its package index.
INDEX_VARIABLES = re.compile(
    r"UV_(?!PYTHON$|CACHE).*|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)
BUILD_TIMEOUT_S = 1800


@dataclass(frozen=True)
class Pins:
    """What it takes to make an environment again."""

    python: str
    requirements: tuple[str, ...]
    editable: tuple[str, ...]
    """The folders of the target that are installed in it, from the repository's root."""


def pins_of(environment: Environment) -> Pins:
    command = [find_uv_bin(), "pip", "freeze", "--quiet", "--python", str(environment.python)]
    frozen = subprocess.run(command, capture_output=True, text=True, check=True, cwd="/").stdout
    requirements, editable = [], []
    for line in frozen.splitlines():
        folder = Path(unquote(line.partition("file://")[2]))
        if folder.is_relative_to(environment.installed_from):
            editable.append(f"./{folder.relative_to(environment.installed_from)}")
        else:
            requirements.append(line.removeprefix("-e "))
    python = ".".join(map(str, environment.version))
    return Pins(python, tuple(requirements), tuple(editable))


def build(
    clone: Clone, version: Version, settings: Settings, folder: Path, pins: Pins | None = None
) -> Environment:
    """Return the environment for this version's declarations, or for `pins`, built if need be."""
    paths = clone.paths(version)
    inputs = [
        (path, clone.read(version, path))
        for path in paths
        if path in DECLARATIONS or REQUIREMENTS.fullmatch(path) or path.endswith(COMPILED)
    ]
    place = folder / hashlib.sha256(f"{inputs}{pins or ''}".encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "building.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (place / "built").exists():
            log.info("The repository has no .venv: building an environment from its declarations")
            shutil.rmtree(place, ignore_errors=True)
            clone.check_out(version, place / "checkout")
            _install(place, paths, pins, _profile(place, clone, settings))
            (place / "built").touch()
    return inspect(place / "venv/bin/python", place / "checkout")


def install_arguments(checkout: Path, paths: list[str]) -> list[str]:
    """What to give `uv pip install` so that the suite can run."""
    pyproject = _pyproject(checkout)
    arguments = ["pytest"]
    if "project" in pyproject or "build-system" in pyproject or "setup.py" in paths:
        declared = pyproject.get("project", {}).get("optional-dependencies")
        # Extras of a setup.py are unknown until it is built; uv only warns of missing ones.
        extras = ",".join(TEST_NAMES if declared is None else _for_tests(declared))
        wanted = f".[{extras}]" if extras else "."
        if "build-system" in pyproject or "setup.py" in paths:
            arguments += ["--editable", wanted]
        else:
            arguments += ["--requirements", "pyproject.toml"]
            arguments += [f"--extra={extra}" for extra in _for_tests(declared or {})]
    arguments += [f"--group={name}" for name in _for_tests(pyproject.get("dependency-groups", {}))]
    return arguments + [f"--requirements={path}" for path in paths if REQUIREMENTS.fullmatch(path)]


def _for_tests(declared: dict[str, Any]) -> list[str]:
    return [name for name in TEST_NAMES if name in declared] or ["dev"] * ("dev" in declared)


def _pyproject(checkout: Path) -> dict[str, Any]:
    path = checkout / "pyproject.toml"
    return read_toml(path) if path.exists() else {}


def _install(place: Path, paths: list[str], pins: Pins | None, profile: sandbox.Profile) -> None:
    checkout, venv, uv = place / "checkout", str(place / "venv"), find_uv_bin()
    if pins:
        python = _ours_if_it_suits(f"=={pins.python}.*")
        wanted = ["--no-deps", *pins.requirements, *(f"--editable={e}" for e in pins.editable)]
    else:
        python = _ours_if_it_suits(_pyproject(checkout).get("project", {}).get("requires-python"))
        wanted = install_arguments(checkout, paths)
    for command in (
        [uv, "venv", "--no-project", "--python", python, venv],
        [uv, "pip", "install", "--python", venv, *wanted],
    ):
        done = sandbox.run(command, checkout, profile, BUILD_TIMEOUT_S)
        if done.status != 0:
            raise CannotRun(
                f"Could not build an environment for the target:\n{done.output[-1500:].strip()}",
                "Make a .venv in which its tests pass, or name one with `python` in settings.",
            )


def _ours_if_it_suits(required: object) -> str:
    """Our own interpreter if the target accepts it, else a request that uv has to meet."""
    wanted = str(required or "")
    try:
        suits = SpecifierSet(wanted).contains(".".join(map(str, sys.version_info[:3])))
    except InvalidSpecifier:
        suits = True
    return os.path.realpath(sys.executable) if suits else wanted


def _profile(place: Path, clone: Clone, settings: Settings) -> sandbox.Profile:
    cache = home() / "cache/uv"
    cache.mkdir(parents=True, exist_ok=True)
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    passed = {
        name: value
        for name, value in os.environ.items()
        if INDEX_VARIABLES.fullmatch(name) or name in settings.sandbox.env
    }
    own = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(place),
        "XDG_CONFIG_HOME": str(config),
        "UV_CACHE_DIR": str(cache),
        "UV_PYTHON_INSTALL_DIR": str(cache / "python"),
        "UV_LINK_MODE": "copy",
    }
    certificates = [Path(value) for name, value in passed.items() if name.startswith("SSL_")]
    tools = (Path(find_uv_bin()), Path(sys.base_prefix).resolve(), config / "uv", Path("/etc/uv"))
    named = (clone.repo / os.path.expanduser(folder) for folder in settings.sandbox.read)
    return sandbox.Profile(
        write=(place, cache),
        read=(clone.path, *tools, *certificates, *named),
        env=passed | own,
        network=True,
        memory_mb=settings.sandbox.memory_mb,
        bubblewrap=settings.sandbox.bubblewrap,
    )
