"""Running one script, and observing all that its caller could. Only ever in a fork."""

from __future__ import annotations

import io
import logging
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from json import loads
from time import process_time
from typing import Any

from . import freezing, observing, standins
from .encoding import Encoder, Node, TooLarge, is_accident, is_deliberate
from .guard import Guard
from .orders import ORDERS
from .standins import CALLS, Raises, attempt, drive
from .state import State
from .swapping import MARKS, Overrun

MAX_NODES, LARGE_NODES = 30_000, 1000
MEMORY_HEADROOM_BYTES = 1 << 30
FOLDER = f"{ORDERS['scratch']}/replay"
compiled = lru_cache(maxsize=4096)(lambda source, mode: compile(source, "<script>", mode))


class Replayer:
    def __init__(self, state: State, singletons: dict[int, str]) -> None:
        self.state, self.singletons = state, singletons
        self.spoiled = False
        """Whether a script changed something that cannot be put back."""
        self.logs: list[Any] = []
        self.lazy: list[str] = []
        self._resting: dict[str, str] = {}
        _empty(FOLDER)
        os.chdir(FOLDER)
        os.umask(0o022)
        tempfile.tempdir = FOLDER
        sys.dont_write_bytecode = True
        sys.stdin = io.StringIO()
        _limit_memory()
        freezing.freeze()
        self._catch_logs()
        signal.signal(signal.SIGPROF, _overrun)
        self.guard = Guard(FOLDER)

    def run(self, script: dict[str, Any], steps: int, seconds: float) -> dict[str, Any]:
        """Return the `status`; if that is `done`, also the observation as `text`."""
        self.guard.reset()
        CALLS.clear()
        self.logs.clear()
        self.lazy = []
        freezing.rewind(script["seed"])
        MARKS.reset(steps)
        try:
            with _time_limit(seconds), _variables_set(script["environ"]):
                reply = self._observe(script, steps)
        except Overrun:
            reply = {"status": "endless"}
        except (TooLarge, MemoryError, RecursionError):
            reply = {"status": "too large"}
        except Exception:
            reply = {"status": "unobservable"}
        if self.guard.refused_at is not None:
            reply = {"status": "refused", "at": self.guard.refused_at}
        self.spoiled = bool(self.guard.actions)
        if reply["status"] != "done":
            self.state.put_back(self.state.altered())
        if self.guard.written:
            _empty(FOLDER)
        return reply

    def _observe(self, script: dict[str, Any], steps: int) -> dict[str, Any]:
        scope = {**vars(standins), "__name__": "script"}
        out, err = io.StringIO(), io.StringIO()
        catching = warnings.catch_warnings(record=True)
        with catching as warned, redirect_stdout(out), redirect_stderr(err):
            warnings.simplefilter("always")
            if isinstance(attempt(exec, compiled(script["setup"], "exec"), scope), Raises):
                return {"status": "invalid"}
            MARKS.reset(steps)
            open_before = _open_files()
            started = process_time()
            results = {
                name: self._step(name, call, script, scope) for name, call in script["steps"]
            }
            seconds = process_time() - started
            values = {**results, **{name: scope[name] for name in script["watch"]}}
            arguments = eval(compiled(script["later"], "eval"), scope)
            if later := standins.call_closures([*values.values(), CALLS], arguments):
                values["later"] = later
            encode = Encoder(self.singletons, MAX_NODES, True, not script["varied"])
            seen = {name: encode(value) for name, value in values.items()}
        effects = {
            "CALLS": _without_idle_marks(CALLS),
            "stdout": out.getvalue(),
            "stderr": err.getvalue(),
            "logs": self.logs,
            "warnings": [_described(warning) for warning in warned],
            "files": observing.files(_walk(FOLDER), FOLDER) if self.guard.written else {},
            "files left open": self.guard.opened and _open_files() - open_before,
            "process": self.guard.actions,
            "seconds slept": float(freezing.World.slept),
        }
        seen.update((name, encode(effect)) for name, effect in effects.items() if effect)
        hits = dict(MARKS.hits)
        seen.update(self._variables())
        errors = list(_errors(results.values()))
        if any(isinstance(error, MemoryError) for error in errors):
            raise TooLarge
        return {
            "status": "done",
            "text": observing.as_text(seen),
            "tripped": any(map(_tripped, errors)),
            "hits": list(hits.items()),
            "lazy": self.lazy,
            "random": random.random() != random.Random(script["seed"]).random(),
            "writes": bool(self.guard.written),
            "seconds": seconds,
        }

    def _step(self, name: str, call: str, script: dict[str, Any], scope: dict[str, Any]) -> Any:
        result = attempt(eval, compiled(call, "eval"), scope)
        if standins.is_lazy(result):
            self.lazy.append(name)
        return drive(result, *eval(compiled(f"[{script['drive']}]", "eval"), scope))

    def _variables(self) -> dict[str, Node]:
        """What the script did to module and class variables, which are then put back."""
        altered = self.state.altered()
        changed = self.state.changed(altered)
        built = {name: value for name, value in changed.items() if self._is_built_once(name, value)}
        now = observing.variables({n: v for n, v in changed.items() if n not in built}, MAX_NODES)
        self.state.put_back(altered)
        if built:
            self.state.keep(built)
        texts = {name: observing.as_text(node) for name, node in now.items()}
        return {name: loads(text) for name, text in texts.items() if text != self._at_rest(name)}

    def _at_rest(self, name: str) -> str:
        if name not in self._resting:
            (node,) = observing.variables({name: self.state.value_of(name)}, MAX_NODES).values()
            self._resting[name] = observing.as_text(node)
        return self._resting[name]

    def _is_built_once(self, name: str, value: Any) -> bool:
        """A large private table made on first use. Making it for every replay would be slow."""
        _, key, before = self.state.variables.get(name, (None, "", ""))
        if before is not None or not key.startswith("_"):
            return False
        return isinstance(attempt(Encoder({}, LARGE_NODES), value), Raises)

    def _catch_logs(self) -> None:
        def note(logger: logging.Logger, record: logging.LogRecord) -> None:
            message = attempt(record.getMessage)
            extra = {k: v for k, v in vars(record).items() if k not in standard}
            error = [record.exc_info[1]] if record.exc_info else []
            self.logs.append((record.name, record.levelno, message, *error, *extra.items()))

        standard = vars(logging.makeLogRecord({}))
        logging.Logger.handle = note  # type: ignore[method-assign, assignment]
        logging.Logger.isEnabledFor = lambda self, level: True  # type: ignore[method-assign]


