"""Hearing what a call in a test does outside: output, warnings, log records and callbacks."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any

from ..orders import SOURCES, TREE
from ..values.accidents import opcode_at
from . import observations
from .recorder import arguments_of

CLOCKS = ("now", "utcnow", "today", "time", "monotonic", "perf_counter")
# Every other way to log goes through one of these.
LOGGING = {
    getattr(logging.Logger, name).__code__: getattr(logging, name.upper(), None)
    for name in ("debug", "info", "warning", "error", "critical", "log")
}


class Listener:
    def __init__(self, hearers: Callable[[], Iterable[list[Any]]]) -> None:
        """`hearers` gives the events of each call that is running."""
        self._hearers = hearers
        self._warn = warnings.warn

    def note(self, *event: Any) -> None:
        for events in self._hearers():
            joins = event[0] in ("stdout", "stderr") and events[-1:] and events[-1][0] == event[0]
            if joins:
                events[-1] = (event[0], events[-1][1] + event[1])
            else:
                events.append(event)

    def note_call(self, frame: FrameType, code: CodeType) -> None:
        """Calls from the target to the tests' own code, to mocks and to loggers, in order."""
        caller = frame.f_back
        if code in LOGGING:
            while caller and caller.f_code.co_filename == code.co_filename:
                caller = caller.f_back
        if not caller or caller.f_code.co_filename not in SOURCES:
            return
        if code in LOGGING:
            with suppress(Exception):
                self.note("log", *_log_record(frame.f_locals, LOGGING[code]))
        elif _is_callback(frame, caller):
            self.note("call", code.co_name, list(arguments_of(frame).values()))

    def start(self) -> None:
        def warn(message: Any, category: Any = None, stacklevel: int = 1, **more: Any) -> None:
            kind = type(message) if isinstance(message, Warning) else category or UserWarning
            frames = [frame for frame, _ in islice(walk_stack(sys._getframe(1)), stacklevel or 1)]
            self.note(
                "warning",
                str(message),
                kind,
                observations.blames_caller(frames[-1].f_code.co_filename),
            )
            self._warn(message, category, stacklevel + 1, **more)

        self._warn, warnings.warn = warnings.warn, warn  # type: ignore[assignment]
        sys.stdout, sys.stderr = _Tee(sys.stdout, self, "stdout"), _Tee(sys.stderr, self, "stderr")

    def stop(self) -> None:
        warnings.warn = self._warn
        for name in ("stdout", "stderr"):
            if isinstance(tee := getattr(sys, name), _Tee):
                setattr(sys, name, tee.stream)


def _log_record(given: dict[str, Any], level: int | None) -> tuple[Any, ...]:
    """What a record would hold, however the call was spelt, and whether or not it is enabled."""
    args, options = given["args"], given["kwargs"]
    record = logging.makeLogRecord({"msg": given["msg"], "args": args})
    if len(args) == 1 and isinstance(args[0], dict) and args[0]:
        record.args = args[0]
    error = options.get("exc_info")
    if error and not isinstance(error, BaseException):
        error = (error if isinstance(error, tuple) else sys.exc_info())[1]
    extra = sorted((options.get("extra") or {}).items())
    return given["self"].name, level or given["level"], record.getMessage(), error or None, extra


def is_stand_in(frame: FrameType) -> bool:
    """Whether the target has called this in the place of something real."""
    caller = frame.f_back
    return bool(caller and caller.f_code.co_filename in SOURCES and _is_callback(frame, caller))


def _is_callback(frame: FrameType, caller: FrameType) -> bool:
    """How often a value is read, compared or converted is no behaviour. Nor is a fake clock's."""
    name, file = frame.f_code.co_name, frame.f_code.co_filename
    if name == "__call__" and file.endswith("/mock.py"):
        return frame.f_locals["self"]._extract_mock_name().rpartition(".")[2] not in CLOCKS
    is_operator = name.startswith("__") and name not in ("__call__", "__enter__", "__exit__")
    is_read = opcode_at(caller.f_code, caller.f_lasti).startswith("LOAD")
    return file.startswith(TREE) and not (is_operator or is_read or name in CLOCKS)


class _Tee:
    def __init__(self, stream: Any, listener: Listener, label: str) -> None:
        self.stream, self.listener, self.label = stream, listener, label

    def write(self, text: str) -> Any:
        self.listener.note(self.label, text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
