"""Moving statements into a helper: what goes in, what comes out, and when that is safe."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from forge.syntax.blocks import body, exits, jumps_out, with_body
from forge.syntax.nodes import Block, has, line, lines_above, names, same, statements, tree, walk
from forge.syntax.purity import overwrites
from forge.syntax.scope import own_nodes
from forge.syntax.site import Site
from ouroboros.syntax.assignments import always_sets, reads_first
from ouroboros.syntax.names import Scope, bound_by, last_name

BOUND_TO_FUNCTION = (
    *(ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith, ast.Delete),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.NamedExpr),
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


VAGUE = re.compile(r".{0,3}|_.*|.*\d|results?|values?|retval|output|items?|token|state|\w*te?mp\w*")
COMMAND = re.compile(
    r"# ?((?:add|apply|build|check|collect|compute|convert|count|ensure|find|format|load|merge"
    r"|normali[sz]e|parse|remove|resolve|split|strip|update|validate)(?: [a-z]+){1,5})[.:]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class HelperSignature:
    inputs: list[str]
    outputs: list[str]
    returns: bool = False
    """Whether the block returns from its function, on every path that does not raise."""


def interface_of(block: Block, site: Site, times: int = 1) -> HelperSignature | None:
    """For a block that starts at the site and occurs `times` times. None if it cannot move."""
    scope, tree_block, used = site.scope, statements(block), names(block)
    returns = has(block, ast.Return)
    if _is_tied_to_its_place(block, site) or (returns and not exits(block)):
        return None
    bound = {name for node in own_nodes(tree_block) if (name := bound_by(node))}
    written = [name for name in used if name in bound]
    inputs = [name for name in used if name in scope.locals and reads_first(tree_block, name)]
    outputs = [n for n in written if n in inputs or scope.uses[n] > times * used[n]]
    if site.guarded and outputs:
        return None  # a handler could see them half set
    if times == 1:
        after = statements(site.rest[len(block) - 1 :])
        outputs = [name for name in outputs if not returns and _is_needed(name, after, site)]
    if scope.declared & used.keys() or not all(map(scope.is_private, bound)):
        return None
    inputs += [n for n in outputs if n not in inputs and not always_sets(tree_block, n)]
    if not all(_is_set(name, site) for name in inputs):
        return None
    order = list(scope.parameters)
    inputs.sort(key=lambda name: order.index(name) if name in order else len(order))
    return HelperSignature(inputs, outputs, returns)


def _is_tied_to_its_place(block: Block, site: Site) -> bool:
    scope, nodes = site.scope, [*walk(block)]
    lambdas = (node for node in nodes if isinstance(node, ast.Lambda))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return bool(
        site.in_closure
        or site.is_elif
        or scope.introspects
        or scope.function.name in ("__new__", "__init_subclass__")
        or has(block, *BOUND_TO_FUNCTION)
        or jumps_out(statements(block), ast.Break, ast.Continue)
        or any(Scope(each).free & scope.locals for each in lambdas)
        or any(last_name(call.func) in SEE_THE_FRAME for call in calls)
        or scope.module.type_parameters & names(block).keys()
    )


def name_in_comment(statement: cst.BaseStatement) -> str | None:
    """From the comment above it, if that is a short order such as `# Check the totals`."""
    comments = [empty.comment.value for empty in lines_above(statement) if empty.comment]
    said = COMMAND.fullmatch(comments[0]) if len(comments) == 1 else None
    words = said[1].lower().split() if said else []
    return "".join(f"_{word}" for word in words if word not in ("a", "an", "the")) or None


def name_of_values(values: Sequence[str]) -> str | None:
    """For what works out one or two variables, if their names say enough."""
    is_telling = 0 < len(values) <= 2 and not any(map(VAGUE.fullmatch, values))
    return f"_{'_and_'.join(values)}" if is_telling else None


def extracted(
    name: str, block: Block, interface: HelperSignature, site: Site, owner: str
) -> tuple[str, cst.FunctionDef] | None:
    """The statement that stands for the block, and the helper that it calls on `owner`."""
    scope, inputs, outputs = site.scope, interface.inputs, ", ".join(interface.outputs)
    if name in scope.module.words:
        return None
    arguments = [n for n in inputs if n != owner]
    signature = _signature(arguments, interface, site)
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
    helper = with_body(helper, [*moved, *([line(f"return {outputs}")] if outputs else [])])
    call = f"{owner}{'.' if owner else ''}{name}({', '.join(arguments)})"
    if interface.returns:
        return f"return {call}", helper
    return f"{outputs} = {call}" if outputs else call, helper


def _signature(arguments: list[str], interface: HelperSignature, site: Site) -> str | None:
    """From the first parameter to the colon. Hinted code gets a hinted helper, or none."""
    scope = site.scope
    if not scope.function.returns and not any(p.annotation for p in scope.parameters.values()):
        return f"{', '.join(arguments)})"

    def spelt(given: ast.expr) -> str | None:
        text = ast.unparse(given)
        return None if scope.module.type_parameters & {*re.findall(r"\w+", text)} else text

    def hint(name: str) -> str | None:
        given = getattr(scope.parameters.get(name), "annotation", None)
        starred = scope.parameters.get(name) in (
            scope.function.args.vararg,
            scope.function.args.kwarg,
        )
        if given and not starred:
            return spelt(given)
        known = scope.type_of(ast.Name(name))
        return known if known in ("bool", "int", "float", "str", "bytes") else None

    match interface.outputs:
        case _ if interface.returns:
            result = spelt(scope.function.returns) if scope.function.returns else None
        case []:
            result = "None"
        case outputs:
            result = hint(outputs[0]) if len(outputs) == 1 else None
    hints = [hint(name) for name in arguments]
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


def owner_of(site: Site) -> str | None:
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
