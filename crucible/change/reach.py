"""From a diff to the behaviour that it can reach."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from crucible.change.changed import Changed, Pair, is_edited
from crucible.change.classes import asks_what_is_abstract, is_abstract, is_dataclass
from crucible.change.code import Code, Definition
from crucible.change.configuration import setters
from crucible.change.dead import dead_code
from crucible.change.lineages import class_difference, is_converted
from crucible.change.marking import marked_functions
from crucible.change.matching import Matching
from crucible.change.toplevel import Name, readers_at_import, rebound_in, with_dependants
from crucible.change.users import (
    hidden_user,
    is_passed_on,
    may_notice,
    renamed_parameters,
    users_of,
    was_missing,
)
from ouroboros.syntax.names import call_shape
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.trees import is_docstring
from probe.messages import Renaming

# For each changed function. They share one budget, so more would each get too little.
MAX_CALLERS = 12


@dataclass
class Reach:
    changed: list[Changed]
    callers: list[Definition]
    """The nearest public functions that call a changed private one, in the incumbent."""
    siblings: list[Definition]
    """The public calls that give a changed method's object, or a function's module, its state."""
    names: set[Name]
    """The variables, imports and functions that mean something else now."""


def find_reach(
    matching: Matching,
    renaming: Renaming,
    differing: Collection[Name] = (),
    same: Collection[Name] = (),
    equal: Collection[Name] = (),
    suspects: Iterable[Definition] = (),
) -> Reach:
    """After import more is known: some values are `differing` although their source is not, and
    others are the `same` although it is, or at least `equal`. `suspects` may read what changed in
    an indirect way."""
    old, new, paths = matching.old, matching.new, matching.paths
    edited = _edited_functions(matching)
    pairs = [p for p in edited if not (_only_builds(matching, p, equal) or _is_filled(matching, p))]
    names = with_dependants(new, {*rebound_in(old, new, paths), *differing}, same)
    interfaces = {*_changed_interfaces(old, new, pairs)}
    names |= with_dependants(new, interfaces) | with_dependants(old, interfaces)
    names -= _only_relocated(matching, names - interfaces, {*differing, *interfaces})
    names -= {name for name in names if _became_a_field(matching, Symbol(*name))}
    names |= _upset_by_moved_members(matching)
    uses: dict[Name, set[Name]] = defaultdict(set, {each.key: set() for each in suspects})
    moved = {*matching.became, *matching.became.values()}
    moved |= {Symbol(*a.key) for a, b in edited if a and b and _is_only_respelt(matching, a, b)}
    known = {each.key for pair in edited for each in pair if each}
    for path, qualname in sorted(names):
        is_new = (symbol := Symbol(path, qualname)) in matching.fresh and symbol not in moved
        is_new = is_new and was_missing(old, symbol)
        # The matching has already asked whether a moved function's names lead to the same.
        skipped = moved if _is_a_lone_import(matching, (path, qualname), names) else set()
        for user in (*users_of(old, path, qualname), *users_of(new, path, qualname)):
            is_concerned = user.key in known or not is_new or may_notice(old, user, symbol)
            if is_concerned and user.key not in skipped:
                uses[user.key].add((path, qualname))
    for path, attribute in itertools.product(paths, renaming["hidden"]):
        for user in old.users(path, attribute):
            uses[user.key].add((path, attribute))
    for key in _misled(matching):
        uses.setdefault(key, set())
    for path, qualname in sorted(uses.keys() - known):
        pairs.append((old.definitions(path)[qualname], new.definitions(path)[qualname]))
    dead = dead_code(matching)
    pairs = [p for p in pairs if not (_is_a_lone_stub(matching, p) or (p[0] and p[0].key in dead))]
    return reach_of(old, marked_functions(matching, pairs, uses, equal), names)


def _upset_by_moved_members(matching: Matching) -> set[Name]:
    """The classes that lost or gained one, and are not as they were, or whose heirs are not."""
    owners = {each.owner for pair in matching.became.items() for each in pair}
    kept = (
        k for k in owners if matching.old.is_class(k) and matching.new.is_class(matching.now(k))
    )
    return {kind for kind in kept if class_difference(matching, kind)}


def _is_only_respelt(matching: Matching, old: Definition, new: Definition) -> bool:
    """As with `path.join` for `os.path.join`."""
    return matching.are_alike(Symbol(*old.key), Symbol(*new.key))


def _is_a_lone_stub(matching: Matching, pair: Pair) -> bool:
    """An empty method of a protocol that only one version has."""
    code, one = (matching.old, pair[0]) if pair[0] else (matching.new, pair[1])
    if all(pair) or not one or not all(map(is_docstring, one.node.body)):
        return False
    kind = Symbol(*one.key).owner
    is_lone = kind in (*matching.gone, *matching.fresh) and not matching.counterparts(kind)
    bases = (each.qualname for each in code.bases(kind)) if is_lone else ()
    return any(each.endswith(".Protocol") for each in bases) and not code.heirs(kind)


def _is_filled(matching: Matching, pair: Pair) -> bool:
    """An abstract method without a body, which nothing ran, and in whose place an heir's is now."""
    stub, now = pair
    if not (stub and now and Symbol(*now.key) in matching.became.values()):
        return False
    calling = (each for each in users_of(matching.old, *stub.key) if "super" in each.mentions)
    is_spelt = any(matching.old.paths_with(stub.key[1]))
    owner, name = Symbol(*stub.key).owner, stub.node.name
    is_found = any(matching.old.provider(k, name) == owner for k in matching.old.heirs(owner))
    is_unused = not (is_spelt or is_found or any(calling) or asks_what_is_abstract(matching.old))
    return is_unused and is_abstract(stub) and all(map(is_docstring, stub.node.body))


