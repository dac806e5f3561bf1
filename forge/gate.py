"""The gates that a function's rewrite passes, cheapest first, on its way to being a candidate."""

import ast
import hashlib
import threading
from collections.abc import Collection
from dataclasses import dataclass, field

from forge.agents.agent import Proposal
from forge.agents.roster import agents_of
from forge.brief import Brief
from forge.document import Document, diff_of, functions_in
from forge.parts.checks import failing
from forge.taste.critic import Critic
from forge.taste.linters import Unchecked
from forge.untested import changed_functions, untested
from ouroboros import metrics
from ouroboros.campaign.lanes import Bounds
from ouroboros.records import Baseline, Size, Unit, Version
from ouroboros.records.contest import Candidate, Refusal
from ouroboros.redact import redact
from ouroboros.settings.forge import AgentSettings
from ouroboros.syntax import source
from ouroboros.syntax.effects import gained_effects
from ouroboros.target import Target
from ouroboros.target.layout import is_judge
from ouroboros.target.parity import check_parity
from ouroboros.target.warm import Place, WarmSuite

LONGEST_DIFF, LONGEST_DETAIL = 20_000, 1500  # characters: the ledger keeps every refusal for ever


@dataclass(frozen=True)
class Gate:
    target: Target
    incumbent: Version
    baseline: Baseline
    brief: Brief
    critic: Critic
    warm: WarmSuite | None = None
    judged: dict[str, Candidate] = field(default_factory=dict)
    """By id, so that identical candidates are judged once."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def candidates(self, agent: AgentSettings, proposal: Proposal) -> list[Candidate]:
        return [*filter(None, [self.judge(agent, proposal)])]

    def judge(self, agent: AgentSettings, proposal: Proposal) -> Candidate | None:
        """None if the proposal changes nothing, or fell in an earlier round."""
        candidate = self._drafted(agent.name, proposal)
        why = Bounds.of(self.target.settings, agent=agent.name).objection(*proposal.edits)
        if why and not candidate.refusal:
            # An id of its own, as the same edit may be in another agent's lane.
            own = identify(candidate.unit, f"{candidate.diff}\n+{agent.name}")
            candidate = refused(candidate.but(id=own), Refusal.TOUCHED_JUDGES, why)
        fallen = {attempt.candidate.id for attempt in self.brief.attempts}
        if candidate.id in fallen or not (candidate.diff or candidate.refusal):
            return None
        # One at a time: contests run side by side already, and suites may share a port.
        with self._lock:
            if candidate.id not in self.judged:
                whole_module = agent.scope == "module"
                self.judged[candidate.id] = (
                    candidate if candidate.refusal else self._checked(candidate, whole_module)
                )
            elif self._seat(agent.name) < self._seat(self.judged[candidate.id].agent):
                credit = candidate.model_dump(include={"agent", "hypothesis", "steps"})
                self.judged[candidate.id] = self.judged[candidate.id].but(**credit)
            return self.judged[candidate.id].but(agent=agent.name)

    def _seat(self, name: str) -> int:
        """The credit for a shared candidate goes by the order in settings, not by speed."""
        return [agent.name for agent in agents_of(self.target.settings)].index(name)

    def _drafted(self, agent: str, proposal: Proposal) -> Candidate:
        """Laid out and measured, or refused if it cannot be."""
        unit, document = self.brief.unit, self.brief.document
        diff = "".join(self._diff(path, data) for path, data in sorted(proposal.edits.items()))
        draft = Candidate(
            id=identify(unit, diff),
            unit=unit,
            agent=agent,
            hypothesis=redact(proposal.hypothesis, 100),
            steps=proposal.steps,
            edits={},
            diff=redact(diff, LONGEST_DIFF),
            gain=Size(),
        )
        data = proposal.edits.get(unit.path, document.data)
        lane = (
            {unit.path} if self.target.layout.is_source(unit.path) and data is not None else set()
        )
        if stray := sorted(
            proposal.edits.keys() - lane, key=lambda path: (not is_judge(path), path)
        ):
            return refused(draft, Refusal.TOUCHED_JUDGES, f"it changes {', '.join(stray)}")
        try:
            text = Document(data or b"").text
            source.parse(text)
            compile(text, "<target>", "exec", dont_inherit=True)
            text = self.critic.mended(text)
            gain = metrics.measure(document.text) - metrics.measure(text)
            edits = {unit.path: document.encode(text)}
        except (source.Unreadable, SyntaxError) as error:
            return refused(draft, Refusal.AGENT_FAILED, f"its code is not valid: {error}")
        diff = diff_of(unit.path, document.text, text)
        return draft.but(
            id=identify(unit, diff), edits=edits, diff=diff, gain=gain, drafts=proposal.drafts
        )

    def _checked(self, candidate: Candidate, whole_module: bool) -> Candidate:
        unit, before = self.brief.unit, self.brief.document.text
        after = Document(candidate.edits[unit.path] or b"").text
        others = sorted(changed_functions(before, after) - {unit.qualname})
        if others and not whole_module:
            return refused(candidate, Refusal.TOUCHED_JUDGES, f"it also changes {others[0]}")
        gain, least = metrics.cost(candidate.gain), self.target.settings.forge.min_gain
        if gain < least:
            return refused(candidate, Refusal.NOT_SIMPLER, f"it gains {gain}, and needs {least}")
        names = untested(unit.path, before, after, self.baseline)
        if names and not self.target.settings.forge.untested:
            return refused(candidate, Refusal.UNTESTED, f"no passing test enters {names[0]}")
        if effects := gained_effects(before, after):
            return refused(candidate, Refusal.NEW_EFFECT, effects[0])
        try:
            if objection := self.critic.objection(after):
                return refused(candidate, Refusal.POOR_TASTE, objection)
        except Unchecked as error:
            return refused(candidate, Refusal.UNCHECKED, str(error))
        alone = (
            self.brief.tests and not others and _top_level_code(before) <= _top_level_code(after)
        )
        place = _new_body(unit, before, after) if alone else None
        return self._tested(candidate, self.brief.tests if alone else None, place)

    def _tested(
        self, candidate: Candidate, select: Collection[str] | None, place: Place | None
    ) -> Candidate:
        challenger, tests = self.incumbent.plus(candidate.edits), None
        if self.warm and place:
            tests = self.warm.check(place, candidate.edits[place[0]] or b"")
        tests = tests or check_parity(
            self.target, self.incumbent, challenger, self.baseline, select
        )
        tested = candidate.but(tests=tests)
        return tested if tests.holds else refused(tested, *failing(tests))

    def _diff(self, path: str, data: bytes | None) -> str:
        old = self.target.clone.read(self.incumbent, path)
        return diff_of(path, *((side or b"").decode(errors="replace") for side in (old, data)))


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

    if without_body(before) != without_body(after):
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
