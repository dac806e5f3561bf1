"""Running one script, and observing all that its caller could. Only ever in a fork."""

from __future__ import annotations

import _thread
import io
import logging
import os
import signal
import sys
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext, redirect_stderr, redirect_stdout
from functools import lru_cache
from json import dumps, loads
from typing import Any, TextIO

from ..guard import Guard
from ..messages import Replayed, Script
from ..orders import ORDERS
from ..values import names, standins
from ..values.accidents import is_accident, is_deliberate
from ..values.encoding import Encoder, TooLarge
from ..values.standins import CALLS, Raises, attempt, drive
from ..values.state import State
from . import clock, confinement, identities, observations, surroundings, trace_summary
from .marks import MARKS, Overrun
from .trace import TRACE

# A larger outcome is not compared. A private table over the second size is built only once.
MAX_NODES, LARGE_NODES = 30_000, 1000
# A call that a test made, or that someone offered, is worth some seconds.
MAX_NODES_UNVARIED = 1_000_000
# A fork's first call may import modules and build tables, which later calls find ready.
SECONDS_TO_WARM_UP, SECONDS_TO_LOOK = 1.0, 3.0
FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
# Some levels down, so that `..` is as empty in one version as in the other.
FOLDER = f"{ORDERS['scratch']}/replay/outer/inner/work"
compiled = lru_cache(maxsize=4096)(lambda source, mode: compile(source, "<script>", mode, 0, True))


