"""Catching one call inside the test that makes it, and making it in another way."""

from __future__ import annotations

import configparser
import contextlib
import datetime
import decimal
import inspect
import itertools
import re
import sys
import types
from collections.abc import Iterator
from typing import Any, Callable

import pytest

from ..values.standins import Raises, attempt, signature_of
from .traffic import TRAFFIC

Change = Callable[["VariedCall"], Any]
"""Prepares a call: it varies something, or sets a watch."""
MAX_YIELDED = 200  # a generator may be endless


def intercept(patch: Any, function: Any, wrapper: Any) -> None:
    """Send each call to `wrapper(original, args, kwargs)`, by whatever name it is made."""
    code = function.__code__
    original = types.FunctionType(
        code, function.__globals__, code.co_name, function.__defaults__, function.__closure__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    start, wait = "def", ""
    if code.co_flags & inspect.CO_COROUTINE:
        start, wait = "async def", "await"
    elif code.co_flags & inspect.CO_GENERATOR:
        wait = "yield from"
    cells = ", ".join(code.co_freevars)  # new code must close over as many variables as the old
    scope: dict[str, Any] = {}
    exec(
        f"def outer({cells}):\n"
        f"  {start} inner(*_args, _to, **_kwargs):\n"
        f"    lambda: ({cells})\n"
        f"    return ({wait} _to[0](_to[1], _args, _kwargs))\n"
        "  return inner",
        scope,
    )
    patch.setattr(function, "__signature__", signature_of(function), raising=False)
    patch.setattr(function, "__code__", scope["outer"](*code.co_freevars).__code__)
    patch.setattr(function, "__kwdefaults__", {"_to": (wrapper, original)})


class VariedCall:
    def __init__(self, changes: tuple[Change, ...]) -> None:
        self.changes, self.done = changes, False
        self.outcome: Any = None
        self.seen: dict[str, Any] = {}
        """What the watches saw."""
        self.endings: list[Callable[[], None]] = []
        """They run when the function has returned, and what they wait for is still its traffic."""
        self.when_done: list[Callable[[], object]] = []
        self.tables: dict[str, tuple[list[Any], list[Any]]] = {}
        """The columns and the rows that the call found."""
        self.rows_changed, self.has_large_table = 0, False
        self.interruption: tuple[str, int, BaseException | None] = ("", 0, None)
        """The step, and its number, that fails with this error or else is cancelled."""
        self.other_answer: tuple[str, int, str, Any] = ("", 0, "", None)
        """The step, its number, an attribute of what it gives, and the value for that."""
        self.answers: dict[str, list[Any]] = {}
        """What each step gave."""
        self.settings: dict[tuple[str, str], Any] = {}
        """What it read from settings files, by section and option."""
        self.stack, self.patch = contextlib.ExitStack(), pytest.MonkeyPatch()
        self.events = slice(0)

    def sent(self, kind: str) -> list[Any]:
        return [facts for each, facts in TRAFFIC.events[self.events] if each == kind]

    def make(self, function: Any, args: Any, kwargs: Any) -> None:
        with self._prepared(function, args, kwargs):
            self.outcome = attempt(self.run)

    async def make_async(self, function: Any, args: Any, kwargs: Any) -> None:
        with self._prepared(function, args, kwargs):
            self.outcome = await attempt_async(self.run())

    @contextlib.contextmanager
    def _prepared(self, function: Any, args: Any, kwargs: Any) -> Iterator[None]:
        bound = signature_of(function).bind(*args, **kwargs)
        bound.apply_defaults()
        self.function, self.arguments = function, bound.arguments

        def run() -> Any:
            result = function(*bound.args, **bound.kwargs)
            is_lazy = inspect.isgeneratorfunction(function)
            return [*itertools.islice(result, MAX_YIELDED)] if is_lazy else result

        self.run: Callable[[], Any] = run
        TRAFFIC.asked, TRAFFIC.faults, TRAFFIC.faults_met = {}, {}, 0
        with self.stack:
            self.stack.callback(TRAFFIC.lock_listeners.clear)
            self.stack.callback(self.patch.undo)
            for change in self.changes:
                change(self)
            self.events = slice(len(TRAFFIC.events), None)
            TRAFFIC.listeners, TRAFFIC.in_call = TRAFFIC.listeners + 1, True
            try:
                yield
                for ending in self.endings:
                    ending()
            finally:
                TRAFFIC.listeners, TRAFFIC.in_call = TRAFFIC.listeners - 1, False
                self.events = slice(self.events.start, len(TRAFFIC.events))
        self.done = True
        for action in self.when_done:
            action()
        pytest.skip("the rest of the test would not expect a varied call")


async def attempt_async(awaitable: Any) -> Any:
    try:
        return await awaitable
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "CancelledError":
            raise
        return Raises(error)


@contextlib.contextmanager
def varied(function: Any, number: int, *changes: Change) -> Iterator[VariedCall]:
    """Make the block's call to `function` that has this number with changes, and end it there."""
    call, numbers = VariedCall(changes), itertools.count()
    make = call.make_async if inspect.iscoroutinefunction(function) else call.make

    def wrapper(original: Any, args: Any, kwargs: Any) -> Any:
        if next(numbers) == number:
            return make(original, args, kwargs)
        return original(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        intercept(patch, function, wrapper)
        try:
            yield call
        except BaseException:
            if not call.done:
                raise


def argument(path: str, value: Any) -> Change:
    """Another value for an argument or for a part of one, such as `invoice.status`."""

    def change(call: VariedCall) -> None:
        owner, _, name = path.rpartition(".")
        if owner and name.isidentifier():
            call.patch.setattr(eval(owner, {}, call.arguments), name, value)
        else:
            exec(f"{path} = new_value", {"new_value": value}, call.arguments)

    return change


def context(name: str, value: Any) -> Change:
    """The caller has set the context variable `module:name`."""

    def change(call: VariedCall) -> None:
        module, _, attribute = name.partition(":")
        variable = getattr(sys.modules[module], attribute)
        call.stack.callback(variable.reset, variable.set(value))

    return change


def variable(name: str, value: str) -> Change:
    """The process has this in its environment."""
    return lambda call: call.patch.setenv(name, value)


def setting(section: str, option: str, value: str) -> Change:
    """A settings file has this, where the call reads one with `configparser`."""
    return lambda call: on_setting(
        call, lambda key, real: value if key == (section, option) else real
    )


def watch_settings(call: VariedCall) -> None:
    def note(key: tuple[str, str], real: Any) -> Any:
        call.settings[key] = real
        return real

    on_setting(call, note)


def on_setting(call: VariedCall, give: Callable[[tuple[str, str], Any], Any]) -> None:
    def get(parser: Any, section: str, option: str, **how: Any) -> Any:
        return give((section, option), read(parser, section, option, **how))

    read = configparser.RawConfigParser.get
    call.patch.setattr(configparser.RawConfigParser, "get", get)


def answer(kind: str, number: int | None, **fault: Any) -> Change:
    """What the request or process with this number answers. None stands for them all."""
    return lambda call: TRAFFIC.faults.update({(kind, number): fault})


def offline(call: VariedCall) -> None:
    """No request leaves this process, and no program is run."""
    call.patch.setattr(TRAFFIC, "varied", True)


def held_by(call: VariedCall) -> Iterator[tuple[Any, str, Any]]:
    """The variables that a call has at hand, each with its namespace and its name."""
    spaces = [call.arguments, call.function.__globals__]
    level = [*call.arguments.values()]
    level += (spaces[1].get(name) for name in call.function.__code__.co_names)
    for _ in range(2):
        owners = (each for each in level if type(each).__dictoffset__ and not callable(each))
        found = [vars(each) for each in owners if not inspect.ismodule(each)]
        spaces += found
        level = [value for space in found for value in space.values()]
    for space in {id(space): space for space in spaces}.values():
        yield from ((space, name, value) for name, value in [*space.items()])


def plain(value: Any, depth: int = 6) -> Any:
    """A value as a literal, without what changes from one run to the next."""
    if isinstance(value, Raises):
        return f"raises {type(value.error).__name__}: {plain(str(value.error))}"[:200]
    if isinstance(value, (datetime.date, decimal.Decimal)):
        value = str(value)
    if isinstance(value, str):
        value = re.sub(r"(127\.0\.0\.1|localhost):\d+", r"\1", value)
        return re.sub(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d+", "<a time>", value)
    if value is None or type(value) in (bool, int, float, bytes):
        return value
    if not depth or inspect.isroutine(value) or inspect.isclass(value):
        return type(value).__name__
    if isinstance(value, dict):
        return {str(key): plain(part, depth - 1) for key, part in value.items()}
    if isinstance(value, (set, frozenset)):
        return sorted((plain(each, depth - 1) for each in value), key=repr)
    if isinstance(value, (list, tuple)) or type(value).__name__ in ("QuerySet", "Row", "deque"):
        return [plain(each, depth - 1) for each in value]
    public = {k: v for k, v in sorted(getattr(value, "__dict__", {}).items()) if k[0] != "_"}
    return {type(value).__name__: plain(public, min(depth - 1, 3))}
