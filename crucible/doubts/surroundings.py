"""Changes that only others see: a subclass, a module's importers, a stored object, a traceback."""

import ast
import re
from collections.abc import Iterator

from crucible.change.actions import acts_on_import
from crucible.doubts import experiments
from crucible.doubts.bodies import Bodies, Body, Place, Root
from crucible.doubts.changers import CONSTRUCTORS, declarations
from crucible.doubts.doubt import Doubt, Rewrite, Version
from ouroboros.syntax.names import IMPORTS, Mentions, imported, last_name, mentions
from ouroboros.syntax.program import Symbol, is_package
from ouroboros.syntax.source import is_private

HOOK = re.compile(r"(?i)overrid|subclass|hook")
UNPICKLING = re.compile(rb"\b(c?[pP]ickle|dill|joblib|cloudpickle|shelve|torch)\b")
LOADS = re.compile(rb"\b(loads?|Unpickler|shelve\.open)\(")
PICKLING_HOOKS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")
ITEM_METHODS = {ast.Load: "__getitem__", ast.Store: "__setitem__", ast.Del: "__delitem__"}


def bypassed_hooks(rewrite: Rewrite) -> Iterator[Doubt]:
    """A method, a property or a class's constant that is no longer looked up on `self`."""
    old, new = rewrite.old, rewrite.new
    code, owner = new.bodies.code, new.near.bodies[0].owner
    if owner is None:
        return
    still_used = {name for body in new.wide.bodies for name in _looked_up(body)}
    lineage = code.lineage(owner)
    own = (body for body in old.near.bodies if body.owner and body.owner in lineage)
    used = (name for body in own for name in (*body.members.values(), *_operators(body)))
    for name in dict.fromkeys(used):
        method = new.bodies.method(lineage, name)
        is_constant = name.isupper() and any(name in code.members(each) for each in lineage)
        is_an_operator = name in ITEM_METHODS.values()  # which may be a library's
        if not (method or is_constant or is_an_operator) or name == new.function.node.name:
            continue
        is_overridden = any(name in code.members(heir) for heir in code.heirs(owner))
        if not is_overridden and (is_private(name) or code.is_private(*owner)):
            continue
        is_property = any("property" in d for d in method.decorators) if method else is_constant
        experiment = None if is_private(name) else experiments.overridden(name, is_property)
        condition = f"`self.{name}` is no longer used. That differs if a subclass overrides it"
        if name not in still_used:
            yield Doubt(condition, f"go through `self.{name}` as before", experiment)
        elif method and not is_property and HOOK.search(ast.get_docstring(method.node) or ""):
            yield Doubt(condition, "", experiment, is_hunch=True)  # some paths may go round it


def _looked_up(body: Body) -> Iterator[str]:
    """On `self`, or on a variable that may hold it."""
    yield from (*body.members.values(), *_operators(body))
    for node in body.nodes:
        match node:
            case ast.Attribute(ast.Name(holder), name) if holder in body.locals:
                yield from [name] if holder != body.receiver and not body.owner else []
            case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
                yield name
            case ast.Call(ast.Name("getattr" | "setattr"), [ast.Name(body.receiver), *_]):
                yield from Mentions(body.nodes).strings


def _operators(body: Body) -> Iterator[str]:
    """The methods behind `self[key]`, which a subclass may override like any other."""
    for node in body.nodes:
        match node:
            case ast.Subscript(ast.Name(body.receiver), _, context):
                yield ITEM_METHODS[type(context)]


def dropped_imports(rewrite: Rewrite) -> Iterator[Doubt]:
    """Those that a function made itself. The imports check answers for the top of a module."""
    old, new = rewrite.old, rewrite.new
    code = new.bodies.code
    loaded = {name for body in new.wide.bodies for name in code.outline(body.path).loaded}
    loaded |= {name for body in new.wide.bodies for name in _imports_in(body)}
    for body in old.near.bodies:
        for name in sorted({*_imports_in(body)} - loaded):
            if acts_on_import(code, name):
                condition = f"`{name}` is no longer imported. That differs if importing it does "
                condition += "something, such as filling a registry"
                yield Doubt(condition, "import it as before")


