"""The steps that a call waits for: which are in flight together, and what if one ends badly."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import sys
import types
import unittest.mock
from typing import Any

from ..values.standins import Raises
from .calls import Change, VariedCall, attempt_async, held_by, intercept, plain
from .traffic import TRAFFIC

IN_STEP = contextvars.ContextVar("in_step", default=False)
SETTLING_TURNS = 10  # of the event loop: enough for a cancelled task to run its cleanup
# Where the libraries with an adapter wait for the outside.
LIBRARY_STEPS = (
    ("sleep", "asyncio.tasks", "sleep"),
    ("request", "httpx", "AsyncClient.send"),
    ("request", "httpx2", "AsyncClient.send"),
    ("query", "sqlalchemy.util", "greenlet_spawn"),
    ("query", "psycopg", "AsyncCursor.execute"),
    ("query", "aiosqlite", "Connection._execute"),
)


def cancel(step: str, number: int) -> Change:
    """The call is cancelled while it waits for this step."""
    return lambda call: setattr(call, "interruption", (step, number, None))


def fail(step: str, number: int, error: BaseException) -> Change:
    """This call to a mock, or to a test's own coroutine, raises."""
    return lambda call: setattr(call, "interruption", (step, number, error))


def returns(step: str, number: int, attribute: str, value: Any) -> Change:
    """This call to a mock, or to a test's own coroutine, gives another value or attribute."""
    return lambda call: setattr(call, "other_answer", (step, number, attribute, value))


def twice_at_once(call: VariedCall) -> None:
    """Two tasks make the same call."""
    run = call.run

    async def both() -> Any:
        return either_order(await asyncio.gather(attempt_async(run()), attempt_async(run())))

    call.run = both


def either_order(outcomes: Any) -> list[Any]:
    return sorted(outcomes, key=lambda outcome: repr(plain(outcome)))


def watch_mocks(call: VariedCall) -> None:
    """Note all that the call gives to mocks, with what its lists and dictionaries hold."""
    given = call.seen["given to mocks"] = []
    kind = vars(unittest.mock)["CallableMixin"]
    make_call = kind.__call__

    def noted(mock: Any, /, *args: Any, **kwargs: Any) -> Any:
        parts = [plain([args, kwargs])]
        for part in parts:
            parts += part.values() if type(part) is dict else part if type(part) is list else ()
        given.extend(parts)
        return make_call(mock, *args, **kwargs)

    call.patch.setattr(kind, "__call__", noted)


def watch_steps(call: VariedCall) -> None:
    """Each step really suspends, as it would outside a test. A sleep takes no time."""
    steps = call.seen["steps"] = []
    together = call.seen["steps in flight together"] = []
    flying: list[str] = []
    limits: list[object] = []
    task: Any = asyncio.current_task() if inspect.iscoroutinefunction(call.function) else None

    def begin(name: str) -> None:
        step, number, error = call.interruption
        steps.append(name)
        if step == name and steps.count(name) == number + 1:
            TRAFFIC.faults_met += 1
            if error:
                raise error
            task.cancel()

    def answered(name: str, result: Any) -> Any:
        answers = call.answers.setdefault(name, [])
        answers.append(result)
        step, number, attribute, value = call.other_answer
        if (step, number + 1) != (name, len(answers)):
            return result
        if attribute:
            call.patch.setattr(result, attribute, value)
        return result if attribute else value

    async def step(name: str, original: Any, args: Any, kwargs: Any) -> Any:
        if IN_STEP.get():
            return await original(*args, **kwargs)
        token = IN_STEP.set(True)
        flying.append(name)
        try:
            together.extend([sorted(flying)] * (len(flying) > 1 and "sleep" not in flying))
            begin(name)
            call.seen["time limits"] += [name] * bool(limits)
            if name == "sleep":
                given = dict(zip(("delay", "result"), args), **kwargs)
                TRAFFIC.note("sleep", given["delay"])
                return await original(0, given.get("result"))
            await asyncio.sleep(0)
            result = await original(*args, **kwargs)
            return result if name in ("request", "query") else answered(name, result)
        finally:
            flying.remove(name)
            IN_STEP.reset(token)

    def mock_called(original: Any, args: Any, kwargs: Any) -> Any:
        begin(name := args[0]._extract_mock_name())
        return answered(name, original(*args, **kwargs))

    def mock_awaited(original: Any, args: Any, kwargs: Any) -> Any:
        return step(args[0]._extract_mock_name(), original, args, kwargs)

    def fake_awaited(original: Any, args: Any, kwargs: Any) -> Any:
        TRAFFIC.note("await", (original.__name__, args, kwargs))
        return step(original.__name__, original, args, kwargs)

    mocks = vars(unittest.mock)
    intercept(call.patch, mocks["CallableMixin"]._execute_mock_call, mock_called)
    if task is None:
        return
    intercept(call.patch, mocks["AsyncMockMixin"]._execute_mock_call, mock_awaited)
    for fake in fakes_at_hand(call):
        intercept(call.patch, fake, fake_awaited)
    for name, module, path in LIBRARY_STEPS:
        function: Any = sys.modules.get(module)
        for part in path.split("."):
            function = getattr(function, part, None)
        if inspect.iscoroutinefunction(function):
            intercept(call.patch, function, lambda *given, name=name: step(name, *given))
    watch_time_limits(call, limits)
    wait_for_tasks(call)


