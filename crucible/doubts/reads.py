"""Values that were read at each call, and are now read once.

A function *keeps* a place if it reads something that was computed from that place earlier: a
variable, an attribute, a default, a cache, a closure's variable or a `from` import. A doubt arises
for each way of changing a place that only the challenger keeps, unless whatever changes it also
renews what was kept.
"""

import ast
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeGuard

from crucible.change.code import Definition
from crucible.doubts import experiments
from crucible.doubts.bodies import Bodies, Body, Place, Reach, Root
from crucible.doubts.changers import Changer, changers, declarations, is_setting, writers
from crucible.doubts.doubt import Doubt, Rewrite, Version
from ouroboros.syntax.names import Scope, defaults, mentions, spelling
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode, is_private
from ouroboros.syntax.trees import header_only

LOOPS = (ast.For, ast.AsyncFor, ast.While, ast.GeneratorExp, ast.ListComp, ast.DictComp)
RENEWING = {".cache_clear", ".__dict__", "delattr", "vars"}
IMPORT = "by a `from` import"
READ_AGAIN = "read it at each call as before"


class Kept(NamedTuple):
    how: str
    """Completes "it is now read once, ..."."""
    holder: Place | None = None
    can_be_tried: bool = True


def read_once(rewrite: Rewrite) -> Iterator[Doubt]:
    old, new = rewrite.old, rewrite.new
    before = _kept(old)
    for place, kept in _kept(new).items():
        if place not in old.wide.reads or (place in before and place in new.wide.reads):
            continue
        if kept.how == IMPORT and before.get(place) == kept:
            continue
        found = [*changers(new.bodies, place, old.function)]
        if not found and is_setting(place) and kept.how != IMPORT:
            found = [Changer("that setting is changed in the meantime")]
        for changer in found:
            if not (changer.function and _renews(new.bodies, changer.function, kept)):
                yield Doubt(
                    f"{place} was read at each call, and is now read once, {kept.how}. "
                    f"That differs if {changer.when}",
                    f"{READ_AGAIN}, or renew what is kept whenever it changes",
                    changer.experiment if kept.can_be_tried else None,
                )


def no_longer_read(rewrite: Rewrite) -> Iterator[Doubt]:
    """Something public that a caller may change, and that the function now does without."""
    old, new = rewrite.old, rewrite.new
    spelt = {word for body in new.wide.bodies for word in mentions(body.node)}
    for place in old.near.reads:
        is_public = place.root in (Root.MODULE, Root.SELF) and not is_private(place.names[0])
        if not is_public or place in new.wide.reads or old.wide.changes(place.variable):
            continue
        if spelt & {place.names[-1], f".{place.names[-1]}"} and place.root is Root.MODULE:
            continue
        # What the class's own methods assign is theirs to keep in step, and no option.
        is_own = place.root is Root.SELF and any(writers(old.bodies, place))
        for changer in changers(old.bodies, place, old.function):
            if not changer.function and (place.is_contents or not is_own):
                condition = f"{place} is no longer read. That differs if {changer.when}"
                yield Doubt(condition, READ_AGAIN, changer.experiment)


def left_behind(rewrite: Rewrite) -> Iterator[Doubt]:
    """A global that has another home now, while whoever sets it may still aim at the old one."""
    old, matching = rewrite.old, rewrite.change.matching
    body, now = rewrite.own
    code, homes = old.bodies.code, {use.place.home for use in now.uses}
    homes.update(Symbol(*each.key) for each in now.callees.values())
    reads = (use.place for use in body.uses if not use.is_write)
    read = {place.variable: place.home for place in reads if place.root is Root.MODULE}
    loaded = (
        f for node, f in body.callees.items() if isinstance(getattr(node, "ctx", 0), ast.Load)
    )
    called = (Symbol(*each.key) for each in loaded if not each.function.classes)
    read |= {Place(Root.MODULE, (each.name,), home=each): each for each in called}
    for place, home in read.items():
        has_twin = any(each.name == home.name and each != home for each in homes)
        if (home in homes and body.path == now.path) or not (has_twin or home in matching.became):
            continue
        condition = f"{place} is now looked up in another module. That differs if "
        remedy = "look it up where it is set"
        for changer in changers(old.bodies, place, old.function):
            if not (changer.function and _moved_along(rewrite, changer.function, home)):
                yield Doubt(condition + changer.when, remedy, changer.experiment)
        for line in code.rebinders(home) if home.qualname in code.functions(home.path) else ():
            if patcher := code.around(line):
                when = f"`{patcher.key[1]}` replaces it"
                yield Doubt(condition + when, remedy, experiments.after_writer(patcher))


