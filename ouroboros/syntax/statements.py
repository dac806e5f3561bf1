"""Which statements of a function changed, and so what has to run before it can be `preserved`.

Each statement is described by its words and its context: the statement before it, the loops and
handlers around it, and the conditions that hold there. If the other version has the same words in
the same context, the statement only moved, as it does when an `else` is dropped after a `return`.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import IntEnum

from ouroboros.syntax.conditions import Conditions, after, holding
from ouroboros.syntax.names import bound_anywhere, mentions
from ouroboros.syntax.source import JUMPS, FunctionNode, ends_in_jump
from ouroboros.syntax.trees import BLOCKS, Header, first_line, header_only, is_docstring


class Need(IntEnum):
    NOTHING = 0
    """It is as it was, or only moved."""
    ONCE = 1
    """It is as it was, but stands under other conditions."""
    TO_RUN = 2
    """The same words, among different neighbours or with a name that means something else."""
    EVERY_BRANCH = 3
    """New or changed."""


@dataclass(frozen=True)
class Context:
    before: str = ""
    """The statement just before it."""
    around: tuple[str, ...] = ()
    """The loops, `try` and `with` that hold it."""
    conditions: Conditions = frozenset()


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the first line of a compound one."""

    node: Header
    text: str
    context: Context
    names: frozenset[str]
    binds: frozenset[str]
    tries: tuple[Header, ...] = ()
    """The `try` and `with` statements in whose body it stands."""

    @property
    def line(self) -> int:
        return (self.node.pattern if isinstance(self.node, ast.match_case) else self.node).lineno


Twins = dict[Statement, Statement]


def statements(function: FunctionNode | None, context: Context | None = None) -> list[Statement]:
    """Those that can run and do something, in the order of the source."""
    return list(_block(function.body, context or Context(), ())) if function else []


@dataclass(frozen=True)
class Footing:
    """What a statement stands on. If that changes, it needs evidence as a new one does."""

    text: str
    context: Context
    setters: frozenset[str]
    """The statements that set the variables which it mentions."""


def footings(function: FunctionNode) -> Counter[Footing]:
    listed, setters = statements(function), defaultdict(set)
    for each in listed:
        for name in each.binds:
            setters[name].add(each.text)
    return Counter(
        Footing(each.text, each.context, frozenset(t for n in each.names for t in setters[n]))
        for each in listed
    )


def text_of(node: Header) -> str:
    """A statement without its blocks, and without a local's annotation, which does nothing."""
    return first_line(_bare(node))


def _bare(node: Header) -> Header:
    if isinstance(node, ast.AnnAssign) and node.value:
        return ast.Assign([node.target], node.value, lineno=node.lineno)
    return header_only(node)


def of_helper(
    helper: FunctionNode, callers: Sequence[Statement], variables: Collection[str]
) -> list[Statement]:
    """The statements of a function that only one version has, as if they stood at its one call.

    `variables` are those of the `callers`' functions.
    """
    calls = [(s, call) for s in callers for call in _calls(s.node, helper.name)]
    if len(calls) != 1:
        return statements(helper, Context(around=(helper.name,)))
    ((site, call),) = calls
    inner = statements(helper, site.context)
    parameters = [each.arg for each in ast.walk(helper.args) if isinstance(each, ast.arg)]
    given = [*map(ast.unparse, call.args)]
    if isinstance(call.func, ast.Attribute) and parameters[:1] in (["self"], ["cls"]):
        given.insert(0, ast.unparse(call.func.value))
    passed = {name for name, text in zip(parameters, given, strict=False) if name == text}
    passed |= {each.arg for each in call.keywords if each.arg == ast.unparse(each.value)}
    theirs = {*variables} - {name for each in inner for name in each.binds}
    strange = {*parameters, *theirs} - passed
    is_last = isinstance(site.node, ast.Return) and site.node.value is call
    apart = Context(around=(helper.name,))

    def has_its_meaning(each: Statement) -> bool:
        stays_inside = each.binds or isinstance(each.node, ast.Return) or "yield" in each.text
        return not each.names & strange and (is_last or not stays_inside)

    return [each if has_its_meaning(each) else replace(each, context=apart) for each in inner]


def needs(
    own: Sequence[Statement],
    other: Sequence[Statement],
    elsewhere: Collection[Statement],
    changed_names: Collection[str],
) -> dict[Header, Need]:
    """What each of `own` needs, given the `other` version of the same function.

    `elsewhere` holds the other version's remaining changed functions, to which it may have moved.
    """
    in_order = {statement for statement, _ in aligned(own, other)}
    theirs = (*other, *elsewhere)
    shared = _tests(own) & _tests(theirs)

    def place_and_conditions(each: Statement) -> object:
        # A condition that was reworded must itself come out both ways. Here its subject is enough.
        known = each.context.conditions
        reworded = frozenset(name for c in known if c.text not in shared for name in c.names)
        return _place(each), frozenset(c for c in known if c.text in shared), reworded

    moved, rehung = (
        Counter(map(key, own)) - Counter(map(key, theirs)) for key in (_place, place_and_conditions)
    )
    unsettled = {*changed_names, *_rebound(own, other, elsewhere)}
    twins = _twins(own, other)
    governing, overtaken = _governing_others(own, twins), _after_other_setters(own, other, twins)

    def need(statement: Statement) -> Need:
        if statement in governing:
            return Need.EVERY_BRANCH
        if _place(statement) in moved:
            return Need.TO_RUN if statement in in_order else Need.EVERY_BRANCH
        if statement.names & unsettled or statement in overtaken:
            return Need.TO_RUN
        return Need.ONCE if place_and_conditions(statement) in rehung else Need.NOTHING

    return {statement.node: need(statement) for statement in own}


