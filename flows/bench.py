"""Each agent alone on the same units, with a verdict on its best candidate. Nothing goes live."""

import difflib
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import forge
import mirror
from crucible import judge_candidate
from flows.stages import steps
from forge.agents.roster import agents_of
from forge.models.meter import Meter
from ouroboros.campaign import control
from ouroboros.campaign.lanes import in_lane
from ouroboros.errors import CannotRun
from ouroboros.learning.comparison import AgentResults, compare, spent_today
from ouroboros.ledger import Ledger
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.learning import Benched
from ouroboros.records import Judgement, Record, Unit, Version
from ouroboros.records.contest import Contest
from ouroboros.records.spec import Spec
from ouroboros.settings import Settings
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import open_clone, open_target
from ouroboros.target.layout import is_under

log = logging.getLogger(__name__)


class Bench(Record):
    commit: str
    units: tuple[str, ...]
    agents: tuple[AgentResults, ...]


def bench(
    repo: Path,
    settings: Settings,
    ledger: Ledger,
    names: Collection[str],
    most: int,
    only: Unit | None,
    processes: Mapping[str, str],
) -> Bench:
    """On HEAD, one turn at a time, so that no agent slows another. `processes` is by agent."""
    agents = _named(agents_of(settings), names)
    _named(agents, processes)
    meters = {agent.name: Meter(processes.get(agent.name)) for agent in agents}
    clone = open_clone(repo)
    version = Version(base=clone.fetch("HEAD"))
    target = open_target(clone, version.base, settings)
    if only:
        steps.require_unit(target, version, only)
    baseline = baseline_of(target, ledger, version)
    spec = mirror.survey(target, version, baseline)
    units = _units(spec, only, [settings.lane, *(agent.lane for agent in agents)])[:most]
    contests, verdicts = list[Contest](), dict[str, Judgement]()
    for unit, name in ((unit, agent.name) for unit in units for agent in agents):
        if control.is_stopped(ledger):
            raise CannotRun(f"{repo} is stopped.", "`ouroboros resume` lets agents work again.")
        spent = spent_today(ledger)
        with meters[name].running():
            contest = forge.hold_contest(
                target, version, unit, spec, baseline, spent_today=spent, alone=name
            )
        ledger.append(Benched(agent=name, unit=unit, spent=contest.spent))
        for best in (each for each in contest.ranked[:1] if each.id not in verdicts):
            verdicts[best.id] = judge_candidate(target, version, best, baseline)
        contests.append(contest)
        log.info("%s on %s: %s", name, unit, _told(contest, verdicts))
    showings = (each.but(server=meters[each.agent].load) for each in compare(contests, verdicts))
    return Bench(commit=version.base, units=tuple(map(str, units)), agents=tuple(showings))


def _named(agents: Sequence[AgentSettings], names: Collection[str]) -> list[AgentSettings]:
    known = [agent.name for agent in agents]
    for name in sorted({*names} - {*known}):
        (nearest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
        raise CannotRun(f"No agent on the bench is called `{name}`.", f"Did you mean `{nearest}`?")
    return [agent for agent in agents if not names or agent.name in names]


def _units(spec: Spec, only: Unit | None, lanes: Sequence[Collection[str]]) -> list[Unit]:
    within = f"{only.qualname}." if only and only.qualname else ""
    units = [
        unit
        for unit in (hotspot.unit for hotspot in spec.hotspots)
        if only is None
        or (is_under(unit.path, only.path) and f"{unit.qualname}.".startswith(within))
        if all(in_lane(lane, unit.path) for lane in lanes)
    ]
    if not units:
        cause = "No hotspot that tests cover is in the lanes of all these agents."
        raise CannotRun(cause, "Name other agents with --agent, or other code with --only.")
    return units


def _told(contest: Contest, verdicts: Mapping[str, Judgement]) -> str:
    if contest.ranked:
        return verdicts[contest.ranked[0].id].verdict
    if not contest.refused:
        return "nothing to simplify"
    last = contest.refused[-1]
    return f"{last.refusal}: {' '.join(last.detail.split())[:200]}"
