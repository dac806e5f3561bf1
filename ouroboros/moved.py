"""Keeps modules, classes and functions importable under the names of earlier releases."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

MOVED = {
    "cli.opening": "cli.repository",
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
    "crucible.judging": "crucible.pipeline",
    "crucible.marking": "crucible.change.marks",
    "crucible.mutants": "crucible.replay.mutmut_adapter",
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
    "flows.cluster": "flows.stages.cluster",
    "flows.contests": "flows.stages.contests",
    "flows.endings": "flows.engine.endings",
    "flows.learning": "flows.stages.learning",
    "flows.markdown": "flows.pages.markdown",
    "flows.notifying": "flows.engine.events",
    "flows.releases": "flows.stages.releases",
    "flows.runs": "flows.engine.runs",
    "flows.server": "flows.engine.server",
    "flows.server_process": "flows.engine.server_process",
    "flows.server_retries": "flows.engine.server_retries",
    "flows.serving.dispatching": "flows.serving.dispatcher",
    "flows.serving.performing": "flows.serving.job_process",
    "flows.serving.succession": "flows.serving.self_mode",
    "flows.standing": "flows.stages.progress",
    "flows.state": "flows.stages.state",
    "flows.steps": "flows.stages.steps",
    "flows.sweeping": "flows.stages.sweep_results",
    "flows.waking": "flows.state_check",
    "flows.worker": "flows.stages.worker",
    "forge.footing": "forge.statement_context",
    "forge.models.purse": "forge.models.budget",
    "forge.skills.finding": "forge.skills.discovery",
    "forge.skills.guarding": "forge.skills.guard",
    "forge.skills.loading": "forge.skills.loader",
    "forge.strategy.proposing": "forge.strategy.proposals",
    "forge.taste.keepsakes": "forge.taste.preservation",
    "handoff.advance": "handoff.moves.advance",
    "handoff.aftercare": "handoff.moves.post_switch",
    "handoff.assembly": "handoff.history.assembly",
    "handoff.base": "handoff.history.base",
    "handoff.branch": "handoff.releases.branch",
    "handoff.by_hand": "handoff.moves.manual",
    "handoff.commits": "handoff.history.commits",
    "handoff.criteria": "handoff.day_gates.criteria",
    "handoff.delivery.merging": "handoff.delivery.fast_forward",
    "handoff.drill": "handoff.moves.drill",
    "handoff.facts": "handoff.day_gates.facts",
    "handoff.forecast": "handoff.day_gates.forecast",
    "handoff.front": "handoff.releases.front",
    "handoff.gates": "handoff.day_gates.gates",
    "handoff.health": "handoff.releases.health",
    "handoff.import_time": "handoff.moves.import_time",
    "handoff.live": "handoff.releases.live",
    "handoff.measuring": "handoff.moves.measurements",
    "handoff.merge": "handoff.history.merge",
    "handoff.notes": "handoff.releases.notes",
    "handoff.opening": "handoff.service.factory",
    "handoff.outline": "handoff.history.outline",
    "handoff.patch": "handoff.history.patch",
    "handoff.people": "handoff.history.people",
    "handoff.promotion": "handoff.moves.promotion",
    "handoff.service.calling": "handoff.service.http_client",
    "handoff.service.comparing": "handoff.service.comparison",
    "handoff.service.fronts": "handoff.service.daemon_client",
    "handoff.service.rehearsal": "handoff.service.drill",
    "handoff.slots": "handoff.releases.slots",
    "handoff.state": "handoff.moves.state",
    "handoff.undo": "handoff.releases.undo",
    "handoff.waiting": "handoff.releases.sleep",
    "handoff.watching": "handoff.releases.pending_watch",
    "mirror.reading": "mirror.reader",
    "mirror.surveying": "mirror.linker",
    "ouroboros.campaign.tidying": "ouroboros.campaign.cleanup",
    "ouroboros.learning.comparing": "ouroboros.learning.comparison",
    "ouroboros.learning.telling": "ouroboros.learning.traces",
    "ouroboros.ledger.locking": "ouroboros.ledger.target_locks",
    "ouroboros.probe.forking": "ouroboros.probe.forks",
    "ouroboros.probe.freezing": "ouroboros.probe.clock",
    "ouroboros.probe.observing": "ouroboros.probe.observations",
    "ouroboros.probe.recording": "ouroboros.probe.recorder",
    "ouroboros.probe.replaying": "ouroboros.probe.replayer",
    "ouroboros.probe.swapping": "ouroboros.probe.functions",
    "ouroboros.settings.reading": "ouroboros.settings.loader",
    "ouroboros.target.parcel": "ouroboros.target.transfer",
}
# Classes and functions, under their module's present name. One that left it is "module:name".
RENAMED = {
    "crucible.evidence:CLOCKS": "crucible.replay.search:CLOCKS",
    "crucible.evidence:EXTENSIONS": "crucible.replay.search:EXTENSIONS",
    "crucible.evidence:INVENTED": "crucible.replay.search:INVENTED",
    "crucible.evidence:USUAL_SITES": "crucible.replay.search:USUAL_SITES",
    "crucible.checks.contract:Surface": "crucible.checks.surfaces:Surface",
    "crucible.report.assertions:narrowed": "crucible.values.parts:narrowed",
    "crucible.replay.shadow:MAX_ALIKE": "crucible.replay.corpus:MAX_ALIKE",
    "crucible.replay.shadow:MAX_PATHS": "crucible.replay.corpus:MAX_PATHS",
    "crucible.pipeline:TESTS_FOR_A_NEIGHBOUR": "crucible.replay.search:TESTS_FOR_A_NEIGHBOUR",
    "crucible.change.statements:error_types": "crucible.change.syntax:error_types",
    "ouroboros.probe.functions:ATOMS": "ouroboros.probe.marks:ATOMS",
    "ouroboros.probe.host:CALLS_TRACED_A_TEST": "ouroboros.probe.call_count:MOST_WATCHED",
    "ouroboros.probe.functions:MARKS": "ouroboros.probe.marks:MARKS",
    "ouroboros.probe.functions:MAX_OPERANDS": "ouroboros.probe.marks:MAX_OPERANDS",
    "ouroboros.probe.functions:Marks": "ouroboros.probe.marks:Marks",
    "ouroboros.probe.functions:Overrun": "ouroboros.probe.marks:Overrun",
    "cli.control:Choice": "IdleChoice",
    "crucible.change.marks:Site": "Mark",
    "crucible.inputs.subjects:Calling": "CallStyle",
    "crucible.inputs.variation.cases:Variation": "CaseVariation",
    "crucible.replay.mutation:Hunt": "MutantRunner",
    "flows.engine.runs:state_after": "flows.engine.endings:state_after",
    "flows.serving.generations:Trials": "Admission",
    "flows.serving.jobs:Result": "JobResult",
    "flows.serving.jobs:Served": "ServedTarget",
    "flows.serving.jobs:Why": "ReasonForm",
    "flows.stages.progress:Standing": "UnitProgress",
    "forge.agents.climb:Step": "RewriteStep",
    "forge.models.budget:Purse": "ModelBudget",
    "forge.models.budget:purse_of": "budget_of",
    "forge.models.wire:Request": "ApiRequest",
    "forge.statement_context:Footing": "StatementContext",
    "forge.statement_context:footings_of": "contexts_of",
    "forge.strategy.proposals:Evidence": "Support",
    "forge.syntax.expressions:Binds": "Precedence",
    "forge.syntax.extraction:Interface": "HelperSignature",
    "handoff.day_gates.facts:Facts": "GateFacts",
    "handoff.delivery.fast_forward:Merging": "FastForward",
    "handoff.delivery.hosting:Later": "Postponed",
    "handoff.history.outline:Definition": "DefinedName",
    "handoff.service.comparison:Spot": "Divergence",
    "handoff.service.messages:Answer": "Response",
    "handoff.service.shadow:Shadow": "TrafficShadow",
    "handoff.service.trial:Trial": "ServiceTrial",
    "mirror.changes:Change": "SpecChange",
    "ouroboros.effects.names:Thing": "Referent",
    "ouroboros.effects.outline:Outline": "ModuleOutline",
    "ouroboros.effects.scope:Scope": "BlockScope",
    "ouroboros.learning.comparison:Showing": "AgentResults",
    "ouroboros.learning.records:Change": "StrategyChange",
    "ouroboros.learning.records:Outcome": "ContestOutcome",
    "ouroboros.ledger.conduct:Check": "StateCheck",
    "ouroboros.ledger.database:open_database": "ouroboros.ledger.startup:open_database",
    "ouroboros.ledger.entries:Status": "CycleStatus",
    "ouroboros.ledger.handoffs:Claim": "NoteClaim",
    "ouroboros.ledger.handoffs:MARKUP": "ouroboros.wording:MARKUP",
    "ouroboros.ledger.learning:State": "VersionState",
    "ouroboros.ledger.ledger:open_ledger": "ouroboros.ledger.startup:open_ledger",
    "ouroboros.ledger.serving:Turn": "GenerationEvent",
    "ouroboros.target.sandbox:Shut": "SandboxClosed",
    "ouroboros.target.transfer:Parcel": "PackedTarget",
}


def new_name(name: str) -> str | None:
    """Also of a module inside a package that moved."""
    package, _, module = name.rpartition(".")
    return MOVED.get(name) or (f"{MOVED[package]}.{module}" if package in MOVED else None)


class _Forwarder(ModuleType):
    """A module that has lost a name, and still answers to it."""

    def __getattr__(self, name: str) -> object:
        if place := RENAMED.get(f"{self.__name__}:{name}"):
            return pkgutil.resolve_name(place) if ":" in place else getattr(self, place)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __reduce__(self) -> tuple[object, ...]:
        return import_module, (self.__name__,)  # as cloudpickle does with a plain module


class _ForwarderLoader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Forwarder(spec.name)


class _Alias(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.forwarding = {old.partition(":")[0] for old in RENAMED}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if new_name(name):
            return ModuleSpec(name, self)
        if name in self.forwarding and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ForwarderLoader(name, spec.origin)
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The import system hands out whatever stands in `sys.modules` afterwards.
        sys.modules[module.__name__] = import_module(new_name(module.__name__) or "")


# First, or a moved package's modules would be loaded a second time from its folder.
sys.meta_path.insert(0, _Alias())
