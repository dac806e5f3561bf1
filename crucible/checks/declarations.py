"""The declarations check: what changed outside the bodies of functions is seen by some call."""

from collections.abc import Callable, Iterator

from crucible.change.code import Definition
from crucible.change.obligations import Change, ObligationKind
from crucible.change.toplevel import readers_at_import
from crucible.change.users import users_of
from crucible.checks import descriptions
from crucible.checks.bindings import Bindings
from crucible.checks.definitions import Definitions
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.checks.surfaces import Surfaces
from ouroboros.records.reasons import Reason

DESCRIPTIONS = (ObligationKind.DOCSTRING, ObligationKind.ANNOTATION)
REORDERED = "Its statements are in another order"


def check_declarations(change: Change, surfaces: Surfaces) -> Iterator[Result]:
    """Each way to look at an obligation returns what stands against it, if anything does."""
    definitions = Definitions(change, surfaces)
    ways: dict[ObligationKind, Callable[[ResultBuilder], Result | None]] = {
        ObligationKind.MODULE: lambda answer: _module(change, answer),
        ObligationKind.ACTION: _action,
        ObligationKind.FUNCTION: definitions.function,
        **dict.fromkeys(
            (ObligationKind.IMPORT, ObligationKind.BINDING),
            Bindings(change, surfaces, definitions).binding,
        ),
        **dict.fromkeys(DESCRIPTIONS, lambda answer: _description(change, answer)),
    }
    for obligation in change.of_kind(*ways):
        answer = ResultBuilder(Check.DECLARATIONS, obligation)
        yield ways[obligation.kind](answer) or answer.passed()


def suspects(change: Change) -> set[Definition]:
    """Functions that may read what changed without naming it. A search of them may show that."""
    found: set[Definition] = set()
    for obligation in filter(descriptions.matters, change.of_kind(*DESCRIPTIONS)):
        found.update(descriptions.readers(change, obligation))
    for path, qualname in (
        (each.path, each.qualname) for each in change.of_kind(ObligationKind.BINDING)
    ):
        owner, _, name = qualname.rpartition(".")
        if qualname in change.old.outline(path).bindings and (path, qualname) not in change.same:
            found.update(change.old.computing(path, name))
            if owner and not any(users_of(change.old, path, qualname)):
                found.update(users_of(change.old, path, owner))
    return {each for each in found if each.key[1] in change.new.definitions(each.path)}


def _action(answer: ResultBuilder) -> Result:
    old, new = answer.obligation.detail
    lone = [each for each in (*new, *old) if old.count(each) != new.count(each)]
    what = f"`{lone[0].splitlines()[0][:60]}` changed" if lone else REORDERED
    return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)


def _module(change: Change, answer: ResultBuilder) -> Result | None:
    path = answer.obligation.path
    old, new = (code.outline(path).order for code in (change.old, change.new))
    if _sequence(old, new) != _sequence(new, old):
        return answer.not_run(Reason.ACTS_AT_IMPORT, what=REORDERED)
    for name in sorted(change.reach.names):
        if (path, "") in readers_at_import(change.new, *name):
            what = f"A statement uses `{name[1]}`, which changed"
            return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
    return None


def _description(change: Change, answer: ResultBuilder) -> Result | None:
    reader = descriptions.reader_of(change, answer.obligation)
    what = (
        "Its docstring" if answer.obligation.kind is ObligationKind.DOCSTRING else "An annotation"
    )
    return answer.not_run(Reason.HIDDEN_READER, what=what, reader=reader) if reader else None


def _sequence(order: list[str], other: list[str]) -> list[object]:
    """Of what both versions have. Imports that stand together may be sorted in any way."""
    groups: list[set[str]] = [set()]
    for key in (key for key in order if key in other):
        if key.startswith("import "):
            groups[-1].add(key)
        else:
            groups += [{key}, set()]
    return [*groups]
