"""What the target's modules offer once they are imported: the facts of the contract."""

from __future__ import annotations

import inspect
import re
import types
from enum import Enum, EnumMeta
from json import loads
from typing import Any

from ..messages import Entry, Node
from ..orders import MODULES
from ..values import names
from ..values.encoding import Encoder
from ..values.standins import signature_of
from . import observations

MAX_NODES = 20_000
MAX_SENT_CHARACTERS = 20_000
OLD_POSITIONAL = re.compile(r"(_[A-Z]\w*)?__\w*[^_]")  # in a method it is mangled
# The interpreter sets these, or they only repeat the source.
INCIDENTAL = {
    *("__builtins__", "__cached__", "__doc__", "__file__", "__loader__", "__name__", "__spec__"),
    *("__package__", "__path__", "__module__", "__dict__", "__weakref__", "__annotations__"),
    *("__firstlineno__", "__static_attributes__", "__warningregistry__", "__slotnames__"),
    *("__dataclass_fields__", "__dataclass_params__", "__annotate__", "__annotate_func__"),
    *("__annotations_cache__", "__conditional_annotations__", "__classdictcell__", "_abc_impl"),
    *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"),
    *("__pydantic_parent_namespace__", "__pydantic_decorators__", "__attrs_attrs__"),
    *("__pydantic_setattr_handlers__", "__orig_bases__", "__parameters__", "__abstractmethods__"),
    *("__protocol_attrs__", "__non_callable_proto_members__", "_is_protocol"),
}


def describe() -> dict[str, Entry]:
    """By `module:qualname`: a `kind`, a `digest` that both versions must share, and more."""
    everything = list(names.definitions())
    names.shared.update(name for name, *_ in everything)  # so a table tells its functions apart
    return {
        name: _described(owner, key, value)
        for name, owner, key, value in everything
        if key not in INCIDENTAL and "@" not in key
    }


def _described(owner: Any, key: str, value: Any) -> Entry:
    if isinstance(owner, EnumMeta):  # some Pythons put a descriptor in a member's place
        value = vars(owner).get("_member_map_", {}).get(key, value)
    kind, encode = _kind(value), Encoder({}, MAX_NODES)
    encode.knows_libraries = False  # here a table's columns or an app's routes are what may differ
    entry: Entry = {"kind": kind, "digest": None}
    if kind == "class":
        entry["has_dict"] = bool(value.__dictoffset__)
    if isinstance(owner, type):
        entry["overrides"] = any(key in vars(base) for base in owner.__mro__[1:])
    try:
        inner = _function_inside(value)
        is_bound = isinstance(owner, type) and (kind != "staticmethod" or key == "__new__")
        origin = value.__name__ if kind == "module" else getattr(inner, "__module__", "")
        entry["borrowed"] = kind != "value" and origin not in MODULES
        if kind != "value":
            entry["identity"] = names.steady_name(origin, getattr(inner, "__qualname__", ""))
        inner = _in_any_order(inner) if key == "__slots__" else inner
        inner = (
            _contents(value, encode)
            if isinstance(owner, EnumMeta) and type(value) is owner
            else inner
        )
        text = observations.as_text(_facts(kind, inner, encode, is_bound))
    except Exception:
        return entry
    losses = observations.losses(encode, (), (), used=False)
    entry["digest"], entry["closures"] = observations.digest(text), losses.get("closures", "none")
    entry["plain"] = "lost" not in losses and bool(entry["closures"])
    if kind not in ("value", "module", "class"):
        entry["signature"] = str(signature_of(inner))
    if len(text) < MAX_SENT_CHARACTERS:
        entry["facts"] = loads(text)
    return entry


def _in_any_order(slots: Any) -> Any:
    """As the incumbent names them. The functions that go through them are still searched."""
    if type(slots) not in (tuple, list):
        return slots
    renamed, hidden = names.renaming["renamed"], names.renaming["hidden"]
    return {renamed.get(each, each) for each in slots if each not in hidden}


def _contents(member: Enum, encode: Encoder) -> tuple[Any, ...]:
    """Where it is defined. Everywhere else, a member is known by its name alone."""
    held = encode.state(member)
    return tuple(
        (key, part) for key, part in held if key in ("_name_", "_value_") or key[-1] != "_"
    )


def _kind(value: Any) -> str:
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        return "module"
    if issubclass(kind, type):
        return "class"
    if kind.__name__ in ("property", "cached_property", "staticmethod", "classmethod"):
        return kind.__name__
    is_function = inspect.isroutine(value) or (
        callable(value) and "__wrapped__" in names.attributes(value)
    )
    return "function" if is_function else "value"


def _function_inside(value: Any) -> Any:
    if isinstance(value, (staticmethod, classmethod)):
        return value.__func__
    if inspect.ismethoddescriptor(value) and not callable(value):  # a project's own property
        held = filter(callable, names.attributes(value).values())
        return next(held, value)
    return value.fget if isinstance(value, property) else value


def _facts(kind: str, value: Any, encode: Encoder, is_bound: bool) -> Node:
    if kind == "module":
        return ["str", value.__name__]
    if kind == "value":
        return encode(value)
    if kind == "class":
        return encode([type(value), *value.__mro__[1:]])
    parameters = [*signature_of(value).parameters.values()]
    # Nobody passes `self` by name, but that name is closed to `**options`.
    if is_bound and parameters and parameters[-1].kind.name != "VAR_KEYWORD":
        parameters[0] = parameters[0].replace(name="__self")
    return encode([_parameter(parameter) for parameter in parameters])


def _parameter(parameter: inspect.Parameter) -> tuple[Any, ...]:
    """A name that begins with two underscores is the old way to write `/`."""
    is_marked = parameter.kind.name.startswith("POSITIONAL") and OLD_POSITIONAL.fullmatch(
        parameter.name
    )
    kind = "POSITIONAL_ONLY" if is_marked else parameter.kind.name
    name = "" if kind.startswith(("VAR", "POSITIONAL_ONLY")) else parameter.name
    default = () if parameter.default is parameter.empty else (parameter.default,)
    return name, kind, *default
