"""What earlier runs of `verify` found, so that the next repeats only what an edit can affect.

All is filed under the judge, the environment, the settings and the base. A function's finding is
used again only if nothing but bodies of functions has changed since, and none that it may run, or
that may have judged it. The tests, the contract and the import checks always run.
"""

import ast
import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from crucible.identity import fingerprint
from ouroboros.records import Baseline, Finding, Judgement, Record, Unit, Verdict, Version
from ouroboros.records.reasons import Reason
from ouroboros.syntax import source
from ouroboros.syntax.dependencies import ANYTHING, Dependencies, names_in, node_of
from ouroboros.target import Target, sandbox
from ouroboros.target.layout import Layout

R = TypeVar("R", bound=Record)
BASES_KEPT = 20
RUNS_KEPT = 8  # enough to undo a few edits
# A difference is always looked for again: it is found quickly, and must never outlive its cause.
REUSABLE = {
    *(Reason.AGREED, Reason.PROVED, Reason.UNCALLED, Reason.UNCOMPARED, Reason.UNREACHED),
    *(Reason.SWAP_UNSEARCHED, Reason.NO_MUTANTS, Reason.MUTANTS_SURVIVE),
    *(Reason.NO_EFFECT, Reason.SWAP_DIFFERS, Reason.EFFECT_UNSEEN, Reason.UNTIMED),
    *(Reason.UNVARIED, Reason.SQL_UNTRIED, Reason.TRAFFIC_DIFFERS, Reason.LOCK_SCOPE),
}
CIRCUMSTANTIAL = {Reason.OUT_OF_TIME, Reason.HOST_LOST, Reason.SLOWER, Reason.NOT_RUN}
NEW_LINE = re.compile(r"(?<=^challenger line )\d+")


class CachedBody(Record):
    digest: str
    line: int
    length: int
    uses: tuple[str, ...]


class Edit(Record):
    """A challenger, by how it differs from the base."""

    frame: str
    """A digest of all but the bodies of functions."""
    bodies: Mapping[str, CachedBody]
    """Of the functions that differ from the base's, by `str(unit)`."""


class Run(Record):
    edit: Edit
    judgement: Judgement


class VerifyCache:
    def __init__(self, target: Target, incumbent: Version, inputs: str | None = None) -> None:
        """`inputs` are the calls that were offered to the Crucible."""
        self.target, self.incumbent, self._runs = target, incumbent, f"run-{_digest(inputs)}"
        settings = target.settings.model_dump_json(exclude={"crucible": {"accept"}})
        key = _digest(fingerprint(), target.fingerprint(), settings, incumbent.key)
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
        return _read(Baseline, self._folder / "baseline.json")

    def keep_baseline(self, baseline: Baseline) -> None:
        self._write("baseline.json", baseline)

    def judgement(self, challenger: Version) -> Judgement | None:
        """The answer on this very challenger."""
        run = _read(Run, self._folder / self._name(challenger)) if self.is_sealed else None
        if run is None or not run.judgement.finished or run.judgement.verdict is Verdict.BROKEN:
            return None
        codes = {finding.code for finding in run.judgement.functions} | {run.judgement.code}
        return None if codes & CIRCUMSTANTIAL else run.judgement

    def keep(self, challenger: Version, judgement: Judgement) -> None:
        run = Run(edit=self.edit(challenger), judgement=judgement.but(characterisation={}))
        self._write(self._name(challenger), run)
        for old in _newest_first(self._folder, "run-*")[RUNS_KEPT:]:
            old.unlink(missing_ok=True)
        for old in _newest_first(self._folder.parent, "*")[BASES_KEPT:]:
            shutil.rmtree(old, ignore_errors=True)

    def known(self, challenger: Version) -> list[Finding]:
        """Findings that the edits since they were made cannot have affected."""
        now, found = self.edit(challenger), dict[str, Finding]()
        files = _newest_first(self._folder, f"{self._runs}-*")
        runs = [run for f in files if (run := _read(Run, f)) and run.edit.frame == now.frame]
        if not runs:
            return []
        earlier = [(node_of(_qualname(u)), b.uses) for r in runs for u, b in r.edit.bodies.items()]
        used = {
            name: {n for each, uses in earlier if each == name for n in uses} for name, _ in earlier
        }
        graph = Dependencies(self._modules(challenger), used)
        covering = self.baseline.covering if self.baseline else {}
        if self.target.settings.public is not None:
            covering = {}  # any function may then be a helper, which this takes them all for
        for run in runs:
            found = _Reuse(run, now, graph, covering).findings(self.target.layout) | found
        return [*found.values()]

    def edit(self, challenger: Version) -> Edit:
        frame: list[object] = [sorted(challenger.modes.items())]
        bodies = {}
        for path, content in sorted(challenger.edits.items()):
            before = self.target.clone.read(self.incumbent, path)
            try:
                if content is None or not self.target.layout.is_source(path):
                    raise source.Unreadable
                old, old_frame = _split(before or b"")
                new, new_frame = _split(content, old)
            except (source.Unreadable, RecursionError):
                frame.append((path, content))
                continue
            frame += [(path, new_frame)] * (before is None or new_frame != old_frame)
            for qualname, body in new.items():
                if qualname not in old or old[qualname].digest != body.digest:
                    bodies[str(Unit(path=path, qualname=qualname))] = body
        return Edit(frame=_digest(*frame), bodies=bodies)

    def _modules(self, challenger: Version) -> Iterator[ast.Module]:
        old, new = map(self.target.read_sources, (self.incumbent, challenger))
        for content in {*old.values(), *new.values()}:
            with contextlib.suppress(source.Unreadable):
                yield source.parse(content)

    def _name(self, challenger: Version) -> str:
        return f"{self._runs}-{challenger.key[:32]}.json"

    def _write(self, name: str, record: Record) -> None:
        sandbox.require_open()  # what was cut off by a stop is no result
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
            draft.write(record.model_dump_json().encode())
        os.replace(draft.name, self._folder / name)


