"""The reverse proxy: an ASGI application that passes each request to the live instance."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, MutableMapping
from typing import Any

import httpx
import uvicorn

from handoff.service import interim
from handoff.service.instance import Instance, Served
from handoff.service.messages import Request, end_to_end, header
from handoff.service.router import Router
from handoff.service.tap import Taps
from handoff.service.upstream import IDLE_S, Upstream
from ouroboros.errors import CannotRun
from ouroboros.settings.handoff import ServiceSettings

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

HOLD_S = 5
"""How long a request waits for a process to come back, or for a rollback."""
RETRY_S = 0.05
KEEP_ALIVE_S = 75  # longer than the idle timeout of common load balancers


class _ClientLeft(Exception):
    pass


class _Upload(httpx.AsyncByteStream):
    """A request's body as it arrives, of which a small one is kept."""

    def __init__(self, scope: Message, first: Message, receive: Receive, limit: int) -> None:
        self.scope = scope
        self._receive, self._limit = receive, limit
        self._first = first.get("body", b"")
        self._kept: bytearray | None = bytearray(self._first)
        self.ended = not first.get("more_body")

    @property
    def body(self) -> bytes | None:
        small = self._kept is not None and len(self._kept) <= self._limit
        return bytes(self._kept or b"") if self.ended and small else None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._first:
            yield self._first
        while not self.ended:
            message = await self._receive()
            if message["type"] != "http.request":
                raise _ClientLeft
            chunk, self.ended = message.get("body", b""), not message.get("more_body")
            if self._kept is not None:
                self._kept += chunk
                self._kept = self._kept if len(self._kept) <= self._limit else None
            yield chunk


class Proxy:
    def __init__(self, router: Router, service: ServiceSettings) -> None:
        self.taps = Taps(service)
        self._router, self._service, self._upstream = router, service, Upstream()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        upgrade = (header(scope["headers"], b"upgrade") or b"").lower()
        if scope["method"] == "CONNECT" or upgrade == b"websocket":
            await _refuse(send, 501, "WebSockets and CONNECT are not proxied.")
        elif (first := await receive())["type"] == "http.request":
            upload = _Upload(scope, first, receive, self._service.shadow.body_kb * 1024)
            with contextlib.suppress(_ClientLeft):
                await self._pass_on(_request(scope), upload, receive, send)

    async def _pass_on(
        self, request: Request, upload: _Upload, receive: Receive, send: Send
    ) -> None:
        deadline = time.monotonic() + HOLD_S
        may_repeat = request.safe and upload.ended
        while True:
            try:
                if instance := self._router.live:
                    return await self._exchange(instance, request, upload, receive, send)
            except httpx.ConnectError:
                pass  # nothing was sent, so any request can go again
            except httpx.TimeoutException:
                return await _refuse(send, 504, "The service did not answer in time.")
            except httpx.TransportError:
                if not may_repeat:
                    return await _refuse(send, 502, "The service closed the connection.")
                may_repeat = False  # this very request may be what kills it
            if time.monotonic() > deadline:
                return await _refuse(send, 503, "The service is not running.")
            await asyncio.sleep(RETRY_S)

    async def _exchange(
        self, instance: Instance, request: Request, upload: _Upload, receive: Receive, send: Send
    ) -> None:
        """Raises only while the client has been sent nothing."""
        if (process := instance.process) is None:
            raise httpx.ConnectError("no process")
        status, began = 0, time.monotonic()
        outgoing = request.to(process.port, self._service.timeout, upload)
        instance.in_flight += 1
        if _is_repeatable(request, upload):
            instance.unanswered[began] = request
        try:
            async with self._upstream.exchange(process.port, outgoing, upload.scope) as response:
                status = response.status_code
                self._note(instance, request, upload, status, began)
                await _relay(response, receive, send)
        except httpx.TransportError:
            self._note(instance, request, upload, 0, began)
            if not status:
                raise
            # An answer that is left unfinished drops the connection, so the client can tell.
        finally:
            instance.in_flight -= 1
            instance.unanswered.pop(began, None)

    def _note(
        self, instance: Instance, request: Request, upload: _Upload, status: int, began: float
    ) -> None:
        instance.unanswered.pop(began, None)
        repeatable = _is_repeatable(request, upload)
        instance.served(Served(request, repeatable, status, time.monotonic() - began))
        if status:
            self.taps.offer(request, upload.body, status)

    @contextlib.contextmanager
    def serving(
        self,
        listener: socket.socket,
        beside: contextlib.AbstractAsyncContextManager[None] | None = None,
    ) -> Iterator[None]:
        """Serve in a thread. On the way out, requests in flight get their time to drain."""
        config = uvicorn.Config(
            self,
            server_header=False,
            date_header=False,
            proxy_headers=False,
            interface="asgi3",
            http=interim.Protocol,
            ws="none",
            lifespan="off",
            access_log=False,
            log_config=None,
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=round(self._service.drain),
        )
        server = uvicorn.Server(config)

        async def serve() -> None:
            async with beside or contextlib.nullcontext():
                serving = asyncio.create_task(server.serve([listener]))
                while not (await asyncio.wait([serving], timeout=IDLE_S))[0]:
                    await self._upstream.close_idle()
                await self._upstream.close_idle(0)
                serving.result()

        thread = threading.Thread(target=lambda: asyncio.run(serve()), name="proxy", daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.01)
                if not thread.is_alive():
                    raise CannotRun("The proxy did not start.", "See the error above.")
            yield
        finally:
            server.should_exit = True
            thread.join()


def listen(host: str, port: int) -> socket.socket:
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET,
        proto=socket.IPPROTO_TCP,  # or asyncio leaves Nagle's delay on, at 40 ms for each answer
    )
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(2048)
    except OSError as error:
        listener.close()
        fix = "Free it, or correct `host` and `port` under [service]."
        raise CannotRun(f"Cannot listen on {host}:{port}: {error.strerror}.", fix) from error
    return listener


def _is_repeatable(request: Request, upload: _Upload) -> bool:
    return request.safe and upload.body == b""


def _request(scope: Message) -> Request:
    given = scope["headers"]
    chain = [value for name, value in given if name == b"x-forwarded-for"]
    chain += [scope["client"][0].encode()] if scope.get("client") else []
    # Our server has answered `expect` already.
    headers = [pair for pair in end_to_end(given) if pair[0] not in (b"expect", b"x-forwarded-for")]
    headers.append((b"x-forwarded-for", b", ".join(chain)))
    headers.append((b"via", b"%s ouroboros" % scope["http_version"].encode()))
    for name, default in ((b"host", b"localhost"), (b"x-forwarded-proto", b"http")):
        if header(headers, name) is None:
            headers.append((name, default))
    if header(given, b"transfer-encoding"):
        headers.append((b"transfer-encoding", b"chunked"))
    query = scope["query_string"]
    target = scope["raw_path"] + (b"?" + query if query else b"")
    return Request(scope["method"], target.decode("latin-1"), headers)


async def _relay(response: httpx.Response, receive: Receive, send: Send) -> None:
    headers = end_to_end(response.headers.raw)
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    # Sending to a client that has left raises nothing, and a stream may never end.
    leaving = asyncio.create_task(_until_gone(receive))
    try:
        async for chunk in response.aiter_raw():
            if leaving.done():
                return
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        leaving.cancel()


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] == "http.request":
        pass


async def _refuse(send: Send, status: int, why: str) -> None:
    body = f"{why}\n".encode()
    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