def _only_builds(matching: Matching, pair: Pair, equal: Collection[Name]) -> bool:
    """Whether it runs only at import, for values that came out equal. That was its every call."""

    def serves_only_those(code: Code, function: Definition, seen: set[Definition]) -> bool:
        if not function.private or function.decorators or function.function.classes:
            return False
        readers = readers_at_import(code, *function.key)
        values = [each for each in readers if not code.outline(each[0]).is_import(each[1])]
        users = [each for each in users_of(code, *function.key) if each not in {function, *seen}]
        return (
            bool(values or users)
            and not (hidden_user(code, *function.key) or is_passed_on(code, function))
            and all(each in equal for each in values)
            and all(serves_only_those(code, each, {function, *seen}) for each in users)
        )

    versions = zip((matching.old, matching.new), pair, strict=True)
    return bool(equal) and all(serves_only_those(c, each, set()) for c, each in versions if each)


def _became_a_field(matching: Matching, member: Symbol) -> bool:
    """Or ceased to be one. Instances have that attribute in both versions."""
    kind, codes = member.owner, (matching.old, matching.new)
    if not all(code.is_class(kind) for code in codes) or not is_converted(matching, kind):
        return False
    declaring, setting = codes if is_dataclass(matching.old, kind) else codes[::-1]
    is_field = member.name in declaring.outline(kind.path).fields(kind.qualname)
    return is_field and any(each.spells(member.name) for each in setting.attributes(kind))


def _is_a_lone_import(matching: Matching, name: Name, changed: Collection[Name]) -> bool:
    """One that only one version has, of something that is as it was."""
    path, word = name
    having = [code for code in (matching.old, matching.new) if word in code.outline(path).bindings]
    if len(having) != 1 or not having[0].outline(path).is_import(word):
        return False
    return not any(each in changed for each in having[0].candidates(path, word))