class Replayer:
    def __init__(
        self, state: State, singletons: dict[int, str], marked: bool = False, is_fresh: bool = False
    ) -> None:
        """If it `is_fresh`, its one script imports the target, and so is never run twice."""
        self.state, self.singletons, self.marked = state, singletons, marked
        self._runs, self._threads = 0, _thread._count()
        self._portable: dict[Any, list[str]] = {}
        self._open_files: int | None = None
        self.spoiled = False
        """Whether a script changed something that cannot be put back."""
        self.has_read_input = False
        self.logs: list[Any] = []
        self.lazy: list[str] = []
        self._resting: dict[str, str] = {}
        self._processes: dict[str, dict[str, Any]] = {}
        self._before: dict[str, Any] = {}
        self._ballast: list[bytes] = []
        self._has_handles = is_fresh
        """Whether inputs may hold opaque objects, which must be told from those that calls make."""
        self._scope = {**vars(standins), **vars(surroundings), "__name__": "script"}
        self._scope["restore"] = _restore
        confinement.empty(FOLDER)
        self._began = os.stat(FOLDER).st_ctime - 1
        os.chdir(FOLDER)
        os.umask(0o022)
        tempfile.tempdir = FOLDER
        sys.dont_write_bytecode = True
        sys.stdin = confinement.empty_input(lambda: setattr(self, "has_read_input", True))
        confinement.limit_memory()
        clock.freeze()
        identities.install()
        state.mark()
        self._catch_logs()
        self._excuse_imports()
        weakref.finalize(self, int)  # the first one adds an exit handler
        signal.signal(signal.SIGPROF, confinement.overrun)
        self.guard = Guard(FOLDER)
        self.guard.excuses_imports = is_fresh

    def run(self, script: Script, steps: int, seconds: float, whole: bool = False) -> Replayed:
        had_handles = self._has_handles
        if not self._runs:
            seconds += SECONDS_TO_WARM_UP
        self._runs += 1
        reply = self._run(script, steps, seconds, whole)
        if self._has_handles != had_handles and not self.spoiled:
            reply = self._run(script, steps, seconds, whole)
        return {**reply, **MARKS.report()} if self.marked else reply

    def is_worn(self, most_runs: int) -> bool:
        return self.spoiled or self._runs >= most_runs or _thread._count() > self._threads

    def _run(self, script: Script, steps: int, seconds: float, whole: bool) -> Replayed:
        if self.guard.opened:
            self._open_files = None
        self.guard.reset()
        CALLS.clear()
        self.logs.clear()
        self.lazy, self.has_read_input = [], False
        if sys.flags.hash_randomization:
            self._ballast = confinement.scatter_addresses(hash(f"run {self._runs}"))
        clock.rewind(script["seed"])
        identities.rewind()
        MARKS.reset(steps)
        spelt = (script["setup"], *(call for _, call in script["steps"]))
        observations.given = {*observations.MAY_BE_ADDRESS.findall(" ".join(spelt))}
        reply: Replayed
        try:
            with confinement.time_limit(seconds), ExitStack() as stack:
                if script["environ"]:
                    stack.enter_context(confinement.variables_set(script["environ"]))
                reply = self._observe(script, steps, whole, stack)
        except Overrun:
            reply = {"status": "endless"}
        except MemoryError:
            reply = {"status": "out of memory"}
        except (TooLarge, RecursionError):
            reply = {"status": "too large"}
        except Exception:
            reply = {"status": "unobservable"}
        if self.guard.refused_at is not None:
            reply = {"status": "refused", "at": self.guard.refused_at}
        if reply["status"] != "done":
            self.state.put_back(self.state.altered())
        if self.guard.written:
            confinement.empty(FOLDER)
        return reply

    def _observe(self, script: Script, steps: int, whole: bool, stack: ExitStack) -> Replayed:
        scope, out, err = dict(self._scope), confinement.Output(), confinement.Output()
        warned = self._surround(script, stack, out, err)
        process: dict[str, Any] = {}
        before = self._before = self._process_before(script)
        stack.callback(self._look_back, before, process)
        setup = compiled(names.following_moves(script["setup"]), "exec")
        if isinstance(made := attempt(exec, setup, scope), Raises):
            error = type(made.error).__name__
            return {"status": "invalid", "error": error, "accident": is_accidental(made.error)}
        given = {name: scope[name] for name in script["watch"]}
        for file in (each for each in given.values() if type(each) in FILES):
            stack.callback(attempt, file.close)
        handles = MARKS.handles = self._handles_in(given)
        MARKS.reset(steps, self._supposed(script, scope))
        if self._open_files is None or self.guard.opened:
            self._open_files = confinement.open_files()
        used, started = MARKS.handles_used, clock.cpu_seconds()
        counter = _Counter() if script["counted"] else None
        TRACE.start()
        stack.callback(TRACE.stop)
        with counter or nullcontext():
            results = {
                name: self._step(name, call, script, scope) for name, call in script["steps"]
            }
        seconds = clock.cpu_seconds() - started
        values, called = {**results, **given}, list[Any]()
        arguments = eval(compiled(script["later"], "eval"), scope)
        if later := standins.call_closures([*values.values(), CALLS], arguments, called):
            values["later"] = later
        budget = MAX_NODES if script["varied"] else MAX_NODES_UNVARIED
        encode = Encoder(self.singletons, budget, True, not script["varied"])
        seen = encode.aspects(values)
        encode.is_cut |= any(standins.is_cut(results[name]) for name in self.lazy)
        self._look_back(before, process)
        paths = self._written_paths()
        effects = {
            "CALLS": _without_idle_marks(CALLS),
            "stdout": out.getvalue(),
            "stderr": err.getvalue(),
            "logs": self.logs,
            "warnings": [_described(warning) for warning in warned],
            "files": surroundings.files_at(paths, FOLDER),
            "views": encode.has_buffers and surroundings.shared_memory({**results, **given}),
            "files left open": self.guard.opened and confinement.open_files() - self._open_files,
            "process": process,
            "seconds slept": float(clock.World.slept),
        }
        seen.update((name, encode(effect)) for name, effect in effects.items() if effect)
        errors = list(errors_in(results.values()))
        if any(isinstance(error, MemoryError) for error in errors):
            raise MemoryError
        reply: Replayed = {
            "status": "done",
            "accident": any(map(is_accidental, errors)),
            "raises": bool(errors),
            "refuses": bool(errors) and all(map(is_deliberate, errors)),
            "hits": list(MARKS.hits.items()),
            "lazy": self.lazy,
            "writes": bool(self.guard.written),
            "clock": clock.World.read,
            "seconds": seconds,
        }
        if self.has_read_input:
            reply["reads_input"] = True
        if counter:
            reply["calls"] = counter.calls
        self._has_handles |= bool(encode.opaque)
        TRACE.stop()
        known, has_used = {*handles, *TRACE.made}, MARKS.handles_used > used
        reply = {**reply, **observations.losses(encode, known, called, has_used)}
        reply = {**reply, **trace_summary.summary(TRACE.events, encode.walked, {})}
        # Putting variables back must not be cut off halfway by a limit that is meant for the call.
        signal.setitimer(signal.ITIMER_PROF, SECONDS_TO_LOOK)
        text, opaque = self._with_variables(observations.as_text(seen))
        if opaque:
            reply = {
                **observations.losses_in_variables(opaque, known | self.state.objects),
                **reply,
            }
        text = observations.without_file_numbers(text, paths, self._began) if paths else text
        reply["digest"], reply["size"] = observations.digest(text), len(text)
        if whole:
            reply["seen"] = loads(text)
        is_sample = whole or not script["varied"]
        if encode.closures or (is_sample and not encode.is_plain):
            # It is slow to find out, and turns on which functions are held far more than on values.
            held = (getattr(each, "__qualname__", "") for each in encode.closures.values())
            kind = *values, *map(type, values.values()), frozenset(held), frozenset(MARKS.hits)
            if is_sample or kind not in self._portable:
                self._portable[kind] = _portable({**results, **given}, self.lazy)
                self.state.put_back(self.state.altered())
            reply["portable"] = self._portable[kind]
        return reply

    def _surround(
        self, script: Script, stack: ExitStack, out: TextIO, err: TextIO
    ) -> list[warnings.WarningMessage]:
        """Returns the list that its warnings go to."""
        for each in script["surroundings"]:
            stack.enter_context(eval(compiled(each, "eval"), dict(self._scope)))
        warned = stack.enter_context(warnings.catch_warnings(record=True))
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(err))
        warnings.simplefilter("always")
        return warned

    def _written_paths(self) -> list[str]:
        found = os.walk(FOLDER) if self.guard.written else ()
        return [f"{at}/{name}" for at, folders, files in found for name in folders + files]

    def _supposed(self, script: Script, scope: dict[str, Any]) -> tuple[str, str, Any] | None:
        if not script["supposed"]:
            return None
        source, real, other = script["supposed"]
        return source, real, eval(compiled(other, "eval"), scope)

    def _process_before(self, script: Script) -> dict[str, Any]:
        """Taken once for each setting, as a script that changes it is the last in its fork."""
        setting = repr((script["seed"], script["environ"], script["surroundings"]))
        if setting not in self._processes:
            self._processes[setting] = surroundings.process_state()
        return dict(self._processes[setting])

    def _handles_in(self, given: dict[str, Any]) -> dict[int, Any]:
        encode = Encoder(self.singletons, MAX_NODES)
        if self._has_handles:
            encode([*given.values()])
        return encode.opaque

    def _look_back(self, before: dict[str, Any], changes: dict[str, Any]) -> None:
        """Once for each script, however it ends. The generators are the only part that is reset."""
        if before:
            changes.update(surroundings.changed_since(before))
            self.spoiled = bool(changes.keys() - {"random", "numpy.random"})
            before.clear()

    def _step(self, name: str, call: str, script: Script, scope: dict[str, Any]) -> Any:
        result = scope[name] = attempt(eval, compiled(call, "eval"), scope)
        if standins.is_lazy(result):
            self.lazy.append(name)
        return drive(result, *eval(compiled(f"[{script['drive']}]", "eval"), scope))

    def _with_variables(self, seen: str) -> tuple[str, dict[int, Any]]:
        """Add what the script did to module and class variables, which are then put back.

        Also returns the objects in them that cannot be inspected.
        """
        altered = self.state.altered()
        changed = self.state.changed(altered)
        built = {name: value for name, value in changed.items() if self._is_built_once(name, value)}
        now, opaque = observations.variables(
            {n: v for n, v in changed.items() if n not in built}, MAX_NODES
        )
        self.state.put_back(altered)
        if built:
            self.state.keep(built)
        texts = {name: observations.as_text(node) for name, node in now.items()}
        news = (f", {dumps(n)}: {text}" for n, text in texts.items() if text != self._at_rest(n))
        return f"{seen[:-1]}{''.join(news)}}}", opaque

    def _at_rest(self, name: str) -> str:
        if name not in self._resting:
            own = names.present_name(name)
            trees, _ = observations.variables({own: self.state.value_of(own)}, MAX_NODES)
            self._resting[name] = observations.as_text(trees[name])
        return self._resting[name]

    def _is_built_once(self, name: str, value: Any) -> bool:
        """A large private table made on first use. Making it for every replay would be slow."""
        _, key, before = self.state.variables.get(name, (None, "", ""))
        if before is not None or not key.startswith("_"):
            return False
        return isinstance(attempt(Encoder({}, LARGE_NODES), value), Raises)

    def _excuse_imports(self) -> None:
        """What a module does to the process as it is first imported is not the call's doing."""
        machinery = vars(sys.modules["_frozen_importlib"])
        find_and_load = machinery["_find_and_load"]

        def load(name: str, importer: Any) -> Any:
            if name in sys.modules:
                return find_and_load(name, importer)
            machinery["_find_and_load"], start = find_and_load, surroundings.process_state()
            try:
                return find_and_load(name, importer)
            finally:
                machinery["_find_and_load"], now = load, surroundings.process_state()
                if self._before and (changed := surroundings.changed_since(start)):
                    self._before.update((key, now[key]) for key in changed)
                    self._processes.clear()

        machinery["_find_and_load"] = load

    def _catch_logs(self) -> None:
        def note(logger: logging.Logger, record: logging.LogRecord) -> None:
            message = attempt(record.getMessage)
            extra = {k: v for k, v in vars(record).items() if k not in standard}
            error = [record.exc_info[1]] if record.exc_info else []
            stack = ["with the stack"] if record.stack_info else []
            line = (record.name, record.levelno, message)
            self.logs.append((*line, *error, *stack, *sorted(extra.items())))

        standard = vars(logging.makeLogRecord({}))
        logging.Logger.handle = note  # type: ignore[method-assign, assignment]
        logging.Logger.isEnabledFor = lambda self, level: True  # type: ignore[method-assign]


