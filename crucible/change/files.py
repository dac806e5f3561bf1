"""The files in which two versions differ."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial

from crucible.change.code import TEMPLATES
from crucible.change.packaging import Package
from crucible.change.paperwork import is_paperwork
from ouroboros.records import Version
from ouroboros.syntax import source
from ouroboros.syntax.trees import same
from ouroboros.target import Target
from ouroboros.target.git import EXECUTABLE, FILE
from ouroboros.target.layout import is_judge, is_test

MANUAL = ("doc/", "docs/")
HISTORY = re.compile(r"(?i)change|news|history|release")
MAY_NAME_CODE = (
    ".py",
    ".toml",
    ".cfg",
    ".ini",
    ".yaml",
    ".yml",
    ".sh",
    "Procfile",
    "Dockerfile",
    *TEMPLATES,
)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    contents: tuple[bytes | None, bytes | None]
    modes: tuple[str | None, str | None] = (FILE, FILE)
    is_source: bool = True
    is_ignored: bool = False
    is_paperwork: bool = False

    @property
    def how(self) -> str:
        old, new = self.contents
        return "added" if old is None else "deleted" if new is None else "edited"

    @property
    def has_other_mode(self) -> bool:
        """Or is a link or a submodule, whose content is no file's."""
        modes = {mode for mode in self.modes if mode}
        return len(modes) > 1 or not modes <= {FILE, EXECUTABLE}

    @cached_property
    def unreadable(self) -> str | None:
        """Why it cannot be read as Python, if so."""
        try:
            self._trees()
        except source.Unreadable as error:
            return str(error)
        return None

    @cached_property
    def is_same_code(self) -> bool:
        """Whether only its layout and comments differ."""
        old, new = self.contents
        if old is None or new is None or not self.path.endswith((".py", ".pyi")) or self.unreadable:
            return old == new
        return not self.has_other_interpreter and same(*self._trees())

    @property
    def has_other_interpreter(self) -> bool:
        """A module that nobody can run may lose its `#!` line."""
        texts = [each for each in self.contents if each is not None]
        lines = {each.partition(b"\n")[0] if each.startswith(b"#!") else b"" for each in texts}
        may_be_run = EXECUTABLE in self.modes or any(b"__main__" in each for each in texts)
        return len(lines if may_be_run else lines - {b""}) > 1

    @property
    def is_applied(self) -> bool:
        """Whether the challenger is run with it. Never a judge: the incumbent's tests decide."""
        is_left_out = self.is_ignored or self.is_paperwork or is_judge(self.path)
        return not (is_left_out or self.has_other_mode or self.is_same_code)

    def _trees(self) -> list[ast.Module]:
        return [source.shared_tree(each or b"") for each in self.contents]


def changed_files(target: Target, incumbent: Version, challenger: Version) -> list[ChangedFile]:
    clone, versions = target.clone, (incumbent, challenger)
    paths = {path for each in versions for path in (*each.edits, *each.modes)}
    if incumbent.base != challenger.base:
        paths.update(clone.edits(incumbent.base, challenger.base))
    modes, found = [clone.modes(each) for each in versions], []
    for path in sorted(paths):
        old, new = (clone.read(each, path) for each in versions)
        was, now = (
            None if c is None else m.get(path, FILE) for c, m in zip((old, new), modes, strict=True)
        )
        listed = any(fnmatchcase(path, pattern) for pattern in target.settings.crucible.ignore)
        is_ignored = listed and (is_judge(path) or not path.endswith(".py"))
        file = ChangedFile(path, (old, new), (was, now), target.layout.is_source(path), is_ignored)
        if was != now or (old != new and (file.has_other_mode or not file.is_same_code)):
            found.append(file)
    if all(file.is_source for file in found):
        return found
    packages = package_of(target, incumbent), package_of(target, challenger)
    passes = partial(
        is_paperwork, versions=packages, layout=target.layout, installed=target.environment.packages
    )
    return [
        file
        if file.is_source or file.has_other_mode
        else replace(file, is_paperwork=passes(file.path))
        for file in found
    ]


def package_of(target: Target, version: Version) -> Package:
    sources = partial(target.read_sources, version)
    return Package(cache(partial(target.clone.read, version)), cache(lambda: [*sources().values()]))


def other_files(target: Target, version: Version) -> dict[str, bytes]:
    """Those that are no source and no test, and that may name a function: scripts and the like."""

    def is_wanted(path: str) -> bool:
        is_other = not is_judge(path) or path.endswith(("pyproject.toml", "setup.cfg"))
        is_other &= not (path.startswith(MANUAL) or target.layout.is_source(path))
        return path.endswith(MAY_NAME_CODE) and is_other

    return _read(target, version, is_wanted)


def docs(target: Target, version: Version) -> dict[str, bytes]:
    """A changelog tells of internal names too."""

    def is_wanted(path: str) -> bool:
        is_an_example = path.startswith(MANUAL) and path.endswith(MAY_NAME_CODE)
        return (is_an_example or path.endswith((".md", ".rst"))) and not HISTORY.search(path)

    return _read(target, version, is_wanted)


def tests_in(target: Target, version: Version) -> dict[str, bytes]:
    return _read(target, version, lambda path: path.endswith(".py") and is_test(path))


def _read(target: Target, version: Version, is_wanted: Callable[[str], bool]) -> dict[str, bytes]:
    modes = target.clone.modes(version)
    paths = (path for path in target.clone.paths(version) if modes.get(path) in (FILE, EXECUTABLE))
    return target.clone.read_many(version, [*filter(is_wanted, paths)])
