"""What an observation holds besides values, and the text in which it is compared."""

from __future__ import annotations

import functools
import gc
import os
import re
import types
from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2b
from io import open as open_file
from json import loads
from typing import Any

from ..forks import dumps
from ..messages import Node, Observation
from ..orders import ORDERS, SOURCES, TREE
from ..values import names
from ..values.encoding import Encoder
from ..values.standins import MOST_ITEMS
from .identities import ADDRESSES

SCRATCH = dumps(ORDERS["scratch"])[1:-1]
SCRATCH_NAME = os.path.basename(SCRATCH)
# What we put there ourselves, or what only says where a line of the target's source stands.
OUR_OWN = re.compile(
    r"(<scratch>/tmp/pytest-of-\w+/pytest-|<scratch>/\S*?ouro(?=\d{4})"
    r"|<scratch>/tree/\S+?\.py(?::|\\\", line ))\d+"
)
PLACE = re.compile(r'("<scratch>/tree/([^"]+)"\], \["int", )\d+')
# It starts with the digit and only then looks back, which is several times as quick.
MAY_BE_ADDRESS = re.compile(
    r"[0-9](?<![\w.].)(?:(?<=0)x[0-9a-fA-F]{10,12}|(?<!0)\d{13,14})(?![\w.])"
)
NUMBER = re.compile(r"(?<![\w.])\d{6,}(?:\.\d+)?(?![\w.])")
CLOSURE_NODES = 4000
given: set[str] = set()
"""Numbers that a script spells out. One may be an address in just one of the two processes."""


def as_text(observation: Any) -> str:
    """The raw values. Only what is shown to be an accident of this process is left out."""
    text = dumps(observation)
    if SCRATCH_NAME.upper() in text:  # as the code may have made it
        text = text.replace(SCRATCH.upper(), "<SCRATCH>").replace(SCRATCH_NAME.upper(), "<COPY>")
    if SCRATCH_NAME in text:  # which also stands in a relative path
        text = text.replace(SCRATCH, "<scratch>").replace(SCRATCH_NAME, "<copy>")
        text = PLACE.sub(_without_own_line, OUR_OWN.sub(r"\g<1>0", text))
    numbers = {int(each, 0) for each in MAY_BE_ADDRESS.findall(text)}
    if not all(map(_is_address, numbers)):
        _own_memory.cache_clear()  # it may have grown
    return MAY_BE_ADDRESS.sub(_unless_address, text) if numbers else text


def without_addresses(recorded: Any) -> Any:
    """An address or a scratch path in an input would be recognised by one version alone."""

    def shortened(found: re.Match[str]) -> str:
        return found[0][:2] + found[0][-7:] if _is_address(int(found[0], 0)) else found[0]

    _own_memory.cache_clear()
    text = dumps(recorded).replace(SCRATCH, "/scratch").replace(SCRATCH_NAME, "copy")
    return loads(MAY_BE_ADDRESS.sub(shortened, text))


def _without_own_line(found: re.Match[str]) -> str:
    """A path and a number are a place in the code, as in a stack, if the path is a source's."""
    return f"{found[1]}0" if f"{TREE}/{found[2]}" in SOURCES else found[0]


def _unless_address(found: re.Match[str]) -> str:
    if found[0] in given or not _is_address(int(found[0], 0)):
        return found[0]
    return "0x0" if found[0].startswith("0x") else "0"


def _is_address(number: int) -> bool:
    return number in ADDRESSES or any(number in span for span in _own_memory())


