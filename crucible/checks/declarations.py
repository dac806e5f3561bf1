"""The declarations check: what changed outside the bodies of functions is seen by some call."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from crucible.change.actions import is_plain, only_imports, variables_in
from crucible.change.code import Code, Definition
from crucible.change.obligations import Change, ObligationKind
from crucible.change.toplevel import readers_at_import
from crucible.change.users import is_receiver, users_of
from crucible.checks import descriptions
from crucible.checks.bindings import Bindings
from crucible.checks.definitions import Definitions
from crucible.checks.order import REORDERED, other_order
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.checks.surfaces import Surfaces
from ouroboros.records.reasons import Reason
from ouroboros.syntax.program import Symbol

DESCRIPTIONS = (ObligationKind.DOCSTRING, ObligationKind.ANNOTATION)
OF_A_CLASS = re.compile(r"__module__|\b(type\(.*\)|__class__|cls|klass|kind)\.__\w+$")


def check_declarations(change: Change, surfaces: Surfaces) -> Iterator[Result]:
    """Each way to look at an obligation returns what stands against it, if anything does."""
    definitions = Definitions(change, surfaces)
    ways: dict[ObligationKind, Callable[[ResultBuilder], Result | None]] = {
        ObligationKind.MODULE: lambda answer: _module(change, surfaces, answer),
        ObligationKind.ACTION: lambda answer: _action(change, surfaces, answer),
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
        if qualname in change.old.outline(path).bindings and (path, qualname) in change.reach.names:
            found.update(change.old.computing(path, name))
            if owner and not any(users_of(change.old, path, qualname)):
                found.update(users_of(change.old, path, owner))
    found.update(_readers_of_class_names(change))
    return {each for each in found if each.key[1] in change.new.definitions(each.path)}


def _readers_of_class_names(change: Change) -> Iterator[Definition]:
    """A class that moved has another `__module__`, and one that was renamed another `__name__`."""
    code, words = change.old, defaultdict[str, set[Symbol]](set)
    for old, new in (each for each in change.matching.became.items() if code.is_class(each[0])):
        if old.path != new.path and "__module__" not in change.new.members(new):
            words["__module__"].add(old)
        if old.name != new.name:
            for word in ("__name__", "__qualname__"):
                words[word].add(old)
    for word, kinds in sorted(words.items()):
        for each in (d for p in code.paths_with(f".{word}") for d in code.definitions(p).values()):
            reads = (n for n in each.words.every(ast.Attribute) if n.attr == word)
            of_classes = (node for node in reads if OF_A_CLASS.search(ast.unparse(node)))
            is_related = not kinds.isdisjoint(code.family(Symbol(*each.key).owner))
            if any(is_related or not _is_own_class(code, each, node.value) for node in of_classes):
                yield each


def _is_own_class(code: Code, method: Definition, node: ast.expr) -> bool:
    match node:
        case ast.Attribute(holder, "__class__") | ast.Call(ast.Name("type"), [holder]):
            return is_receiver(code, method, holder)
    return is_receiver(code, method, node)


def _action(change: Change, surfaces: Surfaces, answer: ResultBuilder) -> Result | None:
    path, (old, new) = answer.obligation.path, answer.obligation.detail
    lone = [each for each in (*new, *old) if old.count(each) != new.count(each)]
    for action in lone or new:
        code = change.new if action in new else change.old
        if lone and _only_moved(change, path, action):
            continue
        if not _shows_in_values(code, surfaces, path, action):
            what = f"`{action.splitlines()[0][:60]}` changed" if lone else REORDERED
            return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
    return None


def _only_moved(change: Change, path: str, action: str) -> bool:
    """A choice between imports that went to another file. The imports check sees who loads what."""

    def homes(code: Code) -> set[str]:
        return {each for each in change.paths if action in code.outline(each).actions}

    before, after = homes(change.old), homes(change.new)
    if path not in before ^ after or len(before - after) != 1 or len(after - before) != 1:
        return False
    (old,), (new,) = before - after, after - before
    if not only_imports(action):
        return False
    tests = (each.test for each in ast.walk(ast.parse(action)) if isinstance(each, ast.If))
    same = change.matching.mean_the_same
    return all(same(Symbol(old, ""), each, Symbol(new, ""), each) for each in tests)


def _shows_in_values(code: Code, surfaces: Surfaces, path: str, action: str) -> bool:
    """Whether all that it does at import is in values that are compared."""
    if not is_plain(code, path, action):
        return False
    variables = variables_in(code, path, action)
    shared = (each for each in variables if surfaces.name_of(*each) in surfaces.shared)
    return not any(surfaces.why_incomparable(*each) for each in shared)


def _module(change: Change, surfaces: Surfaces, answer: ResultBuilder) -> Result | None:
    path = answer.obligation.path
    if result := other_order(change, answer):
        return result
    for name in sorted(change.reach.names):
        if (path, "") in readers_at_import(change.new, *name):
            word = name[1].rpartition(".")[2]
            users = (each for each in change.new.outline(path).actions if word in each)
            users = (each for each in users if not _only_moved(change, path, each))
            if not all(_shows_in_values(change.new, surfaces, path, each) for each in users):
                what = f"A statement uses `{name[1]}`, which changed"
                return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
    return None


def _description(change: Change, answer: ResultBuilder) -> Result | None:
    reader = descriptions.reader_of(change, answer.obligation)
    what = (
        "Its docstring" if answer.obligation.kind is ObligationKind.DOCSTRING else "An annotation"
    )
    return answer.not_run(Reason.HIDDEN_READER, what=what, reader=reader) if reader else None
