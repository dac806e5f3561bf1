"""What earlier runs found, so that the next repeats only what an edit can affect.

All is filed under a key of what every finding depends on: our own code, the environment, the files
that git ignores, the settings, the base and the day. Nothing is reused if the tests can see more
than that. `reuse.py` decides which findings outlast an edit. The tests, the contract and the import
checks run on every new challenger.
"""

import contextlib
import shutil
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from crucible import reuse
from crucible.identity import fingerprint
from crucible.inputs.seeds import kept_text
from crucible.reuse import Edit, Footprints, Run, digest
from ouroboros.files import write_atomically
from ouroboros.records import Baseline, Finding, Judgement, Record, Unit, Verdict, Version
from ouroboros.records.reasons import Reason
from ouroboros.syntax import source
from ouroboros.target import Target, sandbox

R = TypeVar("R", bound=Record)
BASES_KEPT = 20
RUNS_KEPT = 8  # enough to undo a few edits
CIRCUMSTANTIAL = {
    Reason.OUT_OF_TIME,
    Reason.HOST_LOST,
    Reason.SLOWER,
    Reason.GROWS_FASTER,
    Reason.UNTIMED,
    Reason.NOT_RUN,
    Reason.FAULT,
}


class VerifyCache:
    def __init__(self, target: Target, incumbent: Version, inputs: str | None = None) -> None:
        """`inputs` are the calls that were offered to the Crucible."""
        self.target, self.incumbent, self.inputs = target, incumbent, inputs
        self._runs = f"run-{digest(inputs)}"
        settings = target.settings.model_dump_json(exclude={"crucible": {"accept"}})
        key = digest(fingerprint(), target.fingerprint(), settings, incumbent.key, date.today())
        self._folder = target.home / "verdicts" / key

    @property
    def is_sealed(self) -> bool:
        """Whether the tests see nothing that could change without our knowing."""
        granted = self.target.settings.sandbox
        return self.target.confined and not (granted.network or granted.read)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @cached_property
    def baseline(self) -> Baseline | None:
        return _read(Baseline, self._folder / "baseline.json") if self.is_sealed else None

    def keep_baseline(self, baseline: Baseline) -> None:
        self._write("baseline.json", baseline)

    def judgement(self, challenger: Version) -> Judgement | None:
        """The answer on this very challenger."""
        run = _read(Run, self._folder / self._name(challenger)) if self.is_sealed else None
        if run is None or not run.judgement.finished or run.judgement.verdict is Verdict.BROKEN:
            return None
        codes = {finding.code for finding in run.judgement.functions} | {run.judgement.code}
        is_current = run.kept_inputs == self._kept_digests(run.kept_inputs)
        return run.judgement if is_current and not codes & CIRCUMSTANTIAL else None

    def keep(self, challenger: Version, judgement: Judgement) -> None:
        run = Run(
            edit=self._edit(challenger),
            judgement=judgement.but(characterisation={}),
            kept_inputs=self._kept_digests(reuse.findings_by_unit(judgement, self.target.layout)),
        )
        self._write(self._name(challenger), run)
        for old in _newest_first(self._folder, "run-*")[RUNS_KEPT:]:
            old.unlink(missing_ok=True)
        for old in _newest_first(self._folder.parent, "*")[BASES_KEPT:]:
            shutil.rmtree(old, ignore_errors=True)

    def known(self, challenger: Version) -> list[Finding]:
        """Findings that the edits since they were made cannot have affected."""
        files = _newest_first(self._folder, f"{self._runs}-*")
        if not (files and self.baseline):
            return []
        now = self._edit(challenger)
        earlier = filter(None, (_read(Run, file) for file in files))
        runs = [run for run in earlier if run.edit.frame == now.frame and not run.judgement.faults]
        if not runs:
            return []
        old, new = map(self.target.read_sources, (self.incumbent, challenger))
        try:
            modules = [*map(source.parse, {*old.values(), *new.values()})]
        except source.Unreadable:  # it may use anything
            return []
        footprints = Footprints(
            modules,
            [run.edit for run in runs],
            self.baseline.covering,
            offered=self.inputs or "",
            kept={unit: self._kept_text(unit) for run in runs for unit in run.kept_inputs},
            has_public_setting=self.target.settings.public is not None,
        )
        found: dict[str, Finding] = {}
        for run in reversed(runs):
            inputs = self._kept_digests(run.kept_inputs)
            found |= reuse.still_holding(run, now, inputs, footprints, self.target.layout)
        return [*found.values()]

    def _edit(self, challenger: Version) -> Edit:
        frame: list[object] = [sorted(challenger.modes.items())]
        bodies = {}
        for path, content in sorted(challenger.edits.items()):
            before = self.target.clone.read(self.incumbent, path)
            try:
                if content is None or not self.target.layout.is_source(path):
                    raise source.Unreadable
                old, old_frame = reuse.split(before or b"")
                new, new_frame = reuse.split(content, old)
            except (source.Unreadable, RecursionError):
                frame.append((path, content))
                continue
            if before is None or new_frame != old_frame:
                frame.append((path, new_frame))
            for qualname, body in new.items():
                if qualname not in old or old[qualname].code != body.code:
                    bodies[str(Unit(path=path, qualname=qualname))] = body
        return Edit(frame=digest(*frame), bodies=bodies)

    def _kept_text(self, unit: str) -> str:
        """Every search begins with the inputs that earlier ones found useful."""
        function = Unit.parse(unit)
        return kept_text(self.target, (function.path, function.qualname))

    def _kept_digests(self, units: Iterable[str]) -> dict[str, str]:
        return {unit: digest(self._kept_text(unit)) for unit in units}

    def _name(self, challenger: Version) -> str:
        return f"{self._runs}-{challenger.key[:32]}.json"

    def _write(self, name: str, record: Record) -> None:
        sandbox.require_open()  # what was cut off by a stop is no result
        write_atomically(self._folder / name, record.model_dump_json().encode())


def _read(kind: type[R], file: Path) -> R | None:
    try:
        return kind.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    def age(path: Path) -> float:
        with contextlib.suppress(FileNotFoundError):  # another run has just removed it
            return -path.stat().st_mtime
        return 0

    return sorted(folder.glob(pattern), key=age)
