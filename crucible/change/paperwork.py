"""The files whose edits cannot reach the program: its tests, its docs and its tools' settings."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from crucible.change.packaging import LOCK_FILES, READERS, Package, installs_the_same
from ouroboros.target.layout import Layout, is_test, is_under

PAPERWORK = (
    *("doc/*", "docs/*", "changelog*", "changes*", "news*", "history*", "release*notes*"),
    *("readme*", "contributing*", "authors*", "contributors*", "code_of_conduct*", "security.md"),
    *("license*", "licence*", "todo*", "agents.md", "claude.md", "mkdocs.yml", ".readthedocs*"),
    *(".github/*", ".circleci/*", ".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml"),
    *("appveyor.yml", ".pre-commit-config.yaml", ".gitignore", ".editorconfig", ".mailmap"),
    *(".git-blame-ignore-revs", ".flake8", ".pylintrc", ".coveragerc", "*ruff.toml", "mypy.ini"),
    *("codecov.yml", "noxfile.py", "tox.ini", "*pytest.ini", "*pytest.toml", "bench*/*"),
    *("*/readme*", "examples/*", "testing/*", ".mergify.yml", ".codecov.yml", "renovate.json"),
    *(".bumpversion.*", ".isort.cfg", ".mypy.ini", "pyrightconfig.json", ".markdownlint*"),
    *(".yamllint*", ".vscode/*", ".idea/*", ".devcontainer/*", "citation.cff"),
    *(".azure-pipelines*", "ci/*", ".ci/*", "bench*.py", "perf/*", "performance/*", "fuzz*/*"),
    *("testsuite/*", "requirements[-_/]rtd*"),
    *(f"requirements[-_/]{kind}*" for kind in ("dev", "doc[s.]", "lint", "test", "typ")),
    *(f"{kind}*[-_]requirements.*" for kind in ("dev", "docs", "lint", "test")),
    "doc[-_]requirements.*",
)
# What a package that is installed leaves behind. An application may be run from its checkout.
NOT_INSTALLED: tuple[str, ...] = (
    "makefile",
    "justfile",
    "tasks.py",
    "scripts/*",
    "tools/*",
    "requirements/*.in",
)
NOT_INSTALLED += (*(f"requirements/{kind}*" for kind in ("py3", "pypy", "compile.py", "ci.")),)
TOOLS_SCRIPTS = ("noxfile.py", "tasks.py", "bench*.py")
DEPLOYING = ("Dockerfile", "Procfile", "compose.yaml", "docker-compose.yml")
FOR_CHECKERS = re.compile(r"#.*|\S*(py\.typed|\*\.py(i|c|\[\w+\]))(?!\S)")
# A package's own `test.py` or `test/` may be part of what it offers.
OFFERED_FOR_TESTS = re.compile(r"(^|/)test(/(?!test_)|\.py$)")


def is_paperwork(
    path: str, versions: tuple[Package, Package], layout: Layout, installed: Collection[str] = ()
) -> bool:
    """`installed` has the packages that the tests run with, as `name==version`."""
    is_inside = any(is_under(path, each) for each in layout.sources)
    sources = {text for each in versions for text in each.sources()}
    if path in READERS or path in LOCK_FILES:
        return installs_the_same(path, *versions, installed)
    if is_test(path):
        is_offered = is_inside and OFFERED_FOR_TESTS.search(path)
        parts = [part for part in path.removesuffix(".py").split("/") if "test" in part]
        return not is_offered and not _is_imported(parts, sources)
    if path.endswith((".pyi", "/py.typed")):
        return True
    if path == "MANIFEST.in":
        return _ships_the_same(versions, layout)
    is_prose = "/" not in path and path.endswith((".md", ".rst"))
    is_listed = is_prose or _matches(path, PAPERWORK) or _is_left_behind(path, versions)
    if is_inside or not is_listed or _is_needed_to_install(path, versions[1]):
        return False
    folder, name = path.partition("/")[0], path.rpartition("/")[2]
    if path.endswith(".py"):
        importers = {*sources, versions[1].read("setup.py") or b""}
        is_a_script = folder == name and not _matches(path, TOOLS_SCRIPTS)
        if is_a_script or _is_imported([folder.removesuffix(".py")], importers, True):
            return False
    quoted = re.compile(
        rf"""["'](\S*/)?(?<!\w)({re.escape(folder)}|{re.escape(name)})(/\S*)?["']""".encode()
    )
    return all(b"://" in match[0] for text in sources for match in quoted.finditer(text))


def _matches(path: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(path.lower(), each) for each in patterns)


def _is_needed_to_install(path: str, new: Package) -> bool:
    """The packaging may name a file that is gone, and a deployment any list of requirements."""
    is_deployed = "requirements" in path and any(path in new.text(each) for each in DEPLOYING)
    return is_deployed or (new.read(path) is None and path in new.declarations)


def _is_left_behind(path: str, versions: tuple[Package, Package]) -> bool:
    folder = path.partition("/")[0]
    naming = re.compile(rf"""{re.escape(folder)}[/"']|["' ]{re.escape(folder)}\.\w+:""")
    is_named = any(naming.search(each.declarations) for each in versions)
    is_installed = all(e.is_installable and not any(map(e.read, DEPLOYING)) for e in versions)
    return is_installed and _matches(path, NOT_INSTALLED) and not is_named


def _ships_the_same(versions: tuple[Package, Package], layout: Layout) -> bool:
    """Whether the lines of `MANIFEST.in` that differ are about other files than the package's."""
    named = re.compile("|".join(("global-", r"\s[*.]", *map(re.escape, layout.sources))))

    def shipping(package: Package) -> list[list[str]]:
        lines = (FOR_CHECKERS.sub("", each) for each in package.text("MANIFEST.in").splitlines())
        words = (each.split() for each in lines if named.search(each))
        return [each for each in words if each[2 if "recursive" in each[0] else 1 :]]

    return shipping(versions[0]) == shipping(versions[1])


def _is_imported(names: list[str], sources: Collection[bytes], at_the_start: bool = False) -> bool:
    before = "" if at_the_start else r"(.*\\\r?\n)*(.*|[\w. ]+\([^)]*)(?<!\w)"
    words = "|".join(map(re.escape, names))
    return any(
        map(re.compile(rf"(?m)^\s*(from|import) {before}({words})\b".encode()).search, sources)
    )
