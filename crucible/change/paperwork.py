"""The files whose edits cannot reach the program: its tests, its docs and its tools' settings."""

import ast
import configparser
import re
import tomllib
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from ouroboros.syntax.names import last_name
from ouroboros.syntax.source import tree_of
from ouroboros.syntax.trees import dump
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
    *(f"requirements[-_/]{kind}*" for kind in ("dev", "doc", "lint", "test", "typ")),
    *(f"{kind}*[-_]requirements.*" for kind in ("dev", "doc", "lint", "test")),
)
TOOLS = {"black", "codespell", "coverage", "flake8", "isort", "mypy", "pylint", "pyright", "pytest"}
TOOLS |= {"ruff", "tox", "towncrier", "bandit", "bumpversion", "pycodestyle", "pydocstyle", "ty"}
# A Python that is no longer supported can no longer install it, so nothing changes for its users.
DESCRIBING = {
    *("author", "author-email", "authors", "classifier", "classifiers", "description", "keywords"),
    *("license", "license-file", "license-files", "long-description", "maintainer", "maintainers"),
    *("maintainer-email", "project-urls", "python-requires", "readme", "requires-python", "url"),
    *("long-description-content-type", "tests-require", "urls"),
}
FOR_DEVELOPERS = re.compile(r"(dev|docs?|lint|tests?|testing|typing)$")
# A package's own `test.py` or `test/` may be part of what it offers.
OFFERED_FOR_TESTS = re.compile(r"(^|/)test(/|\.py$)")


def is_paperwork(
    path: str,
    contents: tuple[bytes | None, bytes | None],
    layout: Layout,
    sources: Collection[bytes],
) -> bool:
    """`sources` are those of both versions, any of which might read or import the file."""
    is_inside = any(is_under(path, each) for each in layout.sources)
    if path in PACKAGING:
        try:
            before, after = (PACKAGING[path]((each or b"").decode()) for each in contents)
        except (ValueError, SyntaxError, configparser.Error):
            return False
        return before == after
    if is_test(path):
        is_offered = is_inside and OFFERED_FOR_TESTS.search(path)
        parts = [part for part in path.removesuffix(".py").split("/") if "test" in part]
        return not is_offered and not _is_imported(parts, sources)
    if path.endswith(".pyi"):
        return True
    is_prose = "/" not in path and path.endswith((".md", ".rst"))
    if is_inside or not (is_prose or any(fnmatchcase(path.lower(), each) for each in PAPERWORK)):
        return False
    folder, name = path.partition("/")[0], path.rpartition("/")[2]
    is_code = path.endswith(".py") and path != "noxfile.py"
    if is_code and (folder == name or _is_imported([folder], sources, at_the_start=True)):
        return False
    quoted = re.compile(
        rf"""["'](\S*/)?(?<!\w)({re.escape(folder)}|{re.escape(name)})(/\S*)?["']""".encode()
    )
    return all(b"://" in match[0] for text in sources for match in quoted.finditer(text))


def _is_imported(names: list[str], sources: Collection[bytes], at_the_start: bool = False) -> bool:
    before, words = "" if at_the_start else r".*(?<!\w)", "|".join(map(re.escape, names))
    return any(
        map(re.compile(rf"(?m)^\s*(from|import) {before}({words})\b".encode()).search, sources)
    )


def _installed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without what only describes the package, and the extras that only its developers install."""
    kept = {key: each for key, each in settings.items() if key.replace("_", "-") not in DESCRIBING}
    for key in kept.keys() & {"optional-dependencies"}:
        kept[key] = {
            name: each for name, each in kept[key].items() if not FOR_DEVELOPERS.match(name)
        }
    return kept


def _of_pyproject(text: str) -> object:
    tables = tomllib.loads(text)
    tools = {name: each for name, each in tables.get("tool", {}).items() if name not in TOOLS}
    if "poetry" in tools:
        tools["poetry"] = _installed(tools["poetry"])
    project = _installed(tables.get("project", {}))
    return {**tables, "project": project, "tool": tools, "dependency-groups": None}


def _of_setup_cfg(text: str) -> object:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    own = (name for name in parser if not TOOLS.intersection(re.split("[:-]", name)))
    return {n: (_installed if n in ("metadata", "options") else dict)(parser[n]) for n in own}


def _of_setup_py(text: str) -> object:
    tree = tree_of(text)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if last_name(call.func) == "setup":
            call.keywords = [
                *_installed({each.arg or dump(each): each for each in call.keywords}).values()
            ]
    return dump(tree)


PACKAGING = {"pyproject.toml": _of_pyproject, "setup.cfg": _of_setup_cfg, "setup.py": _of_setup_py}
"""For each, what it says about the program that is installed."""