def _only_relocated(matching: Matching, names: set[Name], changed: set[Name]) -> set[Name]:
    """Those whose definition is alike, and is made from nothing that changed."""

    def is_alike(symbol: Symbol) -> bool:
        old, new = matching.counterparts(symbol) or (symbol, symbol)
        if old in changed or new in changed:
            return False
        if matching.old.is_class(old) and matching.new.is_class(new):
            return not class_difference(matching, old) and not is_converted(matching, old)
        if matching.new.is_class(new) and new in matching.fresh and old == new:
            return bool(matching.new.heirs(new)) and not any(users_of(matching.new, *new))
        if any(code.outline(symbol.path).is_import(symbol.qualname) for code in codes):
            return (old == new and matching.leads_to_the_same(symbol)) or matching.are_alike(
                old, new
            )
        return matching.are_alike(old, new)

    codes = matching.old, matching.new
    alike = {name for name in names if is_alike(Symbol(*name))}
    rest = (names - alike) | changed
    return alike - with_dependants(matching.new, rest, _classes(matching.new, alike))


def _classes(code: Code, names: Iterable[Name]) -> set[Name]:
    return {name for name in names if code.is_class(Symbol(*name))}


def _misled(matching: Matching) -> Iterator[Name]:
    """Functions whose words are as they were, and lead somewhere else since something moved."""
    for symbol in (each for each in matching.became if not each.owner.qualname):
        for user in (Symbol(*each.key) for each in users_of(matching.old, *symbol)):
            if user not in matching.gone and not matching.are_alike(user, user):
                yield user


def reach_of(old: Code, changed: list[Changed], names: set[Name]) -> Reach:
    return Reach(changed, _public_callers(old, changed), _siblings(old, changed), names)


def _edited_functions(matching: Matching) -> list[Pair]:
    old, new = matching.old, matching.new
    pairs: list[Pair] = []
    for was in (each for path in matching.paths for each in old.definitions(path).values()):
        path, qualname = matching.now(Symbol(*was.key))
        if is_edited(was, now := new.definitions(path).get(qualname)):
            pairs.append((was, now))
    # One may have the name of what was a variable, as a property has that of its attribute.
    known = {matching.now(Symbol(p, name)) for p in matching.paths for name in old.definitions(p)}
    functions = (each for path in matching.paths for each in new.definitions(path).values())
    return pairs + [(None, each) for each in functions if each.key not in known]


def _changed_interfaces(before: Code, after: Code, pairs: list[Pair]) -> Iterator[Name]:
    """Functions whose callers mean something else now, even where their words are the same."""
    for old, new in pairs:
        one = old or new
        assert one is not None
        owner = ".".join(one.function.classes)
        if old and new:
            is_alike = call_shape(old.node) == call_shape(new.node)
            if is_alike or renamed_parameters((before, after), old, new):
                continue
        elif owner and not all(owner in code.outline(one.path).classes for code in (before, after)):
            continue  # it came or went with its class, and only the users of that can call it
        yield one.path, one.function.qualname.partition("#")[0]


def _siblings(code: Code, changed: list[Changed]) -> list[Definition]:
    own = [each.old.definition for each in changed if each.old]
    classes = {(each.path, each.function.classes): None for each in own if each.function.classes}
    methods = (
        other
        for path, names in classes
        for other in code.definitions(path).values()
        if other.function.classes == names and not other.private
    )
    functions = (each for each in changed if each.old and not each.definition.function.classes)
    found = (d for each in functions for d in setters(code, each.definition.path, each.mentions))
    return [other for other in dict.fromkeys((*methods, *found)) if other not in own]


def _public_callers(code: Code, changed: list[Changed]) -> list[Definition]:
    pending = [each.old.definition for each in changed if each.old and each.old.definition.private]
    seen = {each.definition.key for each in changed}
    callers: list[Definition] = []
    for callee in pending:
        path, name = callee.path, callee.node.name
        tables = (each for each in readers_at_import(code, path, callee.key[1]) if each[1])
        indirect = [*code.computing(path, name), *(u for t in tables for u in users_of(code, *t))]
        for user in (*users_of(code, *callee.key), *indirect):
            if user.key not in seen:
                seen.add(user.key)
                (pending if user.private else callers).append(user)
    return callers[: MAX_CALLERS * len(changed)]
