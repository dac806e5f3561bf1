"""The gate of a function's contest. A rewrite is a patch of one part, and passes or fails whole."""

import ast
import hashlib
import threading
from dataclasses import dataclass, field

from forge.agents.agent import Proposal
from forge.agents.roster import agents_of
from forge.brief import Brief
from forge.checks import Checks, Objection, failing, invalid
from forge.document import Document, diff_of, difference, functions_in
from forge.parts.unions import measured
from forge.untested import changed_functions
from forge.workshop import Workshop
from ouroboros import metrics
from ouroboros.records import Edits, Parity, Size, Unit
from ouroboros.records.contest import Candidate, Refusal
from ouroboros.redact import redact
from ouroboros.settings.forge import AgentSettings
from ouroboros.syntax import source
from ouroboros.target.layout import is_judge
from ouroboros.target.warm import Place

LONGEST_DIFF, LONGEST_DETAIL = 20_000, 1500  # characters: the ledger keeps every refusal for ever


@dataclass(frozen=True)
class Gate:
    brief: Brief
    checks: Checks
    workshop: Workshop
    judged: dict[str, Candidate] = field(default_factory=dict)
    """By id, so that identical candidates are judged once."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def candidates(self, agent: AgentSettings, proposal: Proposal) -> list[Candidate]:
        """Empty if the proposal changes nothing, or was rejected in an earlier round."""
        candidate = self._drafted(agent.name, proposal)
        rejected = {attempt.candidate.id for attempt in self.brief.attempts}
        if candidate.id in rejected or not (candidate.diff or candidate.refusal):
            return []
        # One at a time: contests run side by side already, and suites may share a port.
        with self._lock:
            if candidate.id not in self.judged:
                self.judged[candidate.id] = self._checked(candidate, agent)
            elif self._rank(agent.name) < self._rank(self.judged[candidate.id].agent):
                credit = candidate.model_dump(include={"agent", "hypothesis", "steps"})
                self.judged[candidate.id] = self.judged[candidate.id].but(**credit)
            return [self.judged[candidate.id].but(agent=agent.name)]

    def _rank(self, name: str) -> int:
        """The credit for a shared candidate goes by the order in settings, not by speed."""
        return [agent.name for agent in agents_of(self.checks.target.settings)].index(name)

    def _drafted(self, agent: str, proposal: Proposal) -> Candidate:
        """Laid out and measured, or refused if it cannot be."""
        unit, checks = self.brief.unit, self.checks
        hypothesis = redact(proposal.hypothesis, 100)

        def unfit(objection: Objection) -> Candidate:
            diff = raw_diff(checks, proposal.edits)
            candidate = unusable(unit, agent, diff, *objection)
            return candidate.but(hypothesis=hypothesis, steps=proposal.steps)

        for path in sorted(proposal.edits, key=lambda path: (not is_judge(path), path)):
            if objection := checks.of_file(agent, path, proposal.edits[path]):
                return unfit(objection)
        try:
            data = proposal.edits.get(unit.path, self.brief.document.data)
            edits = {unit.path: checks.mended(unit.path, data or b"")}
        except source.Unreadable as error:
            return unfit(invalid(unit.path, error))
        diff, gain = measured(edits, checks.read)
        return Candidate(
            id=identify(unit, diff),
            unit=unit,
            agent=agent,
            hypothesis=hypothesis,
            steps=proposal.steps,
            drafts=proposal.drafts,
            edits=edits,
            diff=diff,
            gain=gain,
        )

    def _checked(self, candidate: Candidate, agent: AgentSettings) -> Candidate:
        if candidate.refusal:
            return candidate
        unit, before = self.brief.unit, self.brief.document.text
        after = Document(candidate.edits[unit.path] or b"").text
        others = sorted(changed_functions(before, after) - {unit.qualname})
        if others and agent.scope != "module":
            return refused(candidate, Refusal.TOUCHED_JUDGES, f"it also changes {others[0]}")
        objection = self.checks.of_gain(metrics.cost(candidate.gain))
        if objection := objection or self.checks.of_source(candidate.edits):
            return refused(candidate, *objection)
        part = difference(before, after)
        is_local = not others and _top_level_code(part.before) <= _top_level_code(part.after)
        if self.brief.tests and is_local:
            tests = self._own_tests(candidate.edits, _new_body(unit, before, after))
        else:
            tests = self.checks.parity(candidate.edits)
        tested = candidate.but(tests=tests)
        return tested if tests.holds else refused(tested, *failing(tests))

    def _own_tests(self, edits: Edits, place: Place | None) -> Parity:
        """Only the tests that enter the function, and without a fresh start if its body is all."""
        content = edits[self.brief.unit.path] or b""
        quick = self.workshop.check(place, content, self.brief.tests) if place else None
        return quick or self.checks.parity(edits, self.brief.tests)


def raw_diff(checks: Checks, edits: Edits) -> str:
    """Of files that may be no Python, or not even text."""
    return "".join(
        diff_of(
            path, *((side or b"").decode(errors="replace") for side in (checks.read(path), new))
        )
        for path, new in sorted(edits.items())
    )


def identify(unit: Unit, diff: str) -> str:
    """Line numbers and context are left out, as they change with the rest of the file."""
    changes = [line for line in diff.splitlines() if line.startswith(("+", "-"))]
    return hashlib.sha256(ascii((str(unit), changes)).encode()).hexdigest()[:12]


def refused(candidate: Candidate, refusal: Refusal, detail: str) -> Candidate:
    return candidate.but(refusal=refusal, detail=redact(detail, LONGEST_DETAIL))


def unusable(unit: Unit, agent: str, diff: str, refusal: Refusal, detail: str) -> Candidate:
    """An answer that did not come as far as being measured."""
    candidate = Candidate(
        id=identify(unit, f"{diff}\n+{agent} {refusal}"),
        unit=unit,
        agent=agent,
        hypothesis="An edit that cannot be used" if diff else "No proposal",
        edits={},
        diff=redact(diff, LONGEST_DIFF),
        gain=Size(),
    )
    return refused(candidate, refusal, detail)


def _new_body(unit: Unit, before: str, after: str) -> Place | None:
    """Where the unit is, if nothing but its body is new."""

    def without_body(text: str) -> str:
        module = source.parse(text)
        if function := source.functions(module).get(unit.qualname):
            function.node.body = []
        return ast.dump(module)

    part = difference(before, after)
    if without_body(part.before) != without_body(part.after):
        return None
    function = functions_in(before)[unit.qualname]
    return unit.path, function.node.name, function.first_line


def _top_level_code(text: str) -> set[str]:
    """All that a module does outside its functions."""
    module = source.parse(text)
    functions = {function.node for function in source.functions(module).values()}
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if statement not in functions]
    return set(map(ast.dump, module.body))
