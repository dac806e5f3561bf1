"""Who would notice that a call is now made from another frame.

Extracting a helper changes no operation, but puts a frame on the stack. Two things can tell: a
recursion, which then overflows at half the depth, and code that counts frames upwards, as a warning
with a `stacklevel` does. So each call of a function is given its depth, through the helpers that
only one version has. Where the versions differ in that, the callee is examined.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ouroboros.syntax.calls import Call, callees_named, calls_in, is_function, leads_to
from ouroboros.syntax.names import Mentions, last_name, parameters
from ouroboros.syntax.program import Line, Program, Symbol
from ouroboros.syntax.reflection import Hazard
from ouroboros.syntax.source import FunctionNode

FRAME_GETTERS = {"_getframe", "currentframe", "stack", "extract_stack", "format_stack"}
TELL_FRAMES_APART = {"f_code", "f_locals", "function", "co_name"}
"""A helper shares its caller's file and globals, but not these."""
LOGGING = {"debug", "info", "warning", "error", "exception", "critical", "log"}
DEEPEST_CALLEE = 3
"""How many calls down a reader of frames is looked for. No `stacklevel` in use reaches further."""


class Reader(NamedTuple):
    """Code that looks up the stack."""

    place: Line
    reach: int | None
    """How many frames it sees above the one in which the call is made, if that is known."""


def moved_frames(old: Program, new: Program, function: Symbol) -> Iterator[Hazard]:
    """For a function that both versions have."""
    before, after = _calls_by_callee(old, new, function), _calls_by_callee(new, old, function)
    for key in (key for key in after if key in before):
        depths = [{call.depth for call in calls[key]} for calls in (before, after)]
        if depths[0] == depths[1]:
            continue
        call = max(after[key], key=lambda each: each.depth)
        name = ast.unparse(call.node.func)
        is_deeper = call.depth > max(depths[0])
        if is_deeper and any(leads_to(new, callee, function) for callee in call.callees):
            yield Hazard(f"the recursion through `{name}` takes more frames for each level")
        for place, reach in _readers(new, call, DEEPEST_CALLEE):
            if reach is None or reach > 0:
                what = f"`{name}` is called from another frame, and {place} counts frames"
                yield Hazard(what, is_plain=reach is not None)


def _calls_by_callee(program: Program, other: Program, root: Symbol) -> dict[object, list[Call]]:
    """The calls of the helpers that only `program` has count as the root's, one frame down."""
    found = defaultdict[object, list[Call]](list)

    def add(callers: tuple[Symbol, ...], depth: int) -> None:
        for call in calls_in(program, callers[-1]):
            helpers = [each for each in call.callees if each.path and not is_function(other, each)]
            for helper in (each for each in helpers if each not in callers):
                if len(callers) <= DEEPEST_CALLEE:
                    add((*callers, helper), depth + call.depth + 1)
            if not helpers:
                level = _stacklevel(call.node)  # which a careful change raises with the depth
                key = (*call.callees, last_name(call.node.func), level and ast.dump(level))
                found[key].append(call._replace(depth=depth + call.depth))

    add((root,), 0)
    return found


def _readers(program: Program, call: Call, calls_left: int) -> Iterator[Reader]:
    """Those in a call itself, and in what it leads to."""
    path = call.caller.path
    caller = program.functions(path)[call.caller.qualname].node
    place, outside = Line(path, call.node.lineno), [c for c in call.callees if not c.path]
    if level := _stacklevel(call.node):
        number = _number(level, caller)
        yield Reader(place, None if number is None else number - 1)
    elif any(each.name in FRAME_GETTERS and _is_of_python(each) for each in outside):
        yield Reader(place, _frames_read(call.node, caller))
    elif last_name(call.node.func) in LOGGING and any(program.paths_with("funcName")):
        yield Reader(place, None)
    for callee in (each for each in call.callees if each.path and calls_left):
        inner = [each._replace(depth=each.depth + 1) for each in calls_in(program, callee)]
        # A decorator's wrapper is one frame down too, and already counts as a closure.
        inner += (each for d in decorators_of(program, callee) for each in calls_in(program, d))
        for each in inner:
            for found, reach in _readers(program, each, calls_left - 1):
                yield Reader(found, None if reach is None else reach - each.depth)


def decorators_of(program: Program, function: Symbol) -> Iterator[Symbol]:
    """Those that the project defines."""
    for node in program.functions(function.path)[function.qualname].node.decorator_list:
        named = callees_named(program, function.path, getattr(node, "func", node))
        yield from (each for each in named if each.path)


def _is_of_python(symbol: Symbol) -> bool:
    return symbol.qualname.startswith(("sys.", "inspect.", "traceback."))


def _stacklevel(call: ast.Call) -> ast.expr | None:
    by_place = call.args[2:3] if last_name(call.func) == "warn" else []
    named = (each.value for each in call.keywords if each.arg == "stacklevel")
    return next(iter((*named, *by_place)), None)


def _frames_read(getter: ast.Call, caller: FunctionNode) -> int | None:
    """As by `sys._getframe(2)`, `inspect.currentframe().f_back` or `inspect.stack()[1]`."""
    words = Mentions.of(caller)
    steps = sum(each.attr == "f_back" for each in words.every(ast.Attribute))
    indices = [each.slice for each in words.every(ast.Subscript) if each.value is getter]
    if last_name(getter.func) in ("_getframe", "currentframe"):
        start = _number(getter.args[0], caller) if getter.args else 0
    else:
        start = _number(indices[0], caller) if indices else None
    has_loop = bool(words.every(ast.While)) or bool(words.every(ast.For))
    if start is None or (steps and has_loop):
        return None
    return start + steps + (1 if words.attributes & TELL_FRAMES_APART else 0)


def _number(node: ast.expr, function: FunctionNode) -> int | None:
    """A parameter counts as its default."""
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, ast.Add(), right):
            a, b = _number(left, function), _number(right, function)
            return None if a is None or b is None else a + b
        case ast.Name(name) if name in (each.arg for each in parameters(function)):
            given = function.args
            by_place = [*given.posonlyargs, *given.args]
            defaults = dict(zip(reversed(by_place), reversed(given.defaults), strict=False))
            named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
            defaults |= {each: default for each, default in named if default}
            default = next((value for each, value in defaults.items() if each.arg == name), None)
            return _number(default, function) if isinstance(default, ast.Constant) else None
    return None
