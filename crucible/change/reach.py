"""From a diff to the behaviour that it can reach."""

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crucible.change.classes import is_dataclass
from crucible.change.code import Code, Definition
from crucible.change.configuration import setters
from crucible.change.handlers import handled_there
from crucible.change.lineages import class_difference, is_converted
from crucible.change.marks import Marked, mark
from crucible.change.matching import OF_THE_CLASS, OF_THE_FILE, Matching
from crucible.change.substitutions import substitutions
from crucible.change.swaps import Swap, odd_parts, operations, swaps_between
from crucible.change.thresholds import moved_thresholds
from crucible.change.toplevel import Name, readers_at_import, rebound_in, with_dependants
from crucible.change.users import is_dead, users_of
from ouroboros.syntax.conditions import holding
from ouroboros.syntax.names import Scope
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import JUMPS, FunctionNode
from ouroboros.syntax.statements import Need, Statement, aligned, needs, of_helper, statements
from ouroboros.syntax.trees import Header, dump
from probe.messages import Renaming

# For each changed function. They share one budget, so more would each get too little.
MAX_CALLERS = 12
Pair = tuple[Definition | None, Definition | None]


@dataclass
class Side:
    """One version of a changed function."""

    definition: Definition
    needs: dict[Header, Need]
    marked: Marked


@dataclass(eq=False)
class Changed:
    """A function that was edited, added, removed or moved, or that uses a name which was."""

    old: Side | None
    new: Side | None
    constants: dict[Name, ast.expr] = field(default_factory=dict)
    """The changed variables that it reads, by module, as the challenger defines them."""
    swaps: list[Swap] = field(default_factory=list)
    uses: set[Name] = field(default_factory=set)
    """The changed names that it mentions."""
    only_moved: bool = False
    """Whether it is as it was, but for its own place and the places of what it names."""

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.old, self.new) if side]

    @property
    def is_edited(self) -> bool:
        """As opposed to using a name that changed."""
        return _is_edited(*(side.definition if side else None for side in (self.old, self.new)))

    @property
    def mentions(self) -> set[str]:
        return {word for side in self.sides for word in side.definition.mentions}

    @cached_property
    def added_work(self) -> Statement | None:
        """If it only gained a branch: a statement in that which does more than leave early."""
        if not (self.old and self.new) or any(swap.old for swap in self.swaps):
            return None
        old, new = (statements(side.definition.node) for side in (self.old, self.new))
        if Counter(each.text for each in old) - Counter(each.text for each in new):
            return None
        tests = {condition.text for each in old for condition in each.context.conditions}
        branches = (each.node for each in new if isinstance(each.node, ast.If))
        fresh = (n for n in branches if not {c.text for c in holding(n.test, True)} <= tests)
        work = {inner for node in fresh for inner in node.body if not isinstance(inner, JUMPS)}
        return next((each for each in new if each.node in work), None)

    def marks_of(self, swap: Swap) -> set[int]:
        """Those of the statements that hold it."""
        pairs = ((self.old, swap.old), (self.new, swap.new))
        found = (
            side.marked.statements.get(each.statement) for side, each in pairs if side and each
        )
        return {mark for mark in found if mark is not None}

    @cached_property
    def paired_swaps(self) -> dict[Swap, tuple[int, int]]:
        """The numbers under which the two sides of each report their values."""
        if not (self.old and self.new):
            return {}
        ours, theirs = self.old.marked.sides, self.new.marked.sides
        spans = (
            (each, each.old.span, each.new.span) for each in self.swaps if each.old and each.new
        )
        return {each: (ours[a], theirs[b]) for each, a, b in spans if a in ours and b in theirs}

    @property
    def definition(self) -> Definition:
        side = self.old or self.new
        assert side is not None
        return side.definition

    @cached_property
    def marks(self) -> set[int]:
        return {mark for side in (self.old, self.new) if side for mark in side.marked.marks}

    @cached_property
    def common(self) -> list[tuple[int, int]]:
        """The marks of statements that each version has once. They run in both or neither."""
        if not (self.old and self.new):
            return []
        old, new = (statements(side.definition.node) for side in (self.old, self.new))
        counts = Counter(statement.text for statement in (*old, *new))
        ours, theirs = self.old.marked.statements, self.new.marked.statements
        pairs = ((a.node, b.node) for a, b in aligned(old, new) if counts[a.text] == 2)
        return [(ours[a], theirs[b]) for a, b in pairs if a in ours and b in theirs]

    @cached_property
    def required(self) -> set[int]:
        sites = (site for side in (self.old, self.new) if side for site in side.marked.sites)
        return {site.mark for site in sites if site.required}

    @property
    def comparable(self) -> bool:
        """Whether both versions can be given the same call."""
        if not (self.old and self.new):  # a public method that is gone may now be inherited
            return bool(
                self.old and self.definition.function.classes and not self.definition.private
            )
        old, new = self.old.definition, self.new.definition
        return not old.private or _shape(old.node) == _shape(new.node)

    @property
    def is_wrapped_alike(self) -> bool:
        """If not, a call that arrives inside the decorators is not the same call in both."""
        return len({len(side.definition.decorators) for side in self.sides}) == 1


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
    suspects: Iterable[Definition] = (),
) -> Reach:
    """After import more is known: some values are `differing` although their source is not, and
    others are the `same` although it is. `suspects` may read what changed in an indirect way."""
    old, new, paths = matching.old, matching.new, matching.paths
    pairs = _edited_functions(matching)
    names = with_dependants(new, {*rebound_in(old, new, paths), *differing}, same)
    interfaces = {*_changed_interfaces(old, new, pairs)}
    names |= with_dependants(new, interfaces) | with_dependants(old, interfaces)
    names -= _only_relocated(matching, names - interfaces, {*differing, *interfaces})
    names -= {name for name in names if _became_a_field(matching, Symbol(*name))}
    uses: dict[Name, set[Name]] = defaultdict(set, {each.key: set() for each in suspects})
    moved = {*matching.became, *matching.became.values()}
    for path, qualname in sorted(names):
        # The matching has already asked whether a moved function's names lead to the same.
        skipped = moved if _is_a_lone_import(matching, (path, qualname), names) else set()
        for user in (*users_of(old, path, qualname), *users_of(new, path, qualname)):
            if user.key not in skipped:
                uses[user.key].add((path, qualname))
    for path, attribute in itertools.product(paths, renaming["hidden"]):
        for user in old.users(path, attribute):
            uses[user.key].add((path, attribute))
    for key in _misled(matching):
        uses.setdefault(key, set())
    known = {each.key for pair in pairs for each in pair if each}
    for path, qualname in sorted(uses.keys() - known):
        pairs.append((old.definitions(path)[qualname], new.definitions(path)[qualname]))
    pairs = [(a, b) for a, b in pairs if b or not is_dead(old, a)]
    return reach_of(old, _marked(matching, pairs, uses), names)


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