def watch_time_limits(call: VariedCall, in_force: list[object]) -> None:
    """No step is slow enough in a test to meet one. Each is listed before the steps it covers."""
    limits = call.seen["time limits"] = []

    def limited(original: Any, args: Any, kwargs: Any) -> Any:
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        seconds = given.get("timeout", given.get("delay"))
        result = original(*args, **kwargs)
        if seconds is None or IN_STEP.get():
            return result
        # Since Python 3.12 `wait_for` calls `timeout`, so a limit that repeats is noted once.
        if limits[-1:] != [seconds]:
            limits.append(float(seconds))
        in_force.append(result)
        return awaited(result) if inspect.iscoroutine(result) else result

    async def awaited(limit: Any) -> Any:
        try:
            return await limit
        finally:
            in_force.remove(limit)

    def ended(original: Any, args: Any, kwargs: Any) -> Any:
        in_force[:] = (each for each in in_force if each is not args[0])
        return original(*args, **kwargs)

    for name in ("wait_for", "wait", "timeout"):
        if hasattr(asyncio, name):
            intercept(call.patch, getattr(asyncio, name), limited)
    if manager := getattr(asyncio, "Timeout", None):
        intercept(call.patch, manager.__aexit__, ended)


def wait_for_tasks(call: VariedCall) -> None:
    """Let what the call has started go on for a moment, and count what is left."""
    run, task, others = call.run, asyncio.current_task(), asyncio.all_tasks()
    in_call = contextvars.ContextVar("in_call", default=False)

    def created(original: Any, args: Any, kwargs: Any) -> Any:
        """A server or a test client starts tasks of its own, at moments that do not repeat."""
        new = original(*args, **kwargs)
        if not in_call.get():
            others.add(new)
        return new

    intercept(call.patch, asyncio.BaseEventLoop.create_task, created)

    async def settled() -> Any:
        in_call.set(True)
        outcome = await attempt_async(run())
        getattr(task, "uncancel", int)()
        token = IN_STEP.set(True)
        for _ in range(SETTLING_TURNS):
            await attempt_async(asyncio.sleep(0))
        IN_STEP.reset(token)
        call.seen["tasks left running"] = len(asyncio.all_tasks() - others)
        if isinstance(outcome, Raises):
            raise outcome.error
        return outcome

    call.run = settled


def fakes_at_hand(call: VariedCall) -> list[Any]:
    """The coroutine functions that the tests wrote to stand in for the outside."""
    found = []
    for _, _, value in held_by(call):
        for each in (value, *vars(type(value)).values()):
            function = each.__func__ if type(each) is types.MethodType else each
            if type(function) is types.FunctionType and inspect.iscoroutinefunction(function):
                file = function.__code__.co_filename.rpartition("/")[2]
                found += [function] * ("test" in file or "fake" in file)
    return [each for each in dict.fromkeys(found) if each.__name__ != call.function.__name__]