def _imports_in(body: Body) -> Iterator[str]:
    package = body.code.layout.module_name(body.path).split(".")
    for node in (each for each in body.nodes if isinstance(each, IMPORTS)):
        for _, origin in imported(node, package if is_package(body.path) else package[:-1]):
            is_module = isinstance(node, ast.Import) or origin in body.code.paths
            yield origin if is_module else origin.rpartition(".")[0]


def other_pickles(rewrite: Rewrite) -> Iterator[Doubt]:
    old, new = rewrite.old, rewrite.new
    owner = new.near.bodies[0].owner
    if owner is None or new.function.node.name in CONSTRUCTORS or not is_pickled(new.bodies, owner):
        return
    stored = {
        use.place.variable
        for method in old.bodies.methods(old.near.bodies[0].owner or owner)
        for use in old.bodies.of(method).uses
        if use.is_write
    }
    reshaped = rewrite.change.renaming["hidden"]

    def is_missing(variable: Place) -> bool:
        is_new = variable not in stored and variable not in old.wide.reads
        is_new = is_new and not any(declarations(new.bodies.code, variable))
        return is_new or (variable in stored and variable.names[0] in reshaped)

    read = (place.variable for place in new.near.reads if place.root is Root.SELF)
    missing = next(filter(is_missing, read), None)
    yield Doubt(
        f"`{owner.name}` is pickled, and one that the old code stored has no such {missing}. "
        "That differs if such an object is loaded",
        "convert the old attributes in `__setstate__`",
        experiments.on_old_pickle,
        is_hunch=missing is None,
    )


def is_pickled(bodies: Bodies, kind: Symbol) -> bool:
    """Whether it says how, or a file that loads pickles names it or a class that holds it."""
    code = bodies.code
    if any(bodies.method(code.lineage(kind), hook) for hook in PICKLING_HOOKS):
        return True
    names = [each.name for each in code.family(kind)]
    for path in code.paths_with(kind.name):
        classes = code.classes(path).values()
        names += (node.name for node in classes if kind.name in mentions(node))
    texts = (code.files[path] for name in names for path in code.paths_with(name))
    return any(UNPICKLING.search(text) and LOADS.search(text) for text in texts)


def other_contexts(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = _raised(rewrite.old), _raised(rewrite.new)
    for name in (each for each in before if each in after):
        if any(before[name] | after[name]):
            is_gained = True in after[name] - before[name]
            yield Doubt(
                f"`{name}` is {'now' if is_gained else 'no longer always'} raised with the error "
                "that was being handled as its context. That differs in the traceback",
                "raise it in the same place, and with the same `from`, as before",
                experiments.context_shown([name]),
                is_hunch=before[name] == after[name],
            )


def _raised(version: Version) -> dict[str, set[bool]]:
    """For each type of error: whether its traceback shows one that was being handled."""
    found: dict[str, set[bool]] = {}
    pending = [(version.near.bodies[0], False)]
    for body, in_handler in pending:
        for node, callee in body.callees.items():
            called = version.bodies.of(callee), in_handler or _is_in_handler(body, node)
            if called[0] in version.near.bodies and called not in pending:
                pending.append(called)
        for each in body.nodes:
            if isinstance(each, ast.Raise) and each.exc:
                name = last_name(getattr(each.exc, "func", each.exc))
                shows = each.cause is None and (in_handler or _is_in_handler(body, each))
                if name not in body.locals:
                    found.setdefault(name, set()).add(shows)
    return found


def _is_in_handler(body: Body, node: ast.AST) -> bool:
    return any(isinstance(each, ast.ExceptHandler) for each in body.around(node))
