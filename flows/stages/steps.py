"""The work inside the tasks: call a stage, and write its answer in the ledger."""

import difflib
import logging
from collections import Counter

import mirror
from flows.stages.state import Cycle, Incumbent
from forge.agents.roster import agents_of, has_work
from forge.taste.linters import check_linters
from handoff import version_of
from ouroboros import wording
from ouroboros.campaign.lanes import Bounds
from ouroboros.errors import CannotRun
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import Surveyed
from ouroboros.records import Baseline, Size, Unit, Version
from ouroboros.records.release import Release
from ouroboros.records.spec import Spec
from ouroboros.syntax import source
from ouroboros.syntax.versions import newer_syntax
from ouroboros.target import Target
from ouroboros.target.layout import is_under

log = logging.getLogger(__name__)


def survey(cycle: Cycle) -> Incumbent:
    release = cycle.handoff.release
    assert release is not None, "waking makes one"
    version = version_of(cycle.target.clone, release)
    check_linters(cycle.target, version)
    baseline = baseline_of(cycle.target, cycle.ledger, version)
    spec = write_spec(cycle, release, baseline)
    for path, why in spec.skipped.items():
        log.warning("Skipping %s: %s", path, why)
    bounds, found = Bounds.of(cycle.target.settings), _chosen(cycle.only, spec)
    units = tuple(unit for unit in found if not bounds.outside(unit.path))
    if outside := len(found) - len(units):
        some = wording.count(outside, "hotspot")
        cycle.ideas.append(f"Widen `lane` in settings, which leaves out {some}.")
    modules, hotspots = (
        wording.count(len(spec.modules), "module"),
        wording.count(len(units), "hotspot"),
    )
    log.info("Mirror: %s, %s, %s", modules, hotspots, wording.count(len(baseline.passing), "test"))
    return Incumbent(release, version, baseline, spec, _by_scope(cycle, spec, units))


def write_spec(cycle: Cycle, release: Release, baseline: Baseline) -> Spec:
    target = cycle.target
    version = version_of(target.clone, release)
    spec = mirror.survey(target, version, baseline)
    mirror.write_spec(spec, target.home / "spec")
    absent = {*target.sources(version)} - {module.path for module in spec.modules}
    cycle.ledger.append(
        Surveyed(
            commit=release.commit,
            version=version.key,
            size=sum((module.size for module in spec.modules), Size()),
            modules=len(spec.modules),
            missing={path: spec.skipped.get(path, "is not in it") for path in sorted(absent)},
            hotspots=len(spec.hotspots),
        )
    )
    return spec


def require_unit(target: Target, version: Version, only: Unit) -> None:
    """Refuse an `--only` that names nothing."""
    sources = target.sources(version)
    if only.qualname and only.path in sources:
        content = target.clone.read(version, only.path) or b""
        try:
            known = [*source.functions(source.parse(content))]
        except source.Unreadable as error:
            fix = "Or name another." if newer_syntax(content) else "Repair it, or name another."
            raise CannotRun(f"{only.path} {newer_syntax(content) or error}.", fix) from error
        if not any(f"{name}.".startswith(f"{only.qualname}.") for name in known):
            raise _unknown(f"{only.path} has no function `{only.qualname}`.", only.qualname, known)
    elif only.qualname or not any(is_under(path, only.path) for path in sources):
        raise _unknown(f"`{only.path}` is not among the committed sources.", only.path, sources)
    bounds = Bounds.of(target.settings)
    if all(outside := [bounds.outside(path) for path in sources if is_under(path, only.path)]):
        raise CannotRun(f"{outside[0]}.", "Name another path, or change `lane` in settings.")


def _unknown(cause: str, name: str, known: list[str]) -> CannotRun:
    nearest = difflib.get_close_matches(name, known, n=1)
    usage = "Give --only PATH[::QUALNAME], with the path from the repository's root."
    return CannotRun(cause, f"Did you mean `{nearest[0]}`?" if nearest else usage)


def _by_scope(cycle: Cycle, spec: Spec, hotspots: tuple[Unit, ...]) -> tuple[Unit, ...]:
    """The files that have debt or a hotspot, for agents that rewrite modules, then the hotspots."""
    only, agents = cycle.only, agents_of(cycle.target.settings)
    if only and only.qualname:
        return hotspots
    bounds, savings = Bounds.of(cycle.target.settings), Counter[str]()
    for debt in spec.debt:
        if (not only or is_under(debt.paths[0], only.path)) and not bounds.outside(debt.paths[0]):
            savings[debt.paths[0]] += debt.saving
    named = [module.path for module in spec.modules if only and module.path == only.path]
    indebted = (path for path, _ in savings.most_common())
    paths = dict.fromkeys((*named, *indebted, *(unit.path for unit in hotspots)))
    units = (*(Unit(path=path) for path in paths), *hotspots)
    return tuple(unit for unit in units if any(has_work(agent, unit, spec) for agent in agents))


def _chosen(only: Unit | None, spec: Spec) -> tuple[Unit, ...]:
    hotspots = [hotspot.unit for hotspot in spec.hotspots]
    if only is None:
        return tuple(hotspots)
    if spec.function(only):
        return (only,)
    within = f"{only.qualname}." if only.qualname else ""  # a class, or all
    inside = (unit for unit in hotspots if is_under(unit.path, only.path))
    return tuple(unit for unit in inside if unit.qualname.startswith(within))
