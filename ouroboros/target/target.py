"""The repository under rewrite, and confined copies of it."""

import contextlib
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import probe
from ouroboros.errors import CannotRun
from ouroboros.home import home, target_home
from ouroboros.records import Version
from ouroboros.redact import conceal, conceal_values
from ouroboros.settings import Settings
from ouroboros.target import bytecode, sandbox
from ouroboros.target.clone import Clone
from ouroboros.target.declarations import PYTEST_SETTINGS
from ouroboros.target.environment import Environment, find_python, inspect
from ouroboros.target.filters import convert, find_converted
from ouroboros.target.generated import copy_generated, find_generated, find_named, find_submodules
from ouroboros.target.git import root_of
from ouroboros.target.layout import Layout, find_layout
from ouroboros.target.runner import Runner, find_runner, with_pytest
from ouroboros.target.secret_files import find_secrets
from ouroboros.target.tools import Installer

log = logging.getLogger(__name__)

PROBE, CHECKOUT = "_ouroboros_probe", "tree"
LEAST_FREE_BYTES = 100_000_000
HARMLESS_VARIABLES = (
    *("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ"),
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD",
)


@dataclass(frozen=True)
class Target:
    repo: Path
    settings: Settings
    clone: Clone
    base: str
    """The commit that it was opened for."""
    layout: Layout
    environment: Environment
    generated: Mapping[str, Path]
    converted: tuple[str, ...] = ()
    """The files that the user's git converts as it checks them out."""
    runner: Runner = field(default_factory=Runner)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those in the settings files that its code can read, by name."""

    def __post_init__(self) -> None:
        conceal_values(self.secrets.values())

    @property
    def home(self) -> Path:
        return target_home(self.repo)

    @property
    def confined(self) -> bool:
        return self.settings.sandbox.bubblewrap

    @property
    def confinement(self) -> sandbox.Confinement:
        return sandbox.confinement(self.confined)

    @property
    def jobs(self) -> int:
        """How many suites may run at once. On a shared network they would meet on a port."""
        if self.confinement is not sandbox.Confinement.BUBBLEWRAP or self.settings.sandbox.network:
            return 1
        return os.cpu_count() or 1

    def fingerprint(self) -> str:
        """Changes with all, besides the version, that can change what the target's code does."""
        settings, environment = self.settings, self.environment
        files = (file for file in self.generated.values() if file.is_file())
        facts = (
            (environment.fingerprint, environment.lent),
            # A copy can keep a file's old modification time, but not its time of change.
            sorted((str(file), file.stat().st_ctime_ns) for file in files),
            (self.layout, self.converted, self.runner, self.confinement),
            (settings.pytest_args, settings.sandbox.model_dump_json()),
            [os.environ.get(name) for name in (*HARMLESS_VARIABLES, *settings.sandbox.env)],
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def sources(self, version: Version) -> list[str]:
        return [path for path in self.clone.paths(version) if self.layout.is_source(path)]

    def read_sources(self, version: Version) -> dict[str, bytes]:
        return self.clone.read_many(version, self.sources(version))

    def fill(self, version: Version, folder: Path) -> None:
        """Make `folder` a checkout of `version` that can run."""
        tree = self.clone.check_out(version, folder)
        convert(self.clone, self.converted, tree)
        copy_generated(self.generated, tree)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        parent = self.home / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=f"{os.getpid()}-", dir=parent, ignore_cleanup_errors=True
        ) as folder:
            try:
                yield Path(folder)
            finally:
                shutil.rmtree(bytecode.cached(Path(folder)), ignore_errors=True)

    @contextlib.contextmanager
    def copy(self, version: Version | Path) -> Iterator["Copy"]:
        """A throwaway copy of a version, or of a folder that was filled earlier."""
        with self.scratch() as scratch:
            if isinstance(version, Path):
                shutil.copytree(root_of(version), scratch / CHECKOUT, symlinks=True)
            else:
                self.fill(version, scratch / CHECKOUT)
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(probe.__file__).parent, scratch / "lib" / PROBE, ignore=ignore)
            for name in ("home", "tmp"):
                (scratch / name).mkdir()
            above = (folder / name for folder in scratch.parents for name in PYTEST_SETTINGS)
            if self.confinement is sandbox.Confinement.LANDLOCK and any(map(os.path.isfile, above)):
                # pytest's search for settings must stop before a file that it may not read.
                (scratch / "pytest.ini").touch()
            private = map(self.clone.from_root, (*self.generated, *self.converted))
            compiled = bytecode.Shared(scratch, [scratch / CHECKOUT / path for path in private])
            compiled.lend()
            yield Copy(self, scratch, compiled)
            compiled.keep()


