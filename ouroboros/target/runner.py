"""What pytest must be told to run a suite that was written for unittest or `manage.py test`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target.clone import Clone
from ouroboros.target.declarations import PYTEST_SETTINGS
from ouroboros.target.environment import Environment
from ouroboros.target.layout import is_test
from ouroboros.target.tools import Installer

DJANGO_VARIABLE = "DJANGO_SETTINGS_MODULE"
NAMES_DJANGO_SETTINGS = re.compile(
    rf"""(?:{DJANGO_VARIABLE}["']?\]?\s*[,=:]|--settings[= ])\s*["']?([A-Za-z_][\w.]*)"""
)
# Where a project says how its tests are started, the most telling first.
LAUNCHERS = (
    *("*runtests.py", "*run_tests.py", "tox.ini", "noxfile.py", "Makefile", "[jJ]ustfile"),
    *("pyproject.toml", "manage.py", "*/manage.py", ".github/workflows/*", ".gitlab-ci.yml"),
)
USUAL_DJANGO_SETTINGS = ("tests.settings", "tests.test_settings", "test_settings")
SETS_UP_DJANGO = re.compile(rf"{DJANGO_VARIABLE}|--ds\b|settings\.configure\(|django\.setup\(")
PYTEST_FILES = ("test_*.py", "*_test.py")
ENDINGS = (".py", "/__init__.py")
OLD_PYTEST = re.compile(r"pytest==[0-6]\.")  # the probe needs the hooks of version 7
PYTEST_NEEDS = (
    *("pytest", "pluggy", "iniconfig", "packaging", "pygments"),
    *("tomli", "exceptiongroup", "typing_extensions"),
)


@dataclass(frozen=True)
class Runner:
    arguments: tuple[str, ...] = ()
    """They come before `pytest_args`, which can so override them."""
    variables: Mapping[str, str] = field(default_factory=dict)
    roots: tuple[str, ...] = ()
    """Further folders for `sys.path`."""

    @property
    def django_settings(self) -> str | None:
        return self.variables.get(DJANGO_VARIABLE)


def find_runner(
    clone: Clone, version: Version, settings: Settings, environment: Environment
) -> Runner:
    paths = clone.paths(version)
    tests = [path for path in paths if path.endswith(".py") and is_test(path)]
    launchers = [path for pattern in LAUNCHERS for path in paths if fnmatchcase(path, pattern)]
    # pytest also takes its settings from a folder further up.
    above = [p for p in clone.modes(version) if re.sub(r"^(\.\./)*", "", p) in PYTEST_SETTINGS]
    read = clone.read_many(version, [*tests, *launchers, *above])
    texts = {path: content.decode(errors="replace") for path, content in read.items()}
    own = [section for path in above for section in _pytest_sections(path, texts[path])]
    runner = Runner() if own else Runner(_discovery({path: texts[path] for path in tests}, paths))
    if "django" not in environment.plugins:
        return runner
    conftests = (texts[path] for path in tests if path.endswith("conftest.py"))
    if any(map(SETS_UP_DJANGO.search, (*own, *conftests))):
        return runner
    return _with_django(runner, settings, paths, {path: texts[path] for path in launchers})


def _pytest_sections(path: str, text: str) -> list[str]:
    heading = PYTEST_SETTINGS[os.path.basename(path)]
    return [section for section in re.split(r"(?m)^(?=\[)", text) if section.startswith(heading)]


def _discovery(tests: Mapping[str, str], paths: list[str]) -> tuple[str, ...]:
    """For a project that has no pytest settings."""
    names = {
        name
        for path, text in tests.items()
        if fnmatchcase(name := os.path.basename(path), "test*.py")
        and re.search(r"(?m)^\s*(async )?def test", text)
    }
    further = sorted(name for name in names if not any(fnmatchcase(name, p) for p in PYTEST_FILES))
    arguments = ["-o", f"python_files={' '.join((*PYTEST_FILES, *further))}"] if further else []
    # The members of a workspace each have a `tests`, and pytest's default refuses a name twice.
    known = {*paths}
    tops = {_top(PurePosixPath(p), known) for p in tests if os.path.basename(p) in names}
    if len({top.name for top in tops}) < len(tops):
        arguments.append("--import-mode=importlib")
    return tuple(arguments)


def _top(file: PurePosixPath, paths: set[str]) -> PurePosixPath:
    """The outermost package of a file, or else the file."""
    outer = (file, *file.parents[:-1])
    return next((each for each in outer if str(each.parent / "__init__.py") not in paths), file)


def _with_django(
    runner: Runner, settings: Settings, paths: list[str], launchers: Mapping[str, str]
) -> Runner:
    scripts = [path for path in launchers if path.endswith(".py")]
    folders = [*dict.fromkeys((".", *(os.path.dirname(p) or "." for p in scripts), "src", "tests"))]

    def root_of(module: str) -> str | None:
        stem = module.replace(".", "/")
        files = ((f, os.path.normpath(f"{f}/{stem}{end}")) for f in folders for end in ENDINGS)
        return next((folder for folder, file in files if file in paths), None)

    named = [name for text in launchers.values() for name in NAMES_DJANGO_SETTINGS.findall(text)]
    found = [name for name in (*named, *USUAL_DJANGO_SETTINGS) if root_of(name)]
    found.sort(key=lambda name: name not in named or "test" not in name)
    given = re.findall(r"--ds[= ](\S+)", " ".join(settings.pytest_args))
    if DJANGO_VARIABLE in settings.sandbox.env and os.environ.get(DJANGO_VARIABLE):
        given.append(os.environ[DJANGO_VARIABLE])
    if not (chosen := next(iter((*given, *found)), None)):
        return runner
    arguments = (*runner.arguments, "-p", "django")  # by name, as autoloading may be off
    return Runner(arguments, {DJANGO_VARIABLE: chosen}, (root_of(chosen) or ".",))


def with_pytest(environment: Environment, runner: Runner, installer: Installer) -> Environment:
    """Lend what the environment lacks, in versions that agree with those that it has."""
    needed = {"pytest": "pytest"} | ({"pytest_django": "pytest-django"} if runner.variables else {})
    missing = [package for module, package in needed.items() if module not in environment.plugins]
    shared = [each for each in environment.packages if each.split("==")[0].lower() in PYTEST_NEEDS]
    if any(map(OLD_PYTEST.match, shared)):
        missing, shared = ["pytest", *missing], []
    if not missing:
        return environment
    venv = installer.tool(*missing, python=environment.python, constraints=shared)
    return replace(environment, lent=next(venv.glob("lib/*/site-packages")))
