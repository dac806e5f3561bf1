"""Keeps modules importable under the names that earlier releases gave them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "crucible.assertions": "crucible.report.assertions",
    "crucible.cases": "crucible.inputs.cases",
    "crucible.code": "crucible.change.code",
    "crucible.comparing": "crucible.values.comparison",
    "crucible.contract": "crucible.checks.contract",
    "crucible.emitting": "crucible.report.emitter",
    "crucible.examination": "crucible.evidence",
    "crucible.explaining": "crucible.report.counterexamples",
    "crucible.files": "crucible.change.files",
    "crucible.inplace": "crucible.replay.inplace",
    "crucible.marking": "crucible.change.marks",
    "crucible.mutants": "crucible.replay.mutants",
    "crucible.mutation": "crucible.replay.mutation",
    "crucible.nodes": "crucible.values.nodes",
    "crucible.outline": "crucible.change.outline",
    "crucible.pair": "crucible.replay.pair",
    "crucible.reach": "crucible.change.reach",
    "crucible.scripts": "crucible.inputs.scripts",
    "crucible.seeds": "crucible.inputs.seeds",
    "crucible.shadow": "crucible.replay.shadow",
    "crucible.showing": "crucible.values.display",
    "crucible.shrinking": "crucible.inputs.shrinker",
    "crucible.speed": "crucible.checks.speed",
    "crucible.statements": "crucible.change.statements",
    "crucible.subjects": "crucible.inputs.subjects",
    "crucible.suites": "crucible.checks.suites",
    "crucible.testing": "crucible.replay.tester",
    "crucible.toplevel": "crucible.change.toplevel",
    "crucible.trials": "crucible.replay.trials",
    "crucible.variation": "crucible.inputs.variation",
    "handoff.advance": "handoff.moves.advance",
    "handoff.aftercare": "handoff.moves.aftercare",
    "handoff.assembly": "handoff.history.assembly",
    "handoff.base": "handoff.history.base",
    "handoff.branch": "handoff.releases.branch",
    "handoff.by_hand": "handoff.moves.by_hand",
    "handoff.commits": "handoff.history.commits",
    "handoff.criteria": "handoff.day_gates.criteria",
    "handoff.drill": "handoff.moves.drill",
    "handoff.facts": "handoff.day_gates.facts",
    "handoff.forecast": "handoff.day_gates.forecast",
    "handoff.front": "handoff.releases.front",
    "handoff.gates": "handoff.day_gates.gates",
    "handoff.health": "handoff.releases.health",
    "handoff.import_time": "handoff.moves.import_time",
    "handoff.live": "handoff.releases.live",
    "handoff.measuring": "handoff.moves.measuring",
    "handoff.merge": "handoff.history.merge",
    "handoff.notes": "handoff.releases.notes",
    "handoff.opening": "handoff.service.opening",
    "handoff.outline": "handoff.history.outline",
    "handoff.patch": "handoff.history.patch",
    "handoff.people": "handoff.history.people",
    "handoff.promotion": "handoff.moves.promotion",
    "handoff.slots": "handoff.releases.slots",
    "handoff.state": "handoff.moves.state",
    "handoff.undo": "handoff.releases.undo",
    "handoff.waiting": "handoff.releases.waiting",
    "handoff.watching": "handoff.releases.watching",
    "flows.cluster": "flows.stages.cluster",
    "flows.contests": "flows.stages.contests",
    "flows.endings": "flows.engine.endings",
    "flows.learning": "flows.stages.learning",
    "flows.markdown": "flows.pages.markdown",
    "flows.notifying": "flows.engine.notifying",
    "flows.releases": "flows.stages.releases",
    "flows.runs": "flows.engine.runs",
    "flows.server": "flows.engine.server",
    "flows.server_process": "flows.engine.server_process",
    "flows.server_retries": "flows.engine.server_retries",
    "flows.standing": "flows.stages.standing",
    "flows.state": "flows.stages.state",
    "flows.steps": "flows.stages.steps",
    "flows.sweeping": "flows.stages.sweeping",
    "flows.worker": "flows.stages.worker",
}


def new_name(name: str) -> str | None:
    """Also of a module inside a package that moved."""
    package, _, module = name.rpartition(".")
    return MOVED.get(name) or (f"{MOVED[package]}.{module}" if package in MOVED else None)


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if new_name(name) else None

    def exec_module(self, module: ModuleType) -> None:
        # The import system hands out whatever stands in `sys.modules` afterwards.
        sys.modules[module.__name__] = import_module(new_name(module.__name__) or "")


# First, or a moved package's modules would be loaded a second time from its folder.
sys.meta_path.insert(0, _Alias())
