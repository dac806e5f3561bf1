"""The versions of Ouroboros that self mode runs, and the trials that admit one."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flows.serving.jobs import OUROBOROS, ServedTarget
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import Ledger, archive, database, queries
from ouroboros.ledger.serving import Generation, GenerationEvent
from ouroboros.packages import PACKAGES
from ouroboros.records import Version
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.settings.loader import read_toml
from ouroboros.target import Target
from ouroboros.target.clone import Clone

DISTRIBUTION = "ouroboros-pipeline"
WHERE = "import sys; print(*(__import__(name).__file__ for name in sys.argv[1:]), sep='\\n')"
SPARE_S = 300
"""For a trial, beyond what settings allow a run of the suite."""


class Unfit(Exception):
    """A version failed a trial."""


@dataclass(frozen=True)
class Program:
    """A version that can be run. Without a release, it is the one that is installed."""

    release: Release | None = None
    folder: Path | None = None

    def __str__(self) -> str:
        return f"generation {self.release.commit[:10]}" if self.release else "the installed version"

    @property
    def variables(self) -> dict[str, str]:
        return {"PYTHONPATH": str(self.folder)} if self.folder else {}


def is_ouroboros(repo: Path) -> bool:
    file = repo / "pyproject.toml"
    return file.is_file() and read_toml(file).get("project", {}).get("name") == DISTRIBUTION


def lineage(ledger: Ledger) -> list[Release]:
    """The generations that may run cycles, the newest last. One that was taken back may not."""
    fallen = {left.commit for left, _ in queries.rollbacks(ledger)}
    fallen |= ledger.subjects(Generation, outcome=GenerationEvent.DEPOSED)
    unwanted = queries.taken_back(ledger)
    admitted = (each.release for each in ledger.all(Generation, outcome=GenerationEvent.ADMITTED))
    return [r for r in admitted if r.commit not in fallen and unwanted.isdisjoint(r.ids)]


def heir(ledger: Ledger) -> Release | None:
    """Live, unless it has had its trials."""
    release = queries.live(ledger)
    return None if release is None or ledger.last(Generation, subject=release.commit) else release


def program_of(clone: Clone, release: Release | None) -> Program:
    """A copy of its own, since the cycle that it runs may refill either slot."""
    if release is None:
        return Program()
    folder = clone.path.with_name("generations") / release.commit
    if not folder.exists():
        draft = folder.with_name("draft")
        shutil.rmtree(draft, ignore_errors=True)
        clone.check_out(Version(base=release.commit), draft)
        draft.rename(folder)
    return Program(release, folder)


def prune(clone: Clone, kept: Sequence[Release]) -> None:
    for folder in clone.path.with_name("generations").glob("*"):
        if folder.name not in {release.commit for release in kept}:
            shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Admission:
    """Each raises `Unfit`. They run in a home of their own, and never reach the real ledger."""

    served: ServedTarget
    ledger: Ledger
    target: Target
    elders: Sequence[Program]
    """Those that must still be able to open the ledger."""

    def all(self) -> dict[str, Callable[[Program], None]]:
        """The quickest first."""
        return {
            "imports": self._imports,
            "ledger": self._opens_ledger,
            "doctor": self._doctor,
            "demo": self._demo,
        }

    def _imports(self, program: Program) -> None:
        """What it lacks would be taken from the installed version without a word."""
        with self._home() as folder:
            files = self._run(program, folder, [sys.executable, "-P", "-c", WHERE, *PACKAGES])
        for package, file in zip(PACKAGES, files.splitlines()[-len(PACKAGES) :], strict=False):
            if program.folder and not Path(file).is_relative_to(program.folder):
                raise Unfit(f"`{package}` was not imported from it")

    def _opens_ledger(self, program: Program) -> None:
        release = queries.live(self.ledger)
        live = release.commit if release else None
        with self._home() as folder:
            copy = database.sqlite_at(folder / "ledger.db")
            archive.write(self.ledger.engine, folder / "ledger.zip")
            database.migrate(copy)
            archive.read(copy, folder / "ledger.zip", folder / "targets", {})
            for reader in (program, *self.elders):
                try:
                    if (
                        self._ask(reader, folder, self.served.arguments("status")).get("live")
                        != live
                    ):
                        raise Unfit("`status` does not name the live release")
                    if reader == program:
                        self._ask(reader, folder, self.served.arguments("history"))
                except Unfit as why:
                    whose = f"{reader} cannot open it afterwards: " * (reader != program)
                    raise Unfit(f"{whose}{why}") from None

    def _doctor(self, program: Program) -> None:
        with self._home() as folder:
            if self._ask(program, folder, self.served.arguments("doctor")).get("ok") is not True:
                raise Unfit("`doctor` does not say that all is well")

    def _demo(self, program: Program) -> None:
        with self._home() as folder:
            config = folder / "demo.toml"  # so that it needs no network to build an environment
            python = json.dumps(str(self.target.environment.python), ensure_ascii=False)
            config.write_text(f"python = {python}")
            report = self._ask(program, folder, ["demo", "--config", str(config)])
        if report.get("status") != "promoted" or not report.get("rewrites"):
            raise Unfit("the demo promoted nothing")

    @contextmanager
    def _home(self) -> Iterator[Path]:
        with self.target.scratch() as scratch:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            (home() / "cache").mkdir(exist_ok=True)
            (folder / "cache").symlink_to(home() / "cache")
            yield folder

    def _ask(self, program: Program, folder: Path, arguments: list[str]) -> dict[str, Any]:
        output = self._run(program, folder, [*OUROBOROS, *arguments, "--json"])
        if answer := _object(output):
            return answer
        raise Unfit(f"`{arguments[0]}` printed no JSON object")

    def _run(self, program: Program, folder: Path, command: list[str]) -> str:
        apart = ("PREFECT_", "OUROBOROS_")
        variables = {
            name: value for name, value in os.environ.items() if not name.startswith(apart)
        }
        timeout = self.target.settings.sandbox.timeout + SPARE_S
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=variables | program.variables | {"OUROBOROS_HOME": str(folder)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise Unfit(f"it took more than {timeout:.0f} s") from None
        except OSError as error:
            raise CannotRun(f"Cannot start {program}: {error}.", "Run again.") from error
        if done.returncode:
            raise Unfit(redact(f"it exited with {done.returncode}: {_complaint(done)}"))
        return done.stdout


def _object(output: str) -> dict[str, Any]:
    """Empty unless the output is a JSON object."""
    with suppress(ValueError):
        if isinstance(answer := json.loads(output), dict):
            return answer
    return {}


def _complaint(done: "subprocess.CompletedProcess[str]") -> str:
    return str(_object(done.stdout).get("error") or " ".join(done.stderr.splitlines()[-2:]))
