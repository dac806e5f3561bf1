"""Who would notice that a private name came or went, although no call of it shows that.

A private helper or constant seems to concern only the code that spells it. But a base class may
list its heirs' members, an heir may hide it behind an attribute, another class may borrow a method
that needs it, and `setattr` may bind it by a computed name.
"""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ouroboros.syntax.names import ANYTHING, Mentions, last_name, spelling
from ouroboros.syntax.program import Line, Program, Symbol
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import walk

LISTING_WORDS = ("dir(", "getmembers", "vars(", "__dict__", "globals(")
LISTERS = ("dir", "getmembers", "getmembers_static")
OWN_CLASS = ("cls", "type(self)", "self.__class__")
TESTS_OF_A_VALUE = {"isinstance", "issubclass", "hasattr", "isclass"}


@dataclass(frozen=True)
class Hazard:
    what: str
    """A clause, for a person."""
    is_plain: bool = True
    """Whether the code plainly does it. If not, it only may, and running it can decide."""


def noticing(program: Program, symbol: Symbol) -> Iterator[Hazard]:
    """`symbol` is a function or a variable that `program` has, and the other version has not."""
    function = program.functions(symbol.path).get(symbol.qualname)
    for line in program.rebinders(symbol, computed=True):
        yield Hazard(f"{line} may set `{symbol.name}` by a computed name", is_plain=not function)
    family = program.family(symbol.owner)
    yield from listers(program, symbol)
    if function and family:
        if {*map(spelling, function.node.decorator_list)} <= {"staticmethod", "classmethod"}:
            yield from _hiders(program, symbol, family)
        yield from _borrowers(program, symbol, family)


def _hiders(program: Program, method: Symbol, family: Collection[Symbol]) -> Iterator[Hazard]:
    for kind in family:
        for write in program.attributes(kind):
            if write.pattern != ANYTHING and write.may_bind(method.name):
                what = f"{Line(kind.path, write.line)} hides `{method.name}` behind an attribute"
                yield Hazard(what, is_plain=write.spells(method.name))


def _borrowers(program: Program, method: Symbol, family: Collection[Symbol]) -> Iterator[Hazard]:
    """Those who take a method that needs this one from its class, to give it another `self`."""
    needing = [method]
    for needed in needing:
        users = program.may_use(method.path, needed.name)
        needing += [each for each in users if each.owner in family and each not in needing]
    for user in needing[1:]:
        if program.functions(user.path)[user.qualname].node.decorator_list:
            continue  # a class method brings its class along
        for path in program.paths_with(f".{user.name}"):
            for node, holder, is_kept in _taken(program, path, user):
                inherits = method.owner in program.mro(holder) if holder else False
                if not inherits and not (holder and _has_borrowed(program, holder, method)):
                    what = f"{Line(path, node.lineno)} borrows `{user.qualname}`"
                    yield Hazard(f"{what}, which needs `{method.name}`", is_plain=is_kept)


def _taken(
    program: Program, path: str, method: Symbol
) -> Iterator[tuple[ast.Attribute, Symbol | None, bool]]:
    """Each `Class.method`, the class that it stands in, and whether that makes it its own."""
    words = Mentions.of(program.module(path))
    on_self = {c.func for c in words.every(ast.Call) if c.args and spelling(c.args[0]) == "self"}
    given = (call.args[2:3] for call in words.every(ast.Call) if last_name(call.func) == "setattr")
    attached = {value for values in given for value in values}
    assignments = words.every(ast.Assign)
    attached |= {a.value for a in assignments if isinstance(a.targets[0], ast.Attribute)}
    for node in (each for each in words.every(ast.Attribute) if each.attr == method.name):
        if type(node.ctx) is not ast.Load or method not in program.candidates(path, node):
            continue
        around = [(n, c) for n, c in program.classes(path).items() if node in walk(c)]
        if around:
            name, kind = around[-1]
            members = (each for each in kind.body if not isinstance(each, FunctionNode))
            is_member = any(node in walk(each) for each in members)
            yield node, Symbol(path, name), is_member or node in on_self or node in attached
        else:
            yield node, None, node in attached


def _has_borrowed(program: Program, kind: Symbol, method: Symbol) -> bool:
    found = program.attribute(kind, method.name)
    return any(method in program.values(each) for each in found)


