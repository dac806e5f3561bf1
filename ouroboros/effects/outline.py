"""What one module defines, and what its code refers to, before any other module is known.

A reference is a chain joined by dots, from a module ("/shop/cart.Cart.().add") or from a value
that cannot be known ("?item.price"). Outlines are plain data, so that they load quickly.
"""

import ast
import builtins
from collections.abc import Collection, Iterator
from typing import Literal, TypedDict

from ouroboros import source
from ouroboros.effects.block import (
    CALL,
    ITEM,
    SLICE,
    UNKNOWN,
    Block,
    Chain,
    absolute,
    chain_of,
    instance_of,
    root_of,
)
from ouroboros.effects.catalogue import CHANGES_RECEIVER, effect_of

Role = Literal["import", "variable", "field", "class", "function", "property"]
RECEIVER = "."
"""The slot of the object that a method is called on."""
CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__setstate__")
BUILTINS = frozenset(vars(builtins))


class Body(TypedDict):
    parameters: list[str]
    bound: bool
    """Whether the first parameter is `self` or `cls`."""
    uses: list[str]
    unknown: list[str]
    """Calls on values that cannot be known, as they are written."""
    writes: list[str]
    changes: list[str]
    """The parameters whose attributes or items it assigns to."""
    passes: list[tuple[str, int | str, str]]
    """Each parameter that it hands on: the callee, the position or keyword, the parameter."""


class Outline(TypedDict):
    name: str
    names: dict[str, tuple[Role, str]]
    """By qualname: the role, and a reference to the value (of a function, to its result)."""
    bases: dict[str, list[str]]
    stars: list[str]
    exported: list[str] | None
    bodies: dict[str, Body]
    """By the unit's qualname. What runs at import is under ""."""


def outline(tree: ast.Module, name: str, package: str) -> Outline:
    """`package` is what relative imports start from. Raises `source.Unreadable`."""
    top = Block(tree.body, package, in_function=False)
    functions, classes = source.functions(tree), dict(classes_of(tree))
    defined = {*top.bindings, *functions, *classes}
    module = Scope(name, defined)
    names = _variables(top, module, "")
    at_import = module.body(top)
    for qualname, node in classes.items():
        block = Block(node.body, package, in_function=False)
        names |= _variables(block, module, f"{qualname}.", _fields(node))
        names[qualname] = ("class", "")
        at_import["uses"] += Scope(name, defined, block).body(block)["uses"]
    bodies = {"": at_import}
    for qualname, function in functions.items():
        block = Block(function.node.body, package, in_function=True)
        scope = Scope(name, defined, block, function)
        bodies[qualname] = scope.body(block)
        _define(names, function, scope, block, module)
    return Outline(
        name=name,
        names=names,
        bases={q: [module.refer(_base(base)) for base in c.bases] for q, c in classes.items()},
        stars=[absolute(node, package) for node in statements(tree) if _is_star(node)],  # type: ignore[arg-type]
        exported=_exported(tree),
        bodies=bodies,
    )


class Scope:
    """Turns the chains of a block into references."""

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
            parameters=self.parameters,
            bound=self.bound,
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


def statements(parent: ast.AST) -> Iterator[ast.stmt]:
    """The statements of one scope in order, those under `if`, `try` and the like included."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        for node in getattr(parent, field, ()):
            if isinstance(node, ast.stmt):
                yield node
            if not isinstance(node, source.FunctionNode | ast.ClassDef):
                yield from statements(node)


def classes_of(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.ClassDef]]:
    for node in statements(parent):
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, node
            yield from classes_of(node, f"{prefix}{node.name}.")


def decorator_names(node: source.FunctionNode) -> set[str]:
    return {part for decorator in node.decorator_list for part in chain_of(decorator)}


def _variables(
    block: Block, module: Scope, prefix: str, fields: Collection[str] = ()
) -> dict[str, tuple[Role, str]]:
    names: dict[str, tuple[Role, str]] = {}
    for name, values in block.bindings.items():
        imported = any(value[0][0] == "/" for value in values)
        role: Role = "import" if imported else "field" if name in fields else "variable"
        names[prefix + name] = (role, _only(values, module))
    return names


def _define(
    names: dict[str, tuple[Role, str]],
    function: source.Function,
    scope: Scope,
    block: Block,
    module: Scope,
) -> None:
    """Add a function, and the attributes that it gives its instance."""
    if "#" not in function.qualname:
        lazy = decorator_names(function.node) & {"property", "cached_property"}
        result = module.refer(instance_of(function.node.returns))
        names[function.qualname] = ("property" if lazy else "function", result)
    for chain, values in block.stores.items():
        if scope.bound and len(chain) == 2 and scope.refer(chain[:1]).endswith(CALL):
            name = ".".join((*function.classes, chain[1]))
            role, earlier = names.get(name, ("variable", ""))
            if chain[0] == scope.parameters[0] and role in ("variable", "field"):
                value = _only(values, scope) or earlier
                names[name] = ("field", value if earlier in ("", value) else "?")


def _only(values: Collection[Chain], scope: Scope) -> str:
    """A name that is given different values could be any of them."""
    return "?" if len(values) > 1 else "".join(map(scope.refer, values))


def _fields(node: ast.ClassDef) -> set[str]:
    """Annotated attributes belong to instances, as in a dataclass."""
    return {
        chain_of(each.target)[0]
        for each in node.body
        if isinstance(each, ast.AnnAssign) and "ClassVar" not in chain_of(each.annotation)
    }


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


def _base(node: ast.expr) -> Chain:
    return chain_of(node.value if isinstance(node, ast.Subscript) else node)


def _is_star(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"


def _exported(tree: ast.Module) -> list[str] | None:
    """`__all__`, if it is written out in full."""
    found: list[str] | None = None
    for node in statements(tree):
        match node:
            case (
                ast.Assign([ast.Name("__all__")], value)
                | ast.AugAssign(ast.Name("__all__"), value=value)
                | ast.AnnAssign(ast.Name("__all__"), value=value)
                | ast.Expr(ast.Call(ast.Attribute(ast.Name("__all__"), "extend"), [value]))
            ):
                if not isinstance(value, ast.List | ast.Tuple):
                    return None
                listed = [str(each.value) for each in value.elts if isinstance(each, ast.Constant)]
                if len(listed) < len(value.elts):
                    return None
                found = [*(found or ()), *listed]
    return found
