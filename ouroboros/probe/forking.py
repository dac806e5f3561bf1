"""Doing work in a fork, so that each job starts from the state just after import."""

from __future__ import annotations

import os
import signal
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from json import dumps, loads
from os import _exit, close, fork, kill, pipe, read, waitpid, write
from select import select
from typing import Any, Callable


def in_fork(job: Callable[[], Iterable[Any]], patience: float) -> Iterator[Any]:
    """Yield what the job yields. Stop early if it dies, or is silent for `patience` seconds."""
    ours, theirs = pipe()
    child = fork()
    if child == 0:
        close(ours)
        _work(job, theirs)
    close(theirs)
    try:
        pending = [b""]
        while select([ours], [], [], patience)[0] and (chunk := read(ours, 1 << 16)):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line, pending = b"".join([*pending, end]), []
                if not line:
                    return
                yield loads(line)
            pending.append(rest)
    finally:
        close(ours)
        with suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
        waitpid(child, 0)


def send(descriptor: int, text: str) -> None:
    data = memoryview(f"{text}\n".encode())
    while data:
        data = data[write(descriptor, data) :]


def _work(job: Callable[[], Iterable[Any]], descriptor: int) -> None:
    try:
        for item in job():
            send(descriptor, dumps(item))
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        # Said outright, as a process that a test left running may keep the pipe open.
        with suppress(OSError):
            send(descriptor, "")
        _exit(0)
