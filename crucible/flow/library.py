"""What Python's own functions and methods ask of their operands, and what they give back."""

import ast
import builtins
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from crucible.flow.recorder import Recorder
from crucible.flow.steps import Verb
from crucible.flow.values import (
    Box,
    Origin,
    Plain,
    Source,
    Value,
    drawn_from,
    either,
    is_literal,
    leaves,
    origins,
    tuple_of,
)
from ouroboros.syntax.effects.catalogue import CHANGES_RECEIVER

Call = Callable[[Value, list[Value]], Value]
"""Calls a function that was passed, such as a `key`."""
# These ask one thing of their first operand, and give a plain value.
ASKING = {
    "bool": Verb.TRUTH,
    "len": Verb.LENGTH,
    "hash": Verb.HASH,
    "vars": Verb.ATTRIBUTES,
    **dict.fromkeys(("abs", "round", "divmod", "pow", "range"), Verb.ARITHMETIC),
    **dict.fromkeys(("str", "repr", "ascii", "format", "print"), Verb.TEXT),
}
# These hand on the members of their operands.
COLLECTING = {
    *("list", "tuple", "iter", "reversed", "collections.deque", "itertools.chain"),
    *("itertools.islice", "itertools.cycle"),
}
HASHING = {"set", "frozenset", "dict.fromkeys", "collections.Counter"}
MAPPINGS = {"dict", "collections.OrderedDict"}
ZIPPING = {"zip", "itertools.zip_longest", "itertools.product"}
FILTERING = {"filter", "itertools.filterfalse", "itertools.takewhile", "itertools.dropwhile"}
LAZY = {"iter", "reversed", "enumerate", "zip", "map", "filter", "items", "keys", "values"}
KEYED = {"get", "pop", "setdefault", "add", "discard"}
SEARCHING = {"index", "count", "remove"}
MERGING = {"extend", "update", "union", "intersection", "difference", "issubset", "issuperset"}
# What these give is a text, a number, a date, a match or a collection of those.
PLAIN_MODULES = {
    *("re", "math", "string", "textwrap", "unicodedata", "decimal", "fractions", "datetime"),
    *(
        "time",
        "calendar",
        "bisect",
        "os",
        "urllib",
        "base64",
        "hashlib",
        "random",
        "operator",
        "pathlib",
    ),
    *("int", "float", "str", "bytes", "chr", "ord", "sum", "hex", "oct", "bin", "slice"),
}


def function(
    walk: Recorder, call: Call, name: str, given: Sequence[Value], named: Mapping[str, Value]
) -> Value:
    first, second, *_ = (*given, (), ())
    if name in ASKING:
        walk.ask(ASKING[name], first)
    elif name in COLLECTING | HASHING:
        members = either(*map(walk.iterate, given if name == "itertools.chain" else [first]))
        if name in HASHING:
            walk.ask(Verb.HASH, members)
        return (Box(members, is_set=name in HASHING),)
    elif name == "collections.defaultdict":
        return (Box(call(first, []), keys=()),)
    elif name in MAPPINGS:
        return (_dictionary(walk, first, named),)
    elif name in ZIPPING:
        return (Box(tuple_of(*map(walk.iterate, given))),)
    elif name in FILTERING:
        members = walk.iterate(second)
        walk.ask(Verb.TRUTH, members if is_literal(first) else call(first, [members]))
        return (Box(members),)
    else:
        return _other(walk, call, name, given, named)
    return ()


def with_sources(result: Value, name: str, given: Sequence[Value]) -> Value:
    """An iterator or a view draws from what it was given, and a new collection does not."""
    if name in LAZY or name.startswith("itertools."):
        for box in (each for each in result if isinstance(each, Box)):
            box.live = drawn_from(either(*(given[1:] if name in {"map", *FILTERING} else given)))
    return result


def error_names(classes: Iterable[Origin]) -> set[str]:
    """With one name for each of Python's own, and without those that another one covers."""
    names = {each.name for each in classes}
    known = {kind for name in names if isinstance(kind := getattr(builtins, name, None), type)}
    widest = (kind for kind in known if not any(base in known for base in kind.__mro__[1:]))
    others = set() if known & {Exception, BaseException} else names - {*vars(builtins)}
    return others | {kind.__name__ for kind in widest}