def _moved_along(rewrite: Rewrite, writer: Definition, variable: Symbol) -> bool:
    """Whether it sets the variable in its new home, as it did in the old."""
    matching, symbol = rewrite.change.matching, Symbol(*writer.key)
    return variable in matching.became and matching.are_alike(symbol, matching.now(symbol))


def hoisted_from_a_loop(rewrite: Rewrite) -> Iterator[Doubt]:
    """Only where the project's code may change it while the loop hands over control."""
    old, new = rewrite.old, rewrite.new
    now = _in_loops(new, only_open=False)
    for place in _in_loops(old, only_open=True):
        if place in now or place not in new.near.reads:
            continue
        writer = next(writers(new.bodies, place), None)
        if writer or place.root is Root.OUTSIDE:
            who = f"`{writer.function.qualname}` changes it" if writer else "it changes"
            condition = f"{place} was read in each round of a loop, and is now read once. "
            yield Doubt(
                f"{condition}That differs if {who} while the loop runs", "read it in the loop"
            )


def _in_loops(version: Version, only_open: bool) -> dict[Place, None]:
    """What is read in each round. A loop is open if other code may run between its rounds."""
    found = list[Place]()
    for body in version.near.bodies:
        for loop in (each for each in body.nodes if isinstance(each, LOOPS)):
            once = getattr(loop, "iter", None) or getattr(loop, "generators", [loop])[0]
            skipped = [] if once is loop else [*ast.walk(getattr(once, "iter", once))]
            nodes = {*ast.walk(loop)}.difference(skipped)
            if not only_open or any(_hands_over(body, node) for node in nodes):
                found += _read_by(body, nodes)
    return dict.fromkeys(found)


