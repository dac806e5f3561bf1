"""Cutting a mutant or a varied call off from the services that the suite may use.

The refusing is done outside this process, by the supervisor, so it holds for any driver and for
child processes. It takes a process for sealed while one of its resource limits, which the kernel no
longer uses and which children inherit, is 0. Connections that are open already are put out of reach
for that time. The one exception is psycopg's, each inside a transaction that cannot be committed.
"""

from __future__ import annotations

import os
import resource
import sys
import types
from _socket import MSG_DONTWAIT, SHUT_WR, socket, socketpair
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import dup, dup2, listdir
from typing import Any

import pytest

from .boundary import postgres
from .boundary.calls import intercept
from .boundary.traffic import TRAFFIC
from .guard import Guard
from .orders import ORDERS

SEAL = 10  # RLIMIT_LOCKS


@contextmanager
def sealed() -> Iterator[None]:
    if not ORDERS.get("has_services") or resource.getrlimit(SEAL)[0] == 0:
        yield
        return
    with ExitStack() as stack:
        spared = set()
        if TRAFFIC.held and "psycopg" in sys.modules:
            spared = {postgres.hold(each).pgconn.socket for each in postgres.open_connections()}
            psycopg, patch = (
                sys.modules["psycopg"],
                stack.enter_context(pytest.MonkeyPatch.context()),
            )
            intercept(patch, psycopg.Connection.connect.__func__, _connect)
            intercept(patch, psycopg.AsyncConnection.connect.__func__, _connect_async)
        for descriptor in _leading_out() - spared:
            stack.enter_context(_disconnected(descriptor))
        stack.enter_context(_limit(0))
        stack.callback(_note_refusals, _refusals())
        yield


@contextmanager
def around_mutant(guard: Guard | None = None) -> Iterator[None]:
    """Where settings turn the sandbox off, an audit hook is all that can keep a mutant in."""
    with sealed(), pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        if not ORDERS["confined"]:
            for descriptor in _leading_out():
                stack.enter_context(_disconnected(descriptor))
            patch.setattr(guard or Guard(None), "folder", os.path.realpath(ORDERS["scratch"]))
        yield


def _refusals() -> int:
    try:
        return os.stat(f"{ORDERS['scratch']}/refusals").st_size
    except FileNotFoundError:
        return 0


def _note_refusals(before: int) -> None:
    """What a call does when it is refused a service is no evidence of what it does with one."""
    TRAFFIC.refused |= _refusals() > before


def _connect(original: Any, args: Any, kwargs: Any) -> Any:
    with _limit(1):
        connection = original(*args, **kwargs)
    postgres.hold(connection)
    return connection


@types.coroutine
def _connect_async(original: Any, args: Any, kwargs: Any) -> Any:
    """The seal is back in place whenever it waits, as other tasks run then."""
    connecting, error = original(*args, **kwargs), None
    while True:
        try:
            with _limit(1):
                awaited = connecting.throw(error) if error else connecting.send(None)
        except StopIteration as done:
            postgres.hold(done.value)
            return done.value
        try:
            error = yield awaited
        except BaseException as thrown:
            error = thrown


@contextmanager
def _limit(soft: int) -> Iterator[None]:
    before, hard = resource.getrlimit(SEAL)
    resource.setrlimit(SEAL, (soft, hard))
    try:
        yield
    finally:
        resource.setrlimit(SEAL, (before, hard))


def _leading_out() -> set[int]:
    """The connected sockets whose other end is not in this process."""
    names, peers = [], {}
    for descriptor in map(int, listdir("/proc/self/fd")):
        with suppress(OSError):  # it is no socket, or has no peer
            found = socket(fileno=descriptor)
            try:
                names.append(_place(found.getsockname()))
                peers[descriptor] = _place(found.getpeername())
            finally:
                found.detach()
    return {descriptor for descriptor, peer in peers.items() if peer and peer not in names}


def _place(address: Any) -> Any:
    """An IPv4 client of an IPv6 server has two spellings."""
    if isinstance(address, tuple) and isinstance(address[0], str):
        return address[0].replace("::ffff:", ""), address[1]
    return address


@contextmanager
def _disconnected(descriptor: int) -> Iterator[None]:
    """Its number stands for a socket that leads nowhere. The server notices nothing."""
    real, is_inherited = dup(descriptor), os.get_inheritable(descriptor)
    dead, far_end = socketpair()
    dead.setblocking(False)
    far_end.shutdown(SHUT_WR)
    dup2(dead.fileno(), descriptor, False)
    try:
        yield
    finally:
        with suppress(OSError):
            if os.path.sameopenfile(descriptor, dead.fileno()):  # or its driver has closed it
                dup2(real, descriptor, is_inherited)
        with suppress(OSError):
            TRAFFIC.refused |= bool(far_end.recv(1, MSG_DONTWAIT))
        os.close(real)
        dead.close()
        far_end.close()
