"""State that newly outlives a call: a cache, or an object that each call used to make afresh."""

import ast
from collections.abc import Iterator

from crucible.doubts import experiments
from crucible.doubts.bodies import Body, Place, Root, Use
from crucible.doubts.changers import declarations, is_container
from crucible.doubts.doubt import Doubt, Rewrite
from ouroboros.syntax.names import defaults, last_name

AFRESH = "make it afresh in each call"
COMPARE = f"{AFRESH}, or add a test that calls it with small, plain arguments"
UNCHANGING = {
    *("compile", "frozenset", "tuple", "maketrans", "Decimal", "Fraction", "Path", "timedelta"),
    *("date", "Struct", "getLogger", "object", "TypeVar", "namedtuple", "MappingProxyType", "int"),
    *("float", "str", "len", "join", "range", "itemgetter", "attrgetter", "partial", "Template"),
}


def newly_shared(rewrite: Rewrite) -> Iterator[Doubt]:
    old, new = rewrite.old, rewrite.new
    was_cached = {body.name for body in old.wide.bodies if body.is_cached}
    had_defaults = any(map(_has_changeable_default, old.near.bodies))
    for body in new.near.bodies:
        if body.is_cached and body.name not in was_cached:
            condition = f"`{body.name}` is now cached, so its callers share one result. "
            condition += "That differs if one of them changes it, or if it has an effect"
            yield Doubt(condition, COMPARE, experiments.repeated)
        if _has_changeable_default(body) and not had_defaults:
            condition = f"All calls of `{body.name}` now share a default. "
            yield Doubt(f"{condition}That differs if it is changed", COMPARE, experiments.repeated)
    known = {place.variable for place in (*old.wide.reads, *old.wide.writes)}
    had_state = any(place.root is Root.MODULE for place in old.near.writes)
    uses: dict[Place, list[tuple[Body, Use]]] = {}
    for body, use in new.near.uses:
        if use.place.root in (Root.MODULE, Root.SELF) and use.place.variable not in known:
            uses.setdefault(use.place.variable, []).append((body, use))
    renamed = rewrite.change.renaming["renamed"]
    for variable, own in (each for each in uses.items() if each[0].names[0] not in renamed):
        values = [value for _, value in declarations(new.bodies.code, variable)]
        writes = [(body, use) for body, use in own if use.is_write]
        if writes and values and not had_state:
            yield from _about_writes(variable, writes, any(map(is_container, values)))
        if writes or any(map(_may_change, values)):
            is_plain = not writes and all(map(_is_flat, values))
            handed = any(_is_handed_out(body, use.node, is_plain) for body, use in own)
            condition = f"{variable} now outlives a call. That differs if it is changed in between"
            yield Doubt(condition, COMPARE, experiments.repeated, is_hunch=not handed)


def _about_writes(
    variable: Place, writes: list[tuple[Body, Use]], is_shared: bool
) -> Iterator[Doubt]:
    """No few calls can show that a cache has the right key, or that two never meet in a buffer."""
    if variable.root is Root.SELF and not is_shared:
        return
    for body, use in writes:
        key = _key(body, use.node)
        if use.place.is_contents and key is None:
            if last_name(use.node) not in ("clear", "pop", "popitem", "move_to_end"):
                condition = f"All calls now work in {variable}. That differs if two calls overlap, "
                yield Doubt(
                    f"{condition}or one is cut short by an error", AFRESH, experiments.repeated
                )
            continue
        stored = body.statement(use.node)
        if missing := sorted(_arguments(body, stored) - _arguments(body, key)):
            condition = f"What is kept in {variable} depends on `{missing[0]}`, but is not looked "
            condition += "up by it. That differs if two calls give it different values"
            yield Doubt(condition, f"put `{missing[0]}` in the key")


def _key(body: Body, node: ast.expr) -> ast.expr | None:
    match body.parents.get(node):
        case ast.Subscript(_, key):
            return key
        case ast.Call(ast.Attribute(attr="setdefault"), [key, *_]):
            return key
    return None


def _arguments(body: Body, root: ast.AST | None) -> set[str]:
    """The parameters that go into a value, also through local variables."""
    nodes, names = [*ast.walk(root)] if root else [], set[str]()
    for node in nodes:
        if isinstance(node, ast.Name) and node.id not in names and isinstance(node.ctx, ast.Load):
            names.add(node.id)
            stores = (n for n in body.nodes if isinstance(n, ast.Name) and n.id == node.id)
            for store in (each for each in stores if isinstance(each.ctx, ast.Store)):
                statement = body.statement(store)
                nodes += ast.walk(getattr(statement, "iter", statement))
    return names & {*body.parameters}


def _has_changeable_default(body: Body) -> bool:
    return body.function is not None and any(map(is_container, defaults(body.function)))


def _may_change(value: ast.expr) -> bool:
    for node in ast.walk(value):
        if isinstance(node, ast.Call):
            return last_name(node.func) not in UNCHANGING
        if isinstance(node, ast.GeneratorExp) or _is_display(node):
            return True
    return False


def _is_display(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(node, ast.Name) and is_container(node)


def _is_flat(value: ast.expr) -> bool:
    """Whether nothing that can be taken out of it is a container."""
    return not any(_is_display(node) for node in ast.walk(value) if node is not value)


def _is_handed_out(body: Body, node: ast.expr, is_flat: bool) -> bool:
    """Whether it, or a container in it, is returned or stored as it is."""
    parent = body.parents.get(node)
    if isinstance(parent, ast.Subscript) or (body.is_called(node) and last_name(node) == "get"):
        if is_flat:
            return False
        parent = body.parents.get(parent) if parent else None
    elif body.is_called(node):
        return False
    holders = ast.Return | ast.Yield | ast.Assign | ast.Dict | ast.List | ast.IfExp | ast.BoolOp
    return isinstance(parent, holders) and isinstance(getattr(node, "ctx", None), ast.Load)
