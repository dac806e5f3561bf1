"""Who can change a place between two calls: a caller by hand, or one of the project's functions.

A name in capitals is taken for a constant, unless the project rebinds it or invites that.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from crucible.change.code import Code, Definition
from crucible.change.users import users_of
from crucible.doubts import experiments
from crucible.doubts.bodies import Bodies, Place, Root
from crucible.doubts.experiments import Experiment
from ouroboros.syntax.names import last_name, parameters, spelling
from ouroboros.syntax.program import Line, Symbol
from ouroboros.syntax.source import FunctionNode, is_private
from ouroboros.syntax.trees import own_statements

CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "__setstate__", "__init_subclass__")
CONTAINER = re.compile(r"\b(list|dict|set|deque|defaultdict|OrderedDict|Counter|List|Dict|Set)\b")
DISPLAYS = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp
FROZEN = re.compile(rb"frozen\s*=\s*True|\bfrozen\b|NamedTuple|Enum|Flag\b")
SETTINGS_MODULE = re.compile(r"(settings|config|conf|configuration|options)(/__init__)?\.py$")
INVITATION = re.compile(
    r"(?i)\b((set|change) (this|it)|overrid|tweak|(may|can) (be )?(set|chang|adjust)|assign)"
)


class Changer(NamedTuple):
    when: str
    """Completes "That differs if ..."."""
    experiment: Experiment | None = None
    function: Definition | None = None


def changers(bodies: Bodies, place: Place, reader: Definition) -> Iterator[Changer]:
    if place.root is Root.OUTSIDE:
        yield Changer("that changes in the meantime", _from_outside(place, reader))
        return
    for writer in writers(bodies, place):
        name = writer.function.qualname.partition("#")[0]
        yield Changer(
            f"`{name}` changes it in the meantime", experiments.after_writer(writer), writer
        )
    if place.root is Root.SELF and is_private(place.names[0]):
        yield from _from_beside(bodies.code, place)
    if place.root is Root.MODULE and len(place.names) == 1 and not place.is_contents:
        yield from _of_variable(bodies.code, place)
    elif _is_open(bodies, place):
        how = "changes its contents" if place.is_contents else "sets it"
        yield Changer(f"a caller {how} in the meantime", by_hand(bodies, place))


def writers(bodies: Bodies, place: Place) -> Iterator[Definition]:
    """The public functions that may change it once its holder has been made."""
    code = bodies.code
    if place.root is Root.SELF:
        for method in bodies.methods(place.home):
            is_callable = not method.private and method.node.name not in CONSTRUCTORS
            if is_callable and _is_written(place, bodies, method, through_calls=True):
                yield method
    elif place.root is Root.MODULE:
        users = code.users(place.home.path, place.home.name)
        declaring = code.definitions(place.home.path).values()
        found = [f for f in dict.fromkeys((*users, *declaring)) if _is_written(place, bodies, f)]
        for function in found:
            if function.private:
                found += (each for each in users_of(code, *function.key) if each not in found)
            else:
                yield function


def by_hand(bodies: Bodies, place: Place) -> Experiment:
    """Set the place, or change its contents, as a caller would write that."""
    first, *rest = place.names
    start, prefix = first, ""
    if place.root is Root.MODULE:
        module = bodies.code.layout.module_name(place.home.path)
        start, prefix = f"{module}.{first}", f"import {module}\n"
    elif place.root is Root.SELF:
        start = _given_as(bodies, place) if is_private(first) else f"{{self}}.{first}"
    spelt = ".".join((start, *rest))
    if place.is_contents:
        return experiments.between_calls(f"{prefix}{spelt}.clear()", f"{prefix}enlarge({spelt})")
    return experiments.between_calls(f"{prefix}{spelt} = another({spelt})")


def values_of(bodies: Bodies, variable: Place) -> list[ast.expr]:
    """What it is set to at the top of its module or class, and in a constructor."""
    found = [value for _, value in declarations(bodies.code, variable)]
    for method in bodies.methods(variable.home) if variable.root is Root.SELF else ():
        body = bodies.of(method)
        for use in body.uses if body.name in CONSTRUCTORS else ():
            value = getattr(body.parents.get(use.node), "value", None)
            if use.is_write and use.place == variable and value:
                hints = (p.annotation for p in parameters(method.node) if p.arg == spelling(value))
                found.append(next(hints, None) or value)
    return found


def declarations(code: Code, variable: Place) -> Iterator[tuple[Symbol, ast.expr]]:
    """Its values or hints in the body of a module or a class, each with that module or class."""
    holders = [Symbol(variable.home.path, "")] if variable.root is Root.MODULE else []
    for holder in code.lineage(variable.home) if variable.root is Root.SELF else holders:
        scope = code.classes(holder.path).get(holder.qualname) or code.module(holder.path)
        for node in own_statements(scope):
            if isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                names = (last_name(each) for target in targets for each in ast.walk(target))
                if variable.names[0] in names:
                    yield holder, node.value or getattr(node, "annotation", ast.Constant(None))


def is_container(value: ast.expr) -> bool:
    """By the way that it is made, or by its hint."""
    if isinstance(value, ast.Call):
        factories = (each.value for each in value.keywords if each.arg == "default_factory")
        return any(CONTAINER.fullmatch(last_name(each)) for each in (value.func, *factories))
    if isinstance(value, ast.BoolOp | ast.IfExp):
        return any(map(is_container, getattr(value, "values", None) or _arms(value)))
    is_hint = isinstance(value, ast.Name | ast.Subscript | ast.BinOp)
    return isinstance(value, DISPLAYS) or (is_hint and bool(CONTAINER.match(ast.unparse(value))))


def _arms(value: ast.expr) -> list[ast.expr]:
    return [value.body, value.orelse] if isinstance(value, ast.IfExp) else []


def _is_written(
    place: Place, bodies: Bodies, function: Definition, through_calls: bool = False
) -> bool:
    body = bodies.of(function)
    if through_calls:
        written = [*bodies.reach(body).writes]
    else:
        written = [use.place for use in body.uses if use.is_write]
    # `setattr(config, name, value)` may set any of its attributes.
    holder = Place(place.root, place.names[:-1], is_contents=True)
    inside = (each for each in written if each.root is place.root and len(each.names) > 1)
    is_filled = place.is_contents and any(each.names[:-1] == place.names for each in inside)
    return place in written or is_filled or (not place.is_contents and holder in written)


def _from_beside(code: Code, place: Place) -> Iterator[Changer]:
    """The project may set a private attribute on another object than `self`, such as a copy."""
    for path in code.paths_with(f".{place.names[0]}") if len(place.names) == 1 else ():
        for write in (each for each in code.writes(path) if each.spells(place.names[0])):
            if write.holder and spelling(write.holder) not in ("self", "cls"):
                yield Changer(f"{Line(path, write.line)} sets it in the meantime")


def _of_variable(code: Code, place: Place) -> Iterator[Changer]:
    home, name = place.home, place.names[0]
    values = [value for _, value in declarations(code, place)]
    if not values:
        return  # a class, or a name that is only imported
    lines = code.files[home.path].decode(errors="replace").splitlines()
    near = lines[max(0, values[0].lineno - 3) : (values[0].end_lineno or 0) + 1]
    remarks = " ".join(re.findall(r'(?m)(?:#|^\s*""").*', "\n".join(near)))
    are_plain = all(isinstance(each, ast.Constant) or is_container(each) for each in values)
    is_option = name.islower() and are_plain
    line = next(code.rebinders(home), None)
    if code.is_private(*home) and not (is_option and code.may_be_set(home)):
        if line and line.path != home.path:
            yield Changer(f"{line} sets it in the meantime")
    elif line or is_option or INVITATION.search(remarks):
        when = f"it is set in the meantime, as at {line}" if line else "a caller sets it later"
        yield Changer(when, by_hand(Bodies(code), place))


