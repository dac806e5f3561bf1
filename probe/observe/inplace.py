"""Observing calls where they happen, in the tests: for arguments that cannot be copied,
and for behaviour that depends on what a test has set up around the call."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable
from inspect import CO_COROUTINE
from json import loads
from types import CodeType, FrameType
from typing import Any

from .. import messages
from ..boundary import record
from ..boundary.traffic import TRAFFIC
from ..functions import functions_at
from ..guard import Guard
from ..messages import CUT_SHORT, TOO_LARGE, TOO_MANY, UNINSPECTABLE, Node
from ..orders import SOURCES
from ..values import names
from ..values.encoding import Encoder, TooLarge
from ..values.state import State
from . import observations, surroundings, trace_summary
from .listening import Listener
from .marks import MARKS
from .recorder import arguments_of, has_returned, is_resumed, is_yielding
from .trace import TRACE, Operation

# These keep observing to a few seconds. What they leave out is counted, and is no agreement.
MAX_NODES, MAX_VARIABLE_NODES = 3000, 30_000
# Larger values draw on this, so that they cost the other calls nothing.
SPARE_NODES = 1_000_000
CALLS_A_TEST = 12
NODES_IN_ALL = 400_000
# A generator that is under way is given up only at so many times that.
OVERDRAFT = 10
# One test may take no more than this part of them, unless there are fewer tests.
LEAST_TESTS = 20
# Looking at so many members of module and class variables costs as much as encoding a node.
MEMBERS_A_NODE = 50


class Watched:
    """One call under observation. A generator's lasts over all its turns."""

    def __init__(self, index: int, arguments: dict[str, Any], given: str) -> None:
        self.index, self.arguments, self.given = index, arguments, given
        self.events: list[Any] = []
        self.yielded: list[Node] = []
        self.hits: set[int] = set()
        self.variables: dict[str, Node] = {}
        self.written: set[str] = set()
        self.error: BaseException | None = None
        self.error_at = -1
        self.handles: dict[int, Any] = {}
        """The opaque objects and the closures that it was given."""
        self.used_handle = False
        self.losses: messages.Observation = {}
        self.first_event = len(TRAFFIC.events)
        self.operations: list[Operation | str] = []
        self.hits_before = dict(MARKS.hits)
        self.crossed = False
        self.aspects: dict[str, Any] = {}
        """What else was seen of it, where its test was run for its sake."""
        self.spoiled = ""
        """Why it cannot be compared at all."""


class Turn:
    """A stretch in which a call runs, with how things stood at its start."""

    def __init__(self, call: Watched, guard: Guard) -> None:
        self.call, self.hits, self.handles_used = call, dict(MARKS.hits), MARKS.handles_used
        self.written, self.actions = len(guard.written), len(guard.actions)
        self.process, self.modules = surroundings.process_state(), len(sys.modules)
        self.operations = TRACE.position()


