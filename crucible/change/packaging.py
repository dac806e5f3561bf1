"""Whether an edit of the packaging leaves the same program installed.

Each file is read into its requirements and the rest. The rest must be equal, apart from what only
describes the package or sets up a tool. A requirement may come or go with the imports of its
package, and its range may narrow around the version that the tests ran with.
"""

import ast
import configparser
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crucible.change.spelling import Spelling
from crucible.change.toplevel import may_act
from ouroboros.syntax.names import IMPORTS, imported, last_name, mentions
from ouroboros.syntax.source import tree_of
from ouroboros.syntax.trees import dump, is_docstring
from ouroboros.syntax.versions import oldest_python

TOOLS = {
    *("aliases", "autoflake", "bandit", "basedpyright", "bdist_wheel", "black", "bumpversion"),
    *("check", "codespell", "coverage", "deptry", "doc8", "docformatter", "egg_info", "flake8"),
    *("interrogate", "isort", "mypy", "pep8", "poe", "pycodestyle", "pydocstyle", "pylint"),
    *("pyproject", "pyrefly", "pyright", "pytest", "refurb", "rstcheck", "ruff", "towncrier"),
    *("tox", "ty", "typos", "vulture", "wheel", "yapf"),
}
BUILDERS = ("flit", "hatch", "pdm", "poetry", "rye", "setuptools", "uv")
# A Python that is no longer supported can no longer install it, so nothing changes for its users.
DESCRIBING = {
    *("author", "author-email", "authors", "classifier", "classifiers", "description", "keywords"),
    *("license", "license-file", "license-files", "long-description", "maintainer", "maintainers"),
    *("maintainer-email", "project-urls", "python-requires", "readme", "requires-python", "url"),
    *("long-description-content-type", "tests-require", "urls", "zip-safe", "platforms"),
    *("homepage", "repository", "documentation", "download-url", "test-suite"),
    *("dev-dependencies", "envs", "default-groups"),
}
REQUIRING = ("dependencies", "install-requires")
OPTIONAL = ("optional-dependencies", "extras-require")
FOR_DEVELOPERS = re.compile(r"(dev|docs?|lint|tests?|testing|typing|mypy|check|cover(age)?)$")
FOR_CHECKERS = re.compile(r"""^[\s"',\[\]]*(py\.typed|\*\.pyi|[\s"',\[\]])*$""")
REQUIRED_PYTHON = re.compile(
    r"""(?m)^\s*(?:requires-python|python_requires|python)\s*=\s*["']?([-<>=!~^*.,\d ]+)"""
)
COMPUTED_PYTHON = re.compile(r"python_requires\s*=\s*[A-Za-z_]")
CLASSIFIED_PYTHON = re.compile(r"Programming Language :: Python :: 3\.(\d+)")
MAY_NEED_MORE = re.compile(r"workspace|dynamic': \[[^]]*dependencies")
LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")


@dataclass
class Contents:
    rest: dict[str, Any] = field(default_factory=dict)
    requirements: dict[tuple[str, str, str], Requirement] = field(default_factory=dict)
    """By their extra, their name and their marker."""

    def add(self, table: str, settings: Mapping[str, Any]) -> None:
        for spelt, value in settings.items():
            key = spelt.replace("_", "-")
            if key in REQUIRING and isinstance(value, list):
                self.require("", value)
            elif key in OPTIONAL and isinstance(value, dict):
                for extra, lines in value.items():
                    self.require(extra, lines)
            elif key == "package-data" and isinstance(value, dict):
                self.add(table, {"data": {k: v for k, v in value.items() if _ships(v)}})
            elif key == "dependencies" and isinstance(value, dict):  # Poetry's
                self.rest[f"{table}.{key}"] = {k: v for k, v in value.items() if k != "python"}
            elif key == "group":  # Poetry's
                self.add(
                    table,
                    {"groups": {k: v for k, v in value.items() if not FOR_DEVELOPERS.match(k)}},
                )
            elif key not in DESCRIBING and value != {}:
                self.rest[f"{table}.{key}"] = value

    def require(self, extra: str, lines: Collection[str]) -> None:
        for each in map(Requirement, lines):
            self.requirements[extra, canonicalize_name(each.name), str(each.marker or "")] = each


def _ships(patterns: object) -> bool:
    return not FOR_CHECKERS.match(str(patterns))


def _is_a_tools(table: str) -> bool:
    return not TOOLS.isdisjoint(re.split("[:-]", table))


def _of_pyproject(text: str) -> Contents:
    tables, found = tomllib.loads(text), Contents()
    found.add("project", tables.get("project", {}))
    backend = tables.get("build-system", {}).get("build-backend", "setuptools")
    found.rest["backend"] = backend.partition(".")[0]
    builders = map(Requirement, tables.get("build-system", {}).get("requires", ()))
    found.rest["builders"] = {canonicalize_name(e.name) for e in builders} - {"setuptools", "wheel"}
    for name in filterfalse(_is_a_tools, tables.get("tool", {})):
        if name in BUILDERS:
            found.add(name, tables["tool"][name])
        else:  # the program may read it
            found.rest[name] = tables["tool"][name]
    return found


def _of_setup_cfg(text: str) -> Contents:
    parser, found = configparser.RawConfigParser(), Contents()
    parser.read_string(text)
    for name in filterfalse(_is_a_tools, parser.sections()):
        lines = (each.strip().splitlines() for each in parser[name].values())
        settings = dict(zip(parser[name], lines, strict=True))
        if name in ("metadata", "options"):
            found.add(name, settings)
        else:
            found.add("options", {name.removeprefix("options."): settings})
    return found