def _hands_over(body: Body, node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        name = spelling(node.func)
        return (name in body.locals and name not in body.aliases) or name.endswith(
            (".sleep", ".wait")
        )
    return isinstance(node, ast.Yield | ast.YieldFrom | ast.Await | ast.AsyncFor)


def _renews(bodies: Bodies, writer: Definition, kept: Kept) -> bool:
    reach = bodies.reach(bodies.of(writer))
    if any(RENEWING & mentions(body.node) for body in reach.bodies) and kept.how != IMPORT:
        return True
    members = (each for body in reach.bodies for each in body.members.items())
    deleted = (name for node, name in members if _is_deleted(node))
    if any(f"`{name}`" in kept.how for name in deleted):
        return True  # a `cached_property`
    return kept.holder is not None and reach.changes(kept.holder)


def _is_deleted(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Del)


def _kept(version: Version) -> dict[Place, Kept]:
    bodies, found = version.bodies, dict[Place, Kept]()

    def keep(places: Iterable[Place], kept: Kept) -> None:
        for place in places:
            if place.variable != kept.holder:
                found.setdefault(place, kept)

    for body in version.near.bodies:
        keep((use.place for use in body.uses if use.is_imported), Kept(IMPORT))
        for default in defaults(body.function) if body.function else ():
            keep(_flowing(body, [default], default), Kept(f"as a default of `{body.name}`"))
        if body.is_cached:
            keep(bodies.reach(body).reads, Kept(f"as `{body.name}` is cached"))
        keep(_captured(body), Kept("for a function that is called later", can_be_tried=False))
    for holder in dict.fromkeys(place.variable for place in version.near.reads):
        keep(_sources(bodies, holder, version.near), Kept(f"into {holder}", holder))
    return found


def _captured(body: Body) -> Iterator[Place]:
    """What goes into the variables that its inner functions use, if it hands those out."""
    inner = [node for node in body.nodes[1:] if isinstance(node, FunctionNode | ast.Lambda)]
    returned = [node.value for node in body.nodes if isinstance(node, ast.Return) and node.value]
    handed = {getattr(each, "id", each) for value in returned for each in ast.walk(value)}
    for function in (each for each in inner if getattr(each, "name", each) in handed):
        names = [ast.Name(name, ast.Load()) for name in sorted(Scope(function).free)]
        yield from _flowing(body, names, apart_from=inner)


def _sources(bodies: Bodies, holder: Place, callers: Reach) -> list[Place]:
    """The places from which a variable was computed earlier, also by way of other variables."""
    found, pending = list[Place](), [holder]
    for variable in pending:
        for place in _direct_sources(bodies, variable, callers):
            found.append(place)
            if place.variable not in pending and is_private(place.names[0]):
                pending.append(place.variable)
    return found


def _direct_sources(bodies: Bodies, variable: Place, callers: Reach) -> Iterator[Place]:
    for scope, value in declarations(bodies.code, variable):
        body = bodies.at(scope.path, scope.qualname, value)
        if not isinstance(value, ast.Lambda):
            yield from _flowing(body, [value], value)
    if variable.root is Root.SELF:
        functions: Iterable[Definition] = bodies.methods(variable.home)
    elif variable.root is Root.MODULE:
        functions = bodies.code.definitions(variable.home.path).values()
    else:
        return
    for body in map(bodies.of, functions):
        own = [use for use in body.uses if use.place.variable == variable]
        for use in (each for each in own if each.is_write):
            statement = body.statement(use.node)
            is_guarded = statement not in getattr(body.node, "body", ()) or any(
                not each.is_write and each.node.lineno < use.node.lineno for each in own
            )
            if is_guarded or body not in callers.bodies:  # or it is computed afresh at each call
                stores = {body.statement(each.node) for each in own if each.is_write}
                outer = (n for n in body.around(statement) if _shapes_a_value(n, stores))
                nodes = [statement, *map(header_only, outer)]
                yield from _flowing(body, nodes, getattr(statement, "value", None))


def _shapes_a_value(block: ast.AST, stores: Collection[ast.AST]) -> TypeGuard[ast.stmt]:
    """An `if` does where it chooses between two, as a conditional expression would."""
    if isinstance(block, ast.If):
        return all(any(each in stores for each in arm) for arm in (block.body, block.orelse))
    return isinstance(block, ast.For | ast.With)


def _flowing(
    body: Body,
    roots: Iterable[ast.AST],
    value: ast.AST | None = None,
    apart_from: Collection[ast.AST] = (),
) -> Iterator[Place]:
    """What these nodes read, also through local variables and calls.

    If the `value` is only a name, it stays the same object, and its contents are not kept.
    """
    nodes, followed = [node for root in roots for node in ast.walk(root)], set[str]()
    hidden = {node for each in apart_from for node in ast.walk(each)}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in body.locals - followed:
            followed.add(node.id)
            for statement in _setting(body, node.id):
                nodes += (each for each in ast.walk(statement) if each not in hidden)
    is_name = value is not None and bool(spelling(value))
    for place in _read_by(body, {*nodes}):
        if not (is_name and place.is_contents and not followed - body.aliases.keys()):
            yield place


def _setting(body: Body, name: str) -> Iterator[ast.AST]:
    """The statements that bind a local or call a method of it, and the headers around them."""
    for node in body.nodes if name not in body.parameters and name != body.receiver else ():
        if isinstance(node, ast.Name) and node.id == name:
            statement = body.statement(node)
            parent = body.parents[node]
            is_filled = isinstance(statement, ast.Expr) and isinstance(parent, ast.Attribute)
            if is_filled or isinstance(getattr(parent, "ctx", node.ctx), ast.Store):
                outer = (n for n in body.around(statement) if n is not body.node)
                statements = (each for each in (statement, *outer) if isinstance(each, ast.stmt))
                yield from map(header_only, statements)


def _read_by(body: Body, nodes: Collection[ast.AST]) -> Iterator[Place]:
    yield from (use.place for use in body.uses if use.node in nodes and not use.is_write)
    for node, callee in body.callees.items():
        is_run = body.is_called(node) or any("property" in each for each in callee.decorators)
        if node in nodes and is_run:
            reads = body.bodies.reach(body.bodies.of(callee)).reads
            yield from (place for place in reads if place.root is not Root.ARGUMENT)
