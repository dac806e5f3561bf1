"""The gates of a module's contest. They refuse the part at fault, and pass the rest as one."""

import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from forge.agents.agent import Proposal
from forge.brief import Brief
from forge.document import Document, diff_of
from forge.gate import refused, unusable
from forge.parts.checks import Checks, Objection, culprits, failing
from forge.parts.names import imported_words
from forge.parts.split import Part, changes_of, id_of, split
from forge.parts.unions import best_union, candidate_of, units_of
from ouroboros import metrics
from ouroboros.campaign.lanes import Bounds
from ouroboros.records import Edits, Unit
from ouroboros.records.contest import Candidate, Refusal
from ouroboros.settings.forge import AgentSettings
from ouroboros.syntax import source
from ouroboros.target import Target
from ouroboros.target.layout import is_judge
from ouroboros.target.parity import WHOLE_SUITE

MOST_TESTS = 40
"""For telling whether two rewrites need each other. A missed need costs gain, not safety."""


@dataclass(frozen=True)
class PartsGate:
    target: Target
    brief: Brief
    checks: Checks
    judged: dict[str, Candidate] = field(default_factory=dict)
    """By id: each patch less its refused parts, and each refused part."""
    passed: Mapping[str, Candidate] = field(default_factory=dict)
    """By id: the unions that passed in earlier contests."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def candidates(self, agent: AgentSettings, proposal: Proposal) -> list[Candidate]:
        """What passes, if anything does, and then what does not. What fell earlier is left out."""
        with self._lock:  # contests run side by side already, and suites may share a port
            found = sorted(self._found(agent, proposal), key=lambda each: bool(each.refusal))
            for candidate in found:
                self.judged.setdefault(candidate.id, candidate.but(steps=proposal.steps))
        return found

    def _found(self, agent: AgentSettings, proposal: Proposal) -> Iterator[Candidate]:
        unit, edits = self.brief.unit, dict[str, bytes]()
        told = [attempt.candidate for attempt in self.brief.attempts]
        for path, data in sorted(proposal.edits.items()):
            objection = self._barred(agent, path, data)
            try:
                edits |= {} if objection else {path: self._mended(path, data or b"")}
            except source.Unreadable as error:
                objection = Refusal.AGENT_FAILED, f"its code is not valid: {path} {error}"
            if objection:
                sides = (self.checks.read(path), data)
                diff = diff_of(path, *((side or b"").decode(errors="replace") for side in sides))
                stray = unusable(unit, agent.name, diff, *objection)
                yield from [stray] * all(stray.id != each.id for each in told)
        own = (c for c in self.judged.values() if c.refusal and c.agent == agent.name)
        out = {part for each in (*told, *own) for part in each.parts}
        parts = self._standing_alone(edits, agent.name)
        parts = [p for p in parts if not any(p.needs(each) for each in parts if each.id in out)]
        far = [part for part in parts if self._is_far(part, edits)]
        for part in far:
            why = f"it neither uses {unit.path} nor is used by it"
            yield _refusal(unit, [part], self.checks, (Refusal.TOUCHED_JUDGES, why))
        near = [part for part in parts if part not in far]
        found = sifted(unit, near, self.checks, {**self.passed, **self.judged})
        yield from (candidate.but(agent=agent.name) for candidate in found)

    def _barred(self, agent: AgentSettings, path: str, data: bytes | None) -> Objection | None:
        """Why nothing in this file can be part of the rewrite."""
        file, home = PurePosixPath(path), PurePosixPath(self.brief.unit.path)
        if is_judge(path) or data is None or not self.target.layout.is_source(path):
            return Refusal.TOUCHED_JUDGES, f"it {'deletes' if data is None else 'changes'} {path}"
        if why := Bounds.of(self.target.settings, agent=agent.name).objection(path):
            return Refusal.TOUCHED_JUDGES, why
        beside = file.parent == home.parent and source.is_private(file.stem)
        if self.checks.read(path) is None and not beside:
            return Refusal.TOUCHED_JUDGES, f"it adds {path}, which is no private module beside it"
        return None

    def _mended(self, path: str, data: bytes) -> bytes:
        critic = self.checks.critic(path)
        text = critic.mended(Document(data).text)
        metrics.measure(text)  # which refuses what is nested too deeply
        return critic.document.encode(text)

    def _is_far(self, part: Part, edits: Edits) -> bool:
        """Whether it changes only files that are not linked with the unit's by an import."""
        home = self.brief.unit.path

        def imports(user: str, path: str) -> bool:
            name = self.target.layout.module_name(path).rpartition(".")[2]
            texts = (self.checks.read(user), edits.get(user))
            return any(name in imported_words(source.parse(text or b"")) for text in texts)

        paths = {change.path for change in part.changes}
        return not any(p == home or imports(p, home) or imports(home, p) for p in paths)

    def _standing_alone(self, edits: Edits, agent: str) -> list[Part]:
        """Work may move between a private function and its callers with no change of signature.

        Where the tests pass with both rewrites and not with one of them, they are one part.
        """
        before = {path: self.checks.read(path) for path in edits}
        parts, together = split(before, edits, agent), list[str]()
        for helper in parts:
            users = [part for part in parts if part.calls_privately(helper)]
            units = units_of([helper, *users])
            covering = (self.checks.baseline.covering.get(str(unit), ()) for unit in units)
            tests = sorted({test for each in covering for test in each})
            fails = functools.partial(self.checks.of_tests, tests[:: 1 + len(tests) // MOST_TESTS])
            if (
                users
                and tests
                and (fails([helper]) or fails(users))
                and not fails([helper, *users])
            ):
                together.append(", ".join(part.name for part in (helper, *users)))
        return split(before, edits, agent, together=together) if together else parts


def sifted(
    unit: Unit, parts: Sequence[Part], checks: Checks, known: Mapping[str, Candidate]
) -> Iterator[Candidate]:
    """A refusal for each part at fault, and the best union of the others, if that is simpler."""
    passed: set[str] = set()
    least = checks.copy.target.settings.forge.min_gain
    while union := best_union(parts):
        if id_of(union) in known:
            yield known[id_of(union)]
            return
        fallen = culprits(union, checks.of_source) or culprits(union, checks.of_linters)
        if not fallen:
            candidate = candidate_of(unit, union, checks.read)
            if metrics.cost(candidate.gain) < least:
                break
            if (tests := checks.parity(union)).holds:
                passed = {*candidate.parts}
                yield candidate.but(tests=tests)
                break
            select = None if WHOLE_SUITE in tests.regressions else [*tests.regressions] or None
            fallen = culprits(union, functools.partial(checks.of_tests, select))
            fallen = fallen or dict.fromkeys(union, failing(tests))
        yield from (_refusal(unit, [part], checks, why) for part, why in fallen.items())
        parts = [part for part in parts if not any(map(part.needs, fallen))]
    if idle := [part for part in parts if part.id not in passed]:
        gain = sum(change.gain for change in changes_of(idle))
        why = f"it gains {gain}, and needs {least}" if not passed else "it adds no gain"
        yield _refusal(unit, idle, checks, (Refusal.NOT_SIMPLER, why))


def _refusal(unit: Unit, parts: Sequence[Part], checks: Checks, why: Objection) -> Candidate:
    names = ", ".join(part.name for part in parts)
    try:
        candidate = candidate_of(unit, parts, checks.read)
    except source.Unreadable:
        candidate = unusable(unit, parts[0].agent, f"+{id_of(parts)}", *why)
        candidate = candidate.but(diff="", parts={part.id: part.name for part in parts})
    return refused(candidate, why[0], f"{names}: {why[1]}")
