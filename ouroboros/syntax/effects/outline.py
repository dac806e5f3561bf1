"""What one module defines and refers to, as plain data, before any other module is known."""

import ast
from collections.abc import Collection
from typing import Literal, TypedDict

from ouroboros.syntax import source
from ouroboros.syntax.effects.block import (
    CALL,
    Block,
    Chain,
    chain_of,
    instance_of,
)
from ouroboros.syntax.effects.scope import BlockScope, Body, decorator_names
from ouroboros.syntax.resolution import Namespace, namespace_of
from ouroboros.syntax.trees import classes_of

Role = Literal["import", "variable", "field", "class", "function", "property"]


class ModuleOutline(TypedDict):
    name: str
    names: dict[str, tuple[Role, str]]
    """By qualname: the role, and a reference to the value (of a function, to its result)."""
    namespace: Namespace
    heads: dict[str, tuple[list[str], bool]]
    """By the unit's qualname: its parameters, and whether the first is `self` or `cls`."""


def outline(tree: ast.Module, name: str, package: str) -> tuple[ModuleOutline, dict[str, Body]]:
    """What other modules can see, and each unit's body. What runs at import is under "".

    `package` is what relative imports start from.
    """
    top = Block(tree.body, package, in_function=False)
    functions, classes = source.functions(tree), dict(classes_of(tree))
    defined = {*top.bindings, *functions, *classes}
    module = BlockScope(name, defined)
    names = _variables(top, module, "")
    at_import = module.body(top)
    for qualname, node in classes.items():
        block = Block(node.body, package, in_function=False)
        names |= _variables(block, module, f"{qualname}.", _fields(node))
        names[qualname] = ("class", "")
        at_import["uses"] += BlockScope(name, defined, block).body(block)["uses"]
    bodies, heads = {"": at_import}, {}
    for qualname, function in functions.items():
        block = Block(function.node.body, package, in_function=True)
        scope = BlockScope(name, defined, block, function)
        bodies[qualname] = scope.body(block)
        heads[qualname] = (scope.parameters, scope.bound)
        _define(names, function, scope, block, module)
    return ModuleOutline(
        name=name,
        names=names,
        namespace=namespace_of(tree, package.split(".") if package else []),
        heads=heads,
    ), bodies


def _variables(
    block: Block, module: BlockScope, prefix: str, fields: Collection[str] = ()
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
    scope: BlockScope,
    block: Block,
    module: BlockScope,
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


def _only(values: Collection[Chain], scope: BlockScope) -> str:
    """A name that is given different values could be any of them."""
    return "?" if len(values) > 1 else "".join(map(scope.refer, values))


def _fields(node: ast.ClassDef) -> set[str]:
    """Annotated attributes belong to instances, as in a dataclass."""
    return {
        chain_of(each.target)[0]
        for each in node.body
        if isinstance(each, ast.AnnAssign) and "ClassVar" not in chain_of(each.annotation)
    }
