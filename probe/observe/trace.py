"""The ordered trace of the operations that leave the changed code.

crucible/change/tracing.py routes each call, store, `with` and `await` through `TRACE`. Those that
`roles` knows pass straight through. A foreign one is noted with its operands, as one of two kinds:

- A *query* is a call whose result is used and can be seen whole, on an object that can be seen
  whole. Its work shows in the outcome, so it may be moved, repeated or swapped for another. So may
  a change to such an object, if the call made that object or the outcome holds it.
- All else is an *effect*. Both versions must have the same effects in the same order.

Known operations that reach outside, such as a write or a request, are *landmarks*. Their content is
compared elsewhere. The trace says only between which effects they came, which is what shows that a
read has left its lock or that a wait has moved.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import operator
import os
import re
import threading
import types
from collections.abc import Iterator
from functools import partial
from inspect import Parameter
from typing import Any

from ..boundary import record
from ..boundary.traffic import TRAFFIC
from ..messages import Node
from ..orders import MODULES
from ..values import names
from ..values.encoding import Encoder
from ..values.roles import SHOWN_OPTIONS, Role, callee_of, is_foreign, is_foreign_manager
from ..values.standins import attempt, signature_of
from . import observations
from .marks import MARKS

OPERAND_NODES = 20_000
PYTHON_CALLABLES = (types.FunctionType, types.MethodType, type)
PLAIN_RECEIVERS = (str, list, dict, set, bytes, re.Pattern, re.Match)
UNREADABLE: Node = ["opaque", "too large"]
NUMBERS = {bool, int, float}
PARAMETERS: dict[object, tuple[list[str], dict[str, Any]]] = {}
TAKES, RELEASES = ("acquire", "flock", "lockf"), ("release",)
TRAFFIC_LANDMARKS = {
    "sql": "sends SQL",
    "request": "sends a request",
    "process": "starts a process",
    "lock": "takes or releases a lock",
}
# Their first operand is a file or its descriptor.
ON_A_FILE = ("fcntl.", "posix.fsync", "posix.fdatasync", "posix.fchmod", "posix.ftruncate")
TEMPORARY_NAME = re.compile(r"(?<=/tmp)[a-z0-9_]{8}\b")


class Operands(Encoder):
    """Runs nothing of a library's, and knows a foreign object by where it came from."""

    def __init__(self) -> None:
        super().__init__({}, OPERAND_NODES)

    def compound(self, value: Any) -> Node:
        if isinstance(value, os.PathLike) and type(value).__module__.startswith("pathlib"):
            return self(os.fspath(value))
        return super().compound(value)

    def unseen(self, value: Any, description: str) -> Node:
        return super().unseen(value, f"{type(value).__name__}{TRACE.origin_of(value)}")

    def machinery(self, value: Any) -> Node:
        return [*super().machinery(value), ["str", TRACE.origin_of(value)]]

    def described(self, value: Any) -> Node:
        plain = (str, int, float, bool)
        own = {k: v for k, v in names.attributes(value).items() if type(v) in plain and k[0] != "_"}
        return ["machinery", type(value).__name__, *self.fields(sorted(own.items()))]

    def file(self, file: Any) -> Node:
        return ["opaque", f"the file {_path_of(file)}"]

    def function(self, function: Any) -> Node:
        if isinstance(function, functools.partial):
            return self((function.func, function.args, function.keywords))
        return super().function(function)


