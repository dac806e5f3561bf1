"""One contest: the agents work side by side on a unit, and what passes the gate is ranked."""

import functools
import hashlib
import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from forge.agents.agent import AgentFailed, Turn
from forge.agents.roster import AGENTS, agents_of, repairs_of
from forge.brief import Brief, covering_tests, open_functions
from forge.document import Document
from forge.gate import Gate, identify
from forge.models.purse import OverCeiling, purse_of
from forge.taste.critic import Critic
from forge.taste.style import read_style
from ouroboros import metrics, source
from ouroboros.contest import Attempt, Candidate, Contest, Refusal, Usage
from ouroboros.errors import CannotRun
from ouroboros.records import Baseline, Size, Unit, Version
from ouroboros.redact import redact
from ouroboros.spec import Spec
from ouroboros.target import Target

log = logging.getLogger(__name__)

NOTHING = Usage()


def hold_contest(
    target: Target,
    incumbent: Version,
    unit: Unit,
    spec: Spec,
    baseline: Baseline,
    attempts: Sequence[Attempt] = (),
    deadline: float | None = None,
    spent_today: Usage = NOTHING,
) -> Contest:
    """`attempts` fell earlier, and are not offered again. `deadline` is on `time.monotonic`."""
    agents = agents_of(target.settings)
    contest = Contest(unit=unit, fingerprint=fingerprint(target, incumbent, unit))
    document = Document(target.clone.read(incumbent, unit.path) or b"")
    try:
        qualnames = open_functions(unit, document.text)
    except source.Unreadable as error:
        log.warning("Skipping %s, which %s", unit.path, error)
        return contest
    covering = covering_tests(unit.path, qualnames, baseline)
    if not covering:  # nothing could pass, so no agent is paid to try
        reason = _failure(unit, "forge", Refusal.UNTESTED, "no passing test enters it")
        return contest.but(refused=(reason,) if qualnames else ())
    brief = Brief(unit, document, spec, covering, tuple(attempts))
    purse = purse_of(target, spent_today)
    with target.copy(incumbent) as copy, ThreadPoolExecutor(len(agents)) as pool:
        critic = Critic(copy, unit.path, document, read_style(copy.tree, unit.path, document.text))
        gate = Gate(target, incumbent, baseline, brief, critic)
        now, end = time.monotonic(), math.inf if deadline is None else deadline
        turns = [
            Turn(agent, target, incumbent, critic, purse, min(end, now + agent.timeout))
            for agent in agents
        ]
        failures = [lost for lost in pool.map(functools.partial(_play, gate), turns) if lost]
    candidates = sorted(gate.judged.values(), key=_rank)
    unchecked = any(candidate.refusal == Refusal.UNCHECKED for candidate in candidates)
    return contest.but(
        ranked=tuple(candidate for candidate in candidates if not candidate.refusal),
        refused=(*(candidate for candidate in candidates if candidate.refusal), *failures),
        finished=not (failures or unchecked),
        usage={turn.settings.name: sum(turn.spent, NOTHING) for turn in turns},
    )


def fingerprint(target: Target, incumbent: Version, unit: Unit) -> str:
    """Changes with the unit's code, the agents' settings, and the Forge's own code."""
    document = Document(target.clone.read(incumbent, unit.path) or b"")
    try:
        code = ascii((Brief(unit, document).code, open_functions(unit, document.text)))
    except (source.Unreadable, KeyError):
        code = repr(document.data)
    forge = target.settings.forge
    agents = [agent.model_dump_json() for agent in agents_of(target.settings)]
    parts = (str(unit), code, agents, forge.min_gain, forge.linters, _own_code())
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _play(gate: Gate, turn: Turn) -> Candidate | None:
    """One agent's turn, with its repairs. Returns the failure that ended it, if one did."""
    brief, agent = gate.brief, turn.settings
    try:
        for _ in range(1 + repairs_of(agent)):
            candidate = _ask(gate, brief, turn)
            if candidate is None or candidate.refusal in (None, Refusal.UNCHECKED):
                break
            if any(attempt.candidate.id == candidate.id for attempt in brief.attempts):
                break
            fell = Attempt(candidate=candidate, reason=f"{candidate.refusal}: {candidate.detail}")
            brief = replace(brief, attempts=(*brief.attempts, fell))
    except OverCeiling as error:
        return _failure(brief.unit, agent.name, Refusal.OVER_CEILING, str(error))
    except AgentFailed as error:
        return _failure(brief.unit, agent.name, Refusal.AGENT_FAILED, str(error))
    except (CannotRun, OSError):
        raise  # such as a full disk, which is no fault of this agent's
    except Exception as error:
        log.debug("The agent %s crashed", agent.name, exc_info=True)
        return _failure(brief.unit, agent.name, Refusal.AGENT_FAILED, f"it crashed: {error!r}")
    return None


def _ask(gate: Gate, brief: Brief, turn: Turn) -> Candidate | None:
    turn.seconds_left()
    started = time.monotonic()
    try:
        proposal = AGENTS[turn.settings.kind](brief, turn)
    finally:
        turn.spent.append(Usage(seconds=time.monotonic() - started))
    return gate.judge(turn.settings, proposal) if proposal else None


def _failure(unit: Unit, agent: str, refusal: Refusal, detail: str) -> Candidate:
    return Candidate(
        id=identify(unit, f"+{agent} {refusal}"),
        unit=unit,
        agent=agent,
        hypothesis="No proposal",
        edits={},
        diff="",
        gain=Size(),
        refusal=refusal,
        detail=redact(detail, 1500),
    )


def _rank(candidate: Candidate) -> tuple[int, int, str]:
    return (*metrics.ordering(candidate.gain, candidate.diff), candidate.id)


@functools.cache
def _own_code() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