class _Counter:
    """Counts calls, as a measure of work that is the same on every machine."""

    def __enter__(self) -> None:
        self.calls = 0
        sys.settrace(self._count)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def _count(self, frame: object, event: str, argument: object) -> None:
        self.calls += 1


def _restore(instance: Any, /, **state: Any) -> Any:
    """A recorded object has the incumbent's names for its attributes."""
    ours = {old: new for new, old in names.renaming["renamed"].items()}
    return standins.restore(instance, **{ours.get(key, key): part for key, part in state.items()})


def _portable(values: dict[str, Any], lazy: list[str]) -> list[str]:
    """A call that raised has lost nothing of this: its error is the difference, if any."""
    kept = {
        name: None if type(v) is Raises else v for name, v in values.items() if name not in lazy
    }
    ways = (surroundings.can_pickle, surroundings.can_copy)
    return [f"{way.__name__}({name})" for name, v in kept.items() for way in ways if way(v)]


def errors_in(results: Any) -> Iterator[BaseException]:
    for result in results:
        driven = result[1:2] if type(result) is list else ()
        yield from (each.error for each in (result, *driven) if type(each) is Raises)


def is_accidental(error: BaseException) -> bool:
    return is_accident(error) or (isinstance(error, KeyError) and not is_deliberate(error))


def _described(warning: warnings.WarningMessage) -> tuple[Any, ...]:
    if warning.category is ResourceWarning:
        return ("ResourceWarning",)
    return (
        warning.category.__name__,
        str(warning.message),
        observations.blames_caller(warning.filename),
    )


def _without_idle_marks(calls: list[Any]) -> list[Any]:
    """The caller's own steps matter only as a measure of when something else was called."""
    return list(calls) if any(call[0] != "caller" for call in calls) else []