def _overrun(number: int, frame: object) -> None:
    raise Overrun


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """In CPU time, so that a busy machine changes nothing. It repeats, in case it is swallowed."""
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextmanager
def _variables_set(given: list[list[str]]) -> Iterator[None]:
    """Behind the back of `putenv`, whose calls count as the target's."""
    data = vars(os.environ)["_data"]
    before = dict(data)
    data.update((name.encode(), value.encode(errors="replace")) for name, value in given)
    try:
        yield
    finally:
        data.clear()
        data.update(before)


def _errors(results: Any) -> Iterator[BaseException]:
    for result in results:
        driven = result[1:2] if type(result) is list else ()
        yield from (each.error for each in (result, *driven) if type(each) is Raises)


def _tripped(error: BaseException) -> bool:
    return is_accident(error) or (isinstance(error, KeyError) and not is_deliberate(error))


def _described(warning: warnings.WarningMessage) -> tuple[Any, ...]:
    if warning.category is ResourceWarning:
        return ("ResourceWarning",)
    return warning.category.__name__, str(warning.message)


def _without_idle_marks(calls: list[Any]) -> list[Any]:
    """The caller's own steps matter only as a measure of when something else was called."""
    return list(calls) if any(call[0] != "caller" for call in calls) else []


def _open_files() -> int:
    return len(os.listdir("/dev/fd"))


def _walk(folder: str) -> list[str]:
    return [f"{at}/{name}" for at, folders, files in os.walk(folder) for name in folders + files]


def _empty(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry.path, ignore_errors=True)
        else:
            os.unlink(entry.path)


def _limit_memory() -> None:
    used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = 4 * used + MEMORY_HEADROOM_BYTES
    if soft == resource.RLIM_INFINITY or wanted < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))
