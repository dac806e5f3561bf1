import os
import subprocess
import sys
import textwrap
import uuid
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pytest

from flows.engine.server import server_for_cycle
from ouroboros import clock, redact
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target import open_clone, open_target
from tests import postgresql

os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"  # pytest closes its stream
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"


@dataclass
class Project:
    """A real git repository whose tests run in the interpreter of the `python` fixture."""

    path: Path
    python: Path

    def git(self, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        done = subprocess.run(
            ["git", *identity, *args], cwd=self.path, check=True, capture_output=True, text=True
        )
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(as_bytes(content))

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def open(self, **settings):
        """The target, and the version at HEAD."""
        clone = open_clone(self.path)
        base = clone.fetch("HEAD")
        chosen = Settings.model_validate({"python": str(self.python), **settings})
        return open_target(clone, base, chosen), Version(base=base)


def as_bytes(content):
    return content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """An environment with pytest alone, copied from ours so that no network is needed."""
    venv = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    ours = Path(pytest.__file__).parent.parent
    names = ["pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"]
    metadata = [info for name in names for info in ours.glob(f"{name}-*.dist-info")]
    subprocess.run(["cp", "-Rp", *(ours / name for name in names), *metadata, packages], check=True)
    return venv / "bin/python"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A home of its own for each test, with one bytecode cache for all."""
    folder = tmp_path_factory.mktemp("home")
    cache = tmp_path_factory.getbasetemp() / "cache"
    cache.mkdir(exist_ok=True)
    (folder / "cache").symlink_to(cache)
    monkeypatch.setenv("OUROBOROS_HOME", str(folder))
    monkeypatch.delenv("OUROBOROS_LEDGER", raising=False)
    monkeypatch.setattr(redact, "_concealed_values", set())
    return folder


@pytest.fixture
def make_project(tmp_path, python):
    def make(files, name="project"):
        project = Project(tmp_path / name, python)
        project.path.mkdir()
        project.git("init", "--quiet", "--initial-branch=main")
        project.commit({".gitignore": ".venv\n__pycache__/\n", **files}, "Start")
        return project

    return make


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One Prefect server for all cycles. Tests that use it are in the xdist group `prefect`."""
    running = server_for_cycle()
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("OUROBOROS_HOME", str(tmp_path_factory.mktemp("prefect")))
        patched.delenv("PREFECT_API_URL", raising=False)
        patched.chdir(os.getcwd())
        started = running.__enter__()
        del os.environ["PREFECT_API_URL"]
    started.wait_until_ready()
    yield started.api
    running.__exit__(None, None, None)


@pytest.fixture(scope="session")
def postgres_server():
    with postgresql.throwaway() as url:
        yield url


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database on a real PostgreSQL, for OUROBOROS_LEDGER."""
    name = f"ledger_{uuid.uuid4().hex}"
    postgresql.execute(f"{postgres_server}/postgres", f"CREATE DATABASE {name}")
    yield f"{postgres_server}/{name}"
    postgresql.execute(f"{postgres_server}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the campaign's clock on, by the arguments of a timedelta. It keeps running."""

    def skip(**time):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(**time))

    return skip
