"""Which functions a rewrite changes, and which of those no test leads to."""

from forge.document import functions_in
from forge.parts.names import NameUses
from ouroboros.records import Baseline, Unit
from ouroboros.syntax import source
from ouroboros.syntax.trees import same


def changed_functions(before: str, after: str) -> set[str]:
    old, new = functions_in(before), functions_in(after)
    return {n for n in old if n not in new or not same(old[n].node, new[n].node)}


def untested(path: str, before: str, after: str, baseline: Baseline) -> list[str]:
    """A private helper needs no test of its own if a tested function calls it.

    The Crucible can then reach it by varying that function's calls, and says so if it does not.
    """
    functions = functions_in(before)
    reached = [
        name for name in functions if baseline.covering.get(str(Unit(path=path, qualname=name)))
    ]
    left = (changed_functions(before, after) & functions_in(after).keys()) - {*reached}
    private = {name: f.node.name for name, f in functions.items() if source.is_private(f.node.name)}
    for caller in reached if left else ():
        words = NameUses.of([functions[caller].node]).words
        called = (name for name, word in private.items() if words & {word, f".{word}"})
        reached += [name for name in called if name not in reached]
    return sorted(left - {*reached})
