"""Turning what a block names into references.

A reference is a chain joined by dots, from a module ("/shop/cart.Cart.().add") or from a value
that cannot be known ("?item.price").
"""

import ast
import builtins
from collections.abc import Collection
from typing import TypedDict

from ouroboros.syntax import source
from ouroboros.syntax.effects.block import (
    CALL,
    ITEM,
    SLICE,
    UNKNOWN,
    Block,
    Chain,
    chain_of,
    instance_of,
    root_of,
)
from ouroboros.syntax.effects.catalogue import CHANGES_RECEIVER, effect_of

RECEIVER = "."
"""The slot of the object that a method is called on."""
CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__setstate__")
BUILTINS = frozenset(vars(builtins))


class Body(TypedDict):
    uses: list[str]
    unknown: list[str]
    """Calls on values that cannot be known, as they are written."""
    writes: list[str]
    changes: list[str]
    """The parameters whose attributes or items it assigns to."""
    passes: list[tuple[str, int | str, str]]
    """Each parameter that it hands on: the callee, the position or keyword, the parameter."""


class BlockScope:
    def __init__(
        self,
        module: str,
        defined: Collection[str],
        block: Block | None = None,
        function: source.Function | None = None,
    ) -> None:
        self.root, self.defined = root_of(module), defined
        self.shared = block.declared_global if block else set()
        bindings = block.bindings if block else {}
        self.locals = {name: set(bindings[name]) for name in bindings.keys() - self.shared}
        self.parameters: list[str] = []
        self.callers_own = set[str]()
        self.bound = False
        if function:
            self._take_parameters(function)

    def _take_parameters(self, function: source.Function) -> None:
        node, given = function.node, function.node.args
        named = (*given.posonlyargs, *given.args, *given.kwonlyargs)
        self.parameters = [parameter.arg for parameter in named]
        self.callers_own = {*self.parameters} - _replaced(node)
        values = {parameter.arg: instance_of(parameter.annotation) for parameter in named}
        values |= {rest.arg: UNKNOWN for rest in (given.vararg, given.kwarg) if rest}
        decorators = decorator_names(node)
        self.bound = bool(function.classes and named) and "staticmethod" not in decorators
        if self.bound:
            owner = (self.root, *function.classes)
            on_class = "classmethod" in decorators or node.name in ("__new__", "__init_subclass__")
            values[named[0].arg] = owner if on_class else (*owner, CALL)
            values["super"] = (*owner, "super")
            if on_class or node.name in CONSTRUCTORS:
                self.callers_own.discard(named[0].arg)
        for name, value in values.items():
            self.locals.setdefault(name, set()).add(value)

    def refer(self, chain: Chain, following: tuple[str, ...] = ()) -> str:
        root, *rest = chain
        if root in self.locals:
            values = self.locals[root]
            known = len(values) == 1 and root not in following and len(following) < 8
            value = self.refer(next(iter(values)), (*following, root)) if known else "?"
            root = value if value[0] == "/" else f"?{root}"
        elif root[0] not in "/?":
            builtin = root in BUILTINS and root not in self.defined
            root = f"{'/builtins' if builtin else self.root}.{root}"
        return ".".join((root, *rest))

    def owners(self, chain: Chain, following: tuple[str, ...] = ()) -> set[str]:
        """The parameters that a value may be, or be a part of."""
        root = chain[0]
        if chain[:2] == ("super", CALL) and self.bound:
            return self.owners((self.parameters[0], *chain[2:]))
        if CALL in chain or SLICE in chain or root in following or len(following) > 3:
            return set()
        if root in self.parameters:
            return {root} & self.callers_own
        values = self.locals.get(root, ())
        return {owner for value in values for owner in self.owners(value, (*following, root))}

    def body(self, block: Block) -> Body:
        called = [chain[:-1] for chain in block.uses if chain[-1] == CALL and len(chain) > 2]
        handed = {*block.passes, *((callee, RECEIVER, callee[:-1]) for callee in called)}
        passes = {
            (self.refer(callee), slot, owner)
            for callee, slot, value in handed
            for owner in self.owners(value)
        }
        changed = [*block.stores, *(chain for chain in called if chain[-1] in CHANGES_RECEIVER)]
        changed += [(name,) for name in self.shared if name in block.bindings]
        changed += [(*value, ITEM) for callee, slot, value in handed if _sets(callee, slot)]
        uses = {self.refer(chain) for chain in block.uses if self._tells(chain)}
        return Body(
            uses=sorted(use for use in uses if use[0] == "/" and not _is_harmless(use)),
            unknown=sorted(written(use) for use in uses if use[0] == "?" and use.endswith(CALL)),
            writes=sorted({write for write in map(self.refer, changed) if write[0] == "/"}),
            changes=sorted({owner for chain in block.stores for owner in self.owners(chain[:-1])}),
            passes=sorted((each for each in passes if _may_change(*each[:2])), key=str),
        )

    def _tells(self, chain: Chain) -> bool:
        """A local's value was noted where it was bound."""
        return len(chain) > 1 or chain[0] not in self.locals


def written(reference: str) -> str:
    """`/shop/cart.Cart.().total.()` is `Cart().total()`, and `?item.price.()` is `item.price()`."""
    text = reference.partition(".")[2] if reference[0] == "/" else reference[1:]
    return text.replace(".(", "(").replace(".[", "[")


def _is_harmless(reference: str) -> bool:
    return reference.startswith("/builtins.") and not effect_of(reference[1:])


def decorator_names(node: source.FunctionNode) -> set[str]:
    return {part for decorator in node.decorator_list for part in chain_of(decorator)}


def _replaced(function: source.FunctionNode) -> set[str]:
    """After `items = list(items)`, changes no longer reach the caller."""
    return {
        target.id
        for each in function.body
        if isinstance(each, ast.Assign) and not isinstance(each.value, ast.BoolOp | ast.IfExp)
        for target in each.targets
        if isinstance(target, ast.Name)
    }


def _sets(callee: Chain, slot: int | str) -> bool:
    return slot == 0 and callee in (("setattr",), ("delattr",))


def _may_change(callee: str, slot: int | str) -> bool:
    if callee.startswith(("?", "/builtins.")):
        name = callee.rpartition(".")[2]
        return name in CHANGES_RECEIVER if slot == RECEIVER else _sets((name,), slot)
    return True
