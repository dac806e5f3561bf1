"""Whether a class is as it was, after it moved or gained or lost a base.

A class is what each name resolves to along its bases. Bases that only one version has, and private
ones that nothing tests for, may come between the others, as long as every member is still found
where the matching says it went.
"""

import ast
from collections.abc import Iterator

from crucible.change.annotations import one_name
from crucible.change.classes import (
    DATACLASS,
    forwarder,
    full_name,
    is_abstract,
    is_dataclass,
    registrar,
)
from crucible.change.code import Code
from crucible.change.conventions import is_type_variable
from crucible.change.matching import Matching
from crucible.change.toplevel import may_act
from ouroboros.syntax.names import is_special, last_name, spelling, type_parameters
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import is_private
from ouroboros.syntax.trees import running

# These say where a class was written, or what its instances hold, and are judged by their value.
HARMLESS = ("__module__", "__doc__")
# They only bring a metaclass or type variables, which are compared by themselves.
WITHOUT_MEMBERS = ("abc.ABC", "typing.Generic")
# The bases in the standard library that make something of what a class declares.
DECLARING = ("typing.NamedTuple", "typing.TypedDict", "typing.Protocol", "enum.", "ctypes.")
MUTABLE = (ast.List, ast.Dict, ast.Set, ast.Call, ast.comprehension)


def class_difference(matching: Matching, kind: Symbol) -> str | None:
    """For a class of the incumbent that the challenger has too. A clause, or None."""
    reasons = (
        *_header(matching, kind),
        *(why for each in (kind, *matching.old.heirs(kind)) for why in _members(matching, each)),
    )
    return next(iter(reasons), None)


def is_converted(matching: Matching, kind: Symbol) -> bool:
    """Whether a written constructor gave way to that of a dataclass, or the reverse."""
    return is_dataclass(matching.old, kind) != is_dataclass(matching.new, matching.now(kind))


def _header(matching: Matching, kind: Symbol) -> Iterator[str]:
    old, new, now = matching.old, matching.new, matching.now(kind)
    converted = is_converted(matching, kind)

    def rest(code: Code, symbol: Symbol) -> ast.expr:
        """Its decorators, keywords and the arguments of its bases."""
        node = code.classes(symbol.path)[symbol.qualname]
        names = {each: full_name(code, symbol.path, each) for each in node.decorator_list}
        decorators = [d for d, name in names.items() if not (converted and name == DATACLASS)]
        computed = [base for base in node.bases if isinstance(base, ast.Call)]
        keywords = [each for each in node.keywords if last_name(each.value) != "ABCMeta"]
        return ast.Call(ast.Constant(None), [*decorators, *computed], keywords)

    if not matching.mean_the_same(kind, rest(old, kind), now, rest(new, now)):
        yield "its decorators or its metaclass changed"
    if _type_variables(old, kind) not in (0, _type_variables(new, now)):
        yield "it takes another subscript"
    asking = (p for word in ("is_dataclass", "__dataclass_fields__") for p in new.paths_with(word))
    if converted and (path := next(asking, None)):
        yield f"{path} asks whether a class is a dataclass"
    is_declared = _is_declared(old, kind) or _is_declared(new, now)
    if is_declared and not converted and _fields(old, kind) != _fields(new, now):
        yield "its fields changed"
    if kind != now and (actor := registrar(new, now)) and kind.name != now.name:
        yield f"it has another name, which `{actor}` may note"
    if kind.path != now.path and new.lineage(now)[1:] and any(new.paths_with("__subclasses__")):
        yield "it is made at another moment, so `__subclasses__` may have another order"


def _type_variables(code: Code, kind: Symbol) -> int:
    """How many types it takes in a subscript."""
    node = code.classes(kind.path)[kind.qualname]
    slices = (each.slice for each in node.bases if isinstance(each, ast.Subscript))
    names = {spelling(inner) for each in slices for inner in ast.walk(each)}
    meant = (each for name in names for each in code.candidates(kind.path, name)[:1])
    values = ((each, code.outline(each.path).values.get(each.qualname)) for each in meant)
    variables = [e for e, value in values if is_type_variable(value) or e.name == "AnyStr"]
    return len(variables) + len(type_parameters(node))


def _is_declared(code: Code, kind: Symbol) -> bool:
    """Whether a library may make something of its annotations and their order."""
    nodes = (code.classes(each.path)[each.qualname] for each in code.lineage(kind))
    foreign = (each.qualname for each in code.mro(kind) if not code.is_class(each))
    return any(
        may_act(each) or each.replace("_extensions", "").startswith(DECLARING) for each in foreign
    ) or any(node.decorator_list or node.keywords for node in nodes)


def _fields(code: Code, kind: Symbol) -> list[str]:
    """A dataclass takes no field from a base that is none."""
    lineage = code.lineage(kind)
    if is_dataclass(code, kind):
        lineage = [each for each in lineage if is_dataclass(code, each)]
    outlines = [(code.outline(each.path), each.qualname) for each in reversed(lineage)]
    names = (n for outline, own in outlines if own in outline.classes for n in outline.fields(own))
    return [*dict.fromkeys(names)]


