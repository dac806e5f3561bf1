"""Observing calls where they happen, in the tests: for arguments that cannot be copied,
and for behaviour that depends on what a test has set up around the call."""

from __future__ import annotations

import logging
import sys
import warnings
from collections import Counter
from contextlib import suppress
from json import loads
from types import CodeType, FrameType
from typing import Any

from . import names, observing
from .encoding import Encoder, Node, opcode_at
from .guard import Guard
from .orders import SOURCES, TREE
from .recording import arguments_of, has_returned, is_resumed, is_yielding
from .state import State
from .swapping import MARKS, functions_at

MAX_NODES = 3000
CALLS_A_TEST = 12
NODES_IN_ALL = 400_000
CLOCKS = ("now", "utcnow", "today", "time", "monotonic", "perf_counter")
LOGGING = {
    getattr(logging.Logger, name).__code__
    for name in ("debug", "info", "warning", "error", "exception", "critical", "log")
}


class Call:
    """One call under observation. A generator's lasts over all its turns."""

    def __init__(self, index: int, arguments: dict[str, Any], given: str) -> None:
        self.index, self.arguments, self.given = index, arguments, given
        self.events: list[Any] = []
        self.yielded: list[Node] = []
        self.hits: set[int] = set()
        self.variables: dict[str, Node] = {}
        self.written: set[str] = set()
        self.error: BaseException | None = None
        self.spoiled = False


