"""The gate of a module's contest. It refuses the part at fault, and passes the rest as one."""

import functools
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from forge.agents.agent import Proposal
from forge.brief import Brief
from forge.checks import Checks, Objection, failing, invalid
from forge.gate import raw_diff, refused, unusable
from forge.parts.names import imported_words
from forge.parts.split import Part, changes_of, id_of, split
from forge.parts.unions import best_union, candidate_of, edits_of, units_of
from ouroboros import metrics
from ouroboros.bisection import shortest_failing
from ouroboros.records import Edits
from ouroboros.records.contest import Candidate, Refusal
from ouroboros.settings.forge import AgentSettings
from ouroboros.syntax import source
from ouroboros.target.parity import WHOLE_SUITE

MOST_TESTS = 40
"""For telling whether two rewrites need each other. A missed need costs gain, not safety."""


@dataclass(frozen=True)
class PartsGate:
    brief: Brief
    checks: Checks
    judged: dict[str, Candidate] = field(default_factory=dict)
    """By id: each patch less its refused parts, and each refused part."""
    passed: Mapping[str, Candidate] = field(default_factory=dict)
    """By id: the unions that passed in earlier contests."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def candidates(self, agent: AgentSettings, proposal: Proposal) -> list[Candidate]:
        """What passes, if anything does, and then what does not. Earlier rejects are left out."""
        with self._lock:  # contests run side by side already, and suites may share a port
            found = sorted(self._found(agent, proposal), key=lambda each: bool(each.refusal))
            for candidate in found:
                self.judged.setdefault(candidate.id, candidate.but(steps=proposal.steps))
        return found

    def _found(self, agent: AgentSettings, proposal: Proposal) -> Iterator[Candidate]:
        unit, checks, edits = self.brief.unit, self.checks, dict[str, bytes]()
        told = [attempt.candidate for attempt in self.brief.attempts]
        for path, data in sorted(proposal.edits.items()):
            objection = checks.of_file(agent.name, path, data)
            if objection is None:
                try:
                    edits[path] = checks.mended(path, data or b"")
                    continue
                except source.Unreadable as error:
                    objection = invalid(path, error)
            stray = unusable(unit, agent.name, raw_diff(checks, {path: data}), *objection)
            if all(stray.id != each.id for each in told):
                yield stray
        own = (c for c in self.judged.values() if c.refusal and c.agent == agent.name)
        out = {part for each in (*told, *own) for part in each.parts}
        parts = self._standing_alone(edits, agent.name)
        parts = [p for p in parts if not any(p.needs(each) for each in parts if each.id in out)]
        far = [part for part in parts if self._is_far(part, edits)]
        for part in far:
            why = f"it neither uses {unit.path} nor is used by it"
            yield _refusal([part], checks, Objection(Refusal.TOUCHED_JUDGES, why))
        near = [part for part in parts if part not in far]
        found = sifted(near, checks, {**self.passed, **self.judged})
        yield from (candidate.but(agent=agent.name) for candidate in found)

    def _is_far(self, part: Part, edits: Edits) -> bool:
        """Whether it changes only files that share no import and no debt with the unit's."""
        home = self.brief.unit.path

        def imports(user: str, path: str) -> bool:
            name = self.checks.target.layout.module_name(path).rpartition(".")[2]
            texts = (self.checks.read(user), edits.get(user))
            return any(name in imported_words(source.parse(text or b"")) for text in texts)

        paths = {change.path for change in part.changes}
        near = {home, *(path for debt in self.brief.debt for path in debt.paths)}
        return not any(p in near or imports(p, home) or imports(home, p) for p in paths)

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
            fails = functools.partial(
                _of_tests, self.checks, tests[:: 1 + len(tests) // MOST_TESTS]
            )
            if (
                users
                and tests
                and (fails([helper]) or fails(users))
                and not fails([helper, *users])
            ):
                together.append(", ".join(part.name for part in (helper, *users)))
        return split(before, edits, agent, together=together) if together else parts


def sifted(
    parts: Sequence[Part], checks: Checks, known: Mapping[str, Candidate]
) -> Iterator[Candidate]:
    """A refusal for each part at fault, and the best union of the others, if that is simpler."""
    passed: set[str] = set()
    while union := best_union(parts):
        if id_of(union) in known:
            yield known[id_of(union)]
            return
        rejected = _culprits(union, functools.partial(_of_source, checks))
        if not rejected:
            candidate = candidate_of(checks.unit, union, checks.read)
            if checks.of_gain(metrics.cost(candidate.gain)):
                break
            if (tests := checks.parity(candidate.edits)).holds:
                passed = {*candidate.parts}
                yield candidate.but(tests=tests)
                break
            select = None if WHOLE_SUITE in tests.regressions else [*tests.regressions] or None
            rejected = _culprits(union, functools.partial(_of_tests, checks, select))
            rejected = rejected or dict.fromkeys(union, failing(tests))
        yield from (_refusal([part], checks, why) for part, why in rejected.items())
        parts = [part for part in parts if not any(map(part.needs, rejected))]
    if idle := [part for part in parts if part.id not in passed]:
        too_small = None if passed else checks.of_gain(sum(c.gain for c in changes_of(idle)))
        yield _refusal(idle, checks, too_small or Objection(Refusal.NOT_SIMPLER, "it adds no gain"))


def _culprits(
    parts: Sequence[Part], check: Callable[[Sequence[Part]], Objection | None]
) -> dict[Part, Objection]:
    """The parts that the check refuses beside those that it takes, found by halving.

    A part comes after those that it needs, and is rejected with them.
    """
    objection_to = functools.cache(lambda *some: check(some))
    left, rejected = sorted(parts, key=lambda part: len(part.changes)), dict[Part, Objection]()
    taken = 0
    while left[taken:] and (objection := objection_to(*left)):
        if objection.refusal == Refusal.UNCHECKED:
            return rejected | dict.fromkeys(left[taken:], objection)
        taken = shortest_failing(left, lambda first: bool(objection_to(*first)), taken + 1) - 1
        culprit, why = left[taken], objection_to(*left[: taken + 1]) or objection
        rejected |= {part: why for part in left[taken:] if part is culprit or part.needs(culprit)}
        left = [part for part in left if part not in rejected]
    return rejected


def _of_source(checks: Checks, parts: Sequence[Part]) -> Objection | None:
    try:
        edits = edits_of(parts, checks.read)
    except source.Unreadable as error:
        return invalid(checks.unit.path, error)
    return checks.of_source(edits)


def _of_tests(
    checks: Checks, select: Collection[str] | None, parts: Sequence[Part]
) -> Objection | None:
    return checks.of_tests(edits_of(parts, checks.read), select)


def _refusal(parts: Sequence[Part], checks: Checks, why: Objection) -> Candidate:
    names = ", ".join(part.name for part in parts)
    try:
        candidate = candidate_of(checks.unit, parts, checks.read)
    except source.Unreadable:
        candidate = unusable(checks.unit, parts[0].agent, f"+{id_of(parts)}", *why)
        candidate = candidate.but(diff="", parts={part.id: part.name for part in parts})
    return refused(candidate, why.refusal, f"{names}: {why.detail}")