class _Reuse:
    """Which findings of one earlier run still hold."""

    def __init__(
        self, run: Run, now: Edit, graph: Dependencies, covering: Mapping[str, tuple[str, ...]]
    ) -> None:
        self.run, self.now, self.graph, self.covering = run, now, graph, covering
        then = {unit: body.digest for unit, body in run.edit.bodies.items()}
        digests = {unit: body.digest for unit, body in now.bodies.items()}
        self.edited = {unit for unit, _ in then.items() ^ digests.items()}
        self.unnamed, self.at_import = graph.run_unnamed(), graph.at_import()

    def findings(self, layout: Layout) -> dict[str, Finding]:
        """Also on functions that were removed, or that changed only through what they use."""
        earlier = {
            str(Unit(path=each.path, qualname=each.name.removeprefix(module))): each
            for each in self.run.judgement.functions
            if layout.is_source(each.path)
            and each.name.startswith(module := f"{layout.module_name(each.path)}.")
        }
        held = {
            unit: moved
            for unit, finding in earlier.items()
            if finding.code in REUSABLE
            and not any(self._may_affect(edited, unit) for edited in self.edited)
            and (moved := self._moved(unit, finding))
        }
        # A helper is judged with its callers, so they are known together or not at all.
        changed = {*earlier, *self.now.bodies}
        judges = (self._judges(unit) for unit in changed if self._is_helper(unit))
        groups = [{unit for unit in changed if node_of(_qualname(unit)) in each} for each in judges]
        while lost := {unit for g in groups if not g <= held.keys() for unit in g} & held.keys():
            held = {unit: finding for unit, finding in held.items() if unit not in lost}
        return held

    def _moved(self, unit: str, finding: Finding) -> Finding | None:
        """With the numbers that its lines have now, if those can be told."""
        if not finding.unexercised:
            return finding
        then, now = self.run.edit.bodies.get(unit), self.now.bodies.get(unit)
        if not then or not now or then.length != now.length:
            return None
        shift = now.line - then.line
        lines = (
            NEW_LINE.sub(lambda n: str(int(n[0]) + shift), each) for each in finding.unexercised
        )
        return finding.but(unexercised=tuple(lines))

    def _may_affect(self, edited: str, unit: str) -> bool:
        name = node_of(_qualname(edited))
        reached = self.graph.used_by(self._judges(unit))
        if name in reached or ANYTHING in reached or name in self.at_import:
            return True
        tests, others = self.covering.get(unit), self.covering.get(edited)
        may_meet = not tests or not others or not {*tests}.isdisjoint(others)
        return name in self.unnamed and may_meet

    def _judges(self, unit: str) -> set[str]:
        """The function, and the callers through which it is judged if it is a helper."""
        found = {node_of(_qualname(unit))}
        waiting = [*found] if self._is_helper(unit) else []
        while waiting:
            callers = self.graph.callers(waiting.pop()) - found
            found |= callers
            waiting += filter(source.is_private, callers)
        return found

    def _is_helper(self, unit: str) -> bool:
        return unit not in self.covering or any(map(source.is_private, _qualname(unit).split(".")))


def _split(content: bytes, old: Collection[str] | None = None) -> tuple[dict[str, CachedBody], str]:
    """A module's functions, and all the rest of it.

    The rest leaves out a function that is not among the `old`, if defining it runs no code.
    """
    module, bodies, added = source.parse(content), {}, set()
    for qualname, function in source.functions(module).items():
        node, uses = function.node, tuple(sorted(names_in(function.node)))
        digest = _digest(ast.dump(node))
        line, length = function.first_line, function.last_line - function.first_line
        bodies[qualname] = CachedBody(digest=digest, line=line, length=length, uses=uses)
        node.body = []
        runs_code = node.decorator_list or any(isinstance(n, ast.Call) for n in ast.walk(node))
        if old is not None and qualname not in old and "#" not in qualname and not runs_code:
            added.add(node)
    for parent in (n for n in ast.walk(module) if isinstance(n, ast.Module | ast.ClassDef)):
        parent.body = [node for node in parent.body if node not in added]
    return bodies, ast.dump(module)


def _qualname(unit: str) -> str:
    return Unit.parse(unit).qualname


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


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