def is_setting(place: Place) -> bool:
    """Whether it is a public constant of a module that exists to hold settings."""
    is_variable = place.root is Root.MODULE and len(place.names) == 1 and not place.is_contents
    is_public = not is_private(place.names[0]) and place.names[0].isupper()
    return is_variable and is_public and bool(SETTINGS_MODULE.search(place.home.path))


def _is_open(bodies: Bodies, place: Place) -> bool:
    """Whether a caller can get at it, and may be expected to change it."""
    code, first, last = bodies.code, place.names[0], place.names[-1]
    if any(map(is_private, place.names[1:])):
        return False
    if place.root is Root.MODULE and code.is_private(*place.home):
        return False
    if place.root is Root.SELF and is_private(first):
        is_shared = bool(_given_as(bodies, place))
        if not is_shared or (len(place.names) == 1 and not place.is_contents):
            return False
    elif place.root is Root.SELF and code.is_private(*place.home):
        return False
    if len(place.names) > 1:
        owners = [*_classes_with(bodies, last)]
        members = (Place(Root.SELF, (last,), home=owner) for owner in owners)
        values = [value for member in members for value in values_of(bodies, member)]
    else:
        owners, values = [place.home], values_of(bodies, place.variable)
    if not place.is_contents:
        return not last.isupper() and any(not _is_frozen(code, owner) for owner in owners)
    # A table in capitals is a constant, unless it starts empty and so is there to be filled.
    containers = [value for value in values if is_container(value)]
    return any(not last.isupper() or len(ast.unparse(each)) == len("[]") for each in containers)


def _classes_with(bodies: Bodies, attribute: str) -> Iterator[Symbol]:
    code = bodies.code
    for path in code.paths_with(attribute):
        for kind in (Symbol(path, name) for name in code.classes(path)):
            is_member = attribute in code.members(kind) or attribute in _hinted(code, kind)
            is_set = any(each.spells(attribute) for each in code.attributes(kind))
            if (is_member or is_set) and not bodies.method([kind], attribute):
                yield kind


def _hinted(code: Code, kind: Symbol) -> set[str]:
    body = code.classes(kind.path)[kind.qualname].body
    return {last_name(node.target) for node in body if isinstance(node, ast.AnnAssign)}


def _is_frozen(code: Code, kind: Symbol) -> bool:
    for ancestor in code.lineage(kind):
        node = code.classes(ancestor.path)[ancestor.qualname]
        header = " ".join(map(ast.unparse, (*node.decorator_list, *node.bases, *node.keywords)))
        guards = (n for n in node.body if isinstance(n, FunctionNode) and n.name == "__setattr__")
        if FROZEN.search(header.encode()) or any(guards):
            return True
    return False


def _given_as(bodies: Bodies, place: Place) -> str:
    """The argument of the constructor that this attribute holds, and its caller holds too."""
    constructor = bodies.method(bodies.code.lineage(place.home), "__init__")
    aliases = bodies.of(constructor).aliases if constructor else {}
    return next((name for name, kept in aliases.items() if kept[1:] == [place.names[0]]), "")


def _from_outside(place: Place, reader: Definition) -> Experiment | None:
    if place.names[0] in ("sys.stdout", "sys.stderr"):
        return None
    texts = (node.value for node in ast.walk(reader.node) if isinstance(node, ast.Constant))
    names = [each for each in texts if isinstance(each, str) and re.fullmatch(r"[A-Z_0-9]+", each)]
    if place.names[0] != "the environment" or not names:
        return None
    return experiments.between_calls(*(f"import os\nos.environ[{n!r}] = '7'" for n in names))
