"""What one module defines and refers to, as plain data, before any other module is known."""

import ast
from collections.abc import Collection, Iterator
from typing import Literal, TypedDict

from ouroboros.syntax import source
from ouroboros.syntax.effects.block import (
    CALL,
    Block,
    Chain,
    absolute,
    chain_of,
    instance_of,
)
from ouroboros.syntax.effects.scope import BlockScope, Body, decorator_names

Role = Literal["import", "variable", "field", "class", "function", "property"]


class ModuleOutline(TypedDict):
    name: str
    names: dict[str, tuple[Role, str]]
    """By qualname: the role, and a reference to the value (of a function, to its result)."""
    bases: dict[str, list[str]]
    stars: list[str]
    exported: list[str] | None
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
        bases={q: [module.refer(_base(base)) for base in c.bases] for q, c in classes.items()},
        stars=[absolute(node, package) for node in _star_imports(tree)],
        exported=_exported(tree),
        heads=heads,
    ), bodies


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


def _base(node: ast.expr) -> Chain:
    return chain_of(node.value if isinstance(node, ast.Subscript) else node)


def _star_imports(tree: ast.Module) -> list[ast.ImportFrom]:
    imports = (node for node in statements(tree) if isinstance(node, ast.ImportFrom))
    return [node for node in imports if node.names[0].name == "*"]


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
