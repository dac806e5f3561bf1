"""The state of the process, and the surroundings in which a replay can be run.

As in standins.py, each definition stands alone, as a test that Ouroboros writes gets a copy.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import builtins
import contextlib
import copy
import decimal
import gc
import hashlib
import itertools
import locale
import logging
import os
import pathlib
import pickle
import random
import socket
import sys
import time
import types
import warnings
from collections.abc import Iterable, Iterator
from io import open as open_file
from os.path import isdir, isfile, islink
from typing import Any


def process_state() -> dict[str, Any]:
    """What all the code in a process shares, and one call may change for the rest."""
    context, umask = decimal.getcontext(), os.umask(0o022)
    os.umask(umask)
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    state = {
        "random": hash(random.getstate()[1]),
        "decimal context": (context.prec, context.rounding, context.Emin, context.Emax),
        "decimal traps": [trap.__name__ for trap, on in context.traps.items() if on],
        "environment": dict(getattr(os.environ, "_data", os.environ)),
        "working folder": os.readlink("/proc/self/cwd"),
        "umask": umask,
        "warning filters": [
            (
                do,
                getattr(text, "pattern", text),
                str(kind),
                getattr(module, "pattern", module),
                line,
            )
            for do, text, kind, module, line in warnings.filters
        ],
        "logging": {
            name: (log.level, log.propagate, log.disabled, handlers_of(log), len(log.filters))
            for name, log in loggers.items()
            if isinstance(log, logging.Logger)
            and (log.level or handlers_of(log) or log.filters or log.disabled or not log.propagate)
        },
        "logging.disable": logging.root.manager.disable,
        "sys.path": [*sys.path],
        "sys.argv": [*sys.argv],
        "import hooks": len(sys.meta_path),
        "exit handlers": atexit._ncallbacks(),
        "excepthook": getattr(sys.excepthook, "__name__", None),
        "signal handlers": [
            # That of `asyncio.run` is a partial, whose text tells how far its task has got.
            getattr(getattr(handler, "func", handler), "__name__", None) or str(handler)
            # `signal.getsignal` would take as long as all the rest.
            for handler in map(
                _signal.getsignal, (_signal.SIGINT, _signal.SIGTERM, _signal.SIGALRM)
            )
        ],
        "builtins": len(vars(builtins)),
        "recursion limit": sys.getrecursionlimit(),
        "garbage collection": (gc.isenabled(), gc.get_threshold()),
        "socket timeout": socket.getdefaulttimeout(),
        "locale": locale.setlocale(locale.LC_ALL),
        "time zone": time.tzname,
    }
    if hasattr(numpy := sys.modules.get("numpy"), "geterr"):
        state["numpy errors"] = vars(numpy)["geterr"]()
    if hasattr(generator := sys.modules.get("numpy.random"), "get_state"):
        _, key, position, *_ = vars(generator)["get_state"]()
        state["numpy.random"] = int(key[0]), int(position)
    return state


def handlers_of(logger: logging.Logger) -> list[tuple[Any, ...]]:
    """Where each one writes, from which level on, and in what form."""

    def described(handler: Any) -> tuple[Any, ...]:
        stream, formatter = vars(handler).get("stream"), handler.formatter
        names = [name for name in ("stdout", "stderr") if stream is getattr(sys, name)]
        file = [os.path.basename(getattr(handler, "baseFilename", ""))]
        file += (getattr(handler, name, "") for name in ("mode", "encoding", "errors"))
        form = [getattr(formatter, name, None) for name in ("_fmt", "datefmt")]
        return type(handler).__name__, *names, *file, handler.level, *form, len(handler.filters)

    ours = (each for each in logger.handlers if not type(each).__module__.startswith("_pytest"))
    return [*map(described, ours)]


def changed_since(before: dict[str, Any]) -> dict[str, Any]:
    """The parts of `process_state` that are not as they were. Of a collection, what differs."""

    def news(old: Any, new: Any) -> Any:
        if isinstance(new, dict):
            keys = sorted({*old, *new})
            return {key: new.get(key) for key in keys if old.get(key) != new.get(key)}
        if isinstance(new, list):
            added = [(at == 0, each) for at, each in enumerate(new) if each not in old]
            return len(new) - len(old), added
        return new - old if type(new) is int and abs(new - old) < 10 else new

    if (now := process_state()) == before:
        return {}
    return {key: news(old, now[key]) for key, old in before.items() if now.get(key, old) != old}


@contextlib.contextmanager
def time_zone(name: str) -> Iterator[None]:
    before = os.environ.get("TZ")
    os.environ["TZ"] = name
    time.tzset()
    try:
        yield
    finally:
        os.environ.pop("TZ", None)
        os.environ.update({"TZ": before} if before else {})
        time.tzset()


@contextlib.contextmanager
def ascii_locale() -> Iterator[None]:
    """Stands for any machine whose default encoding is not UTF-8."""
    before = locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, "C")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, before)


def edit_files() -> None:
    """Change each file in the working folder, and keep its format: its digits, or its letters."""
    digits = bytes.maketrans(b"123456789", b"234567891")
    for path in pathlib.Path().rglob("*"):
        if path.is_file() and not path.is_symlink():
            content, modified = path.read_bytes(), path.stat().st_mtime + 60
            edited = content.translate(digits)
            path.write_bytes(edited if edited != content else content.swapcase())
            os.utime(path, (modified, modified))


def content_of(path: Any) -> bytes | str:
    """A file's bytes, or a digest of them if they are many."""
    with open_file(path, "rb") as file:
        start = file.read(1_000_000)
        digest = hashlib.blake2b(start, digest_size=10)
        while more := file.read(1_000_000):
            digest.update(more)
        size = file.tell()
    return start if size == len(start) else f"{size} bytes with the digest {digest.hexdigest()}"


def files_at(paths: Iterable[Any], root: Any = "") -> dict[str, Any]:
    """What is at each path: a file's bytes, a link's target, or None for a folder."""
    found: dict[str, Any] = {}
    for path in sorted(map(str, paths)):
        name = os.path.relpath(path, root) if root else path
        if islink(path):
            found[name] = f"a link to {os.readlink(path)}"
        elif isfile(path) or isdir(path):
            found[name], usual = (content_of(path), 0o644) if isfile(path) else (None, 0o755)
            if (mode := os.stat(path).st_mode & 0o7777) != usual:
                found[f"the mode of {name}"] = oct(mode)
    return found


def shared_memory(values: dict[str, Any]) -> list[tuple[str, str]]:
    """The pairs of these that hold views of one array, so that writing to one alters the other."""
    numpy = sys.modules["numpy"]

    def arrays_in(root: Any) -> list[Any]:
        pending, seen = [root], set()
        for value in itertools.islice(pending, 2000):
            if id(value) not in seen and not isinstance(value, (type, types.ModuleType)):
                seen.add(id(value))
                parts = getattr(value, "__dict__", value)
                parts = [*parts.values()] if type(parts) is dict else parts
                pending += parts if type(parts) in (list, tuple) else ()
        return [each for each in pending if type(each) is numpy.ndarray and each.size]

    arrays = {name: arrays_in(value) for name, value in values.items()}
    return [
        (one, other)
        for one, other in itertools.combinations(arrays, 2)
        if any(
            numpy.shares_memory(ours, theirs)
            for ours, theirs in itertools.product(arrays[one], arrays[other])
        )
    ]


def can_pickle(value: Any) -> bool:
    try:
        pickle.loads(pickle.dumps(value))
    except Exception:
        return False
    return True


def can_copy(value: Any) -> bool:
    try:
        copy.deepcopy(value)
    except Exception:
        return False
    return True
