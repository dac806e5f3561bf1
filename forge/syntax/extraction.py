"""Moving statements into a helper: what goes in, what comes out, and when that is safe."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from forge.syntax.blocks import body, jumps_out, with_body
from forge.syntax.nodes import Block, has, line, names, same, statements, tree, walk
from forge.syntax.purity import always_sets, overwrites, reads_first
from forge.syntax.scope import own_nodes
from forge.syntax.site import Site
from ouroboros.syntax.names import bound_by, last_name

MOST_PARAMETERS = 3  # a block that needs more is no job of its own
BOUND_TO_FUNCTION = (
    *(ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith, ast.Delete),
    *(ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.NamedExpr),
    *(ast.Global, ast.Nonlocal, ast.AnnAssign),
)
# These record which function they were called from.
SEE_THE_FRAME = {
    "super",
    "warn",
    "debug",
    "info",
    "warning",
    "error",
    "exception",
    "critical",
    "log",
}


@dataclass(frozen=True)
class HelperSignature:
    inputs: list[str]
    output: str | None


def interface_of(block: Block, site: Site, times: int = 1) -> HelperSignature | None:
    """For a block that starts at the site and occurs `times` times. None if it cannot move."""
    scope, tree_block = site.scope, statements(block)
    if site.guarded or site.in_closure or site.is_elif or scope.introspects:
        return None
    if _owner(site) is None or scope.function.name in ("__new__", "__init_subclass__"):
        return None
    if has(block, *BOUND_TO_FUNCTION) or jumps_out(tree_block, ast.Break, ast.Continue):
        return None
    if any(
        isinstance(node, ast.Call) and last_name(node.func) in SEE_THE_FRAME for node in walk(block)
    ):
        return None
    used = names(block)
    if scope.module.type_parameters & used.keys():
        return None
    written = {name for node in own_nodes(tree_block) if (name := bound_by(node))}
    inputs = [name for name in used if name in scope.locals and reads_first(tree_block, name)]
    outputs = [n for n in written if n in inputs or scope.uses[n] > times * used[n]]
    if times == 1:
        after = statements(site.rest[len(block) - 1 :])
        outputs = [name for name in outputs if _is_needed(name, after, site)]
    if len(outputs) > 1 or scope.declared & used.keys() or not all(map(scope.is_private, written)):
        return None
    inputs += [n for n in outputs if n not in inputs and not always_sets(tree_block, n)]
    if len({*inputs} - {_owner(site)}) > MOST_PARAMETERS or not all(
        _is_set(n, site) for n in inputs
    ):
        return None
    order = list(scope.parameters)
    inputs.sort(key=lambda name: order.index(name) if name in order else len(order))
    return HelperSignature(inputs, outputs[0] if outputs else None)


def extracted(
    name: str, block: Block, interface: HelperSignature, site: Site
) -> tuple[str, cst.FunctionDef] | None:
    """The statement that stands for the block, and the helper that it calls."""
    scope, inputs, output = site.scope, interface.inputs, interface.output
    owner = _owner(site)
    if name in scope.module.words:
        return None
    arguments = [n for n in inputs if n != owner]
    signature = _signature(arguments, output, site)
    if signature is None:
        return None
    header = f"def {name}({signature}: pass"
    if owner in inputs:
        header = f"def {name}({owner}{', ' if arguments else ''}{signature}: pass"
        header = f"@classmethod\n{header}" if owner == "cls" else header
    elif owner:
        header = f"@staticmethod\n{header}"
    moved = [block[0].with_changes(leading_lines=()), *block[1:]]
    helper = cst.ensure_type(cst.parse_statement(header), cst.FunctionDef)
    helper = with_body(helper, [*moved, *([line(f"return {output}")] if output else [])])
    call = f"{owner}{'.' if owner else ''}{name}({', '.join(arguments)})"
    return f"{output} = {call}" if output else call, helper


def _signature(arguments: list[str], output: str | None, site: Site) -> str | None:
    """From the first parameter to the colon. Hinted code gets a hinted helper, or none."""
    scope = site.scope
    if not scope.function.returns and not any(p.annotation for p in scope.parameters.values()):
        return f"{', '.join(arguments)})"

    def hint(name: str) -> str | None:
        given = getattr(scope.parameters.get(name), "annotation", None)
        starred = scope.parameters.get(name) in (
            scope.function.args.vararg,
            scope.function.args.kwarg,
        )
        if given and not starred:
            text = ast.unparse(given)
            return None if scope.module.type_parameters & {*re.findall(r"\w+", text)} else text
        known = scope.type_of(ast.Name(name))
        return known if known in ("bool", "int", "float", "str", "bytes") else None

    hints, result = [hint(name) for name in arguments], hint(output) if output else "None"
    listed = ", ".join(f"{name}: {text}" for name, text in zip(arguments, hints, strict=True))
    return f"{listed}) -> {result}" if result and all(hints) else None


def _is_set(name: str, site: Site) -> bool:
    """An argument is read at the call, so it must have a value even on paths that never used it."""
    for node in ast.walk(site.scope.function):
        unsets = isinstance(node, ast.ExceptHandler) or isinstance(getattr(node, "ctx", 0), ast.Del)
        if unsets and name == bound_by(node):
            return False
    earlier = [*site.passed, *site.before]
    targets = [node for node in earlier if isinstance(node, cst.Name | cst.Tuple)]
    ran = [tree(node) for node in earlier if isinstance(node, cst.BaseStatement)]
    is_set = name in site.scope.parameters or name in names(*targets) or always_sets(ran, name)
    return is_set and (name not in site.scope.captured or not site.scope.declared)


def _is_needed(name: str, after: Sequence[ast.stmt], site: Site) -> bool:
    """Whether the value that a block leaves in a variable may be read."""
    if site.ending == "return":  # outside any loop, and nothing follows but `after`
        return reads_first(after, name)
    return not overwrites(after, name)


def _owner(site: Site) -> str | None:
    """What a helper is called on: `self`, `cls`, or nothing. None if there can be no helper."""
    function = site.scope.function
    decorators = [ast.unparse(decorator) for decorator in function.decorator_list]
    if not site.in_class:
        return None if decorators else ""
    owner = {(): "self", ("classmethod",): "cls"}.get(tuple(decorators))
    first = [*function.args.posonlyargs, *function.args.args][:1]
    # A new attribute would come between `__getattr__` and its callers.
    hooked = site.scope.module.bound & {"__getattr__", "__getattribute__"}
    plain = owner and [arg.arg for arg in first] == [owner] and site.scope.is_fixed(owner)
    return owner if plain and not hooked else None


def replaced_everywhere(block: Block, old: cst.BaseStatement, call: str) -> tuple[Block, int]:
    """The block with a call for each repeat of a statement, and how many there were."""
    new, count = [], 0
    for statement in block:
        if same(statement, old):
            statement, count = line(call, statement), count + 1
        elif isinstance(statement, cst.If | cst.For | cst.While):
            inner, more = replaced_everywhere(body(statement), old, call)
            statement, count = with_body(statement, inner) if more else statement, count + more
        new.append(statement)
    return new, count
