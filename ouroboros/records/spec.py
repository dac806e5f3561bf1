"""Mirror's spec, as the record that the other stages are given. docs/mirror.md explains it."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Literal

from ouroboros.records import Record, Size, Unit
from ouroboros.syntax.effects import Kind

Basis = Literal["read", "observed"]
"""Read from the source, or observed while the suite ran."""

# Each of a function's facts has one basis, so it is said once and not beside every value.
BASIS: Mapping[str, Basis] = {
    **dict.fromkeys(("signature", "docstring", "summary", "decorators", "public", "size"), "read"),
    **dict.fromkeys(("cyclomatic", "calls", "callers", "unknown_calls", "reads"), "read"),
    **dict.fromkeys(("writes", "effects", "raises", "invariants", "asynchronous"), "read"),
    **dict.fromkeys(("tests", "argument_types"), "observed"),
}


class Effect(Record):
    kind: Kind
    cause: str
    """The nearest one: a call such as `time.time`, a shared variable, or parameters."""
    through: str | None = None
    """The callee that leads to it, as `str(unit)`. None if the effect is direct."""

    def __str__(self) -> str:
        return f"{self.kind} ({self.cause}{f', through {self.through}' if self.through else ''})"


class FunctionSpec(Record):
    unit: Unit
    signature: str
    """All that stands between its name and the colon."""
    public: bool
    size: Size
    tests: tuple[str, ...] = ()
    """The tests that cover it. Empty too if the suite was not run."""
    argument_types: Mapping[str, tuple[str, ...]] | None = None
    """The types that the suite gave it, by parameter."""
    lines: tuple[int, int] = (0, 0)
    asynchronous: bool = False
    decorators: tuple[str, ...] = ()
    docstring: str = ""
    summary: str = ""
    cyclomatic: int = 1
    calls: tuple[str, ...] = ()
    """The target's functions that it calls or hands on, as `str(unit)`."""
    callers: tuple[str, ...] = ()
    unknown_calls: tuple[str, ...] = ()
    """Calls that the source does not resolve. They may have any effect."""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """Shared state, by dotted name."""
    effects: tuple[Effect, ...] = ()
    raises: tuple[str, ...] = ()
    invariants: tuple[str, ...] = ()


class ClassSpec(Record):
    qualname: str
    public: bool
    line: int = 0
    bases: tuple[str, ...] = ()
    docstring: str = ""
    summary: str = ""
    attributes: tuple[str, ...] = ()
    """The public ones that its body declares, with their annotations."""


class ModuleSpec(Record):
    path: str
    name: str
    size: Size
    functions: tuple[FunctionSpec, ...] = ()
    classes: tuple[ClassSpec, ...] = ()
    docstring: str = ""
    summary: str = ""
    constants: tuple[str, ...] = ()
    """Its public variables."""
    exports: Mapping[str, str] = {}
    """The names that it offers from other modules, each with the dotted name of its origin."""
    imports: Mapping[str, Literal["import", "call", "typing"]] = {}
    """The target's modules that it imports, each with when: at import, in a call, or never."""
    outside_imports: tuple[str, ...] = ()
    unknown_imports: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()
    """Those of importing it."""

    @property
    def package(self) -> str:
        return self.name if self.path.endswith("/__init__.py") else self.name.rpartition(".")[0]


class Architecture(Record):
    parts: Mapping[str, Mapping[str, int]] = {}
    """The target's main parts, each with how many imports it makes of each other part."""
    layers: tuple[tuple[str, ...], ...] = ()
    """The parts from the top down. Those that import each other share a layer."""
    cycles: tuple[tuple[str, ...], ...] = ()
    """Groups of modules that import each other at import time."""


class SharedState(Record):
    name: str
    readers: tuple[str, ...]
    writers: tuple[str, ...]


class GapKind(StrEnum):
    UNDOCUMENTED = "undocumented"
    UNTESTED = "untested"
    HIDDEN_COUPLING = "hidden coupling"
    OVERSIZED_CLASS = "oversized class"
    UNUSED_PRIVATE = "unused private code"


class Gap(Record):
    kind: GapKind
    path: str
    name: str
    detail: str = ""
    basis: Basis = "read"


class DebtKind(StrEnum):
    REPEAT = "repeated"
    NEAR_REPEAT = "nearly repeated"
    UNUSED = "unused"
    ONLY_TESTED = "named only by tests"
    UNUSED_PARAMETER = "unused parameter"
    SEVERAL_JOBS = "several jobs"


class Span(Record):
    unit: Unit
    lines: tuple[int, int]
    """The first and the last. Both 0 for a whole file."""


class Debt(Record):
    """Something to simplify that no one function shows."""

    kind: DebtKind
    places: tuple[Span, ...]
    saving: int = 0
    """An estimate, in lines."""
    detail: str = ""

    @property
    def paths(self) -> list[str]:
        return [*dict.fromkeys(place.unit.path for place in self.places)]


class Hotspot(Record):
    unit: Unit
    score: float
    complexity: float = 0
    churn: int = 0
    """Recent commits to its file."""
    blast_radius: int = 0
    """The functions within two calls of it."""
    verifiability: float = 1
    related: tuple[Unit, ...] = ()
    """Code that is worth reading beside it, best first. Only in a cycle, for the top hotspots."""


class Spec(Record):
    format: Literal["ouroboros-spec"] = "ouroboros-spec"
    schema_version: Literal[1] = 1
    suite_was_run: bool = False
    basis: Mapping[str, Basis] = BASIS
    modules: tuple[ModuleSpec, ...] = ()
    architecture: Architecture = Architecture()
    state: tuple[SharedState, ...] = ()
    gaps: tuple[Gap, ...] = ()
    hotspots: tuple[Hotspot, ...] = ()
    """Best first. The Forge takes its work from these."""
    debt: tuple[Debt, ...] = ()
    """Largest first. It is the work of the agents that rewrite modules."""
    skipped: Mapping[str, str] = {}
    """Source files that could not be read, each with the reason."""

    def functions(self) -> Iterator[FunctionSpec]:
        return (function for module in self.modules for function in module.functions)

    def function(self, unit: Unit) -> FunctionSpec | None:
        modules = (module for module in self.modules if module.path == unit.path)
        return next((f for module in modules for f in module.functions if f.unit == unit), None)