def _keys(walk: Recorder, mapping: Value) -> Value:
    keys = walk.members(mapping, is_key=True)
    return (*(replace(k, is_hashable=True) if isinstance(k, Origin) else k for k in keys),)


def _dictionary(walk: Recorder, source: Value, named: Mapping[str, Value]) -> Box:
    made = Box(either(*named.values()), keys=())
    walk.ask(Verb.ITERATION, source)
    for thing in source:
        if isinstance(thing, Box) and thing.keys is None:
            for pair in (each for each in thing.members if isinstance(each, Box) and each.fields):
                key, value = (*(pair.fields or ()), ())[:2]
                walk.ask(Verb.HASH, key)
                made.add(value, key)
        else:
            made.add(walk.members((thing,)), walk.members((thing,), is_key=True))
    return made


def _other(
    walk: Recorder, call: Call, name: str, given: Sequence[Value], named: Mapping[str, Value]
) -> Value:
    first, second, *_ = (*given, (), ())
    match name:
        case "isinstance" | "issubclass":
            for kind in leaves(second):
                walk.ask(Verb.CLASS, first, kind.name)
        case "callable":
            walk.ask(Verb.ABILITY, first, "__call__")
        case "type" if len(given) == 1:
            return either(map(walk.origins.class_of, origins(first)))
        case "typing.cast":
            return second
        case "enumerate":
            return (Box(tuple_of((), walk.iterate(first))),)
        case "itertools.pairwise" | "itertools.combinations" | "itertools.permutations":
            return (Box((Box(walk.iterate(first)),)),)
        case "itertools.chain.from_iterable":
            return (Box(walk.iterate(walk.iterate(first))),)
        case "map":
            return (Box(call(first, [*map(walk.iterate, given[1:])])),)
        case "next":
            return walk.either_or(walk.members(first), second)
        case "any" | "all":
            walk.ask(Verb.TRUTH, walk.iterate(first))
        case "sorted" | "min" | "max":
            members = walk.iterate(first) if len(given) == 1 else either(*given)
            walk.ask(Verb.ORDER, call(named["key"], [members]) if "key" in named else members)
            return (Box(members),) if name == "sorted" else members
        case "sum":
            walk.ask(Verb.ARITHMETIC, walk.iterate(first))
        case "operator.iadd" | "operator.iconcat" | "operator.ior" if origins(second):
            walk.ask(Verb.IN_PLACE, first)
        case "setattr" | "delattr":
            walk.change(first)
        case _:
            walk.ask(Verb.HANDING, either(*given, *named.values()), name)
            if name.partition(".")[0] not in PLAIN_MODULES:
                return (Origin(f"{name}(...)", Source.LIBRARY),)
    return ()


def method(
    walk: Recorder,
    call: Call,
    holder: Value,
    name: str,
    given: Sequence[Value],
    named: Mapping[str, Value],
) -> Value:
    """One that a text, a number or a collection has."""
    first, second, *_ = (*given, (), ())
    walk.ask(Verb.METHOD, holder, name)
    added = given[-1] if given else ()
    if name in MERGING or name == "join":
        added = walk.iterate(first)
        if any(isinstance(each, Box) and each.is_set for each in holder):
            walk.ask(Verb.HASH, added)
    elif name in KEYED and given:
        walk.look_up(first, holder)
        added = first if name == "add" else second if name == "setdefault" else ()
    elif name in SEARCHING:
        walk.ask(Verb.EQUALITY, first)
    if name in CHANGES_RECEIVER:
        walk.change(holder, added, first if name == "setdefault" else ())
    match name:
        case "get":
            return walk.either_or(
                walk.member_at(holder, first), second or (Plain.of(ast.Constant(None)),)
            )
        case "pop" | "setdefault" | "popleft":
            return walk.either_or(walk.members(holder), second)
        case "append":
            walk.collected(first)
        case "items":
            return (Box(tuple_of(_keys(walk, holder), walk.members(holder))),)
        case "keys" | "values":
            return (Box(walk.members(holder, is_key=name == "keys"), is_set=name == "keys"),)
        case "copy":
            return (*(replace(each) for each in holder if isinstance(each, Box)),) or (
                Box(walk.members(holder)),
            )
        case "sort":
            members = walk.members(holder)
            walk.ask(Verb.ORDER, call(named["key"], [members]) if "key" in named else members)
    return ()