def _of_setup_py(text: str) -> Contents:
    tree, found = tree_of(text), Contents()
    Spelling()(tree, text.encode())
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if last_name(call.func) == "setup":
            found.add(
                "setup", {each.arg or dump(each): _value(each.value) for each in call.keywords}
            )
            call.keywords = []
    code = [each for each in tree.body if not (is_docstring(each) or isinstance(each, IMPORTS))]
    read = mentions(ast.Module(code, [])) | {*re.findall(r"\w+", str(found.rest))}
    imports = {pair for each in tree.body for pair in imported(each)}
    found.rest["code"] = dump(code), {(n, o) for n, o in imports if n in read or may_act(o)}
    return found


def _value(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return dump(node)


READERS: dict[str, Callable[[str], Contents]] = {
    "pyproject.toml": _of_pyproject,
    "setup.cfg": _of_setup_cfg,
    "setup.py": _of_setup_py,
}


class Package(NamedTuple):
    """One version of the project."""

    read: Callable[[str], bytes | None]
    sources: Callable[[], Collection[bytes]]

    def text(self, path: str) -> str:
        return (self.read(path) or b"").decode("utf-8-sig", "replace")

    @property
    def declarations(self) -> str:
        return "\n".join(map(self.text, READERS))

    @property
    def is_installable(self) -> bool:
        return bool(
            self.read("setup.py") or re.search(r"\[(build-system|options)]", self.declarations)
        )

    @property
    def oldest_python(self) -> tuple[int, int]:
        """For all that it says. Classifiers count where it requires none."""
        if COMPUTED_PYTHON.search(self.declarations):
            return 3, 0
        required = map(oldest_python, REQUIRED_PYTHON.findall(self.declarations))
        classified = ((3, int(each)) for each in CLASSIFIED_PYTHON.findall(self.declarations))
        return min([each or (3, 0) for each in required] or classified, default=(3, 0))

    def imports(self, package: str) -> bool:
        """Under the name that most packages are imported by."""
        module = package.removeprefix("python-").replace("-", "_").encode()
        found = re.compile(rb"(?mi)^\s*(from|import) (\w+, )*%b\b" % re.escape(module))
        return any(map(found.search, self.sources()))


def installs_the_same(path: str, old: Package, new: Package, installed: Collection[str]) -> bool:
    """For one of `READERS` or `LOCK_FILES`. `installed` has each package as `name==version`."""
    try:
        if path in LOCK_FILES:
            return bool(new.read(path)) and _pins(new, path) <= _pins(old, path)
        before, after = (READERS[path](each.text(path)) for each in (old, new))
    except (ValueError, SyntaxError, TypeError, AttributeError, KeyError, configparser.Error):
        return False
    versions: dict[str, str]
    versions = {canonicalize_name(n): v for n, _, v in (e.partition("==") for e in installed)}
    was, now = (dict(_applying(each, new.oldest_python)) for each in (before, after))

    def is_harmless(key: tuple[str, str, str]) -> bool:
        ours, theirs, (extra, name, _) = was.get(key), now.get(key), key
        if FOR_DEVELOPERS.match(extra) and not new.imports(name):
            return True
        if ours and theirs:
            return ours == theirs or _only_narrows(ours, theirs, versions.get(name))
        return (old.imports(name), new.imports(name)) == (bool(ours), bool(theirs))

    return before.rest == after.rest and all(map(is_harmless, {*was, *now}))


def _applying(
    contents: Contents, oldest: tuple[int, int]
) -> Iterator[tuple[tuple[str, str, str], Requirement]]:
    """Without the markers that say the same on every supported Python."""
    pythons = [f"3.{minor}" for minor in range(oldest[1], 30)]
    for (extra, name, marker), each in contents.requirements.items():
        answers = {True, False}
        if each.marker and re.fullmatch(r'python_version \S+ "[\d.]+"', marker):
            answers = {each.marker.evaluate({"python_version": python}) for python in pythons}
        if answers == {True}:
            each.marker, marker = None, ""
        if True in answers:
            yield (extra, name, marker), each


def _only_narrows(old: Requirement, new: Requirement, tested: str | None) -> bool:
    if (old.extras, old.url) != (new.extras, new.url) or not tested:
        return False
    floors = [each.version for each in new.specifier if each.operator == ">="]
    lost = {*old.specifier} - {*new.specifier}
    are_implied = all(e.operator == ">=" and any(map(e.contains, floors)) for e in lost)
    return are_implied and new.specifier.contains(tested, prereleases=True)


def _pins(package: Package, path: str) -> set[tuple[str, str]]:
    """The versions in a lock file of what the program needs to run."""
    locked = tomllib.loads(package.text(path)).get("package", [])
    declared = _of_pyproject(package.text("pyproject.toml"))
    needed = [name for extra, name, _ in declared.requirements if not FOR_DEVELOPERS.match(extra)]
    needed += map(canonicalize_name, declared.rest.get("poetry.dependencies", ()))
    is_declared = declared.rest.keys() & {"project.name", "poetry.name"}
    if not is_declared or MAY_NEED_MORE.search(str(declared.rest)):
        needed += (canonicalize_name(each["name"]) for each in locked)
    missing = {*needed} - {canonicalize_name(each["name"]) for each in locked}
    found: set[tuple[str, str]] = {(name, "") for name in missing}
    for name in needed:
        for each in (each for each in locked if canonicalize_name(each["name"]) == name):
            found.add((name, f"{each.get('version')} {each.get('source')}"))
            extras = each.get("optional-dependencies", {}).values()
            others = (*each.get("dependencies", ()), *(one for some in extras for one in some))
            names = (canonicalize_name(_name_in(other)) for other in others)
            needed += {*names} - {*needed}
    return found


def _name_in(dependency: str | Mapping[str, str]) -> str:
    return Requirement(dependency).name if isinstance(dependency, str) else dependency["name"]