@functools.cache
def _own_memory() -> list[range]:
    with open_file("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        spans = (line.partition(" ")[0].split("-") for line in maps)
        return [range(int(start, 16), int(end, 16)) for start, end in spans]


def without_file_numbers(text: str, paths: Iterable[str], since: float) -> str:
    """Without the inodes that the file system gave these files, and the times it gave them."""
    if not NUMBER.search(text):
        return text
    steady = {}
    for index, found in enumerate(map(os.lstat, sorted(paths))):
        steady[str(found.st_ino)] = str(index)
        for name in ("st_mtime", "st_ctime", "st_atime"):
            seconds, nanoseconds = getattr(found, name), getattr(found, f"{name}_ns")
            if seconds >= since:  # or the code has set it, and it is compared
                spellings = (seconds, int(seconds), nanoseconds)
                steady.update((repr(each), repr(type(each)(0))) for each in spellings)
    return NUMBER.sub(lambda found: steady.get(found[0], found[0]), text)


def losses(
    encode: Encoder, handles: Collection[int], called: Iterable[Any], used: bool
) -> Observation:
    """What the trees leave out. The call was given `handles`, and may have `used` one."""
    found: Observation = {}
    known = {*handles, *map(id, called)}
    paused = {key: value for key, value in encode.opaque.items() if _is_paused(value)}
    unseen = {key: value for key, value in encode.opaque.items() if key not in paused}
    uncalled = [value for key, value in encode.closures.items() if key not in known]
    if made := [value for key, value in unseen.items() if key not in known]:
        found["lost"] = f"the outcome holds a `{type(made[0]).__name__}`, which cannot be inspected"
    elif encode.is_cut:
        found["lost"] = f"an iterator gives more than the {MOST_ITEMS:,} items that are compared"
    elif used and (unseen or not paused):
        found["lost"] = "changed code uses an object that cannot be inspected"
    elif later := [*uncalled, *(v for key, v in paused.items() if used or key not in known)]:
        found["closures"] = _closures_digest(later)
    return found


def _is_paused(value: Any) -> bool:
    """A generator, or one of Python's own iterators, which can say where it stands."""
    return type(value).__module__ == "builtins" and hasattr(type(value), "__next__")


def _closures_digest(functions: Iterable[Any]) -> str:
    """Equal code and equal captured values make equal functions, and equal iterators.

    Empty if they cannot be read.
    """
    encode = Encoder({}, CLOSURE_NODES)
    encode.closures.update((id(function), function) for function in functions)
    parts: list[Node] = []
    try:
        while len(parts) < len(encode.closures):
            parts.append(encode(_insides([*encode.closures.values()][len(parts)])))
            for key in [key for key, value in encode.opaque.items() if _is_paused(value)]:
                encode.closures[key] = encode.opaque.pop(key)
    except Exception:
        return ""
    return "" if encode.opaque else digest(as_text(parts))


def _insides(function: Any) -> Any:
    if isinstance(function, types.GeneratorType):
        return _place_of(function)
    if _is_paused(function):
        return function.__reduce__()
    if isinstance(function, functools.partial):
        return function.func, function.args, function.keywords
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    code = function.__code__
    # Changed code has to agree where it runs, so here its name stands for it.
    is_changed = "__marks__" in code.co_names and code.co_name != "<lambda>"
    return (
        code.co_name if is_changed else _code(code),
        function.__defaults__,
        function.__kwdefaults__,
        cells,
    )


def _place_of(generator: Any) -> Any:
    """What it refers to has the iterators of its loops, which are no variables."""
    if (frame := generator.gi_frame) is None:
        return None
    held = gc.get_referents(generator)
    held += gc.get_referents(frame) if any(each is frame for each in held) else ()
    loops = {id(each): each for each in held if hasattr(type(each), "__next__")}
    is_active = any(isinstance(each, BaseException) for each in held)
    if generator.gi_running or is_active:
        raise ValueError("it cannot say where it stands")
    return _code(generator.gi_code), frame.f_lasti, frame.f_locals, [*loops.values()]


def _code(code: Any) -> Any:
    if isinstance(code, types.CodeType):
        return code.co_code, code.co_names, [*map(_code, code.co_consts)]
    return code


def blames_caller(file: str) -> bool:
    """By default, Python shows some warnings only if they name a line of the caller's."""
    return file == "<script>" or (file.startswith(TREE) and file not in SOURCES)


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()


def variables(changed: dict[str, Any], budget: int) -> tuple[dict[str, Node], dict[int, Any]]:
    """Their trees, and the objects in them that cannot be inspected.

    They go by the incumbent's names. One that only one version declares, and a private one that a
    call has made, show in later calls or nowhere.
    """
    trees, opaque = {}, dict[int, Any]()
    for name, value in changed.items():
        is_public = not re.split("[:.]", name)[-1].startswith("_")
        is_new = is_public and name not in names.at_import
        name = names.steady_name(*name.split(":", 1))
        if (is_new or name in names.shared) and not isinstance(value, types.ModuleType):
            encode = Encoder({}, budget)
            trees[name] = encode(value)
            opaque.update(each for each in encode.opaque.items() if each[0] not in encode.covered)
    return trees, opaque


def losses_in_variables(opaque: Mapping[int, Any], known: Collection[int]) -> Observation:
    """Those that are `known` were there before, and the trace says what was done with them."""
    kinds = (type(value).__name__ for key, value in opaque.items() if key not in known)
    kind = next(kinds, None)
    return {"lost": f"a variable is given a `{kind}`, which cannot be inspected"} if kind else {}
