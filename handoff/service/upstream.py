"""The proxy's connections to the service's processes."""

import contextlib
import time
from collections.abc import AsyncIterator, MutableMapping
from typing import Any

import httpx

from handoff.service.http_client import no_tls
from handoff.service.interim import Listener

# Shorter than any server keeps an idle connection, so that it never closes one as we use it.
IDLE_S = 1.0


class Upstream:
    """A transport for each connection: one pool for all would poll them all for each request."""

    def __init__(self) -> None:
        self._idle: dict[int, list[tuple[float, httpx.AsyncHTTPTransport, Listener]]] = {}

    @contextlib.asynccontextmanager
    async def exchange(
        self, port: int, request: httpx.Request, scope: MutableMapping[str, Any] | None = None
    ) -> AsyncIterator[httpx.Response]:
        """1xx answers go to the client of `scope`."""
        idle = self._idle.get(port)
        transport, listener = idle.pop()[1:] if idle else (_transport(), Listener())
        listener.forward_to(scope)
        request.extensions["trace"] = listener.trace
        try:
            response = await transport.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
        finally:
            self._idle.setdefault(port, []).append((time.monotonic(), transport, listener))

    async def close_idle(self, longer_than: float = IDLE_S) -> None:
        for port, idle in [*self._idle.items()]:
            while idle and idle[0][0] <= time.monotonic() - longer_than:
                await idle.pop(0)[1].aclose()
            if not idle:
                del self._idle[port]


def _transport() -> httpx.AsyncHTTPTransport:
    return httpx.AsyncHTTPTransport(verify=no_tls(), limits=httpx.Limits(keepalive_expiry=IDLE_S))
