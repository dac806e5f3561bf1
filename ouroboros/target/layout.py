"""Which files are sources, which are judges, and where imports start."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ouroboros.errors import CannotRun

TEST_FOLDERS = {"test", "tests"}
TEST_FILES = ("test_*.py", "*_test.py", "tests.py", "tests_*.py", "test.py", "conftest.py")
SETTINGS_FILES = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg"),
    *("pyproject.toml", "ouroboros.toml", "sitecustomize.py", "usercustomize.py", "*.pth"),
)
# At the top of a repository, these hold Python that is not the product.
SIDE_FOLDERS = {
    *("bench", "benchmark", "benchmarks", "build", "ci", "dist", "doc", "docs", "example"),
    *("examples", "samples", "scripts", "testing", "tools", "venv"),
}
SIDE_FILES = {
    "setup.py",
    "noxfile.py",
    "fabfile.py",
    "manage.py",
    "versioneer.py",
    "runtests.py",
    "run_tests.py",
}
MEMBER_FILES = ("/pyproject.toml", "/setup.py", "/manage.py")
NEVER_SOURCES = {"migrations", "vendor", "_vendor", "vendored", "third_party"}


def is_judge(path: str) -> bool:
    """Whether a file is a test, belongs to one, or decides how tests run."""
    name = path.rpartition("/")[2]
    return is_test(path) or any(fnmatchcase(name, pattern) for pattern in SETTINGS_FILES)


def is_test(path: str) -> bool:
    """Whether a file is a test, or belongs to one."""
    *folders, name = path.split("/")
    return bool(TEST_FOLDERS & {*folders}) or any(fnmatchcase(name, p) for p in TEST_FILES)


def is_under(path: str, parent: str) -> bool:
    return PurePosixPath(path).is_relative_to(parent)


@dataclass(frozen=True)
class Layout:
    sources: tuple[str, ...]
    """Files and folders, from the project's folder."""
    roots: tuple[str, ...]
    """The folders that belong on `sys.path`, deepest first."""

    def is_source(self, path: str) -> bool:
        """Whether agents may rewrite this file."""
        inside = any(is_under(path, source) for source in self.sources)
        return inside and path.endswith(".py") and not is_judge(path)

    def module_name(self, path: str) -> str:
        root = next((root for root in self.roots if is_under(path, root)), ".")
        parts = PurePosixPath(path).relative_to(root).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")


def find_layout(paths: Collection[str], sources: Iterable[str] = ()) -> Layout:
    """Work the layout out from a repository's files. `sources` is the setting."""
    code = [path for path in paths if path.endswith(".py") and not is_judge(path)]
    named = [str(PurePosixPath(source)) for source in sources]
    for source in named:
        if not any(is_under(path, source) for path in code):
            cause = f"The source `{source}` holds no committed Python files besides tests."
            raise CannotRun(cause, "Correct `sources`: paths start at the project's folder.")
    members = _members(paths)
    chosen = named or _guess_sources(code, members)
    if not chosen:
        cause = "Found no Python sources that git knows of."
        raise CannotRun(cause, 'Commit them, or name them in settings: sources = ["mypackage"].')
    packages = {PurePosixPath(path).parent for path in paths if path.endswith("/__init__.py")}
    files = (path for path in code if any(is_under(path, source) for source in chosen))
    roots = {_import_root(PurePosixPath(path), packages, members) for path in files}
    return Layout(tuple(chosen), tuple(sorted(roots, key=lambda root: (-len(root), root))))


def _members(paths: Collection[str]) -> set[PurePosixPath]:
    """The projects inside this one, such as the members of a workspace."""
    declared = (PurePosixPath(path) for path in paths if path.endswith(MEMBER_FILES))
    folders = {
        file.parent for file in declared if _is_product(str(file)) and not is_test(str(file))
    }
    packages = {PurePosixPath(path).parent for path in paths if path.endswith("/__init__.py")}
    return {
        folder
        for folder in folders
        if not (packages & {folder, *folder.parents} or NEVER_SOURCES & {*folder.parts})
    }


def _guess_sources(code: list[str], members: set[PurePosixPath]) -> list[str]:
    """Each member has its own `src`, docs and scripts."""
    by_project: dict[PurePosixPath, list[str]] = {}
    for file in map(PurePosixPath, code):
        project = next((folder for folder in file.parents if folder in members), PurePosixPath())
        by_project.setdefault(project, []).append(str(file.relative_to(project)))
    return sorted(str(p / source) for p, files in by_project.items() for source in _product(files))


def _product(code: list[str]) -> list[str]:
    product = [path for path in code if _is_product(path)]
    tops = {path.split("/")[0] for path in product}
    if "src" in tops:
        tops = {"src"} | {top for top in tops if f"{top}/__init__.py" in product}
    return sorted(source for top in tops for source in _without_vendored(top, code))


def _is_product(path: str) -> bool:
    top = path.split("/")[0]
    return not (top.startswith(".") or top in SIDE_FOLDERS or top in SIDE_FILES)


def _without_vendored(source: str, code: list[str]) -> set[str]:
    """`source` itself, or its parts if some of them are not the team's to rewrite."""
    inside = [path.split("/") for path in code if path.startswith(f"{source}/")]
    depth = source.count("/") + 1
    if source.split("/")[-1] in NEVER_SOURCES:
        return set()
    if not any(NEVER_SOURCES & {*parts[depth:]} for parts in inside):
        return {source}
    children = {"/".join(parts[: depth + 1]) for parts in inside}
    return {part for child in children for part in _without_vendored(child, code)}


def _import_root(
    file: PurePosixPath, packages: set[PurePosixPath], members: set[PurePosixPath]
) -> str:
    for folder in file.parents:
        if folder.name in ("src", "lib") and not packages & {folder, *folder.parents}:
            return str(folder)
    outermost = next((folder for folder in reversed(file.parents) if folder in packages), None)
    # A folder with no __init__.py anywhere is a namespace package.
    member = next((folder for folder in file.parents if folder in members), ".")
    return str(outermost.parent if outermost else member)
