"""Stand-ins for what cannot be copied, and the way in which lazy results are used up.

Replays are built from these, and a test that Ouroboros writes gets a copy of the ones it needs.
So each definition stands alone, with nothing but the imports below.
"""

from __future__ import annotations

import asyncio
import collections
import enum
import functools
import inspect
import itertools
import numbers
import os
import pathlib
import sqlite3
import sys
import threading
import time
import unittest.mock
from collections.abc import AsyncIterator, Iterator
from typing import Any

CALLS: list[Any] = []
# An iterator may have no end.
MOST_ITEMS = 1000


class Raises:
    """An answer that is raised instead of returned."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def callback(label: str, *answers: Any, awaited: bool = False) -> Any:
    """A function that gives these answers in turn, and notes each call in CALLS."""
    turns = itertools.cycle(answers or [None])

    def plain(*args: Any, **kwargs: Any) -> Any:
        CALLS.append((label, args, kwargs))
        answer = next(turns)
        if isinstance(answer, Raises):
            raise answer.error
        return answer

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        answer = plain(*args, **kwargs)
        await asyncio.sleep(0)
        CALLS.append((label, "finished"))
        return answer

    function = coroutine if awaited else plain
    function.__name__, function.__qualname__ = label.split("#")[0], label
    return function


def stream(label: str, *items: Any) -> Iterator[Any]:
    """A one-shot iterator that notes in CALLS each item taken from it."""
    for item in items:
        CALLS.append((label, "next"))
        if isinstance(item, Raises):
            raise item.error
        yield item


async def async_stream(label: str, *items: Any) -> AsyncIterator[Any]:
    for item in stream(label, *items):
        yield item


def stub(name: str, /, **attributes: Any) -> Any:
    """An object with these attributes and no others."""
    instance = type(name, (), {})()
    vars(instance).update(attributes)
    return instance


def mock(kind: str, label: str, /, **settings: Any) -> Any:
    """A mock that notes in CALLS the calls to it and to its attributes."""

    class Noted(getattr(unittest.mock, kind)):  # type: ignore[misc]
        def _increment_mock_call(self, /, *args: Any, **kwargs: Any) -> None:
            CALLS.append((self._extract_mock_name(), args, kwargs))
            super()._increment_mock_call(*args, **kwargs)

    return Noted(**{"name": label, **settings})


def offering(value: Any, *names: str) -> Any:
    """An object that has only these attributes of `value`."""
    methods = {name: staticmethod(getattr(value, name)) for name in names if hasattr(value, name)}
    return type("Duck", (), methods)()


def subclassed(instance: Any, *overridden: str) -> Any:
    """`instance` as one of a subclass, whose overrides note their calls. It may be a class."""
    is_class = isinstance(instance, type)
    parent: Any = instance if is_class else type(instance)

    def override(name: str) -> Any:
        class Override:
            def __get__(self, owner: Any, kind: Any = None) -> Any:
                CALLS.append((name, "overridden"))
                return inspect.getattr_static(parent, name).__get__(owner, kind)

        return Override()

    members = {name: override(name) for name in overridden}
    heir = type(parent)(f"Sub{parent.__name__}", (parent,), {"__slots__": (), **members})
    if is_class:
        return heir
    instance.__class__ = heir
    return instance


def blank(kind: Any, *payload: Any) -> Any:
    """An instance on which no constructor has run."""
    builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    instance = builtin.__new__(kind, *payload)
    builtin.__init__(instance, *(payload if isinstance(instance, (list, dict, set)) else ()))
    return instance


def restore(instance: Any, /, **state: Any) -> Any:
    """Give an instance the state that was seen on one like it."""
    for name, value in state.items():
        if inspect.ismemberdescriptor(getattr(type(instance), name, None)):
            object.__setattr__(instance, name, value)
        else:
            vars(instance)[name] = value
    return instance


def body_of(command: Any) -> Any:
    """The function inside a click command, which takes the values of its options."""
    return inspect.unwrap(command.callback)


def rebuilt(make: Any, args: Any, state: Any = None, items: Any = (), pairs: Any = ()) -> Any:
    """An object made from the parts that its `__reduce__` gave."""
    instance = make(*args)
    if state is not None and hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    elif state is not None:
        vars(instance).update(state)
    for item in items:
        instance.append(item)
    for key, value in pairs:
        instance[key] = value
    return instance


def place(name: str, files: dict[str, bytes | str | None]) -> pathlib.Path:
    """A path in the working folder, after making these files. None is a folder, a text a link."""
    path = pathlib.Path(name).absolute()
    for relative, content in files.items():
        (path / relative).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (path / relative).mkdir(exist_ok=True)
        elif isinstance(content, str):
            (path / relative).symlink_to(content)
        else:
            (path / relative).write_bytes(content)
    for number, relative in enumerate(each for each in files if not isinstance(files[each], str)):
        os.utime(path / relative, (1_700_000_000 + number,) * 2)
    return path


def opened(name: str, mode: str, encoding: str | None, content: bytes) -> Any:
    return place(name, {".": content}).open(mode.replace("x", "w"), encoding=encoding)


def row(columns: dict[str, Any]) -> Any:
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    names = ", ".join('? as "{}"'.format(name.replace('"', '""')) for name in columns)
    found = connection.execute(f"select {names}", [*columns.values()]).fetchone()
    connection.close()
    return found


def of_a_subclass(value: Any) -> Any:
    """The same value, as a member of an enum or a named tuple is."""
    return type(f"Sub{type(value).__name__}", (type(value),), {})(value)


def enumeration() -> Any:
    """An enum in which one member has two names."""
    return enum.Enum("Level", {"LOW": 1, "HIGH": 2, "TOP": 2})


def another(value: Any) -> Any:
    """A value that a caller might set in the place of this one."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, (str, bytes, list, tuple)) and value:
        return value * 2
    if isinstance(value, numbers.Number):
        return value + 1  # type: ignore[operator]
    if callable(value):
        return callback("another")
    return 1 if value is None else "x" if value == "" else type(value)()


