"""Mirror's spec, as the record that the other stages are given."""

from collections.abc import Mapping

from ouroboros.records import Record, Size, Unit


class FunctionSpec(Record):
    unit: Unit
    signature: str
    public: bool
    size: Size
    tests: tuple[str, ...] = ()
    """The tests that cover it. Empty too if the suite was not run."""


class ModuleSpec(Record):
    path: str
    name: str
    size: Size
    functions: tuple[FunctionSpec, ...] = ()


class Hotspot(Record):
    unit: Unit
    score: float


class Spec(Record):
    modules: tuple[ModuleSpec, ...] = ()
    hotspots: tuple[Hotspot, ...] = ()
    """Best first. The Forge takes its work from these."""
    skipped: Mapping[str, str] = {}
    """Source files that could not be read, each with the reason."""
