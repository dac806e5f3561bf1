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
from forge.strategy.seats import Seat
from ouroboros import metrics
from ouroboros.errors import CannotRun
from ouroboros.records import Unit
from ouroboros.records.contest import Attempt, Candidate, Offer, Refusal, Usage
from ouroboros.target.sandbox import SandboxClosed

log = logging.getLogger(__name__)


@dataclass
class Played:
    turn: Turn
    offers: list[Offer] = field(default_factory=list)
    failure: Candidate | None = None

    def stands_for(self, seat: Seat) -> bool:
        """Withholding a rule that it did not use would change nothing."""
        same = self.turn.settings == seat.agent and self.turn.withheld <= seat.withheld
        return same and all(seat.withheld.isdisjoint(offer.rules) for offer in self.offers)


@dataclass
class Turns:
    gate: Gate | PartsGate
    begin: Callable[[Seat], Turn]
    played: list[Played] = field(default_factory=list)

    def offers_from(self, seats: Sequence[Seat]) -> tuple[Offer, ...]:
        """No turn is taken twice, so a trial costs only what it does differently."""
        offers = self._side_by_side([seat for seat in seats if not seat.deferred])
        if not any(offer.passed for offer in offers):
            offers += self._side_by_side([seat for seat in seats if seat.deferred])
        return offers

    @property
    def failures(self) -> list[Candidate]:
        return [*{each.failure.id: each.failure for each in self.played if each.failure}.values()]

    @property
    def usage(self) -> dict[str, Usage]:
        usage: dict[str, Usage] = {}
        for turn in (each.turn for each in self.played):
            usage[turn.settings.name] = sum(turn.spent, usage.get(turn.settings.name, Usage()))
        return usage

    def _side_by_side(self, seats: Sequence[Seat]) -> tuple[Offer, ...]:
        new = [Played(self.begin(seat)) for seat in seats if not self._earlier(seat)]
        with ThreadPoolExecutor(max(len(new), 1)) as pool:
            self.played += pool.map(self._play, new)
        return tuple(offer for seat in seats for offer in self._earlier(seat)[0].offers)

    def _earlier(self, seat: Seat) -> list[Played]:
        return [each for each in self.played if each.stands_for(seat)]

    def _play(self, played: Played) -> Played:
        unit, name = self.gate.brief.unit, played.turn.settings.name
        try:
            self._with_repairs(played)
        except OverCeiling as error:
            played.failure = failure(unit, name, Refusal.OVER_CEILING, str(error))
        except AgentFailed as error:
            played.failure = failure(unit, name, Refusal.AGENT_FAILED, str(error))
        except (CannotRun, OSError, SandboxClosed):
            raise  # a full disk or a stop is no fault of this agent's
        except Exception as error:
            log.debug("The agent %s crashed", name, exc_info=True)
            played.failure = failure(unit, name, Refusal.AGENT_FAILED, f"it crashed: {error!r}")
        return played

    def _with_repairs(self, played: Played) -> None:
        brief = self.gate.brief
        for _ in range(1 + repairs_of(played.turn.settings)):
            candidates = self._ask(brief, played)
            told = {attempt.candidate.id for attempt in brief.attempts}
            # Parts that add nothing to a rewrite which passed are not worth another question.
            passed = any(not candidate.refusal for candidate in candidates)
            final = (None, Refusal.UNCHECKED, *[Refusal.NOT_SIMPLER] * passed)
            fell = [
                Attempt(candidate=candidate, reason=f"{candidate.refusal}: {candidate.detail}")
                for candidate in candidates
                if candidate.refusal not in final and candidate.id not in told
            ]
            if not fell:
                break
            brief = replace(brief, attempts=(*brief.attempts, *fell))

    def _ask(self, brief: Brief, played: Played) -> list[Candidate]:
        turn, agent = played.turn, played.turn.settings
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
            played.offers.append(offer)
        return candidates


def failure(unit: Unit, agent: str, refusal: Refusal, detail: str) -> Candidate:
    return unusable(unit, agent, "", refusal, detail)
