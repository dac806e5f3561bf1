"""Which folder of a checkout is the project: its root, or one of the projects inside it."""

from fnmatch import fnmatchcase
from pathlib import Path

from ouroboros.home import target_home
from ouroboros.target.git import git, git_paths
from ouroboros.target.layout import TEST_FOLDERS, is_judge, is_test

DECLARATIONS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements*.txt"),
    *("pytest.ini", "tox.ini", ".venv"),
)


def find_project(root: Path, start: Path) -> Path:
    """The nearest folder, from `start` upwards, with our settings or with declarations and tests.

    Where nothing on the way declares anything, code with its tests is enough.
    """
    here = start.resolve()
    inner = [folder for folder in (here, *here.parents) if root in folder.parents]
    for folder in inner:
        if (folder / "ouroboros.toml").exists():
            return folder
        if _declares(folder) and _has_code_and_tests(folder):
            return root if start == Path() and _only_root_has_a_campaign(root, folder) else folder
    if _declares(root) or (root / "ouroboros.toml").exists():
        return root
    return here if inner and _has_code_and_tests(here) else root


def projects_in(root: Path) -> list[str]:
    """The folders below `root` that could be named as a project of their own."""
    files = map(Path, git_paths(root, "ls-files"))
    folders = {file.parent for file in files if _is_declaration(file.name)} - {Path()}
    return sorted(str(folder) for folder in folders if _has_code_and_tests(root / folder))


def _is_declaration(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in DECLARATIONS)


def _declares(folder: Path) -> bool:
    return any(_is_declaration(child.name) for child in folder.iterdir())


def _has_code_and_tests(folder: Path) -> bool:
    if folder.name in TEST_FOLDERS or (folder / "__init__.py").exists():
        return False
    code = git_paths(folder, "ls-files", "--", "*.py")
    return any(map(is_test, code)) and not all(map(is_judge, code))


def _only_root_has_a_campaign(root: Path, folder: Path) -> bool:
    """Then a `stop` that is typed in the folder must reach that campaign."""
    live = git(root, "for-each-ref", "refs/heads/ouroboros/live")
    return bool(live) and target_home(root).exists() and not target_home(folder).exists()
