"""The interpreter that runs the target's code."""

import functools
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ouroboros.errors import CannotRun
from ouroboros.fingerprint import fingerprint_of
from ouroboros.target.declarations import Declarations
from ouroboros.target.git import root_of

OLDEST_PYTHON = (3, 9)
QUESTIONS = """
import importlib.metadata, importlib.util, json, sys
wanted = ("pytest", "xdist", "pytest_cov", "pytest_django", "django", "mypy")
packages = list(importlib.metadata.distributions())
print(json.dumps({
    "version": sys.version_info[:2],
    "prefixes": [sys.prefix, sys.base_prefix],
    "path": sys.path,
    "has": [name for name in wanted if importlib.util.find_spec(name)],
    "origins": [package.read_text("direct_url.json") for package in packages],
}))
"""


@dataclass(frozen=True)
class Environment:
    python: Path
    version: tuple[int, ...]
    folders: tuple[Path, ...]
    """What the interpreter needs to read. Never the checkout itself."""
    editable_roots: tuple[str, ...]
    """The repository's folders that are installed in it, from the project's folder."""
    plugins: frozenset[str]
    """Which it has of the packages that matter to us."""
    installed_from: Path
    """The checkout in which installing left its generated files."""
    libraries: tuple[Path, ...] = ()
    """The entries of `sys.path` that are the interpreter's own."""
    lent: Path | None = None
    """A folder of ours that holds pytest or its Django plugin, where the environment does not."""

    @property
    def packages(self) -> list[str]:
        """Each as `name==version`."""
        infos = (info for entry in self.libraries for info in entry.glob("*.dist-info"))
        return sorted({"==".join(info.stem.split("-", 1)) for info in infos})

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the interpreter, and with any code that it can import but the target's."""
        return fingerprint_of(self.python, root_of(self.installed_from))


def find_python(repo: Path, setting: str | None) -> Path | None:
    """The interpreter that settings name, else that of the target's own environment."""
    if setting is None:
        found = (each / name / "bin/python" for each in _owners(repo) for name in (".venv", "venv"))
        return next((python for python in found if python.is_symlink() or python.exists()), None)
    named = repo / os.path.expanduser(setting)
    python = shutil.which(named / "bin/python" if named.is_dir() else named) or shutil.which(
        setting
    )
    if python is None:
        raise CannotRun(f"There is no Python at `{setting}`.", "Correct `python` in settings.")
    return Path(os.path.abspath(python))


def _owners(repo: Path) -> Iterator[Path]:
    """The folders whose environment is the project's. One further up may be another project's."""
    yield repo
    if repo != root_of(repo):
        project = Declarations(repo)
        if workspace := project.workspace:
            yield workspace.folder
        elif project.is_empty:
            yield from (each.folder for each in project.upwards())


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
    prefixes = [Path(prefix) for prefix in answers["prefixes"]]
    path = [Path(entry) for entry in answers["path"] if entry]
    extra = [entry for entry in path if not any(map(entry.is_relative_to, prefixes))]
    root = root_of(checkout)
    editable = [entry.resolve() for entry in extra if entry.resolve().is_relative_to(root)]
    # Some are installed by copying, or through an import hook. Our copy must win over those too.
    for folder in _origins(answers["origins"]):
        if folder.is_relative_to(root) and not any(e.is_relative_to(folder) for e in editable):
            editable.append(folder / "src" if (folder / "src").is_dir() else folder)
    others = [entry for entry in extra if entry.resolve() not in editable]
    return Environment(
        python=python,
        version=tuple(answers["version"]),
        folders=(*prefixes, *installation_of(python), *others),
        editable_roots=tuple(os.path.relpath(entry, checkout.resolve()) for entry in editable),
        plugins=frozenset(answers["has"]),
        installed_from=checkout,
        libraries=tuple(entry for entry in path if entry not in extra),
    )


def _origins(records: list[str | None]) -> list[Path]:
    """The folders from which packages were installed."""
    parsed = (json.loads(record) for record in records if record)
    urls = (each["url"] for each in parsed if "dir_info" in each)
    return [Path(unquote(url.removeprefix("file://"))).resolve() for url in urls]


def installation_of(python: Path) -> list[Path]:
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