class Observer:
    def __init__(
        self,
        places: list[messages.Place],
        whole: bool,
        tests: int = 1,
        effort: float = 1,
        shared_calls: int = 0,
    ) -> None:
        """With `whole`, observations are reported in full and not just as digests.

        A few tests may share more calls among them than each has.
        """
        self.indexes: dict[CodeType, int] = {
            function.__code__: index
            for index, place in enumerate(places)
            for function, _ in functions_at(place)
        }
        self.names = {code.co_name for code in self.indexes}  # a code object is slow to hash
        self.whole = whole
        self.singletons = names.singletons()
        self.state, self.guard = State(), Guard(None)
        self.calls: dict[FrameType, Watched] = {}
        self.running: list[Turn] = []
        self.in_test: Counter[CodeType] = Counter()
        self.seen: list[messages.Call] = []
        self.unread: list[messages.Call] = []
        self.discarded: Counter[str] = Counter()
        self.nodes = self.nodes_before_test = 0
        self.budget = effort * NODES_IN_ALL
        self.spare = int(effort * SPARE_NODES)
        self.test_budget = self.budget / max(1, min(tests, LEAST_TESTS))
        self.calls_a_test = max(CALLS_A_TEST, shared_calls // max(1, tests))
        self.listener = Listener(lambda: (turn.call.events for turn in self.running))

    @property
    def is_spent(self) -> bool:
        return self.nodes > self.budget

    def trace(self, frame: FrameType, code: CodeType) -> Any:
        if self.running and code.co_filename not in SOURCES:
            self.listener.note_call(frame, code)
        if code.co_name not in self.names or code not in self.indexes:
            return None
        call = self.calls.get(frame) if is_resumed(frame) else self._begin(frame)
        if call is None:
            return None
        if self.nodes > OVERDRAFT * self.budget:
            call.spoiled = TOO_MANY
            return self._end(frame, "unfinished")
        self.resume(call)
        frame.f_trace_lines = False
        return self._inside

    def resume(self, call: Watched) -> None:
        if not self.running:
            self.state.mark()
            self.guard.reset()
            TRACE.start()
            self.listener.start()
        self.nodes += len(self.state.contents) // MEMBERS_A_NODE
        self.running.append(Turn(call, self.guard))

    def reset(self) -> None:
        """Forget the last test, and its share of the budget."""
        self.finish_test(cut_short=True)
        self.guard.reset()
        self.nodes = self.nodes_before_test = 0

    def finish_test(self, cut_short: bool) -> list[messages.Call]:
        if cut_short or self.running:  # tracing ended before the calls did, at no set point
            for call in self.calls.values():
                self.discarded[CUT_SHORT] += 1
                self._note_unread(call.index, call.given, {*call.hits, *MARKS.hits}, CUT_SHORT)
            self.calls.clear()
        if self.running:
            self.running.clear()
            self._stop_listening()
        for frame in list(self.calls):
            self._end(frame, "unfinished")
        seen, self.seen = self.seen, []
        self.in_test.clear()
        self.nodes_before_test = self.nodes
        MARKS.handles, TRAFFIC.listeners = {}, 0
        TRAFFIC.events.clear()
        return seen

    def _begin(self, frame: FrameType) -> Watched | None:
        index = self.indexes[frame.f_code]
        if any(turn.call.index == index for turn in self.running):
            return None  # it is a part of the outer call
        has_had_share = self.nodes - self.nodes_before_test > self.test_budget
        if self.is_spent or has_had_share or self.in_test[frame.f_code] >= self.calls_a_test:
            self.discarded[TOO_MANY] += 1
            return None
        self.in_test[frame.f_code] += 1
        if call := self.begin(index, arguments_of(frame)):
            self.calls[frame] = call
            call.crossed |= record.has_lock_at_hand(frame, call.arguments)
        return call

    def begin(self, index: int, arguments: dict[str, Any]) -> Watched | None:
        try:
            given, encode = self._encode(arguments)
        except Exception as error:
            self.discarded[_why(error)] += 1
            self._note_unread(index, "", (), _why(error))
            return None
        call = Watched(index, arguments, record.steady_text(given))
        call.handles = {**encode.opaque, **encode.closures}
        call.crossed = bool(encode.covered)
        MARKS.handles.update(
            each for each in encode.opaque.items() if each[0] not in encode.covered
        )
        TRAFFIC.listeners += 1
        return call

    def _inside(self, frame: FrameType, event: str, argument: Any) -> Any:
        call = self.calls.get(frame)
        if call and event == "exception":
            call.error, call.error_at = argument[1], frame.f_lasti
        elif call and event == "return":
            self.pause(call)
            # An error that is thrown in at a `yield` leaves the frame at that `yield` too.
            thrown = call.error_at == frame.f_lasti and argument is None
            if has_returned(frame):
                self._end(frame, "result", argument)
            elif is_yielding(frame) and not thrown:
                self._note_yield(call, argument)
                # While a coroutine waits, other tasks may do its work. Only a rerun sees that.
                call.crossed |= bool(frame.f_code.co_flags & CO_COROUTINE)
            else:
                self._end(frame, "raised", call.error)
            call.error, call.error_at = None, -1
        return self._inside

    def _note_yield(self, call: Watched, value: Any) -> None:
        try:
            yielded, encode = self._encode({"": value})
        except Exception as error:
            call.spoiled = _why(error)
            return
        call.yielded += yielded.values()
        if not getattr(value, "_asyncio_future_blocking", False):  # an `await`, which is no result
            call.losses.update(observations.losses(encode, call.handles, (), False))

    def pause(self, call: Watched) -> None:
        turn = next((turn for turn in self.running if turn.call is call), None)
        if turn is None:
            call.spoiled = CUT_SHORT
            return
        self.running.remove(turn)
        call.hits.update(mark for mark, count in MARKS.hits.items() if count != turn.hits.get(mark))
        call.used_handle |= MARKS.handles_used > turn.handles_used
        end = TRACE.position()
        call.operations += TRACE.events[turn.operations : end]
        call.written.update(self.guard.written[turn.written :])
        call.events += self.guard.actions[turn.actions :]
        try:
            process = surroundings.changed_since(turn.process)
            if process and len(sys.modules) > turn.modules:
                call.spoiled = "it imported a module that changes the process"
            call.events += process.items()
            changed = self.state.changed(self.state.altered())
            trees, opaque = observations.variables(changed, MAX_VARIABLE_NODES)
            call.variables.update(trees)
            if opaque:
                known = {*self.state.objects, *call.handles, *TRACE.made}
                call.losses.update(observations.losses_in_variables(opaque, known))
        except Exception as error:
            call.spoiled = _why(error)
        if not self.running:
            self._stop_listening()

    def _stop_listening(self) -> None:
        TRACE.stop()
        self.listener.stop()

    def _end(self, frame: FrameType, how: str, value: Any = None) -> None:
        call = self.calls.pop(frame)
        if entry := self.end(call, how, value):
            self.seen.append(entry)
        elif call.spoiled != TOO_MANY:
            self._note_unread(call.index, call.given, call.hits, call.spoiled)

    def _note_unread(self, index: int, given: str, hits: Iterable[int], why: str) -> None:
        digest = observations.digest(given) if given else ""
        self.unread.append({"subject": index, "given": digest, "hits": sorted(hits), "lost": why})

    def end(self, call: Watched, how: str, value: Any) -> messages.Call | None:
        try:
            entry = self._entry(call, how, value)
        except Exception as error:
            call.spoiled = _why(error)
        TRAFFIC.listeners -= 1
        if call.spoiled:
            self.discarded[call.spoiled] += 1
            return None
        return entry

    def _entry(self, call: Watched, how: str, value: Any) -> messages.Call:
        files = surroundings.files_at(filter(record.is_plain_file, call.written))
        values = {how: value, **call.arguments, "effects": call.events, "files": files}
        sent = record.aspects_of(TRAFFIC.events[call.first_event :])
        seen, encode = self._encode({**values, **sent, **call.aspects})
        if encode.has_buffers:
            seen["views"] = encode(surroundings.shared_memory({how: value, **call.arguments}))
        events = TRAFFIC.events[call.first_event :]  # now with the SQL of lazy queries
        yielded = {"yielded": ["list", None, *call.yielded]}
        text = record.steady_text({**seen, **yielded, **call.variables})
        entry: messages.Call = {
            "test": "",
            "arguments": loads(call.given) if self.whole else {},
            "subject": call.index,
            "given": observations.digest(call.given),
            "digest": observations.digest(text),
            "hits": sorted(call.hits),
            "traffic": record.traffic_of(events),
            "crossed": call.crossed or record.has_crossed(events),
            **record.losses_in(events),
            **call.losses,
            **observations.losses(encode, {*call.handles, *TRACE.made}, (), call.used_handle),
            **trace_summary.summary(call.operations, encode.walked, call.hits_before),
        }
        if self.whole:
            entry["seen"] = loads(text)
        return entry

    def _encode(self, values: dict[str, Any]) -> tuple[dict[str, Node], Encoder]:
        allowed = MAX_NODES + self.spare
        encode = Encoder(self.singletons, allowed)
        try:
            return encode.aspects(values), encode
        finally:
            spent = allowed - encode.budget
            self.nodes += min(spent, MAX_NODES)
            self.spare = max(0, self.spare - max(0, spent - MAX_NODES))


def _why(error: Exception) -> str:
    return TOO_LARGE if isinstance(error, (TooLarge, RecursionError)) else UNINSPECTABLE
