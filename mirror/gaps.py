"""Where the code falls short of explaining, testing or containing itself."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mirror.facts import Facts
from ouroboros.records.spec import Debt, DebtKind, Gap, GapKind, ModuleSpec, SharedState
from ouroboros.syntax.effects.names import Names
from ouroboros.syntax.source import is_private

MOST_METHODS = 20  # a class with more probably has several jobs


def find_gaps(
    modules: Sequence[ModuleSpec],
    state: Sequence[SharedState],
    facts: Mapping[str, Facts],
    names: Names,
    debt: Sequence[Debt],
    suite_was_run: bool,
) -> list[Gap]:
    unused = defaultdict[str, list[str]](list)
    for unit in (each.places[0].unit for each in debt if each.kind == DebtKind.UNUSED):
        unused[unit.path].append(unit.qualname)
    gaps = list(_shared_state(modules, state))
    for module in modules:
        found = [
            *((GapKind.UNDOCUMENTED, name, "") for name in _undocumented(module, names)),
            *((GapKind.UNUSED_PRIVATE, name, "never used") for name in unused[module.path]),
            *((GapKind.OVERSIZED_CLASS, *pair) for pair in _oversized(module)),
            *((GapKind.HIDDEN_COUPLING, *pair) for pair in _private(module, facts[module.path])),
        ]
        gaps += [Gap(kind=k, path=module.path, name=name, detail=why) for k, name, why in found]
        if suite_was_run:
            untested: dict[str, Any] = {"kind": GapKind.UNTESTED, "basis": "observed"}
            gaps += [Gap(path=module.path, name=name, **untested) for name in _untested(module)]
    return gaps


def _undocumented(module: ModuleSpec, names: Names) -> Iterator[str]:
    yield from (each.qualname for each in module.classes if each.public and not each.docstring)
    told = {f.unit.qualname.partition("#")[0] for f in module.functions if f.docstring}
    for name in (f.unit.qualname for f in module.functions if f.public and not f.docstring):
        special = name.endswith("__") or "#" in name
        if not (special or name in told or _overrides(module, name, names)):
            yield name


def _overrides(module: ModuleSpec, qualname: str, names: Names) -> bool:
    """An override is explained where it was first defined."""
    owner, _, method = qualname.rpartition(".")
    return bool(owner) and any(
        base.sort == "class" and f"{base.name}.{method}" in names.modules[base.module]["names"]
        for base in names.lineage(module.name, owner)[1:]
    )


def _untested(module: ModuleSpec) -> Iterator[str]:
    for function in module.functions:
        bodiless = any(d.endswith(("overload", "abstractmethod")) for d in function.decorators)
        if function.public and not (function.tests or bodiless):
            yield function.unit.qualname


def _oversized(module: ModuleSpec) -> Iterator[tuple[str, str]]:
    qualnames = (f.unit.qualname for f in module.functions if "#" not in f.unit.qualname)
    for owner, count in Counter(name.rpartition(".")[0] for name in qualnames).items():
        if owner and count > MOST_METHODS:
            yield owner, f"more than {MOST_METHODS} methods"


def _private(module: ModuleSpec, facts: Facts) -> Iterator[tuple[str, str]]:
    for other, name in sorted({each[:2] for each in facts["imports"] if is_private(each[1])}):
        if other in module.imports and f"{other}.{name}" not in module.imports:
            yield f"{other}.{name}", "private to another module"


def _shared_state(modules: Sequence[ModuleSpec], state: Sequence[SharedState]) -> Iterator[Gap]:
    name_of = {module.path: module.name for module in modules}
    for each in state:
        writers = {unit.partition("::")[0] for unit in each.writers}
        users = writers | {unit.partition("::")[0] for unit in each.readers}
        first = sorted(name_of[path] for path in users)[:5]
        for path in sorted(writers) if len(users) > 1 else ():
            others = [name for name in first if name != name_of[path]]
            shown = ", ".join(others[:3]) + (" and others" if others[3:] else "")
            detail = f"changed here and used in {shown}"
            yield Gap(kind=GapKind.HIDDEN_COUPLING, path=path, name=each.name, detail=detail)
