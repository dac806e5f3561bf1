"""The agents' turns in one contest, under one version of the strategy or two."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from forge.agents.agent import AgentFailed, Turn
from forge.agents.roster import AGENTS, repairs_of
from forge.brief import Brief
from forge.gate import Gate, unusable
from forge.models.budget import OverCeiling
from forge.parts.gate import PartsGate
from forge.strategy.participants import Participant
from ouroboros import metrics
from ouroboros.errors import CannotRun
from ouroboros.records import Unit
from ouroboros.records.contest import Attempt, Candidate, Offer, Refusal, Usage
from ouroboros.target.sandbox import SandboxClosed

log = logging.getLogger(__name__)


@dataclass
class TakenTurn:
    turn: Turn
    offers: list[Offer] = field(default_factory=list)
    failure: Candidate | None = None

    def stands_for(self, participant: Participant) -> bool:
        """Withholding a rule that it did not use would change nothing."""
        same = (
            self.turn.settings == participant.agent and self.turn.withheld <= participant.withheld
        )
        return same and all(participant.withheld.isdisjoint(offer.rules) for offer in self.offers)


@dataclass
class Turns:
    gate: Gate | PartsGate
    begin: Callable[[Participant], Turn]
    end: float
    """Of the budget, on `time.monotonic`."""
    taken: list[TakenTurn] = field(default_factory=list)

    def offers_from(self, participants: Sequence[Participant]) -> tuple[Offer, ...]:
        """No turn is taken twice, so a trial costs only what it does differently."""
        offers = self._side_by_side([each for each in participants if not each.deferred])
        if not any(offer.passed for offer in offers):
            offers += self._side_by_side([each for each in participants if each.deferred])
        return offers

    @property
    def failures(self) -> list[Candidate]:
        return [*{each.failure.id: each.failure for each in self.taken if each.failure}.values()]

    @property
    def usage(self) -> dict[str, Usage]:
        usage: dict[str, Usage] = {}
        for turn in (each.turn for each in self.taken):
            usage[turn.settings.name] = sum(turn.spent, usage.get(turn.settings.name, Usage()))
        return usage

    def _side_by_side(self, participants: Sequence[Participant]) -> tuple[Offer, ...]:
        new = [
            TakenTurn(self.begin(participant))
            for participant in participants
            if not self._earlier(participant)
        ]
        with ThreadPoolExecutor(max(len(new), 1)) as pool:
            self.taken += pool.map(self._take, new)
        return tuple(
            offer for participant in participants for offer in self._earlier(participant)[0].offers
        )

    def _earlier(self, participant: Participant) -> list[TakenTurn]:
        return [each for each in self.taken if each.stands_for(participant)]

    def _take(self, taken: TakenTurn) -> TakenTurn:
        unit, name = self.gate.brief.unit, taken.turn.settings.name
        try:
            self._with_repairs(taken)
        except OverCeiling as error:
            taken.failure = failure(unit, name, Refusal.OVER_CEILING, str(error))
        except AgentFailed as error:
            if time.monotonic() >= self.end:
                taken.failure = failure(unit, name, Refusal.OUT_OF_TIME, "it gets another turn")
            else:
                taken.failure = failure(unit, name, Refusal.AGENT_FAILED, str(error))
        except (CannotRun, OSError, SandboxClosed):
            raise  # a full disk or a stop is no fault of this agent's
        except Exception as error:
            log.debug("The agent %s crashed", name, exc_info=True)
            taken.failure = failure(unit, name, Refusal.AGENT_FAILED, f"it crashed: {error!r}")
        return taken

    def _with_repairs(self, taken: TakenTurn) -> None:
        brief = self.gate.brief
        for _ in range(1 + repairs_of(taken.turn.settings)):
            candidates = self._ask(brief, taken)
            told = {attempt.candidate.id for attempt in brief.attempts}
            # Parts that add nothing to a rewrite which passed are not worth another question.
            passed = any(not candidate.refusal for candidate in candidates)
            final = {None, Refusal.UNCHECKED}
            if passed:
                final.add(Refusal.NOT_SIMPLER)
            rejected = [
                Attempt(candidate=candidate, reason=f"{candidate.refusal}: {candidate.detail}")
                for candidate in candidates
                if candidate.refusal not in final and candidate.id not in told
            ]
            if not rejected:
                break
            brief = replace(brief, attempts=(*brief.attempts, *rejected))

    def _ask(self, brief: Brief, taken: TakenTurn) -> list[Candidate]:
        turn, agent = taken.turn, taken.turn.settings
        turn.seconds_left()
        started, asked = time.monotonic(), 1
        try:
            proposal = AGENTS[agent.kind](brief, turn)
        except OverCeiling:
            asked = 0
            raise
        finally:
            turn.spent.append(Usage(asked=asked, seconds=time.monotonic() - started))
        candidates = self.gate.candidates(agent, proposal) if proposal else []
        candidate = next(iter(candidates), None)
        if not (candidate and candidate.refusal == Refusal.AGENT_FAILED):
            turn.spent.append(Usage(usable=1))
        if proposal and candidate:
            offer = Offer(
                candidate=candidate.id,
                agent=agent.name,
                gain=metrics.cost(candidate.gain),
                passed=not candidate.refusal,
                rules=tuple(dict.fromkeys(proposal.steps)) if agent.uses_rules else (),
                brief=agent.brief if agent.reads_a_brief else "",
            )
            taken.offers.append(offer)
        return candidates


def failure(unit: Unit, agent: str, refusal: Refusal, detail: str) -> Candidate:
    return unusable(unit, agent, "", refusal, detail)
