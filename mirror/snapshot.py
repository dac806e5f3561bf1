"""The sources to describe, from a working tree or from a commit."""

import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mirror.cache import Cache
from mirror.facts import File
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.records import Version
from ouroboros.syntax.source import MAX_SOURCE_BYTES
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git, git_bytes, git_paths, lines
from ouroboros.target.git import root_of as checkout_root
from ouroboros.target.layout import Layout, find_layout, is_judge, is_under
from ouroboros.target.project import find_project

CHURN_COMMITS = 500  # older history says little about what changes now
OUR_SPEC = re.compile(r"(^|/)(SPEC\.md|spec\.json|spec/[\w.-]+\.md)$")


@dataclass(frozen=True)
class Snapshot:
    files: Sequence[File]
    read_only: Collection[str]
    """Files that are described but may not be rewritten."""
    modules: Collection[str]
    """The name of every module in the repository, described or not."""
    unreadable: dict[str, str]
    churn: dict[str, int]
    cache: Cache
    files_with: Callable[[Collection[str]], dict[str, set[str]]]
    """For each of some words: the files of any kind that hold it, the spec's own aside."""


def root_of(folder: Path) -> Path:
    """The project that holds a folder. Mirror also reads a folder that git does not know."""
    if not folder.is_dir():
        raise CannotRun(f"{folder} is not a folder.", "Name the folder of a Python project.")
    if (folder / ".git").exists():
        return folder.resolve()
    try:
        return find_project(Path(git(folder, "rev-parse", "--show-toplevel")).resolve(), folder)
    except GitFailed as error:
        if "dubious ownership" in error.cause:
            raise
        return folder.resolve()


def of_working_tree(root: Path, sources: Sequence[str] = ()) -> Snapshot:
    cache = Cache(target_home(root) / "mirror")
    if (checkout_root(root) / ".git").exists():
        listed = git_paths(root, "ls-files", "--cached", "--others", "--exclude-standard", "*.py")
        head = git(root, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--")
        grep = partial(_files_with, checkout_root(root), root, ["--untracked"], "")
    else:
        listed, head = list(_walk(root)), ""
        grep = partial(_files_with, root, root, ["--no-index"], "")
    paths = sorted({path for path in listed if os.path.lexists(f"{root}/{path}")})
    churn = _churn(root, head, cache) if head else {}
    find = partial(find_layout, paths, sources)
    return _snapshot(root, paths, sources, find, churn, cache, grep)


def of_version(
    clone: Clone, version: Version, sources: Sequence[str] = (), layout: Layout | None = None
) -> Snapshot:
    cache = Cache(target_home(clone.repo) / "mirror")
    paths = [path for path in clone.paths(version) if path.endswith(".py")]
    churn = _churn(clone.path, version.base, cache, clone.folder)
    # One checkout is far quicker than a git process for each file.
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as folder:
        tree = clone.check_out(version, Path(folder))
        find = (lambda: layout) if layout else (lambda: find_layout(paths, sources))
        grep = partial(_files_with, clone.path, clone.path / clone.folder, [], version.base)
        return _snapshot(tree, paths, layout or sources, find, churn, cache, grep)


def _snapshot(
    root: Path,
    paths: list[str],
    chosen_by: object,
    layout: Callable[[], Layout],
    churn: dict[str, int],
    cache: Cache,
    files_with: Callable[[Collection[str]], dict[str, set[str]]],
) -> Snapshot:
    names, judges, modules = cache.remember(
        "scope", (paths, chosen_by), lambda: _scope(paths, layout())
    )
    files, unreadable = [], {}
    for path, name in names.items():
        try:
            files.append(File(path, name, _read(root, path)))
        except OSError as error:
            printable = path.encode(errors="backslashreplace").decode()
            unreadable[printable] = f"cannot be read: {error.strerror or error}"
    links = {path for path in names if os.path.islink(f"{root}/{path}")}
    return Snapshot(files, judges | links, modules, unreadable, churn, cache, files_with)


def _files_with(
    repo: Path, project: Path, flags: Sequence[str], commit: str, words: Collection[str]
) -> dict[str, set[str]]:
    """In the whole repository, as its other projects may use this one. Paths start at `project`."""
    search = ("grep", "--null", "--only-matching", "--text", "--no-color", "--fixed-strings")
    plain = ("--no-line-number", "--no-column", "--no-recurse-submodules", "-f", "-")
    where = (commit, "--") if commit else ()
    command = (*search, *plain, *flags, *where)
    output = os.fsdecode(git_bytes(repo, *command, stdin=lines(words), may_find_nothing=True))
    found: dict[str, set[str]] = defaultdict(set)
    for path, text in re.findall(r"([^\0]+)\0(\w+)(?:\n|$)", output):
        path = os.path.relpath(repo / path.removeprefix(f"{commit}:"), project)
        for word in words if not OUR_SPEC.search(path) else ():
            if word in text:  # of two that overlap, git gives the longer
                found[word].add(path)
    return found


def _scope(paths: list[str], layout: Layout) -> tuple[dict[str, str], set[str], set[str]]:
    """The module name of each file to describe, the judges among them, and all module names."""
    modules = {path: layout.module_name(path) for path in paths}
    sources = {path for path in paths if layout.is_source(path)}
    judges = {
        path for path in _test_support(paths) if any(is_under(path, s) for s in layout.sources)
    }
    names: dict[str, str] = {}
    for path in sorted(sources | judges):
        # Two roots may each have a module of one name.
        names[path if modules[path] in names else modules[path]] = path
    return {path: name for name, path in names.items()}, judges, set(modules.values())


def _test_support(paths: list[str]) -> list[str]:
    """A package named `test` that holds no tests, such as `django.test`, is part of the product."""
    inside = [(path.partition("/test/")[0], path) for path in paths if "/test/" in path]
    suites = {parent for parent, path in inside if is_judge(path.replace("/test/", "/", 1))}
    return [path for parent, path in inside if parent not in suites]


def _read(root: Path, path: str) -> bytes:
    file = f"{root}/{path}"
    if not path.isprintable():
        raise OSError("its name is not printable text")
    if os.path.islink(file) and not Path(os.path.realpath(file)).is_relative_to(root.resolve()):
        raise OSError("it is a link that leads out of the repository")
    if not os.path.isfile(file):
        raise OSError("it is not a regular file")
    with open(file, "rb") as opened:
        return opened.read(min(os.path.getsize(file), MAX_SOURCE_BYTES) + 1)


def _walk(root: Path) -> Iterator[str]:
    for folder, inner, files in os.walk(root):
        if "pyvenv.cfg" in files:
            inner.clear()
            continue
        inner[:] = [name for name in inner if name[0] != "." and name != "node_modules"]
        prefix = f"{folder}/"[len(str(root)) + 1 :]
        yield from (prefix + name for name in files if name.endswith(".py"))


def _churn(repo: Path, commit: str, cache: Cache, folder: str = ".") -> dict[str, int]:
    def count() -> dict[str, int]:
        flags = (f"--max-count={CHURN_COMMITS}", "--format=", "--name-only", "--no-renames")
        own = "--relative" if folder == "." else f"--relative={folder}/"
        return dict(
            Counter(git_paths(repo, "log", *flags, own, "--no-show-signature", commit, "--"))
        )

    return cache.remember("churn", commit, count)