def enlarge(collection: Any) -> None:
    """By one more item, which is like those that it has."""
    if isinstance(collection, dict):
        key, value = next(iter(collection.items()), ("key", 1))
        collection[another(key)] = value
    elif isinstance(collection, set):
        collection.add(another(next(iter(collection), 1)))
    else:
        collection.append(collection[0] if collection else 1)


def reentrant(label: str, action: Any) -> Any:
    """A callback that, the first time, calls `action` with itself."""
    pending = [action]

    def function(*args: Any, **kwargs: Any) -> None:
        CALLS.append((label, args, kwargs))
        while pending:
            pending.pop()(function)

    function.__name__, function.__qualname__ = label.split("#")[0], label
    return function


def database(script: str, rows_by_name: bool = False) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.executescript(script)
    connection.row_factory = sqlite3.Row if rows_by_name else None
    return connection


def lock(reentrant: bool = False) -> Any:
    return threading.RLock() if reentrant else threading.Lock()


def attempt(action: Any, *args: Any, **kwargs: Any) -> Any:
    """The result, or the error as a `Raises`."""
    try:
        return action(*args, **kwargs)
    except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
        return Raises(error)


def signature_of(function: Any, **options: Any) -> inspect.Signature:
    """From Python 3.14 on, annotations are lazy, and may name what only a type checker imports."""
    if sys.version_info >= (3, 14):
        options["annotation_format"] = __import__("annotationlib").Format.STRING
    return inspect.signature(function, **options)


def is_lazy(value: Any) -> bool:
    kinds = (Iterator, AsyncIterator)
    managed = type(value).__module__ == "contextlib" and hasattr(value, "gen")
    is_file = hasattr(type(value), "fileno")
    return managed or inspect.iscoroutine(value) or (isinstance(value, kinds) and not is_file)


