"""Whether the statements of a module may stand in another order."""

from crucible.change.actions import acts_on_import, acts_outside
from crucible.change.code import Code
from crucible.change.obligations import Change
from crucible.change.toplevel import may_act
from crucible.checks.results import Result, ResultBuilder
from ouroboros.records.reasons import Reason
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.reflection import listers

REORDERED = "Its statements are in another order"


def other_order(change: Change, answer: ResultBuilder) -> Result | None:
    path, codes = answer.obligation.path, (change.old, change.new)
    old, new = ([*filter(_has_its_turn, code.outline(path).order)] for code in codes)
    imports = _displaced(
        *([k.split()[1] for k in own if k.startswith("import ")] for own in (old, new))
    )
    is_reordered = _sequence(old, new) != _sequence(new, old) and _order_matters(change, path)
    if is_reordered or sum(_acts_outside(change.new, each) for each in imports) > 1:
        return answer.not_run(Reason.ACTS_AT_IMPORT, what=REORDERED)
    for qualname in _displaced(*([*code.functions(path)] for code in codes)):
        for hazard in listers(change.new, Symbol(path, qualname)):
            if hazard.is_plain:
                return answer.not_run(Reason.NOTICED, what=hazard.what)
    return None


def _has_its_turn(key: str) -> bool:
    """The standard library may be imported at any point."""
    return not key.startswith("import ") or may_act(key.split()[1])


def _order_matters(change: Change, path: str) -> bool:
    """It does not if the module only defines names, each once: their values are compared."""
    for code in (change.old, change.new):
        is_rebound = any(len(each) > 1 for each in code.outline(path).bindings.values())
        has_twins = any("#" in name for name in code.functions(path))
        if is_rebound or has_twins or acts_on_import(code, code.module_name(path)):
            return True
    return False


def _sequence(order: list[str], other: list[str]) -> list[object]:
    """Of what both versions have. Imports that stand together may be sorted in any way."""
    groups: list[set[str]] = [set()]
    for key in (key for key in order if key in other):
        if key.startswith("import "):
            groups[-1].add(key)
        else:
            groups += [{key}, set()]
    return [*groups]


def _displaced(old: list[str], new: list[str]) -> list[str]:
    """Those that both have, and that come after others now."""
    shared = {*old} & {*new}
    before, after = ([key for key in own if key in shared] for own in (old, new))
    if before == after:
        return []
    return [key for key in before if {*before[: before.index(key)]} != {*after[: after.index(key)]}]


def _acts_outside(code: Code, origin: str) -> bool:
    """Whether this import runs a statement of the project's whose effect is in no value."""
    path = code.paths.get(origin) or code.paths.get(origin.rpartition(".")[0], "")
    return any(acts_outside(code, path, each) for each in code.outline(path).actions)