def _members(matching: Matching, kind: Symbol) -> Iterator[str]:
    old, new, now = matching.old, matching.new, matching.now(kind)
    if not new.is_class(now):
        return
    before, after = [*map(matching.now, _ancestry(old, kind))], _ancestry(new, now)
    lost = [each for each in before if each in matching.gone and each not in after]
    gained = [c for c in after if c not in before and (c in matching.fresh or only_lends(new, c))]
    if [c for c in before if c not in lost] != [c for c in after if c not in gained]:
        yield f"the bases of `{kind.name}` changed"
    for base in lost:
        for name in (each for each in old.members(base) if each not in HARMLESS):
            if old.provider(kind, name) == base and new.provider(now, name) is None:
                yield f"`{kind.name}` no longer has `{name}`"
    for base in gained:
        for name in (each for each in new.members(base) if each not in HARMLESS):
            yield from _inherited(matching, kind, base, name)
    for name in sorted({each.name for each in matching.became if each.owner.qualname}):
        yield from _moved(matching, kind, name)


def _moved(matching: Matching, kind: Symbol, name: str) -> Iterator[str]:
    """A member that left one class for another concerns every heir of either."""
    old, new, now = matching.old, matching.new, matching.now(kind)
    was, found = _providers(matching, old, kind, name), _providers(matching, new, now, name)
    if was and found and [*dict.fromkeys(map(matching.now, was))] != found:
        if not {*was, *found}.isdisjoint((*matching.became, *matching.became.values())):
            yield f"`{kind.name}.{name}` now comes from `{found[-1].owner.name}`"
    elif was and found and was[0] in matching.became:
        sharing = {*(a for a, b in matching.became.items() if b == found[0]), found[0]}
        if len(sharing - {*matching.fresh}) > 1 and any(_may_change(old, each) for each in sharing):
            yield f"`{kind.name}.{name}` is now shared with other classes"
    elif found and not was and found[0] in matching.became.values():
        is_unseen = found[0].owner == now and _is_only_a_base(new, now)
        yield from () if is_unseen else _inherited(matching, kind, found[0].owner, name)


def _providers(matching: Matching, code: Code, kind: Symbol, name: str) -> list[Symbol]:
    """The member that it finds, and those to which an unchanged `super()` leads from there."""
    found = []
    for member in (c.member(name) for c in code.lineage(kind) if name in code.members(c)):
        found.append(member)
        method = code.definitions(member.path).get(member.qualname)
        versions = matching.counterparts(member) or (member, member)
        if not (method and "super" in method.mentions and matching.are_alike(*versions)):
            break
    return found


def _may_change(code: Code, member: Symbol) -> bool:
    """For a variable of a class. A table in capitals is a constant, unless it starts empty."""
    value = code.outline(member.path).values.get(member.qualname)
    if value is None:
        return False
    writes = (each for kind in code.family(member.owner) for each in code.attributes(kind))
    is_set = any(w.may_bind(member.name) and getattr(w.holder, "id", "") == "cls" for w in writes)
    is_constant = member.name.isupper() and not ast.unparse(value).endswith(("[]", "{}", "()"))
    is_mutable = any(isinstance(each, MUTABLE) for each in ast.walk(value))
    return is_set or any(code.rebinders(member)) or (is_mutable and not is_constant)


def _is_only_a_base(code: Code, kind: Symbol) -> bool:
    """Whether it has no instances of its own."""
    methods = (d for d in code.definitions(kind.path).values() if Symbol(*d.key).owner == kind)
    is_unused = code.is_private(*kind) and not any(code.users(kind.path, kind.name))
    return is_unused or any(map(is_abstract, methods))


def only_lends(code: Code, base: Symbol) -> bool:
    """Whether it is a private class that code calls or inherits from, and never tests for."""
    if not (code.is_class(base) and code.is_private(*base)) or registrar(code, base):
        return False
    for path in code.paths_with(base.name):
        nodes = [*running(code.module(path))]
        plain = {each.func for each in nodes if isinstance(each, ast.Call)}
        plain |= {b for each in nodes if isinstance(each, ast.ClassDef) for b in each.bases}
        renames = any(isinstance(n, ast.alias) and n.name == base.name and n.asname for n in nodes)
        naming = (n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and n not in plain)
        if renames or any(last_name(each) == base.name for each in naming):
            return False
    return not any(any(code.paths_with(w)) for w in ("__subclasses__", "__mro__", "__bases__"))


def _ancestry(code: Code, kind: Symbol) -> list[Symbol]:
    """`typing.List` is `list` there."""
    kept = (each for each in code.mro(kind) if each.qualname not in WITHOUT_MEMBERS)
    return [each if each.path else Symbol("", one_name(each.qualname)) for each in kept]


def _inherited(matching: Matching, kind: Symbol, base: Symbol, name: str) -> Iterator[str]:
    """A member of a new base, or one that an old base has gained."""
    old, new, now = matching.old, matching.new, matching.now(kind)
    was, provider = old.provider(kind, name), new.provider(now, name)
    assert provider is not None
    if provider != base:
        method = new.definitions(provider.path).get(provider.member(name).qualname)
        own = provider.member(name)
        if method and "super" in method.mentions and matching.are_alike(own, own):
            yield f"`super()` in `{own.qualname}` may now find `{base.member(name).qualname}`"
    elif was is None:
        if is_special(name) or new.has_foreign_base(now):
            yield f"`{kind.name}` gains `{name}`, which Python or a base class may use"
        elif not is_private(name) and forwarder(new, now):
            yield f"`{kind.name}` gains `{name}`, for which `__getattr__` answered"
        elif base.member(name) not in matching.fresh or _is_probed(old, base.path, name):
            yield f"`{kind.name}` gains `{name}`, which some code may ask for"
    elif matching.now(was.member(name)) != base.member(name):
        yield f"`{kind.name}.{name}` now comes from `{base.name}`"


def _is_probed(code: Code, path: str, name: str) -> bool:
    """As `hasattr` does, or a handler of `AttributeError`."""
    catches = any("AttributeError" in each.mentions for each in code.users(path, name))
    return catches or bool(code.named_in(path, name))