def _is_edited(old: Definition | None, new: Definition | None) -> bool:
    if not (old and new) or old.key != new.key:
        return True
    return dump(old.node, bare=True) != dump(new.node, bare=True)


def _edited_functions(matching: Matching) -> list[Pair]:
    old, new = matching.old, matching.new
    pairs: list[Pair] = []
    for was in (each for path in matching.paths for each in old.definitions(path).values()):
        path, qualname = matching.now(Symbol(*was.key))
        if _is_edited(was, now := new.definitions(path).get(qualname)):
            pairs.append((was, now))
    added = (each for each in matching.fresh if each not in matching.became.values())
    functions = (new.definitions(path).get(qualname) for path, qualname in added)
    return pairs + [(None, definition) for definition in functions if definition]


def _changed_interfaces(before: Code, after: Code, pairs: list[Pair]) -> Iterator[Name]:
    """Functions whose callers mean something else now, even where their words are the same."""
    for old, new in pairs:
        one = old or new
        assert one is not None
        owner = ".".join(one.function.classes)
        if old and new:
            if _shape(old.node) == _shape(new.node):
                continue
        elif owner and not all(owner in code.outline(one.path).classes for code in (before, after)):
            continue  # it came or went with its class, and only the users of that can call it
        yield one.path, one.function.qualname.partition("#")[0]


def _shape(node: FunctionNode) -> object:
    arguments = [(arg.arg,) for arg in ast.walk(node.args) if isinstance(arg, ast.arg)]
    defaults = [ast.unparse(d) for d in (*node.args.defaults, *node.args.kw_defaults) if d]
    counts = len(node.args.posonlyargs), len(node.args.args), len(node.args.kwonlyargs)
    return type(node), arguments, defaults, counts, list(map(ast.unparse, node.decorator_list))