def listers(program: Program, symbol: Symbol) -> Iterator[Hazard]:
    """A listing of its holder, or any listing that picks names which begin or end as it does."""
    family = program.family(symbol.owner)
    makers = [*_makers(program, family)]
    holders = {symbol.owner, *family}
    names = {program.dotted_name(each).rpartition(".")[2] for each in holders}
    paths = [symbol.path, *(each.path for each in (*family, *makers))]
    listing = {path for word in LISTING_WORDS for path in program.paths_with(word)}
    for word in (*names, *_ends_of(symbol.name)):
        paths += (path for path in program.paths_with(word) if path in listing)
    for path in dict.fromkeys(paths):
        for qualname, function in program.functions(path).items():
            if function.node.name in ("__dir__", "__getattr__"):
                continue  # these list names to show them to a person
            place, words = Symbol(path, qualname), Mentions.of(function.node)
            is_maker = place in makers or place.owner in makers
            listed = [*_listed(words)]
            is_related = any(
                is_maker
                or (place.owner in family and _is_own_class(holder, words))
                or not holders.isdisjoint(program.holders(path, holder))
                for holder in listed
            )
            # A metaclass is handed the members, and needs no listing of its own.
            if (listed or is_maker) and (hazard := _picking(words, symbol.name, is_related)):
                line = Line(path, function.node.lineno)
                yield Hazard(f"{line} lists names, and {hazard.what}", hazard.is_plain)


def _makers(program: Program, classes: Collection[Symbol]) -> Iterator[Symbol]:
    """Their decorators and metaclasses, where the project defines those."""
    for kind in classes:
        node = program.classes(kind.path)[kind.qualname]
        for each in (*node.decorator_list, *(keyword.value for keyword in node.keywords)):
            if maker := program.resolve(kind.path, getattr(each, "func", each)):
                yield from program.lineage(maker) or [maker]


def _ends_of(name: str) -> Iterator[str]:
    """How a string that picks it would begin or end, with its quote."""
    first, last = name[: len(name) - len(name.lstrip("_")) + 1], name.rpartition("_")[2]
    return (text for quote in "'\"" for text in (quote + first, last + quote))


def _listed(words: Mentions) -> Iterator[ast.expr | None]:
    """The holders whose names some code goes through. None stands for its own module."""
    calls = words.every(ast.Call)
    yield from (call.args[0] for call in calls if call.args and last_name(call.func) in LISTERS)
    loops = [each.iter for each in words.every(ast.For)]
    loops += (each.iter for each in words.every(ast.comprehension))
    views = [each.value for each in words.every(ast.Attribute) if each.attr in ("items", "keys")]
    copies = [c.args[0] for c in calls if c.args and last_name(c.func) in ("list", "sorted")]
    for table in (*loops, *views, *copies):
        match table:
            case ast.Call(ast.Name("globals"), []):
                yield None
            case ast.Call(ast.Name("vars"), [holder]) | ast.Attribute(holder, "__dict__"):
                if spelling(holder) != "self":  # which has no methods in it
                    yield holder


def _is_own_class(holder: ast.expr | None, words: Mentions) -> bool:
    if holder is None:
        return False
    return ast.unparse(holder) in ("self", *OWN_CLASS) or bool(
        {"__mro__", "mro"} & words.attributes
    )


def _picking(words: Mentions, name: str, is_related: bool) -> Hazard | None:
    """Whether code that goes through names would pick this one."""
    tests = [c for c in words.every(ast.Call) if last_name(c.func) in ("startswith", "endswith")]
    wanted = {
        (last_name(call.func), text)
        for call in tests
        for argument in call.args[:1]
        for text in Mentions.of(argument).strings - {"__"}
    }
    for method, text in sorted(wanted):
        if re.search(r"[^\W_]", text) and getattr(name, method)(text):
            return Hazard(f"picks `{name}` by `{text}`")
    if wanted or not is_related:
        return None
    called = {last_name(call.func) for call in words.every(ast.Call)}
    has_marker = any(last_name(c.func) == "getattr" and c.args[2:] for c in words.every(ast.Call))
    return Hazard(f"may pick `{name}`", is_plain=not (has_marker or called & TESTS_OF_A_VALUE))
