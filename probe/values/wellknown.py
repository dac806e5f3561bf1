"""Values of well-known types, as the calls that make them. Such calls are easy to vary."""

from __future__ import annotations

import codecs
import gc
import io
import os
import sys
from os.path import isfile
from typing import Any, Callable, NamedTuple

from ..observe.surroundings import content_of

Parts = Callable[[Any], "tuple[tuple[Any, ...], dict[str, Any]]"]


def _clock(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    fields = ("year", "month", "day", "hour", "minute", "second", "microsecond")
    extra = {name: getattr(value, name) for name in ("tzinfo", "fold") if getattr(value, name)}
    return tuple(getattr(value, name) for name in fields if hasattr(value, name)), extra


def _array(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if value.size > 100_000:
        raise OverflowError
    empty_shape = {"ndmin": value.ndim} if not value.size else {}
    return (value.tolist(),), {"dtype": str(value.dtype), **empty_shape}


def _dtype(value: Any) -> Any:
    """By name, unless that leaves something out, as `category` does."""
    return value.dtype if hasattr(value.dtype, "categories") else str(value.dtype)


def _series(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return (value.tolist(),), {"index": value.index, "dtype": _dtype(value), "name": value.name}


def _frame(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if not value.columns.is_unique:
        return (value.to_numpy(), value.index, value.columns), {}
    named = {"columns": value.columns} if any(value.columns.names) else {}
    return ({name: value[name] for name in value.columns},), {"index": value.index, **named}


def _index(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return (value.tolist(),), {"dtype": _dtype(value), "name": value.name}


def _dates(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    given, keywords = _index(value)
    return given, {**keywords, "freq": value.freqstr}


def _record(value: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Without when and in which process it was made."""
    accidents = ("created", "msecs", "relativeCreated", "thread", "process")
    return ({name: part for name, part in vars(value).items() if name not in accidents},), {}


def _view_of_bytes(view: memoryview) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if type(view.obj) is not bytes or (view.format, view.ndim) != ("B", 1):
        raise ValueError("what it shows may change, or has another shape")
    return (bytes(view),), {}


IMMUTABLE: dict[str, Parts] = {
    "datetime:date": lambda v: ((v.year, v.month, v.day), {}),
    "datetime:datetime": _clock,
    "datetime:time": _clock,
    "datetime:timedelta": lambda v: ((v.days, v.seconds, v.microseconds), {}),
    "datetime:timezone": lambda v: (v.__getinitargs__(), {}),
    "zoneinfo:ZoneInfo": lambda v: ((v.key,), {}),
    "decimal:Decimal": lambda v: ((str(v),), {}),
    "fractions:Fraction": lambda v: ((v.numerator, v.denominator), {}),
    "uuid:UUID": lambda v: ((str(v),), {}),
    "pathlib:PosixPath": lambda v: ((str(v),), {}),
    "pathlib:PurePosixPath": lambda v: ((str(v),), {}),
    "builtins:memoryview": _view_of_bytes,
    "builtins:range": lambda v: ((v.start, v.stop, v.step), {}),
    "builtins:slice": lambda v: ((v.start, v.stop, v.step), {}),
    "builtins:property": lambda v: ((v.fget, v.fset, v.fdel), {}),
    "re:Pattern": lambda v: ((v.pattern, v.flags), {}),
    "re:Match": lambda v: ((v.string, v.regs), {}),
    "logging:Logger": lambda v: ((v.name,), {}),
    "logging:RootLogger": lambda v: ((), {}),
    "builtins:dict_keys": lambda v: ((dict.fromkeys(v),), {}),
    "builtins:dict_items": lambda v: ((dict(v),), {}),
    "builtins:dict_values": lambda v: ((dict(enumerate(v)),), {}),
    "builtins:mappingproxy": lambda v: ((dict(v),), {}),
    "sqlite3:Row": lambda v: ((dict(v),), {}),
    "pandas:CategoricalDtype": lambda v: ((v.categories, v.ordered), {}),
    "pandas:Index": _index,
    "pandas:CategoricalIndex": _index,
    "pandas:DatetimeIndex": _dates,
    "pandas:MultiIndex": lambda v: (([*map(v.get_level_values, range(v.nlevels))],), {}),
    "pandas:RangeIndex": lambda v: ((v.start, v.stop, v.step), {"name": v.name}),
}
MUTABLE: dict[str, Parts] = {
    "builtins:bytearray": lambda v: ((bytes(v),), {}),
    "collections:deque": lambda v: ((list(v), v.maxlen), {}),
    "collections:OrderedDict": lambda v: ((dict(v),), {}),
    "collections:Counter": lambda v: ((dict(v),), {}),
    "collections:defaultdict": lambda v: ((v.default_factory, dict(v)), {}),
    "types:SimpleNamespace": lambda v: ((), dict(vars(v))),
    "logging:LogRecord": _record,
    "_io:StringIO": lambda v: ((v.getvalue(),), {"position": v.tell()} if v.tell() else {}),
    "_io:BytesIO": lambda v: ((v.getvalue(),), {"position": v.tell()} if v.tell() else {}),
    "numpy:ndarray": _array,
    "pandas:Series": _series,
    "pandas:DataFrame": _frame,
}
MAKERS = {
    "re:Pattern": "re:compile",
    "logging:Logger": "logging:getLogger",
    "logging:RootLogger": "logging:getLogger",
    "logging:LogRecord": "logging:makeLogRecord",
    "pathlib:PosixPath": "pathlib:Path",
    "builtins:dict_keys": "builtins:dict.keys",
    "builtins:dict_items": "builtins:dict.items",
    "builtins:dict_values": "builtins:dict.values",
    "builtins:mappingproxy": "types:MappingProxyType",
    "_io:StringIO": "io:StringIO",
    "_io:BytesIO": "io:BytesIO",
    "numpy:ndarray": "numpy:array",
    "pandas:MultiIndex": "pandas:MultiIndex.from_arrays",
}


def call_that_makes(value: Any) -> tuple[str, tuple[Any, ...], dict[str, Any], bool] | None:
    """The function, its arguments, and whether the value can change."""
    kind = type(value)
    name = f"{kind.__module__.split('.')[0]}:{kind.__name__}"
    if name.startswith("numpy:") and any(base.__name__ == "generic" for base in kind.__mro__):
        return name, (value.item(),), {}, False
    parts = IMMUTABLE.get(name) or MUTABLE.get(name)
    try:
        return (MAKERS.get(name, name), *parts(value), name in MUTABLE) if parts else None
    except (ValueError, OverflowError):  # a closed buffer, or too much to list
        return None


NEWLINES = ("", "\n", "\r", "\r\n")
# All that a caller can learn of these, although their insides are the interpreter's.
MACHINERY: dict[str, Callable[[Any], tuple[Any, ...]]] = {
    "threading:Event": lambda v: (v.is_set(),),
    "threading:Semaphore": lambda v: (v._value,),
    "threading:BoundedSemaphore": lambda v: (v._value,),
    "threading:Condition": lambda v: (v._lock,),
    "_thread:_local": lambda v: (dict(vars(v)),),
    "asyncio:Event": lambda v: (v.is_set(),),
    "asyncio:Lock": lambda v: (v.locked(),),
    "asyncio:Condition": lambda v: (v.locked(),),
    "asyncio:Semaphore": lambda v: (v._value,),
    "asyncio:BoundedSemaphore": lambda v: (v._value,),
    "asyncio:Queue": lambda v: (v.maxsize, [*v._queue], v._unfinished_tasks),
    "_asyncio:Future": lambda v: (v._state, v._result, v._exception),
    "concurrent:Future": lambda v: (v._state, v._result, v._exception),
    "logging:LoggerAdapter": lambda v: (v.logger, v.extra),
    "subprocess:CompletedProcess": lambda v: (v.args, v.returncode, v.stdout, v.stderr),
    "weakref:ReferenceType": lambda v: (v(),),
    "weakref:WeakValueDictionary": lambda v: (dict(v.items()),),
    "weakref:WeakKeyDictionary": lambda v: ([*v.items()],),
}


def machinery_facts(value: Any) -> tuple[Any, ...] | None:
    facts = MACHINERY.get(f"{type(value).__module__.split('.')[0]}:{type(value).__name__}")
    return facts(value) if facts else None


def file_facts(file: Any) -> dict[str, Any] | None:
    """Of an open or closed file on disk. None for a pipe or the like."""
    name = getattr(file, "name", None)
    if not isinstance(name, (str, os.PathLike)) or not (file.closed or isfile(name)):
        return None
    facts = {"name": os.fspath(name), "mode": getattr(file, "mode", ""), "closed": file.closed}
    if isinstance(file, io.TextIOWrapper):
        facts["encoding"], facts["errors"] = codecs.lookup(file.encoding).name, file.errors
        # It has no attribute for this, but holds the text until a read gives it others.
        held = [each for each in gc.get_referents(file) if type(each) is str]
        facts["newline"] = next((each for each in held if each in NEWLINES), None)
    if not file.closed:
        file.flush()
        try:
            facts["position"] = file.tell()
        except OSError:  # a text file that is being iterated over
            facts["position"] = file.buffer.tell()
    if isfile(name) and facts["mode"] not in ("r", "rb"):
        facts["content"] = content_of(name)
    return facts


class Buffer(NamedTuple):
    """How to copy, and to put back, an object that keeps its state in C."""

    read: Callable[[Any], Any]
    write: Callable[[Any, Any], Any] = lambda value, state: None


def _write_array(array: Any, state: bytes) -> None:
    if array.nbytes == len(state):
        array[...] = sys.modules["numpy"].frombuffer(state, array.dtype).reshape(array.shape)


def _write_stream(stream: Any, state: Any) -> None:
    if state and not stream.closed:
        stream.__setstate__((*state, None))


# Reading a larger array after every replay would be slow.
MAX_WATCHED_BYTES = 1_000_000
_HASH = Buffer(lambda v: v.digest_size and v.digest())
_STREAM = Buffer(lambda v: None if v.closed else v.__getstate__()[:-1], _write_stream)
BUFFERS = {
    "builtins:bytearray": Buffer(bytes, lambda v, state: v.__init__(state)),
    "array:array": Buffer(tuple, lambda v, state: (v.__delitem__(slice(None)), v.extend(state))),
    "numpy:ndarray": Buffer(lambda v: v.tobytes(), _write_array),
    "random:Random": Buffer(lambda v: v.getstate(), lambda v, state: v.setstate(state)),
    **dict.fromkeys(("_io:StringIO", "_io:BytesIO"), _STREAM),
    **dict.fromkeys(
        ("_hashlib:HASH", "_hashlib:HMAC", "_blake2:blake2b", "_blake2:blake2s"), _HASH
    ),
}


def buffer_of(value: Any) -> Buffer | None:
    name = f"{type(value).__module__}:{type(value).__name__}"
    if name == "numpy:ndarray" and (value.nbytes > MAX_WATCHED_BYTES or value.dtype.hasobject):
        return None
    return BUFFERS.get(name)