def _marked(matching: Matching, pairs: list[Pair], uses: dict[Name, set[Name]]) -> list[Changed]:
    codes, listed = (matching.old, matching.new), _listed(pairs)
    marked: dict[Definition, Side] = {}  # two methods may have become one
    helpers = [
        old.node.name for old, new in pairs if old and new and old.private and _is_edited(old, new)
    ]

    def theirs(number: int, side: int) -> tuple[list[Statement], list[Statement]]:
        others = (each[1 - side] for at, each in enumerate(listed) if at != number)
        return listed[number][1 - side], [statement for each in others for statement in each]

    handled = {
        (number, side): handled_there(own[side], [*itertools.chain(*theirs(number, side))])
        for number, own in enumerate(listed)
        for side in (0, 1)
    }
    done = {
        (number, side): [
            *operations(
                listed[number][side],
                codes[side].outline(each.path).origins,
                handled[number, side],
                codes[side].packages,
            )
        ]
        if each
        else []
        for number, pair in enumerate(pairs)
        for side, each in enumerate(pair)
    }
    numbers, changed = itertools.count(), []
    for number, pair in enumerate(pairs):
        used = {name for each in pair if each for name in uses.get(each.key, ())}
        words = {word for name in (*(name for _, name in used), *helpers) for word in _words(name)}
        words |= _other_meanings(pair, matching) | _other_parameters(pair)
        # An operation may have moved to or from a function that only one version has.
        near = [
            at for at, each in enumerate(pairs) if at == number or not (all(each) and all(pair))
        ]
        before, after = ([each for at in near for each in done[at, side]] for side in (0, 1))
        swaps = swaps_between((done[number, 0], done[number, 1]), (before, after))
        replaced = substitutions(codes, pair[0], pair[1]) if pair[0] and pair[1] else []
        substituted = dict(zip(replaced, numbers, strict=False))
        sides: list[Side | None] = [None, None]
        for side, definition in enumerate(pair):
            if definition:
                wanted = needs(
                    listed[number][side], *theirs(number, side), words | _aliases(definition, used)
                )
                spans = {each.sides[side].span for each in swaps if each.old and each.new}
                deciding = [*odd_parts(listed[number][side], listed[number][1 - side])]
                how = (wanted, handled[number, side], spans, numbers, deciding, substituted)
                edges = moved_thresholds(listed[number][side], listed[number][1 - side])
                own = Side(definition, wanted, mark(definition, *how, edges, is_new=side == 1))
                sides[side] = marked.setdefault(definition, own)
        constants = {
            (codes[1].layout.module_name(path), name): codes[1].outline(path).values[name]
            for path, name in sorted(used)
            if name in codes[1].outline(path).values and not _is_field(codes[1], Symbol(path, name))
            if not _has_only_moved(matching, Symbol(path, name))
        }
        symbols = [Symbol(*each.key) for each in pair if each]
        is_used = any(each in uses for each in symbols)
        only_moved = len(symbols) == 2 and not is_used and matching.are_alike(*symbols)
        changed.append(Changed(sides[0], sides[1], constants, swaps, used, only_moved))
    return changed


def _has_only_moved(matching: Matching, constant: Symbol) -> bool:
    match = matching.counterparts(constant)
    return match is not None and matching.are_alike(*match)


def _is_field(code: Code, symbol: Symbol) -> bool:
    """The default of a field is built into the constructor, so setting it later does nothing."""
    kind = code.classes(symbol.path).get(symbol.owner.qualname)
    is_decorated = kind and kind.decorator_list
    return bool(is_decorated) and symbol.name in code.outline(symbol.path).fields(
        symbol.owner.qualname
    )


def _listed(pairs: list[Pair]) -> list[list[list[Statement]]]:
    """The statements of each side of each pair."""
    listed = [[statements(each.node if each else None) for each in pair] for pair in pairs]
    for pair, own in zip(pairs, listed, strict=True):
        for side, helper in enumerate(pair):
            if helper and not all(pair):
                callers = [s for each in listed if each is not own for s in each[side]]
                own[side] = of_helper(helper.node, callers)
    return listed


def _other_parameters(pair: Pair) -> set[str]:
    """Those that have another place or default now."""
    old, new = pair
    if not (old and new) or _shape(old.node) == _shape(new.node):
        return set()
    return {
        each.arg
        for side in (old, new)
        for each in ast.walk(side.node.args)
        if isinstance(each, ast.arg)
    }


def _words(qualname: str) -> tuple[str, str]:
    name = qualname.rpartition(".")[2]
    return name, f".{name}"


def _aliases(definition: Definition, used: set[Name]) -> set[str]:
    """A name from another file may go by an alias, so any that the function mentions may be it."""
    hidden = any(
        not definition.mentions & {*_words(name)} for path, name in used if path != definition.path
    )
    return set(definition.mentions) if hidden else set()


def _other_meanings(pair: Pair, matching: Matching) -> set[str]:
    """The global names in it that lead to something else now."""
    old, new = pair
    if not old or not new:
        return set()
    was, now = Symbol(*old.key), Symbol(*new.key)
    shared = Scope(old.node).free & Scope(new.node).free
    names = {name: ast.Name(name, ast.Load()) for name in shared}
    found = {n for n, node in names.items() if not matching.mean_the_same(was, node, now, node)}
    return found if was == now else found | OF_THE_FILE | OF_THE_CLASS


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
