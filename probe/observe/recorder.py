"""Recording the calls that tests or a workload make, as inputs for replays."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Sequence
from json import dumps
from types import CodeType, FrameType
from typing import Any

from ..functions import first_line, functions_at, inner_code
from ..messages import Node, Place, RecordedCall, Recording
from ..orders import MODULES, SOURCES
from ..values import names
from ..values.accidents import opcode_at
from ..values.inputs import InputEncoder, constructor_of
from ..values.standins import Raises
from .marks import MARKS
from .observations import without_addresses

# A larger input would make every replay of it slow. Its call is still compared in its test.
MAX_NODES = 1500
MAX_ANSWERS = 60
# Recording stays bounded for a function that is called a million times.
CALLS_A_TEST = 40
KEPT_A_FUNCTION = 250
KEPT_A_PATH = 8
# For each function under study, and for all the others together.
NODES_A_FUNCTION = 120_000
RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def is_resumed(frame: FrameType) -> bool:
    """Whether a generator or coroutine is going on, as opposed to starting."""
    code, offset = frame.f_code, frame.f_lasti
    if not code.co_flags & RESUMABLE or offset < 0:
        return False
    return opcode_at(code, offset) != "RESUME" or code.co_code[offset + 1] & 3 != 0


def is_yielding(frame: FrameType) -> bool:
    """At a `return` event, whether the frame only pauses."""
    code, offset = frame.f_code, frame.f_lasti
    at, ahead = opcode_at(code, offset), opcode_at(code, min(offset + 2, len(code.co_code) - 2))
    return at in ("YIELD_VALUE", "RESUME") or ahead == "YIELD_FROM"


def has_returned(frame: FrameType) -> bool:
    return opcode_at(frame.f_code, frame.f_lasti).startswith("RETURN")


def arguments_of(frame: FrameType) -> dict[str, Any]:
    """`**keywords` is copied, as no caller sees what the function does to that dictionary."""
    code, given = frame.f_code, frame.f_locals
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(
        code.co_flags & inspect.CO_VARKEYWORDS
    )
    count = code.co_argcount + code.co_kwonlyargcount + starred
    found = {name: given[name] for name in code.co_varnames[:count] if name in given}
    last = code.co_varnames[count - 1] if code.co_flags & inspect.CO_VARKEYWORDS else None
    return {
        name: dict(each) if name == last and type(each) is dict else each
        for name, each in found.items()
    }


def place_of(code: CodeType) -> Place:
    return MODULES[SOURCES[code.co_filename]], code.co_name, first_line(code)


class Recorder:
    """Keeps calls to the `wanted` functions, and calls from outside that reach marked code."""

    def __init__(
        self,
        wanted: list[Place],
        keep_all: bool = False,
        subjects: Sequence[Place] | None = None,
        effort: float = 1,
    ) -> None:
        self.wanted = {tuple(place) for place in wanted}
        self.subjects = self.wanted if subjects is None else {tuple(each) for each in subjects}
        self.keep_all, self.budget = keep_all, effort * NODES_A_FUNCTION
        self.closures = {
            inner: place
            for place in wanted
            for function, _ in functions_at(place)
            for inner in inner_code(function.__code__)
            if inner.co_name == "<lambda>" or inner.co_name.isidentifier()
        }
        self.names = {place[1] for place in wanted} | {code.co_name for code in self.closures}
        self.singletons = names.singletons()
        self.open: dict[Any, tuple[RecordedCall, dict[int, int]]] = {}
        self.taps: dict[Any, list[Node]] = {}
        self.tapped_names: set[str] = set()  # a code object is slow to hash
        self.in_test: Counter[CodeType] = Counter()
        self.paths: Counter[Any] = Counter()
        self.kept: dict[Any, dict[str, RecordedCall]] = {}
        self.classes: set[str] = set()
        self.nodes: Counter[CodeType] = Counter()
        self.others: set[Place] = set()
        self.missed = False
        self.unrecorded: list[str] = []

    def trace(self, frame: FrameType, code: CodeType) -> Any:
        if code.co_filename in SOURCES:
            wanted = code.co_name in self.names and self._is_wanted(code)
            if (wanted or _is_outermost(frame)) and self.in_test[code] < CALLS_A_TEST:
                self._enter(frame, wanted)
        if code.co_name in self.tapped_names and (frame in self.taps or code in self.taps):
            frame.f_trace_lines = False
            return self._tap
        return None

    def finish_test(self, name: str = "") -> None:
        self.unrecorded += [name] * self.missed
        self.missed = False
        for key in list(self.open):
            self._close(key)
        self.taps.clear()
        self.tapped_names.clear()
        self.in_test.clear()

    def report(self) -> Recording:
        self.finish_test()
        calls = [call for kept in self.kept.values() for call in kept.values()]
        return {
            "calls": without_addresses(sorted(calls, key=lambda call: call["rank"])),
            "unrecorded": self.unrecorded,
            "constructors": {c: constructor_of(c) for c in sorted(self.classes)},
        }

    def _is_wanted(self, code: CodeType) -> bool:
        return place_of(code) in self.wanted or code in self.closures

    def _enter(self, frame: FrameType, wanted: bool) -> None:
        code = frame.f_code
        place = place_of(code)
        if is_resumed(frame):
            return
        self.in_test[code] += 1
        # A call stays open until the next like it, as its result may be lazy.
        key = code if wanted else None
        self._close(key)
        share = self.budget
        if not (place in self.subjects or code in self.closures):
            self.others.add(place)
            share /= len(self.others)
        if self.nodes[code] > 2 * share:
            return
        # Once its share is spent, a function's small arguments are still worth having.
        budget = MAX_NODES if self.nodes[code] < share else MAX_NODES // 20
        encode = InputEncoder(self.singletons, budget)
        try:
            arguments = {name: encode(value) for name, value in _without_defaults(frame).items()}
        except Exception:  # too large, not to be copied, or hostile to inspection
            self.missed |= wanted and budget == MAX_NODES
            return
        finally:
            self.nodes[code] += budget - encode.budget
        for source, node in encode.taps:
            self.taps.setdefault(source, []).append(node)
            self.tapped_names.add(getattr(source, "f_code", source).co_name)
        call: RecordedCall = {
            "place": self.closures.get(code, place),
            "arguments": arguments,
            "closure": code in self.closures,
            "wanted": wanted,
            "inner": not _is_outermost(frame),
            "unbuilt": _is_being_built(frame),
            "rank": 0,
        }
        self.open[key] = (call, dict(MARKS.hits))

    def _close(self, key: Any) -> None:
        if key not in self.open:
            return
        call, before = self.open.pop(key)
        path = frozenset(mark for mark, count in MARKS.hits.items() if count != before.get(mark))
        if not (path or call["wanted"] or self.keep_all):
            return
        function = (*call["place"], call["closure"])
        kept, text = self.kept.setdefault(function, {}), dumps(call["arguments"])
        seen = self.paths[function, path]
        room = len(kept) < KEPT_A_FUNCTION or (
            seen < KEPT_A_PATH and len(kept) < 4 * KEPT_A_FUNCTION
        )
        if room and text not in kept:
            self.paths[function, path] += 1
            kept[text], call["rank"] = call, seen
            for node in call["arguments"].values():
                self._note_classes(node)

    def _note_classes(self, node: Node) -> None:
        if node[0] == "object":
            self.classes.add(node[1])
        for child in node[2:]:
            self._note_classes(child)

    def _tap(self, frame: FrameType, event: str, argument: Any) -> Any:
        is_stream = frame in self.taps
        if (
            event == "exception"
            and not is_stream
            and opcode_at(frame.f_code, frame.f_lasti) == "RAISE_VARARGS"
        ):
            self._answer(frame.f_code, Raises(argument[1]))
        elif event == "return" and (is_yielding(frame) if is_stream else has_returned(frame)):
            self._answer(frame if is_stream else frame.f_code, argument)
        return self._tap

    def _answer(self, source: Any, value: Any) -> None:
        nodes = [node for node in self.taps.get(source, ()) if len(node) < MAX_ANSWERS]
        try:
            answer = InputEncoder(self.singletons, MAX_NODES // 10)(value) if nodes else None
        except Exception:
            return
        for node in nodes:
            node.append(answer)


def _is_being_built(frame: FrameType) -> bool:
    own, caller = frame.f_locals.get("self"), frame.f_back
    while own is not None and caller and (code := caller.f_code).co_filename in SOURCES:
        if code.co_name == "__init__" and caller.f_locals.get("self") is own:
            return True
        caller = caller.f_back
    return False


def _is_outermost(frame: FrameType) -> bool:
    """Whether a caller outside the target made this call, perhaps through decorators."""
    caller = frame.f_back
    while caller and (code := caller.f_code).co_filename in SOURCES:
        if not code.co_flags & inspect.CO_VARARGS or not code.co_freevars:
            return False
        caller = caller.f_back
    return frame.f_code.co_name.isidentifier() and not frame.f_code.co_flags & inspect.CO_NESTED


def _without_defaults(frame: FrameType) -> dict[str, Any]:
    """The arguments as a caller would write them."""
    given, code = arguments_of(frame), frame.f_code
    for function, _ in functions_at(place_of(code))[:1]:
        positional = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ())))
        if code.co_flags & inspect.CO_VARARGS:
            defaults.clear()  # none can be left out before *args
        for name, default in {**defaults, **(function.__kwdefaults__ or {})}.items():
            if name in given and given[name] is default:
                del given[name]
    if code.co_name == "__init__" and code.co_argcount:
        given.pop(code.co_varnames[0], None)
    return given
