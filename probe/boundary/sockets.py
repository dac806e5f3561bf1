"""Sockets that no adapter answers for. What goes through them is lost, and refused if varied."""

from __future__ import annotations

import contextlib
import socket
from typing import Any

from .traffic import OWN, TRAFFIC

PORTS: set[int] = set()
"""Those that the system chose for the tests' own servers."""


def watch_sockets(patch: Any) -> None:
    bind = socket.socket.bind

    def bound(sock: Any, address: Any) -> None:
        bind(sock, address)
        if isinstance(address, tuple) and address[1] == 0:
            PORTS.add(sock.getsockname()[1])

    def watched(send: Any) -> Any:
        def sending(sock: Any, *args: Any, **kwargs: Any) -> Any:
            if (TRAFFIC.listeners or TRAFFIC.strays) and not OWN.get() and leads_out(sock):
                TRAFFIC.note("lost", "it talks to a service that no adapter covers")
                if TRAFFIC.is_offline():
                    TRAFFIC.refuse("send to a service")
            return send(sock, *args, **kwargs)

        return sending

    patch.setattr(socket.socket, "bind", bound)
    with contextlib.suppress(ImportError):
        import ssl

        for name in ("send", "write"):
            patch.setattr(ssl.SSLSocket, name, watched(getattr(ssl.SSLSocket, name)))
    for name in ("send", "sendall", "sendmsg", "sendto", "sendfile"):
        patch.setattr(socket.socket, name, watched(getattr(socket.socket, name)))


def leads_out(sock: Any) -> bool:
    """An event loop wakes itself through a pair of sockets, and a test's server only answers."""
    try:
        return bool(sock.getpeername()) and (
            sock.family == socket.AF_UNIX or sock.getsockname()[1] not in PORTS
        )
    except OSError:
        return True
