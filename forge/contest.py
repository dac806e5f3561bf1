"""One contest: the agents work side by side on a unit, and what passes the gate is ranked."""

import hashlib
import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing

from forge.agents.agent import Turn
from forge.agents.roster import agents_of, briefs_of
from forge.brief import Brief, covering_tests, open_functions
from forge.checks import Checks
from forge.document import Document
from forge.gate import Gate
from forge.models.budget import budget_of
from forge.parts.gate import PartsGate, sifted
from forge.parts.split import Part
from forge.skills.loader import skills_of
from forge.strategy.participants import Participant, participants_of
from forge.turns import Turns, failure
from forge.workshop import Workshop
from ouroboros import metrics
from ouroboros.campaign.lanes import in_lane
from ouroboros.packages import code_digest
from ouroboros.records import Baseline, Unit, Version
from ouroboros.records.contest import Attempt, Candidate, Contest, Offer, Refusal, Usage
from ouroboros.records.learning import Guidance, Strategy
from ouroboros.records.spec import Spec
from ouroboros.syntax import source
from ouroboros.syntax.versions import newer_syntax
from ouroboros.target import Target

log = logging.getLogger(__name__)

NOTHING = Usage()
UNGUIDED = Guidance()


def hold_contest(
    target: Target,
    incumbent: Version,
    unit: Unit,
    spec: Spec,
    baseline: Baseline,
    attempts: Sequence[Attempt] = (),
    deadline: float | None = None,
    spent_today: Usage = NOTHING,
    guidance: Guidance = UNGUIDED,
    alone: str | None = None,
    scope: str | None = None,
    passed: Sequence[Candidate] = (),
    workshop: Workshop | None = None,
) -> Contest:
    """Earlier `attempts` are not offered again. `deadline` is on `time.monotonic`.

    `alone` names the one agent to ask, and `scope` the one scope. `passed` are unions of parts
    that went through the gates on this incumbent, and need not again. Several contests may share
    a `workshop`.
    """
    contest = Contest(unit=unit, fingerprint=fingerprint(target, incumbent, unit))
    document = Document(target.clone.read(incumbent, unit.path) or b"")
    try:
        qualnames = open_functions(unit, document.text)
    except source.Unreadable as error:
        log.warning("Skipping %s, which %s", unit.path, newer_syntax(document.data) or error)
        return contest
    covering = covering_tests(unit.path, qualnames, baseline, target.settings.forge.untested)
    if not covering:  # nothing could pass, so no agent is paid to try
        reason = failure(unit, "forge", Refusal.UNTESTED, "no passing test enters it")
        return contest.but(refused=(reason,) if qualnames else ())
    brief = Brief(unit, document, spec, covering, tuple(attempts), guidance.recall)
    budget, skills = budget_of(target, spent_today), skills_of(target.settings)
    end = math.inf if deadline is None else deadline
    with closing(Workshop(target, incumbent, baseline, brief.tests)) as own:
        workshop = workshop or own
        checks = Checks(workshop.copy, incumbent, baseline, unit)
        critic = checks.critic(unit.path)

        def begin(participant: Participant) -> Turn:
            agent, withheld = participant.agent, participant.withheld
            until = min(end, time.monotonic() + agent.timeout)
            return Turn(
                agent, target, incumbent, critic, skills, withheld, budget=budget, deadline=until
            )

        if unit.qualname:
            turns = Turns(Gate(brief, checks, workshop), begin, end)
        else:
            turns = Turns(PartsGate(brief, checks, passed={c.id: c for c in passed}), begin, end)
        contest = _with_offers(contest, turns, guidance, alone, scope)
    candidates = sorted(turns.gate.judged.values(), key=_rank)
    unchecked = any(candidate.refusal == Refusal.UNCHECKED for candidate in candidates)
    return contest.but(
        ranked=tuple(candidate for candidate in candidates if not candidate.refusal),
        refused=(*(candidate for candidate in candidates if candidate.refusal), *turns.failures),
        finished=not (turns.failures or unchecked),
        usage=turns.usage,
    )


def gate_parts(
    target: Target, incumbent: Version, unit: Unit, baseline: Baseline, parts: Sequence[Part]
) -> list[Candidate]:
    """Put parts through the gates again, as one. Those at fault are refused."""
    with target.copy(incumbent) as copy:
        return list(sifted(parts, Checks(copy, incumbent, baseline, unit), {}))


def _with_offers(
    contest: Contest, turns: Turns, guidance: Guidance, alone: str | None, scope: str | None
) -> Contest:
    """Under the active strategy, and under the one on trial if that is about such a unit."""
    settings, kind, trial = turns.gate.checks.target.settings, guidance.kind, guidance.trial
    agents = [
        agent
        for agent in agents_of(settings)
        if alone in (None, agent.name) and scope in (None, agent.scope)
        if in_lane(agent.lane, contest.unit.path)
        if turns.gate.brief.tests or not agent.reads_a_brief  # only a proof could pass it
        if agent.kind != "debt" or not contest.unit.qualname
    ]

    def under(strategy: Strategy) -> tuple[Offer, ...]:
        changes = strategy.changes_for(kind).values()
        return turns.offers_from(participants_of(agents, changes, briefs_of(settings)))

    return contest.but(
        offers=under(guidance.strategy),
        trial_offers=under(trial) if trial and trial.version in trial.changes_for(kind) else None,
        shaped_by=tuple(guidance.strategy.changes_for(kind)),
    )


def fingerprint(target: Target, incumbent: Version, unit: Unit) -> str:
    """Changes with the unit's code, the agents' settings, the skills and the Forge's own code."""
    document = Document(target.clone.read(incumbent, unit.path) or b"")
    try:
        code = ascii((Brief(unit, document).code, open_functions(unit, document.text)))
    except (source.Unreadable, KeyError):
        code = repr(document.data)
    forge = target.settings.forge
    agents = [agent.model_dump_json() for agent in agents_of(target.settings)]
    skills = [skill.digest for skill in skills_of(target.settings).sound]
    gates = forge.min_gain, forge.linters, forge.untested
    parts = (str(unit), code, agents, skills, gates, code_digest("forge"))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _rank(candidate: Candidate) -> tuple[int, int, str]:
    return (*metrics.ordering(candidate.gain, candidate.diff), candidate.id)