def drive(value: Any, after: int = MOST_ITEMS, then: Any = None) -> Any:
    """Use a lazy value as a caller would, and return a list of what happened.

    An iterator is left `after` so many items. If `then` is an error it is thrown into the
    generator or the `with` body; any other value is sent to the generator at each step.
    """
    if not is_lazy(value):
        return value
    events: list[Any] = [type(value).__name__]
    error = then if isinstance(then, BaseException) else None
    sent = None if error else then

    def note(event: Any) -> None:
        events.append(event)
        CALLS.append(("caller", "resumes"))

    def iterate() -> Any:
        try:
            for turn in range(after):
                sending = turn and sent is not None and _takes_values(value)
                note(value.send(sent) if sending else next(value))
            if error and hasattr(value, "throw"):
                note(value.throw(error))
            return getattr(value, "close", lambda: None)()
        except StopIteration as end:
            return end.value

    def enter() -> None:
        with value as entered:
            note(entered)
            note(repr(entered))
            if error:
                raise error

    async def wait() -> Any:
        if inspect.iscoroutine(value):
            return await value
        if hasattr(value, "__aenter__"):
            async with value as entered:
                note(entered)
                if error:
                    raise error
            return None
        async for item in value:
            note(item)
            if len(events) > after:
                return await (value.athrow(error) if error else value.aclose())
        return None

    CALLS.append(("caller", "resumes"))
    if isinstance(value, Iterator):
        return [*events[:1], attempt(iterate), *events[1:]]
    if hasattr(value, "__enter__"):
        return [*events[:1], attempt(enter), *events[1:]]
    return [*events[:1], attempt(asyncio.run, wait()), *events[1:]]


def _takes_values(iterator: Any) -> bool:
    """Nobody sends to a generator that is going through a list with `yield from`."""
    inner = getattr(iterator, "gi_yieldfrom", None)
    return hasattr(iterator, "send") and (inner is None or _takes_values(inner))


def is_cut(events: Any) -> bool:
    """Whether `drive`, which gave these events, left an iterator before its end."""
    return len(events) >= 2 + MOST_ITEMS


def note_sleep(seconds: float) -> None:
    """A wait has a place among the calls to callbacks. Two in a row are one."""
    if CALLS and CALLS[-1][0] == "time.sleep":
        seconds += CALLS.pop()[1]
    if seconds:
        CALLS.append(("time.sleep", round(float(seconds), 9)))


def note_sleeps(monkeypatch: Any) -> None:
    """By whatever name `time.sleep` was imported."""
    sleep = time.sleep
    for module in [*sys.modules.values()]:
        if getattr(module, "__dict__", {}).get("sleep") is sleep:
            monkeypatch.setattr(module, "sleep", note_sleep)


def call_closures(holders: Any, arguments: Any, called: Any = None) -> list[Any]:
    """Call the closures and partials that `holders` hold, with each of `arguments` that fits.

    Gives their answers, and then the arguments as the calls left them.
    """
    closures: list[Any] = []
    seen, pending = set(), [holders]
    shared = (type, type(sys), unittest.mock.NonCallableMock)
    for value in itertools.islice(pending, 2000):
        kind = type(value)
        if value is None or kind in (str, int, bool) or (address := id(value)) in seen:
            continue
        seen.add(address)
        if kind in (list, tuple, dict):
            pending += value.values() if kind is dict else value
        elif kind is collections.defaultdict:
            pending += (value.default_factory, *value.values())
        elif kind is functools.partial:
            closures.append(value)
        elif inspect.isfunction(value):
            is_nested = value.__code__.co_flags & inspect.CO_NESTED
            closures += [value] if is_nested and "#" not in value.__qualname__ else []
        elif kind.__dictoffset__ and not issubclass(kind, shared):
            pending += getattr(value, "__dict__", {}).values()

    def fits(function: Any, given: Any) -> bool:
        signature = attempt(signature_of, function, follow_wrapped=False)
        return not isinstance(attempt(lambda: signature.bind(*given)), Raises)

    calls = [(each, given) for given in arguments for each in closures[:8] if fits(each, given)]
    answers = [drive(attempt(each, *given)) for each, given in calls]
    if called is not None:
        called += (each for (each, _), got in zip(calls, answers) if not isinstance(got, Raises))
    return [*answers, arguments] if any(given for _, given in calls) else answers
