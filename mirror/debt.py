"""The debt that lies between functions: what repeats, what is unused, and what is crowded."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain

from mirror.facts import Facts
from mirror.snapshot import Snapshot
from ouroboros.records import Unit
from ouroboros.records.spec import Debt, DebtKind, Span
from ouroboros.syntax.program import Program, Symbol
from ouroboros.syntax.repeats import repeats
from ouroboros.syntax.unused import is_unused
from ouroboros.target.layout import is_test

MOST_NAMED = 3  # of a job's definitions


def find_debt(facts: Mapping[str, Facts], snapshot: Snapshot) -> list[Debt]:
    """What would save most comes first."""
    mentions = Counter(chain.from_iterable(each["mentions"] for each in facts.values()))
    open_ = {path: each for path, each in facts.items() if path not in snapshot.read_only}
    found = [
        *_repeated(open_),
        *_unused(open_, mentions, snapshot),
        *_parameters(open_, mentions),
        *_crowded(open_),
    ]
    return sorted(found, key=lambda debt: -debt.saving)


def _span(path: str, qualname: str, first: int, last: int) -> Span:
    return Span(unit=Unit(path=path, qualname=qualname), lines=(first, last))


def _repeated(facts: Mapping[str, Facts]) -> Iterator[Debt]:
    for repeat in repeats({path: each["blocks"] for path, each in facts.items()}):
        kind = DebtKind.REPEAT if repeat.is_exact else DebtKind.NEAR_REPEAT
        places = tuple(_span(*passage) for passage in repeat.passages)
        yield Debt(kind=kind, places=places, saving=repeat.saving)


def _unused(
    facts: Mapping[str, Facts], mentions: Counter[str], snapshot: Snapshot
) -> Iterator[Debt]:
    """The sources are asked first, as that is cheap, and then every other file."""
    spelt_once = {
        Symbol(path, qualname): lines
        for path, each in facts.items()
        for qualname, lines in each["private"].items()
        if mentions[qualname.rpartition(".")[2]] == 1
    }
    names = {file.path: file.name for file in snapshot.files}
    program = Program({file.path: file.code for file in snapshot.files}, names.__getitem__)
    unused = [symbol for symbol in spelt_once if is_unused(program, symbol)]
    spelling = snapshot.files_with({symbol.name for symbol in unused}) if unused else {}
    for symbol in unused:
        first, last = spelt_once[symbol]
        others = spelling.get(symbol.name, set()) - names.keys()
        if all(map(is_test, others)):
            kind = DebtKind.ONLY_TESTED if others else DebtKind.UNUSED
            places = (_span(*symbol, first, last),)
            detail = ", ".join(sorted(others)[:MOST_NAMED])
            yield Debt(kind=kind, places=places, saving=last - first + 1, detail=detail)


def _parameters(facts: Mapping[str, Facts], mentions: Counter[str]) -> Iterator[Debt]:
    for path, each in facts.items():
        for qualname, parameter in each["unused_parameters"]:
            name = qualname.rpartition(".")[2]
            if mentions[name] == each["mentions"].count(name):  # no other file has a say
                places = (_span(path, qualname, *each["functions"][qualname]["lines"]),)
                yield Debt(kind=DebtKind.UNUSED_PARAMETER, places=places, detail=parameter)


def _crowded(facts: Mapping[str, Facts]) -> Iterator[Debt]:
    for path, each in facts.items():
        if len(each["jobs"]) > 1:
            detail = "; ".join(", ".join(job[:MOST_NAMED]) for job in each["jobs"])
            yield Debt(kind=DebtKind.SEVERAL_JOBS, places=(_span(path, "", 0, 0),), detail=detail)
