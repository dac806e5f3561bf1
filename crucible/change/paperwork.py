"""The files whose edits cannot reach the program: its tests, its docs and its tools' settings."""

import configparser
import re
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ouroboros.target.layout import Layout, is_test, is_under

PAPERWORK = (
    *("doc/*", "docs/*", "changelog*", "changes*", "news*", "history*", "release*notes*"),
    *("readme*", "contributing*", "authors*", "contributors*", "code_of_conduct*", "security.md"),
    *("license*", "licence*", "todo*", "agents.md", "claude.md", "mkdocs.yml", ".readthedocs*"),
    *(".github/*", ".circleci/*", ".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml"),
    *("appveyor.yml", ".pre-commit-config.yaml", ".gitignore", ".editorconfig", ".mailmap"),
    *(".git-blame-ignore-revs", ".flake8", ".pylintrc", ".coveragerc", "*ruff.toml", "mypy.ini"),
    *("codecov.yml", "noxfile.py", "tox.ini", "*pytest.ini", "*pytest.toml", "benchmarks/*"),
)
TOOLS = {"black", "codespell", "coverage", "flake8", "isort", "mypy", "pylint", "pyright", "pytest"}
TOOLS |= {"ruff", "tox", "towncrier"}
# A package's own `test.py` or `test/` may be part of what it offers.
OFFERED_FOR_TESTS = re.compile(r"(^|/)test(/|\.py$)")


def is_paperwork(
    path: str, contents: tuple[bytes | None, bytes | None], layout: Layout, sources: Iterable[bytes]
) -> bool:
    """`sources` are those of both versions, any of which might read or import the file."""
    is_inside = any(is_under(path, each) for each in layout.sources)
    if path in ("pyproject.toml", "setup.cfg"):
        before, after = (
            _without_tools(path, (each or b"").decode(errors="replace")) for each in contents
        )
        return before is not None and before == after
    if is_test(path):
        words = "|".join(
            re.escape(part) for part in path.removesuffix(".py").split("/") if "test" in part
        )
        imported = re.compile(rf"(?m)^\s*(from|import) .*(?<!\w)({words})\b".encode())
        is_offered = is_inside and OFFERED_FOR_TESTS.search(path)
        return not is_offered and not any(map(imported.search, sources))
    if path.endswith(".pyi"):
        return True
    if is_inside or not any(fnmatchcase(path.lower(), each) for each in PAPERWORK):
        return False
    names = "|".join(re.escape(part) for part in (path.partition("/")[0], path.rpartition("/")[2]))
    quoted = re.compile(rf"""["'](\S*/)?(?<!\w)({names})(/\S*)?["']""".encode())
    is_code = path.endswith(".py") and "/" not in path and path != "noxfile.py"
    found = (match[0] for text in sources for match in quoted.finditer(text))
    return not is_code and all(b"://" in each for each in found)


def _without_tools(path: str, text: str) -> object:
    """None if it cannot be read."""
    try:
        if path.endswith(".toml"):
            tables = tomllib.loads(text)
            tools = {
                name: each for name, each in tables.get("tool", {}).items() if name not in TOOLS
            }
            return {**tables, "tool": tools, "dependency-groups": None}
        parser = configparser.RawConfigParser()
        parser.read_string(text)
    except (tomllib.TOMLDecodeError, configparser.Error):
        return None
    own = (name for name in parser if not TOOLS.intersection(re.split("[:-]", name)))
    return {name: dict(parser[name]) for name in own}
