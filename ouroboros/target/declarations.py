"""What a project declares that its tests and linters need. Lock files are left to their tools."""

import configparser
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ouroboros.settings.loader import read_toml
from ouroboros.target.git import root_of

TEST_NAMES = ("test", "tests", "testing")
FOR_TESTS = re.compile(r"(?i)(unit[-_]?)?test(s|ing)?")
FOR_DEVELOPMENT = re.compile(r"(?i)dev(el(op(ment)?)?)?|local")
PYTEST = re.compile(r"""(?im)(^|['"])pytest\b""")
LINTER = re.compile(r"""(?im)(^|['"])(ruff|mypy)\b""")
# The part that names what a file is for is empty in the main one.
REQUIREMENTS = re.compile(
    r"(?:(?P<folder>tests?)/)?(?:(?P<before>\w+)[-_.])?requirements(?:[-_.](?P<after>\w+))?\.txt"
    r"|requirements(?:\.d)?/(?P<inside>[\w-]+)\.txt"
)
MAIN_REQUIREMENTS = ("", "base", "main", "common", "default", "requirements")
COMMAND_FILES = (".github/workflows/*", ".gitlab-ci.yml", "Makefile", "[jJ]ustfile")
NAMES_EXTRAS = re.compile(r"""--extras?[= ]([\w-]+)|install .*\.\[([\w, -]+)\]""")
IMPORT = re.compile(r"(?m)^\s*(?:from|import)\s+(\w+)")
CONSTRAINT = re.compile(r"([<>=!~^]*)\s*(\d[\w.*]*)")
INCLUDED_FILE = re.compile(r"-[rc]\s*(\S+)")
PYTEST_SETTINGS = {
    **dict.fromkeys(("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"), ""),
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
"""How a section of pytest's begins, in each file that may have one."""


def wanted(declared: Mapping[str, Any], *, full: bool) -> list[str]:
    """The groups or extras for the tests. With `full`, also those that developers install."""
    names = [name for name in declared if FOR_TESTS.fullmatch(name)]
    development = [name for name in declared if FOR_DEVELOPMENT.fullmatch(name)]
    names = names or _naming(PYTEST, declared)[:1] or development
    if full:
        names = [*names, *development, *_naming(LINTER, declared)]
    return [*dict.fromkeys(names)]


def _naming(package: re.Pattern[str], declared: Mapping[str, Any]) -> list[str]:
    names = (name for name, packages in declared.items() if package.search(str(packages)))
    return sorted(names, key=lambda name: not FOR_DEVELOPMENT.fullmatch(name))


@dataclass(frozen=True)
class Declarations:
    folder: Path
    """The project's, in a checkout."""
    paths: Sequence[str] | None = None
    """Where to look for requirements files. By default, among all that the folder has."""

    @functools.cached_property
    def pyproject(self) -> dict[str, Any]:
        return self.toml("pyproject.toml")

    def toml(self, name: str) -> dict[str, Any]:
        return read_toml(self.folder / name) if self.has(name) else {}

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def text(self, name: str) -> str:
        file = self.folder / name
        return file.read_text("utf-8-sig", errors="replace") if self.has(name) else ""

    def get(self, dotted: str) -> Any:
        """A value of pyproject.toml, or an empty table."""
        value: Any = self.pyproject
        for key in dotted.split("."):
            value = value.get(key, {}) if isinstance(value, dict) else {}
        return value

    def section(self, name: str, section: str) -> dict[str, str]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(self.text(name))
        except configparser.Error:
            return {}
        return dict(parser[section]) if section in parser else {}

    def upwards(self) -> Iterator["Declarations"]:
        """These, and those of each folder up to the repository's root."""
        root = root_of(self.folder)
        above = (each for each in self.folder.resolve().parents if each.is_relative_to(root))
        yield from (self, *map(Declarations, above))

    @property
    def is_workspace(self) -> bool:
        return "workspace" in self.get("tool.uv")

    @property
    def workspace(self) -> "Declarations | None":
        """The root of the uv workspace that this project is, or is a member of."""
        return next((each for each in self.upwards() if self.folder in each.members), None)

    @property
    def members(self) -> set[Path]:
        if not self.is_workspace:
            return set()
        named, excluded = (
            {found for glob in self.get(f"tool.uv.workspace.{key}") for found in self._glob(glob)}
            for key in ("members", "exclude")
        )
        return {self.folder} | named - excluded

    def _glob(self, pattern: str) -> Iterator[Path]:
        return self.folder.glob(pattern) if Path(pattern).parts else iter(())

    @property
    def is_installable(self) -> bool:
        return "build-system" in self.pyproject or self.has("setup.py")

    @property
    def is_empty(self) -> bool:
        tables = (self.get(key) for key in ("project", "dependency-groups", "tool.poetry"))
        files = self.has("Pipfile") or self.requirement_files(full=False)
        return not (self.is_installable or any(tables) or files)

    def extras(self, *, full: bool) -> list[str]:
        declared = {
            **self.section("setup.cfg", "options.extras_require"),
            **self.get("tool.poetry.extras"),
            **self.get("project.optional-dependencies"),
        }
        named = _listed(self._test_environments(), "features")
        if not declared and "extras_require" in self.text("setup.py"):
            # They are unknown until it is built. uv only warns of those that do not exist.
            quoted = re.findall(r"""["'](\w+)["']\s*[:\]]|\b(\w+)=""", self.text("setup.py"))
            declared = dict.fromkeys(map("".join, quoted), ())
        elif self.get("dependency-groups") or self.get("tool.poetry.group"):
            # Beside groups, an extra that names pytest is a feature of the product.
            declared = {n: p for n, p in declared.items() if _is_for_developers(n)}
        features = self._tested_features() if full else []
        return [*dict.fromkeys([*wanted(declared, full=full), *named, *features])]

    def _tested_features(self) -> list[str]:
        """The extras that the project's own commands install, or whose packages a test imports."""
        declared = {**self.get("tool.poetry.extras"), **self.get("project.optional-dependencies")}
        if not declared:
            return []
        files = (file for pattern in COMMAND_FILES for file in self.folder.glob(pattern))
        commands = "\n".join(self.text(str(file)) for file in files)
        if "--all-extras" in commands:
            return [*declared]
        named = {*re.findall(r"[\w-]+", " ".join(map("".join, NAMES_EXTRAS.findall(commands))))}
        tests = (self.text(str(file)) for file in self.folder.glob("test*/**/*.py"))
        imported = {module.lower() for text in tests for module in IMPORT.findall(text)}
        imported -= {*map(_module_of, self.get("project.dependencies")), "pytest"}
        # The smallest extra that has a package, and so not the one that has them all.
        for name in sorted(declared, key=lambda name: len(declared[name])):
            if provided := imported & {*map(_module_of, declared[name])}:
                named.add(name)
                imported -= provided
        return [name for name in declared if name in named]

    def groups(self, *, full: bool) -> list[str]:
        declared = self.get("dependency-groups")
        named = _listed(self._test_environments(), "dependency-groups")
        return [
            *dict.fromkeys([*wanted(declared, full=full), *(n for n in named if n in declared)])
        ]

    def requirement_files(self, *, full: bool) -> list[str]:
        purposes: dict[str, list[str]] = {}
        files = (*self.folder.glob("*.txt"), *self.folder.glob("*/*.txt"))
        for path in sorted(self.paths or (str(file.relative_to(self.folder)) for file in files)):
            if found := REQUIREMENTS.fullmatch(path):
                purposes.setdefault(next(filter(None, found.groups()), ""), []).append(path)
        main = [path for name in MAIN_REQUIREMENTS for path in purposes.pop(name, ())]
        texts = {name: "\n".join(map(self.text, paths)) for name, paths in purposes.items()}
        return main + [path for name in wanted(texts, full=full) for path in purposes[name]]

    def runner_requirements(self) -> list[str]:
        """What Hatch's or tox's test environment installs, and uv's old table for development."""
        listed = [*self.get("tool.uv.dev-dependencies")]
        for env in self._test_environments():
            listed += [*env.get("dependencies", ()), *env.get("extra-dependencies", ())]
        plain = (each for each in listed if isinstance(each, str) and "{" not in each)
        return [e for e in plain if not (file := INCLUDED_FILE.match(e)) or self.has(file[1])]

    def _test_environments(self) -> list[dict[str, Any]]:
        hatch = self.get("tool.hatch.envs")
        names = [name for name in ("hatch-test", *TEST_NAMES) if name in hatch] or ["default"]
        toml = self.toml("tox.toml") or self.get("tool.tox")
        ini = self.section("tox.ini", "testenv")
        tox = toml.get("env_run_base") or {key: _unconditional(ini[key]) for key in ini}
        from_tox = {
            "dependencies": tox.get("deps", ()),
            "features": tox.get("extras", ()),
            "dependency-groups": tox.get("dependency_groups", ()),
        }
        return [*(hatch.get(name, {}) for name in names), from_tox]

    @property
    def python(self) -> list[str]:
        """The versions of Python that the project accepts: any of these specifiers."""
        pipfile = self.toml("Pipfile").get("requires", {})
        declared = (
            self.get("project.requires-python")
            or self.get("tool.poetry.dependencies.python")
            or self.section("setup.cfg", "options").get("python_requires")
            or pipfile.get("python_version")
            or str(pipfile.get("python_full_version", "")).rpartition(".")[0]
        )
        alternatives = (CONSTRAINT.findall(each) for each in re.split(r"\|+", str(declared)))
        return [",".join(_specifier(*one) for one in each) for each in alternatives if each]


def _specifier(operator: str, version: str) -> str:
    """From Poetry's spelling too."""
    if operator == "^":
        return f">={version}"
    if operator == "~":
        return f"=={'.'.join(version.split('.')[:2])}.*"
    if operator in ("", "="):
        is_series = version.count(".") < 2 and not version.endswith("*")
        return f"=={version}.*" if is_series else f"=={version}"
    return f"{operator}{version}"


def _listed(environments: Sequence[Mapping[str, Any]], key: str) -> list[str]:
    lines = (line for environment in environments for line in environment.get(key, ()))
    return [name.strip() for line in lines for name in str(line).split(",")]


def _module_of(requirement: str) -> str:
    """The name by which most packages are imported."""
    return re.split(r"[^\w.-]", requirement.lower())[0].removeprefix("python-").replace("-", "_")


def _is_for_developers(name: str) -> bool:
    return bool(FOR_TESTS.fullmatch(name) or FOR_DEVELOPMENT.fullmatch(name))


def _unconditional(value: str) -> list[str]:
    """The lines of a tox setting that hold in all its environments."""
    lines = (line.split(" #")[0].strip() for line in value.replace("{toxinidir}/", "").splitlines())
    return [line for line in lines if line and not re.match(r"[\w{},!.-]+\s*:\s|#", line)]
