"""Building an environment for a target that has none, from its own declarations."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from uv import find_uv_bin

from ouroboros.errors import CannotRun
from ouroboros.locks import locked
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target.clone import Clone, is_outside
from ouroboros.target.declarations import REQUIREMENTS as REQUIREMENTS
from ouroboros.target.declarations import TEST_NAMES as TEST_NAMES
from ouroboros.target.declarations import Declarations
from ouroboros.target.environment import Environment, inspect, installation_of
from ouroboros.target.generated import copy_generated, find_submodules
from ouroboros.target.git import root_of
from ouroboros.target.recipes import VARIABLES, Recipe, declare_python, pip_arguments, recipes
from ouroboros.target.tools import INDEX_VARIABLES as INDEX_VARIABLES
from ouroboros.target.tools import OUR_PYTHON, Installer, InstallFailed

log = logging.getLogger(__name__)

DECLARATIONS = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm|Pipfile)\.lock|Pipfile|tox\.ini"
    r"|(uv|poetry|pdm|pylock|tox)\.toml|\.python-version)|.*(requirements|constraints).*\.(txt|in)"
)
"""A change to one of these, anywhere in the repository, calls for a new environment."""
COMPILED = (".c", ".cc", ".cpp", ".h", ".pyx", ".pxd", ".rs")


@dataclass(frozen=True)
class Pins:
    """What it takes to make an environment again."""

    python: str
    requirements: tuple[str, ...]
    editable: tuple[str, ...]
    """The folders of the target that are installed in it, from the project's folder."""


def pins_of(environment: Environment) -> Pins:
    command = [find_uv_bin(), "pip", "freeze", "--quiet", "--python", str(environment.python)]
    frozen = subprocess.run(command, capture_output=True, text=True, check=True, cwd="/").stdout
    requirements, editable = [], []
    for line in frozen.splitlines():
        folder = Path(unquote(line.partition("file://")[2]))
        if folder.is_relative_to(root_of(environment.installed_from)):
            editable.append(f"./{os.path.relpath(folder, environment.installed_from)}")
        else:
            requirements.append(line.removeprefix("-e "))
    python = ".".join(map(str, environment.version))
    return Pins(python, tuple(requirements), tuple(editable))


def build(
    clone: Clone, version: Version, settings: Settings, folder: Path, pins: Pins | None = None
) -> Environment:
    """Return the environment for this version's declarations, or for `pins`, built if need be."""
    paths = [
        path
        for path in sorted(clone.modes(version))
        if DECLARATIONS.fullmatch(path) or (path.endswith(COMPILED) and not is_outside(path))
    ]
    inputs = [*clone.read_many(version, paths).items()]
    place = folder / hashlib.sha256(f"{inputs}{pins or ''}".encode()).hexdigest()[:16]
    with locked(folder / "building.lock"):
        if not (place / "built").exists():
            log.info("The project has no .venv: building an environment from its declarations")
            shutil.rmtree(place, ignore_errors=True)
            project = clone.check_out(version, place / "checkout")
            copy_generated(find_submodules(clone.repo), project)
            _install(_Site(Installer(clone.repo, settings), clone, place), project, pins)
            (place / "built").touch()
    return inspect(place / "venv/bin/python", place / "checkout" / clone.folder)


def install_arguments(checkout: Path, paths: list[str]) -> list[str]:
    """What to give `uv pip install` so that the suite can run."""
    return pip_arguments(Declarations(checkout, paths), full=False)


@dataclass(frozen=True)
class _Site:
    installer: Installer
    clone: Clone
    place: Path

    def fill(self, python: str, steps: Sequence[Recipe]) -> None:
        venv, uv = self.place / "venv", find_uv_bin()
        read = [self.clone.path, *(installation_of(Path(python)) if "/" in python else ())]
        making = [uv, "venv", "--clear", "--no-project", f"--python={python}", str(venv)]
        self.installer.run(making, self.place, self.place, read)
        variables = {
            **VARIABLES,
            **dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON"), str(venv)),
            "PATH": os.pathsep.join((str(venv / "bin"), os.environ.get("PATH", os.defpath))),
        }
        for step in steps:
            tool = (
                uv if step.tool == "uv" else self.installer.tool(step.tool) / "bin" / step.program
            )
            self.installer.run([tool, *step.arguments], step.folder, self.place, read, **variables)


def _install(site: _Site, folder: Path, pins: Pins | None) -> None:
    project = Declarations(folder)
    if pins:
        python = _python_for([f"=={pins.python}.*"])
        wanted = ("--no-deps", *pins.requirements, *(f"--editable={e}" for e in pins.editable))
        attempts = [[Recipe("uv", ("pip", "install", *wanted), folder)]]
    else:
        declaring = [*project.upwards()]
        preferred = "".join(each.text(".python-version") for each in declaring).split()[:1]
        python = _python_for(
            next((each.python for each in declaring if each.python), [""]), *preferred
        )
        declare_python(project)
        # A linter or a feature that cannot be installed must not keep the tests from running.
        attempts = [recipes(project, full=True), recipes(project, full=False)]
    for steps in attempts:
        try:
            site.fill(python, steps)
            break
        except InstallFailed as error:
            if steps == attempts[-1]:
                cause = f"{steps[0].program} could not build the project's environment:\n{error}"
                fix = "Make a .venv in which its tests pass, or name one with `python` in settings."
                raise CannotRun(cause, fix) from None


def _python_for(alternatives: Sequence[str], preferred: str = "") -> str:
    """An interpreter of this machine that suits, else a request for uv to download one."""
    try:
        accepted = [SpecifierSet(each) for each in alternatives]
    except InvalidSpecifier:
        accepted = [SpecifierSet()]
    ours = ".".join(map(str, sys.version_info[:3]))
    minor = re.match(r"3\.\d+", preferred)
    narrowed = [each & f"=={minor[0]}.*" for each in accepted] if minor else []
    for wanted in (narrowed, accepted):
        if any(ours in each for each in wanted):
            return str(OUR_PYTHON)
        if found := next(filter(None, (_installed_python(str(each)) for each in wanted)), None):
            return found
    return str(accepted[-1])


def _installed_python(request: str) -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [os.environ.get("PATH", os.defpath), *map(str, sorted(pyenv.glob("versions/*/bin")))]
    command = [find_uv_bin(), "python", "find", "--no-project", "--system", request]
    env = {**os.environ, "PATH": os.pathsep.join(folders)}
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd="/", env=env)
    return None if done.returncode else os.path.realpath(done.stdout.strip())