def aligned(
    own: Sequence[Statement], other: Sequence[Statement]
) -> list[tuple[Statement, Statement]]:
    """The statements that both have, in the same order."""
    matcher = SequenceMatcher(None, [s.text for s in own], [s.text for s in other], autojunk=False)
    blocks = matcher.get_matching_blocks()
    return [(own[a + i], other[b + i]) for a, b, size in blocks for i in range(size)]


def surplus(own: Sequence[Statement], other: Sequence[Statement]) -> list[Statement]:
    """Those that their function's other version lacks. Only these may have come from elsewhere."""
    extra = Counter(map(_place, own)) - Counter(map(_place, other))
    return [each for each in own if _place(each) in extra]


def _place(statement: Statement) -> object:
    return statement.text, statement.context.before, statement.context.around


def _tests(listed: Collection[Statement]) -> set[str]:
    return {condition.text for each in listed for condition in each.context.conditions}


def _calls(node: Header, name: str) -> list[ast.Call]:
    calls = (each for each in ast.walk(header_only(node)) if isinstance(each, ast.Call))
    return [call for call in calls if ast.unparse(call.func).rpartition(".")[2] == name]


def fed_by(listed: Sequence[Statement], words: Collection[str]) -> set[Header]:
    """The statements that use these, or a variable that is computed from them."""
    found = {*words}
    while more := {name for each in listed if each.names & found for name in each.binds} - found:
        found |= more
    return {each.node for each in listed if each.names & found}


def _twins(own: Sequence[Statement], other: Sequence[Statement]) -> Twins:
    """The statements that each version has once."""
    ours, theirs = (Counter(each.text for each in listed) for listed in (own, other))
    single = {each.text: each for each in other if ours[each.text] == theirs[each.text] == 1}
    return {each: single[each.text] for each in own if each.text in single}


def _after_other_setters(
    own: Sequence[Statement], other: Sequence[Statement], twins: Twins
) -> set[Statement]:
    """Those that an assignment to one of their variables has moved past."""
    first, second = ({each: at for at, each in enumerate(listed)} for listed in (own, other))
    return {
        reader
        for setter in (each for each in twins if each.binds)
        for reader in twins
        if setter.binds & reader.names
        and (first[setter] < first[reader]) != (second[twins[setter]] < second[twins[reader]])
        and not (_exclude(setter, reader) and _exclude(twins[setter], twins[reader]))
    }


def _exclude(one: Statement, other: Statement) -> bool:
    known = {(each.text, each.truth) for each in one.context.conditions}
    return any((each.text, not each.truth) in known for each in other.context.conditions)


def _governing_others(own: Sequence[Statement], twins: Twins) -> set[Statement]:
    """The `if`s that a statement has left or entered. That shows only on one of their outcomes."""
    pairs = (a.context.conditions ^ b.context.conditions for a, b in twins.items())
    odd = {condition.text for each in pairs for condition in each}
    tests = ((each, each.node.test) for each in own if isinstance(each.node, ast.If))
    return {
        s for s, test in tests if odd & {c.text for t in (True, False) for c in holding(test, t)}
    }


def _rebound(*versions: Collection[Statement]) -> set[str]:
    """The local names that are given their values differently now."""
    own, other, elsewhere = ({(n, s.text) for s in each for n in s.binds} for each in versions)
    return {name for name, _ in (own - other - elsewhere) | (other - own)}


def _block(
    block: Sequence[Header], context: Context, tries: tuple[Header, ...]
) -> Iterator[Statement]:
    for node in block:
        if is_docstring(node) or isinstance(node, ast.Pass):
            continue
        statement = _statement(node, context, tries)
        yield statement
        if isinstance(node, JUMPS):
            return  # what follows cannot be reached
        if isinstance(node, ast.If):
            for truth, branch in ((True, node.body), (False, node.orelse)):
                known = context.conditions | holding(node.test, truth)
                yield from _block(branch, Context("", context.around, known), tries)
            # After a branch that ends, `else` means the same as going on.
            before = "" if ends_in_jump(node.body) or ends_in_jump(node.orelse) else statement.text
            context = Context(before, context.around, after(node, context.conditions))
            continue
        around = (*context.around, _frame(node, statement.text))
        for name in BLOCKS:
            inside = Context(f"{name} of {statement.text}", around, context.conditions)
            guards = (*tries, node) if name == "body" and _may_catch(node) else tries
            yield from _block(getattr(node, name, None) or (), inside, guards)
        context = replace(context, before=statement.text)


def _may_catch(node: Header) -> bool:
    return hasattr(node, "handlers") or hasattr(node, "items")


def _statement(node: Header, context: Context, tries: tuple[Header, ...]) -> Statement:
    header = _bare(node)
    declared = header.names if isinstance(header, ast.Global | ast.Nonlocal) else ()
    binds = {*bound_anywhere(header), *declared}
    names = mentions(ast.Module([header], []))  # type: ignore[list-item]  # with its annotations
    return Statement(node, first_line(header), context, names, frozenset(binds), tries)


def _frame(node: Header, text: str) -> str:
    if isinstance(node, ast.Try | ast.TryStar):
        caught = (ast.unparse(handler.type) if handler.type else "" for handler in node.handlers)
        return f"{type(node).__name__} {[*caught]} {bool(node.finalbody)}"
    return "loop" if isinstance(node, ast.For | ast.While) else text