class Operation:
    def __init__(self, name: str, text: str, operands: Any, receiver: Any = None) -> None:
        self.name, self.text, self.receiver = name, text, receiver
        self.is_effect, self.changes_receiver = True, False
        self.thread = threading.get_ident()
        self.seconds = 0.0
        self.hits: dict[int, int] | None = None
        """How often each mark had been passed, if it takes or releases a lock."""
        self.takes = False
        self.owner, self.is_whole = _encoded(receiver)
        self.operands, _ = _encoded(operands)

    @property
    def digest(self) -> str:
        text = record.steady_text([self.name, self.owner, self.operands])
        return observations.digest(TEMPORARY_NAME.sub("", text))

    def guards(self, takes: bool) -> None:
        self.hits, self.takes = dict(MARKS.hits), takes

    def ended(self, is_used: bool, result: Any) -> None:
        if not self.is_whole or self.hits is not None:
            return
        self.is_effect = not (is_used and result is not None and _encoded(result)[1])
        if self.is_effect and self.receiver is not None:
            self.changes_receiver = _encoded(self.receiver)[0] != self.owner


class Trace:
    def __init__(self) -> None:
        self.is_on = False
        self.events: list[Operation | str] = []
        """A text is a landmark."""
        self.made: dict[int, tuple[Any, Operation]] = {}
        """What foreign calls returned, by its id."""
        self._traffic_read = 0
        self._variables: dict[int, tuple[Any, str]] | None = None

    def start(self) -> None:
        self.is_on, self._traffic_read = True, len(TRAFFIC.events)
        self.events, self.made = [], {}

    def stop(self) -> None:
        self.is_on = False

    def position(self) -> int:
        """How many events there are, with the traffic so far."""
        traffic, self._traffic_read = TRAFFIC.events[self._traffic_read :], len(TRAFFIC.events)
        self.events += (TRAFFIC_LANDMARKS[kind] for kind, _ in traffic if kind in TRAFFIC_LANDMARKS)
        return len(self.events)

    def note(self, name: str, text: str, operands: Any = None, receiver: Any = None) -> Operation:
        self.position()
        operation = Operation(name, text, operands, receiver)
        self.events.append(operation)
        return operation

    def call(self, text: str, is_used: bool, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """What to call in its place. It adds no frame to a known call, which may look at it."""
        if not callable(function):
            return function  # so that Python raises its own error
        kind = type(function)
        # Most calls are of these two sorts, and are told without a further call of ours.
        is_plain = (kind in PYTHON_CALLABLES and function.__module__ in MODULES) or (
            kind is types.BuiltinMethodType and type(function.__self__) in PLAIN_RECEIVERS
        )
        if self.is_on and not is_plain:
            role, name, receiver, has_options = callee_of(function)
            if role is Role.FOREIGN:
                return partial(self._foreign, text, is_used, name, receiver, function, args, kwargs)
            if has_options and not NUMBERS.isdisjoint(map(type, (*args, *kwargs.values()))):
                for key, value in _unshown_options(function, args, kwargs):
                    self.note(key, text, value)
            if role is not Role.KNOWN:
                self._known(text, role, name, receiver, args, kwargs)
            elif name in ("setattr", "delattr") and args:
                args = (self.target(text, args[0]), *args[1:])
            elif name in ("enter_context", "enter_async_context") and args:
                args = (self.manager(text, args[0]),)
        return partial(function, *args, **kwargs)

    def target(self, text: str, owner: Any) -> Any:
        """What an attribute or an item is stored in."""
        is_traced = self.is_on and type(owner) not in PLAIN_RECEIVERS and is_foreign(owner)
        return _Target(text, owner) if is_traced else owner

    def manager(self, text: str, manager: Any) -> Any:
        is_one = hasattr(type(manager), "__enter__") or hasattr(type(manager), "__aenter__")
        is_traced = self.is_on and is_one and is_foreign_manager(manager)
        return _Manager(text, manager) if is_traced else manager

    def awaited(self, text: str, awaitable: Any) -> Any:
        if self.is_on and (id(awaitable) in self.made or is_foreign(awaitable)):
            self.note("await", text, receiver=awaitable)
        return awaitable

    def origin_of(self, value: Any) -> str:
        """What tells an object from another of its class, in both versions."""
        if id(value) in self.made:
            return f" from {self.made[id(value)][1].digest[:6]}"
        if self._variables is None:
            self._variables = dict(_foreign_variables())
        if id(value) in self._variables:
            return f" {self._variables[id(value)][1]}"
        given = (number for number, each in enumerate(MARKS.handles.values()) if each is value)
        return f" {next(given, '')}".rstrip()

    def _known(
        self, text: str, role: Role, name: str, receiver: Any, args: Any, kwargs: Any
    ) -> None:
        if role is Role.SLEEP:
            seconds = next(iter((*args, *kwargs.values())), 0)
            self.note("sleep", text).seconds = seconds if type(seconds) in (int, float) else 0
        elif role is Role.RENAME:  # what is still in a buffer may then fail to be written
            self.note(role.value, text, {"is_open": _is_open(receiver or next(iter(args), ""))})
        elif role in (Role.FLUSH, Role.COPY):
            self.note(name, text)
        elif role is Role.DEFERS:
            functions = (callee_of(each) for each in args[:2] if callable(each))
            for callee in (each for each in functions if each.role is Role.FOREIGN):
                self.note(f"{name} {callee.name}", text, (args, sorted(kwargs.items())))
        elif role is Role.STAND_IN:
            self.events.append(f"calls `{name}`")
        else:
            self.events.append(role.value)

    def _foreign(
        self,
        text: str,
        is_used: bool,
        name: str,
        receiver: Any,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        MARKS.excuse((receiver, *args, *kwargs.values()))
        method = name.rpartition(".")[2]
        if method in ("acquire", "release") and not (args or kwargs):
            operation = self.note(method, text, receiver=receiver)  # as `with` notes it
        else:
            operation = self.note(name, text, _arguments(name, function, args, kwargs), receiver)
        if method in (*TAKES, *RELEASES):
            operation.guards(takes=method in TAKES)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            operation.ended(is_used, type(error))
            raise
        if not isinstance(result, (str, bytes, int, float, type(None))) and result is not receiver:
            self.made.setdefault(id(result), (result, operation))
        operation.ended(is_used, result)
        return result


class _Target:
    """Stands for a foreign object on the left of an assignment."""

    def __init__(self, text: str, owner: Any) -> None:
        def noted(action: Any, *args: Any) -> None:
            MARKS.excuse((owner, *args))
            operation = TRACE.note(action.__name__, text, args, owner)
            action(owner, *args)
            operation.ended(False, None)

        object.__setattr__(self, "held", (owner, noted))

    def __getattribute__(self, name: str) -> Any:
        return getattr(_held(self)[0], name)

    def __getitem__(self, key: Any) -> Any:
        return _held(self)[0][key]

    def __setattr__(self, name: str, value: Any) -> None:
        _held(self)[1](setattr, name, value)

    def __delattr__(self, name: str) -> None:
        _held(self)[1](delattr, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        _held(self)[1](operator.setitem, key, value)

    def __delitem__(self, key: Any) -> None:
        _held(self)[1](operator.delitem, key)


def _held(target: _Target) -> Any:
    return object.__getattribute__(target, "held")


class _Manager:
    """Stands for a foreign object in a `with`. That of a lock is its `acquire` and `release`."""

    def __init__(self, text: str, manager: Any) -> None:
        self.text, self.manager = text, manager
        lock = getattr(getattr(manager, "acquire", None), "__self__", None)
        self.is_lock = lock is not None
        self.receiver = lock if self.is_lock else getattr(manager, "thing", manager)

    def __enter__(self) -> Any:
        self._note(takes=True)
        return self._entered(type(self.manager).__enter__(self.manager))

    def __exit__(self, *error: Any) -> Any:
        self._note(takes=False)
        return type(self.manager).__exit__(self.manager, *error)

    async def __aenter__(self) -> Any:
        self._note(takes=True)
        return self._entered(await type(self.manager).__aenter__(self.manager))

    async def __aexit__(self, *error: Any) -> Any:
        self._note(takes=False)
        return await type(self.manager).__aexit__(self.manager, *error)

    def _note(self, takes: bool) -> None:
        start, end = ("acquire", "release") if self.is_lock else ("enter", "exit")
        text = f"with {self.text}" if takes else f"the end of with {self.text}"
        self.last = TRACE.note(start if takes else end, text, receiver=self.receiver)
        self.last.guards(takes)

    def _entered(self, value: Any) -> Any:
        if is_foreign(value) and value is not self.manager:
            TRACE.made.setdefault(id(value), (value, self.last))
        return value


def _encoded(value: Any) -> tuple[Node, bool]:
    """Also whether that is all of it."""
    encode = Operands()
    try:
        return encode(value), not encode.opaque
    except Exception:
        return UNREADABLE, False


def _arguments(name: str, function: Any, args: Any, kwargs: Any) -> Any:
    """By parameter, so that it is the same however the call is spelt."""
    if name.startswith(ON_A_FILE) and args:
        args = (_path_of(args[0]), *args[1:])
    if isinstance(function, functools.partial):
        args, kwargs = (*function.args, *args), {**function.keywords, **kwargs}
        function = function.func
    kwargs = dict(sorted(kwargs.items()))
    try:
        signature = signature_of(function)
        given = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {**dict(enumerate(args)), **kwargs}
    defaults = {key: signature.parameters[key].default for key in given}
    return {key: value for key, value in given.items() if not _is_same(value, defaults[key])}


def _unshown_options(function: Any, args: Any, kwargs: Any) -> Iterator[tuple[str, Any]]:
    """Of a known function: the flags and numbers that it is given in the place of its defaults."""
    positional, defaults = _parameters(function)
    for key, value in sorted({**dict(zip(positional, args)), **kwargs}.items()):
        default = defaults.get(key, False)
        is_option = default is not Parameter.empty and key not in SHOWN_OPTIONS
        if is_option and type(value) in NUMBERS and value != default:
            # One that is worked out from the clock is another in each run.
            yield key, value if value == round(value, 3) else None


def _parameters(function: Any) -> tuple[list[str], dict[str, Any]]:
    """The names that may be given by position, and the defaults."""
    key = tuple(getattr(function, name, None) for name in ("__module__", "__qualname__"))
    if key not in PARAMETERS or not key[1]:
        found = attempt(signature_of, function)
        own = getattr(found, "parameters", {}).values()
        PARAMETERS[key] = (
            [each.name for each in own if each.kind <= Parameter.POSITIONAL_OR_KEYWORD],
            {each.name: each.default for each in own},
        )
    return PARAMETERS[key]


def _is_open(path: Any) -> bool:
    with contextlib.suppress(Exception):
        return os.path.realpath(path) in {_path_of(int(e)) for e in os.listdir("/proc/self/fd")}
    return False


def _is_same(value: Any, default: Any) -> bool:
    is_plain = type(value) is type(default) and type(value) in (str, int, float, bytes)
    return value is default or (is_plain and value == default)


def _path_of(file: Any) -> str:
    with contextlib.suppress(Exception):
        descriptor = file if type(file) is int else file.fileno()
        return re.sub(r":\[\d+\]$", "", os.readlink(f"/proc/self/fd/{descriptor}"))
    return str(getattr(file, "name", ""))


def _foreign_variables() -> Iterator[tuple[int, tuple[Any, str]]]:
    """With what each holds, as the methods of a wrapper may be those of the object inside it."""
    variables = (
        (key, value) for name, _, key, value in names.definitions() if name in names.shared
    )
    for key, value in sorted(variables, key=lambda pair: pair[0]):
        if not isinstance(value, (type, types.ModuleType)) and is_foreign(value):
            for each in (value, *names.attributes(value).values()):
                yield id(each), (each, key)


TRACE = Trace()
vars(builtins).setdefault("__trace__", TRACE)