class Observer:
    def __init__(self, places: list[list[Any]], whole: bool) -> None:
        """With `whole`, observations are reported in full and not just as digests."""
        self.indexes: dict[CodeType, int] = {
            function.__code__: index
            for index, place in enumerate(places)
            for function, _ in functions_at(place)
        }
        self.names = {code.co_name for code in self.indexes}  # a code object is slow to hash
        self.whole = whole
        self.singletons = names.singletons()
        self.state, self.guard = State(), Guard(None)
        self.calls: dict[FrameType, Call] = {}
        self.running: list[tuple[Call, dict[int, int], int, int]] = []
        self.in_test: Counter[CodeType] = Counter()
        self.seen: list[dict[str, Any]] = []
        self.nodes = 0
        self._warn = warnings.warn

    def trace(self, frame: FrameType, code: CodeType) -> Any:
        if self.running and code.co_filename not in SOURCES:
            self._note_outside_call(frame, code)
        if code.co_name not in self.names or code not in self.indexes:
            return None
        call = self.calls.get(frame) if is_resumed(frame) else self._begin(frame)
        if call is None:
            return None
        if not self.running:
            self.state.mark()
            self.guard.reset()
            self._listen()
        marks = (len(self.guard.written), len(self.guard.actions))
        self.running.append((call, dict(MARKS.hits), *marks))
        frame.f_trace_lines = False
        return self._inside

    def finish_test(self, cut_short: bool) -> list[dict[str, Any]]:
        if cut_short or self.running:  # tracing ended before the calls did, at no set point
            self.calls.clear()
        if self.running:
            self.running.clear()
            self._stop_listening()
        for frame in list(self.calls):
            self._end(frame, "unfinished")
        seen, self.seen = self.seen, []
        self.in_test.clear()
        return seen

    def _begin(self, frame: FrameType) -> Call | None:
        index = self.indexes[frame.f_code]
        recursive = any(call.index == index for call, *_ in self.running)
        if recursive or self.in_test[frame.f_code] >= CALLS_A_TEST or self.nodes > NODES_IN_ALL:
            return None
        self.in_test[frame.f_code] += 1
        arguments = arguments_of(frame)
        with suppress(Exception):
            given = observing.as_text(self._encode(arguments))
            self.calls[frame] = Call(index, arguments, given)
        return self.calls.get(frame)

    def _inside(self, frame: FrameType, event: str, argument: Any) -> Any:
        call = self.calls.get(frame)
        if call and event == "exception":
            call.error = argument[1]
        elif call and event == "return":
            self._pause(call)
            if has_returned(frame):
                self._end(frame, "result", argument)
            elif is_yielding(frame) and call.error is None:
                self._note_yield(call, argument)
            else:
                self._end(frame, "raised", call.error)
        if call and event == "return":
            call.error = None
        return self._inside

    def _note_yield(self, call: Call, value: Any) -> None:
        try:
            call.yielded += self._encode({"": value}).values()
        except Exception:
            call.spoiled = True

    def _pause(self, call: Call) -> None:
        turn = next((turn for turn in self.running if turn[0] is call), None)
        if turn is None:
            call.spoiled = True
            return
        self.running.remove(turn)
        _, hits, written, actions = turn
        call.hits.update(mark for mark, count in MARKS.hits.items() if count != hits.get(mark))
        call.written.update(self.guard.written[written:])
        call.events += self.guard.actions[actions:]
        try:
            changed = self.state.changed(self.state.altered())
            call.variables.update(observing.variables(changed, MAX_NODES))
        except Exception:
            call.spoiled = True
        if not self.running:
            self._stop_listening()

    def _end(self, frame: FrameType, how: str, value: Any = None) -> None:
        call = self.calls.pop(frame)
        with suppress(Exception):
            files = observing.files(path for path in call.written if "__pycache__" not in path)
            values = {how: value, **call.arguments, "effects": call.events, "files": files}
            yielded = {"yielded": ["list", None, *call.yielded]}
            text = observing.as_text({**self._encode(values), **yielded, **call.variables})
            entry = {"subject": call.index, "given": observing.digest(call.given)}
            entry.update(digest=observing.digest(text), hits=sorted(call.hits))
            if self.whole:
                entry.update(seen=loads(text), arguments=loads(call.given))
            if not call.spoiled:
                self.seen.append(entry)

    def _encode(self, values: dict[str, Any]) -> dict[str, Node]:
        encode = Encoder(self.singletons, MAX_NODES)
        try:
            return {name: encode(value) for name, value in values.items()}
        finally:
            self.nodes += MAX_NODES - encode.budget

    def _note(self, *event: Any) -> None:
        for call, *_ in self.running:
            joins = (
                event[0] in ("stdout", "stderr")
                and call.events[-1:]
                and call.events[-1][0] == event[0]
            )
            if joins:
                call.events[-1] = (event[0], call.events[-1][1] + event[1])
            else:
                call.events.append(event)

    def _note_outside_call(self, frame: FrameType, code: CodeType) -> None:
        """Calls from the target to the tests' own code, to mocks and to loggers, in order."""
        caller = frame.f_back
        if not caller or caller.f_code.co_filename not in SOURCES:
            return
        if code in LOGGING:
            given = frame.f_locals
            with suppress(Exception):
                text = str(given["msg"]) % given["args"] if given["args"] else str(given["msg"])
                self._note("log", given["self"].name, code.co_name, text)
        elif _is_callback(frame, caller):
            self._note("call", code.co_name, list(arguments_of(frame).values()))

    def _listen(self) -> None:
        def warn(message: Any, category: Any = None, stacklevel: int = 1, **more: Any) -> None:
            self._note("warning", str(message), category)
            self._warn(message, category, stacklevel + 1, **more)

        self._warn, warnings.warn = warnings.warn, warn  # type: ignore[assignment]
        sys.stdout, sys.stderr = _Tee(sys.stdout, self, "stdout"), _Tee(sys.stderr, self, "stderr")

    def _stop_listening(self) -> None:
        warnings.warn = self._warn
        for name in ("stdout", "stderr"):
            if isinstance(tee := getattr(sys, name), _Tee):
                setattr(sys, name, tee.stream)


def _is_callback(frame: FrameType, caller: FrameType) -> bool:
    """How often a value is read, compared or converted is no behaviour. Nor is a fake clock's."""
    name, file = frame.f_code.co_name, frame.f_code.co_filename
    if name == "__call__" and file.endswith("/mock.py"):
        return frame.f_locals["self"]._extract_mock_name().rpartition(".")[2] not in CLOCKS
    is_operator = name.startswith("__") and name not in ("__call__", "__enter__", "__exit__")
    is_read = opcode_at(caller.f_code, caller.f_lasti).startswith("LOAD")
    return file.startswith(TREE) and not (is_operator or is_read or name in CLOCKS)


class _Tee:
    def __init__(self, stream: Any, observer: Observer, label: str) -> None:
        self.stream, self.observer, self.label = stream, observer, label

    def write(self, text: str) -> Any:
        self.observer._note(self.label, text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