@dataclass(frozen=True)
class Copy:
    """A scratch folder that holds one version of the target, and the probe."""

    target: Target
    scratch: Path
    bytecode: bytecode.Shared

    @property
    def checkout(self) -> Path:
        """The whole repository."""
        return self.scratch / CHECKOUT

    @property
    def tree(self) -> Path:
        """The project's folder, where its paths start and its tests run."""
        return self.checkout / self.target.clone.folder

    @property
    def roots(self) -> list[Path]:
        target = self.target
        roots = (*target.environment.editable_roots, *target.layout.roots, *target.runner.roots)
        return [*dict.fromkeys(Path(os.path.normpath(self.tree / root)) for root in roots)]

    def test_profile(self, *, trusted: bool = False) -> sandbox.Profile:
        """What a suite gets: of the services that settings grant, those that the base's suite uses.

        Only `trusted` code, an incumbent's, may add to the shared cache.
        """
        from ouroboros.target.services import services_of  # which runs a suite in a copy

        services, refusals = services_of(self.target), self.scratch / "refusals"
        return replace(self.granted_profile(trusted), services=services, refusals=refusals)

    def granted_profile(self, trusted: bool) -> sandbox.Profile:
        """All that settings grant to tests. It is for the base's own code."""
        granted = self.target.settings.sandbox
        return self.profile(
            network=granted.network, variables=granted.env, read=granted.read, trusted=trusted
        )

    def profile(
        self,
        *,
        network: bool = False,
        variables: tuple[str, ...] = (),
        read: tuple[str, ...] = (),
        trusted: bool = False,
    ) -> sandbox.Profile:
        """With no arguments, the least that the target's code can run with."""
        target, environment = self.target, self.target.environment
        cache = bytecode.cache()
        cache.mkdir(parents=True, exist_ok=True)
        conceal(variables)
        passed = (*HARMLESS_VARIABLES, *variables)
        lent = [environment.lent] if environment.lent else []
        env = {
            "PATH": os.pathsep.join((str(environment.python.parent), "/usr/local/bin", os.defpath)),
            "HOME": str(self.scratch / "home"),
            "TMPDIR": str(self.scratch / "tmp"),
            "LANG": "C.UTF-8",
            **target.runner.variables,
            **{name: os.environ[name] for name in passed if name in os.environ},
            # Ahead of site-packages, so that an editable install loses to the copy.
            "PYTHONPATH": os.pathsep.join(map(str, (*self.roots, self.scratch / "lib", *lent))),
            "PYTHONHASHSEED": "0",
            "PYTHONPYCACHEPREFIX": str(cache),
            "PYTHONDONTWRITEBYTECODE": "" if trusted else "1",
        }
        named = (target.repo / os.path.expanduser(folder) for folder in read)
        return sandbox.Profile(
            write=(self.scratch, cache) if trusted else (self.scratch,),
            read=(*environment.folders, *lent, target.clone.path, cache, *named),
            env=env,
            network=network,
            memory_mb=target.settings.sandbox.memory_mb,
            confined=target.confined,
        )


def open_clone(repo: Path) -> Clone:
    """Our clone of a repository, which is made at its first fetch."""
    folder = target_home(repo)
    if folder.is_relative_to(root_of(repo)):
        cause = f"{home()} is inside the repository, which Ouroboros never writes to."
        raise CannotRun(cause, "Set OUROBOROS_HOME to a folder outside it.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"Cannot make {folder}: {error.strerror}."
        raise CannotRun(cause, "Set OUROBOROS_HOME to a folder that you can write to.") from error
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        fix = "Free 100 MB or more, or set OUROBOROS_HOME to a folder on another disk."
        raise CannotRun(f"The disk that holds {home()} is full.", fix)
    _sweep(folder / "scratch")
    return Clone(repo, folder / "clone.git")


def open_target(clone: Clone, base: str, settings: Settings) -> Target:
    """Find the sources and the environment of a commit that `clone` has fetched."""
    if sandbox.confinement(settings.sandbox.bubblewrap) is sandbox.Confinement.NONE:
        log.warning(
            "Running unconfined, as `bubblewrap = false` under [sandbox] asks: the target's code "
            "can reach your files and the network."
        )
    version = Version(base=base)
    conceal(settings.sandbox.env)
    layout = find_layout(clone.paths(version), settings.sources)
    if python := find_python(clone.repo, settings.python):
        environment = inspect(python, clone.repo)
    else:
        from ouroboros.target.build import build

        environment = build(clone, version, settings, target_home(clone.repo) / "environments")
    for entry in environment.libraries:
        bytecode.adopt(entry)
    generated = find_generated(environment.installed_from, layout)
    named = find_named(clone.repo, settings.generated)
    ignored = generated | named
    generated |= find_submodules(clone.repo) | named
    converted = tuple(find_converted(clone, version, named))
    runner = find_runner(clone, version, settings, environment)
    environment = with_pytest(environment, runner, Installer(clone.repo, settings))
    secrets = find_secrets(clone, version, ignored, converted, settings.sandbox.read)
    parts = (layout, environment, generated, converted, runner, secrets)
    return Target(clone.repo, settings, clone, base, *parts)


def _sweep(scratch: Path) -> None:
    """Remove what processes that have died left behind."""
    for folder in scratch.glob("[0-9]*-*"):
        try:
            os.kill(int(folder.name.split("-")[0]), 0)
        except ProcessLookupError:
            shutil.rmtree(bytecode.cached(folder), ignore_errors=True)
            shutil.rmtree(folder, ignore_errors=True)
        except PermissionError:
            continue
