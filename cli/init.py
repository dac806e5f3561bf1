"""`ouroboros init`."""

import json
import os
from pathlib import Path

from cli.common import (
    HERE,
    Answer,
    Config,
    Repo,
)
from cli.repository import as_argument
from ouroboros.errors import CannotRun
from ouroboros.report.blocks import Paragraph
from ouroboros.settings.loader import read_toml
from ouroboros.target.environment import find_python
from ouroboros.target.git import find_repository, git, git_paths
from ouroboros.target.layout import find_layout

TEMPLATE = """\
# Settings of Ouroboros. None is required, and `ouroboros doctor` checks them.

# The files and folders that may be rewritten.
sources = {sources}

# {about_python}
{python}

# People's branch. Rewrites are kept on top of it, on the branch ouroboros/live.
base = {base}

# Given to every run of the suite.
# pytest_args = ["-m", "not slow"]

# Tests run without the network and without your variables, unless you grant them.
# [sandbox]
# network = true
# env = ["DATABASE_URL"]

# A cycle stops searching after this long, and promotes what it has verified.
# [cycle]
# budget = "30m"
"""


def init(repo: Repo = HERE, config: Config = None) -> Answer:
    """With --config, that file is written."""

    root = find_repository(repo)
    file = config or root / "ouroboros.toml"
    if os.path.lexists(file):
        raise CannotRun(f"{file} exists already.", "Edit it, or move it away first.")
    if not config and _has_table(root / "pyproject.toml"):
        cause = "pyproject.toml has [tool.ouroboros], which ouroboros.toml would hide."
        raise CannotRun(cause, "Edit that table, or remove it first.")
    text = _detected(root)
    file.write_text(text, encoding="utf-8")
    done = Paragraph(f"Wrote {file}. Next: ouroboros doctor{as_argument(root)}")
    return Answer({"file": file, "text": text}, [done])


def _has_table(pyproject: Path) -> bool:

    return pyproject.exists() and "ouroboros" in read_toml(pyproject).get("tool", {})


def _detected(repo: Path) -> str:

    layout = find_layout(git_paths(repo, "ls-tree", "-r", "--name-only", "HEAD"))
    branch = git(repo, "branch", "--show-current")
    if not branch or branch.startswith("ouroboros/"):
        raise CannotRun("The checkout is not on people's branch.", "Switch to it first.")
    about = "There is no .venv, so one is built from what the project declares. Or name your own."
    python = '# python = "/path/to/environment"'
    if found := find_python(repo, None):
        about = "The environment in which the tests run. Nothing is installed in it."
        python = f"python = {_toml(found.relative_to(repo).parts[0])}"
    sources, base = _toml(layout.sources), _toml(branch)
    return TEMPLATE.format(sources=sources, about_python=about, python=python, base=base)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
