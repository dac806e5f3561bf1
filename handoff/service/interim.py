"""Passing on 1xx answers, such as Early Hints.

httpx drops them and uvicorn cannot send them, so they are read off the one connection and written
to the other.
"""

import asyncio
import functools
from collections.abc import Callable, MutableMapping
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from handoff.service.messages import end_to_end

TRANSPORT = "ouroboros.transport"
CONTINUE = 100  # our server has answered `expect` already


class Protocol(H11Protocol):
    """uvicorn's, with the client's connection in each request's scope."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        application = self.app
        self.app = lambda scope, *rest: application({**scope, TRANSPORT: transport}, *rest)


class Listener:
    """Looks at what one connection to the service reads, up to each final answer's status."""

    def __init__(self) -> None:
        self._client: asyncio.Transport | None = None
        self._unread = b""

    def forward_to(self, scope: MutableMapping[str, Any] | None) -> None:
        """For the next exchange. An HTTP/1.0 client would take a 1xx for the answer."""
        understands = scope and scope["http_version"] != "1.0"
        self._client, self._unread = scope.get(TRANSPORT) if scope and understands else None, b""

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        """httpx's `trace` extension, which shows each new connection."""
        if event == "connection.connect_tcp.complete":
            stream = info["return_value"]
            stream.read = functools.partial(self._read, stream.read)

    async def _read(self, read: Callable[..., Any], *args: Any, **more: Any) -> bytes:
        data: bytes = await read(*args, **more)
        self._unread += data if self._client else b""
        while self._client and b"\r\n\r\n" in self._unread:
            head, _, self._unread = self._unread.partition(b"\r\n\r\n")
            if head.partition(b" ")[2].startswith(b"1"):
                self._client.write(_interim(head + b"\r\n\r\n"))
            else:
                self.forward_to(None)
        return data


def _interim(head: bytes) -> bytes:
    """As the client is to get it. Empty if it is not for the client."""
    parser = h11.Connection(h11.CLIENT)
    parser.send(h11.Request(method="GET", target="/", headers=[("host", "service")]))
    parser.receive_data(head)
    try:
        answer = parser.next_event()
    except h11.RemoteProtocolError:  # httpx reads the same bytes, and fails the request
        return b""
    if not isinstance(answer, h11.InformationalResponse) or answer.status_code == CONTINUE:
        return b""
    fields = (b"%s: %s\r\n" % pair for pair in end_to_end(answer.headers.raw_items()))
    return b"HTTP/1.1 %d %s\r\n%s\r\n" % (answer.status_code, answer.reason, b"".join(fields))
