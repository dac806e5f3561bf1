"""Doing work in a fork, so that each job starts from the state just after import."""

from __future__ import annotations

import fcntl
import os
import signal
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from json import JSONEncoder, loads
from os import _exit, close, fork, kill, pipe, read, waitpid, write
from select import select
from typing import Any, Callable, NoReturn

dumps = JSONEncoder(check_circular=False).encode
CHUNK_BYTES = 1 << 16
HIGH_DESCRIPTOR = 200
# Waking for every line of a quick job would cost a tenth of its time.
NAP_S = 0.003


class Json(bytes):
    """A value that is still encoded. A host passes most on without looking into them."""


class Fork:
    """A copy of this process that does `job` for one order after another."""

    def __init__(self, job: Callable[[Any], Iterable[Any]]) -> None:
        (orders, self._orders), (self._replies, replies) = pipe(), pipe()
        self._child = fork()
        if self._child == 0:
            close(self._orders)
            close(self._replies)
            _serve(job, orders, replies)
        close(orders)
        close(replies)

    def ask(self, order: Any, patience: float) -> Iterator[Json]:
        """Yield what the job yields. Stop early if it dies, or is silent for `patience` seconds."""
        with suppress(BrokenPipeError):
            send(self._orders, dumps(order))
        # The end is an empty line, as a process that a test left running may keep the pipe open.
        return map(Json, iter(_lines(self._replies, patience).__next__, b""))

    def end(self) -> None:
        close(self._orders)
        close(self._replies)
        with suppress(ProcessLookupError):
            kill(self._child, signal.SIGKILL)
        waitpid(self._child, 0)


def in_fork(job: Callable[[], Iterable[Any]], patience: float) -> Iterator[Any]:
    """Do one job in a fork of its own."""
    child = Fork(lambda _: job())
    try:
        yield from map(loads, child.ask(None, patience))
    finally:
        child.end()


def out_of_the_way(descriptor: int) -> int:
    """Under a high number, so that the target's files get the same ones in every host."""
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR)
    close(descriptor)
    return moved


def serve(host: object, requests: int, replies: int) -> NoReturn:
    """Call the method that each line of JSON names, until the pipe closes."""
    with os.fdopen(requests, "rb") as lines:
        for line in lines:
            request = loads(line)
            reply = getattr(host, request.pop("do"))(**request)
            send(replies, reply.decode() if type(reply) is Json else dumps(reply))
    _exit(0)


def send(descriptor: int, text: str) -> None:
    data = memoryview(f"{text}\n".encode())
    while data:
        data = data[write(descriptor, data) :]


def _lines(descriptor: int, patience: float | None) -> Iterator[bytes]:
    pending = [b""]
    while select([descriptor], [], [], patience)[0] and (chunk := read(descriptor, CHUNK_BYTES)):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*pending, end])
            pending = []
        pending.append(rest)
        if patience and len(chunk) < CHUNK_BYTES // 4:
            select([], [], [], NAP_S)


def _serve(job: Callable[[Any], Iterable[Any]], orders: int, replies: int) -> None:
    try:
        for order in _lines(orders, None):
            for item in job(loads(order)):
                send(replies, dumps(item))
            send(replies, "")
    except BaseException:
        os.write(2, traceback.format_exc().encode())
        send(replies, "")
    finally:
        _exit(0)
