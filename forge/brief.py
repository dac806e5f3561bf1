"""What an agent is told: typed state, never a transcript."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from forge.document import Document, Excerpt, functions_in
from forge.taste.protected import kept_lines
from ouroboros.records import Baseline, Unit
from ouroboros.records.contest import Attempt
from ouroboros.records.learning import Recall
from ouroboros.records.spec import Debt, Spec


@dataclass(frozen=True)
class Brief:
    unit: Unit
    document: Document
    """The file that holds the unit."""
    spec: Spec = field(default_factory=Spec)
    covering: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The tests of each function of the unit that may be rewritten, by qualname."""
    attempts: Sequence[Attempt] = ()
    recall: Recall = field(default_factory=Recall)

    @property
    def code(self) -> str:
        text = self.document.text
        return Excerpt.of(text, self.unit.qualname).body if self.unit.qualname else text

    @property
    def debt(self) -> list[Debt]:
        """What Mirror found in the unit, or between it and other code."""
        path, qualname = self.unit.path, self.unit.qualname
        places = ((each, place.unit) for each in self.spec.debt for place in each.places)
        return [
            *dict.fromkeys(d for d, u in places if u.path == path and qualname in ("", u.qualname))
        ]

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(test for tests in self.covering.values() for test in tests))


def open_functions(unit: Unit, text: str) -> list[str]:
    """The unit's functions that are neither generated nor marked to be kept."""
    kept = kept_lines(text)
    return [
        qualname
        for qualname, function in functions_in(text).items()
        if unit.qualname in ("", qualname) and not any(function.first_line in span for span in kept)
    ]


def covering_tests(
    path: str, qualnames: Sequence[str], baseline: Baseline, untested: bool = False
) -> dict[str, tuple[str, ...]]:
    """With `untested`, a function that no test enters is kept too."""
    found = {name: baseline.covering.get(str(Unit(path=path, qualname=name))) for name in qualnames}
    return {name: tests or () for name, tests in found.items() if tests or untested}
