"""Linking the facts of single files into the target's spec."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from mirror.architecture import Imports, architecture
from mirror.debt import find_debt
from mirror.facts import Facts
from mirror.gaps import find_gaps
from mirror.hotspots import rank
from mirror.interface import Interface
from mirror.search import with_related
from mirror.snapshot import Snapshot, of_version
from ouroboros.records import Baseline, Version
from ouroboros.records.spec import Architecture, ModuleSpec, SharedState, Spec
from ouroboros.syntax.effects.flow import Node, trace
from ouroboros.syntax.effects.link import Key
from ouroboros.syntax.effects.names import Names
from ouroboros.target import Target


def survey(target: Target, version: Version, baseline: Baseline | None) -> Spec:
    """The spec of one version, with what the suite showed if it was run."""
    snapshot = of_version(target.clone, version, layout=target.layout)
    return with_related(describe(snapshot, baseline, target.settings.forge.untested), snapshot)


def describe(snapshot: Snapshot, baseline: Baseline | None = None, untested: bool = False) -> Spec:
    readings = snapshot.cache.readings(snapshot.files)
    facts = {path: each for path, each in readings.items() if not isinstance(each, str)}
    skipped = {path: each for path, each in readings.items() if isinstance(each, str)}
    linked = _Linked(facts, snapshot, baseline or Baseline(passing=()))
    modules = [ModuleSpec.model_validate(linked.module(path)) for path in facts]
    state, tested = linked.state(), baseline is not None
    debt = find_debt(facts, snapshot)
    return Spec(
        suite_was_run=tested,
        modules=tuple(modules),
        architecture=Architecture(**architecture({each.name: each.imports for each in modules})),
        state=tuple(state),
        gaps=tuple(find_gaps(modules, state, facts, linked.names, debt, tested)),
        hotspots=tuple(rank(modules, snapshot.churn, snapshot.read_only, tested, untested)),
        debt=tuple(debt),
        skipped=dict(sorted((skipped | snapshot.unreadable).items())),
    )


class _Linked:
    """Gives records as plain data: pydantic builds a whole module far faster than its pieces."""

    def __init__(self, facts: Mapping[str, Facts], snapshot: Snapshot, baseline: Baseline) -> None:
        self.facts, self.baseline = facts, baseline
        self.names = Names(each["outline"] for each in facts.values())
        self.nodes = trace(snapshot.cache.links(facts, self.names))
        paths = {each["outline"]["name"]: path for path, each in facts.items()}
        self.units = {
            key: f"{paths[key[0]]}::{key[1]}" if key[1] else paths[key[0]] for key in self.nodes
        }
        packages = {name for name, path in paths.items() if path.endswith("/__init__.py")}
        self.interface = Interface(self.names, packages)
        self.imports = Imports(snapshot.modules, paths)

    def module(self, path: str) -> dict[str, Any]:
        facts = self.facts[path]
        name = facts["outline"]["name"]
        return {
            "path": path,
            "name": name,
            "size": facts["size"],
            **facts["documentation"],
            "functions": [
                known | self._function(path, (name, qualname))
                for qualname, known in facts["functions"].items()
            ],
            "classes": [
                known | {"public": self.interface.is_public(name, qualname)}
                for qualname, known in facts["classes"].items()
            ],
            "constants": self.interface.constants(name),
            "exports": self.interface.exports[name],
            "effects": self._effects(self.nodes[name, ""]),
            **self.imports.of(name, facts["imports"]),
        }

    def state(self) -> list[SharedState]:
        users = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
        for key, node in self.nodes.items():
            for name in node.reads:
                users[name][0].append(self.units[key])
            for name in node.writes:
                users[name][1].append(self.units[key])
        return [
            SharedState(name=name, readers=tuple(readers), writers=tuple(writers))
            for name, (readers, writers) in sorted(users.items())
        ]

    def _function(self, path: str, key: Key) -> dict[str, Any]:
        node, unit = self.nodes[key], self.units[key]
        found = {
            "unit": {"path": path, "qualname": key[1]},
            "public": self.interface.is_public(*key),
        }
        lists = {
            "tests": self.baseline.covering.get(unit),
            "argument_types": self.baseline.argument_types.get(unit),
            "calls": [self.units[each] for each in node.link["calls"]],
            "callers": [self.units[each] for each in node.callers],
            "unknown_calls": node.link["unknown"],
            "reads": node.reads,
            "writes": node.writes,
            "effects": node.effects and self._effects(node),
        }
        return found | {field: value for field, value in lists.items() if value}

    def _effects(self, node: Node) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "cause": cause, "through": through and self.units[through]}
            for kind, (cause, through) in sorted(node.effects.items())
        ]
