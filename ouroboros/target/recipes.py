"""The commands that fill an environment, by the tool with which the project keeps its versions."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from ouroboros.target.declarations import Declarations, wanted

# So that each tool fills the active environment, asks nothing and leaves the keyring alone.
VARIABLES = {
    "POETRY_KEYRING_ENABLED": "false",
    "POETRY_VIRTUALENVS_IN_PROJECT": "false",
    "PDM_CHECK_UPDATE": "false",
    "PDM_IGNORE_SAVED_PYTHON": "1",
    "PIPENV_VERBOSITY": "-1",
}
PDM = "pdm[locked]"  # with the newest releases of its dependencies, it does not always start


@dataclass(frozen=True)
class Recipe:
    tool: str
    """A requirement, such as `poetry>=2`. The program has the package's name."""
    arguments: tuple[str, ...]
    folder: Path

    @property
    def program(self) -> str:
        return re.split(r"\W", self.tool)[0]


def recipes(project: Declarations, *, full: bool) -> list[Recipe]:
    """With `full`, it gets all that a developer has: the linters and the tested features too."""
    if project.is_empty:  # a folder of a repository that declares everything further up
        project = next((each for each in project.upwards() if not each.is_empty), project)
    if workspace := project.workspace:
        return _uv(project, workspace, full)
    if project.has("uv.lock"):
        return _uv(project, project, full)
    if project.has("poetry.lock") or _has_poetry_dependencies(project):
        return [_poetry(project, full)]
    if project.has("pdm.lock") or project.get("tool.pdm.dev-dependencies"):
        return [_pdm(project, full)]
    if project.has("Pipfile"):
        verb = "sync" if project.has("Pipfile.lock") else "install"
        return [Recipe("pipenv", (verb, "--dev"), project.folder)]
    if project.has("pylock.toml"):
        itself = [_pip(project, "--no-deps", "--editable=.")] if project.is_installable else []
        return [_pip(project, "--requirements=pylock.toml"), *itself]
    return [_pip(project, *pip_arguments(project, full))]


def pip_arguments(project: Declarations, full: bool) -> list[str]:
    """What to give `uv pip install`, where there is no lock file."""
    arguments, extras = ["pytest"], project.extras(full=full)
    if project.is_installable:
        arguments += ["--editable", f".[{','.join(extras)}]" if extras else "."]
    elif project.get("project"):
        arguments += ["--requirements", "pyproject.toml", *(f"--extra={name}" for name in extras)]
    arguments += [f"--group={name}" for name in project.groups(full=full)]
    arguments += [f"--requirements={path}" for path in project.requirement_files(full=full)]
    if project.has("constraints.txt"):
        arguments.append("--constraints=constraints.txt")
    # These may contradict the rest, so a second attempt takes them only if they are all there is.
    declared = extras or any(each.startswith(("--group", "--requirements=")) for each in arguments)
    for line in project.runner_requirements() if full or not declared else ():
        arguments += shlex.split(line) if line.startswith("-") else [line]
    return arguments


def _pip(project: Declarations, *arguments: str) -> Recipe:
    return Recipe(_uv_for(project), ("pip", "install", *arguments), project.folder)


def _uv_for(project: Declarations) -> str:
    required = project.toml("uv.toml").get("required-version")
    return _requirement("uv", str(required or project.get("tool.uv.required-version") or ""))


def _requirement(tool: str, versions: str) -> str:
    return f"{tool}=={versions}" if versions[:1].isdigit() else f"{tool}{versions}"


def _uv(project: Declarations, root: Declarations, full: bool) -> list[Recipe]:
    sync = ["sync", "--inexact", "--frozen"] if root.has("uv.lock") else ["sync", "--inexact"]

    def selecting(*members: Declarations) -> list[str]:
        groups = {name for each in members for name in each.groups(full=full)}
        declared = [(each, each.get("project.optional-dependencies")) for each in members]
        extras = {n for each, its in declared for n in each.extras(full=full) if n in its}
        return sorted([*(f"--group={n}" for n in groups), *(f"--extra={n}" for n in extras)])

    # A member's tests often rely on the tools that the root declares, and on its siblings.
    whole = ["--all-packages", *selecting(*map(Declarations, root.members))]
    chosen = whole if root.is_workspace else selecting(project)
    return [Recipe(_uv_for(root), (*sync, *chosen), root.folder)]


def _has_poetry_dependencies(project: Declarations) -> bool:
    return any(project.get(f"tool.poetry.{key}") for key in ("group", "dev-dependencies", "name"))


def _poetry(project: Declarations, full: bool) -> Recipe:
    groups = {**project.get("dependency-groups"), **project.get("tool.poetry.group")}
    declared = {**project.get("tool.poetry.extras"), **project.get("project.optional-dependencies")}
    arguments = ["install", "--no-interaction", "--no-ansi"]
    arguments += [f"--with={name}" for name in wanted(groups, full=full)]
    arguments += [f"--extras={n}" for n in project.extras(full=full) if n in declared]
    # An application often has no package to install, and the copies hold the project anyway.
    if not full:
        arguments.append("--no-root")
    required = str(project.get("tool.poetry.requires-poetry") or "").replace("^", ">=")
    return Recipe(_requirement("poetry", required), (*arguments,), project.folder)


def declare_python(project: Declarations) -> None:
    """Unless a project says otherwise, Poetry picks versions that also run on Python 2.7."""
    if _has_poetry_dependencies(project) and not project.python and not project.has("poetry.lock"):
        table, text = "[tool.poetry.dependencies]", project.text("pyproject.toml")
        text = text if table in text else f"{text}\n{table}\n"
        ours = f'{table}\npython = "^{sys.version_info.major}.{sys.version_info.minor}"'
        (project.folder / "pyproject.toml").write_text(text.replace(table, ours, 1), "utf-8")


def _pdm(project: Declarations, full: bool) -> Recipe:
    if project.has("pdm.lock"):
        return Recipe(PDM, ("sync",), project.folder)  # which installs each group that is locked
    extras = (f"--group={name}" for name in project.extras(full=full))
    return Recipe(PDM, ("install", "--dev", *extras), project.folder)
