"""httpx, at the transport: after authentication, and once for each redirect."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from .calls import intercept
from .traffic import TRAFFIC, Describers, Facts, ask_http, checks_of, own_traffic, response_in


class WatchedTransport:
    def __init__(self, transport: Any, httpx: Any) -> None:
        self.transport, self.httpx = transport, httpx
        self.is_real = isinstance(
            transport, (self.httpx.HTTPTransport, self.httpx.AsyncHTTPTransport)
        )
        self.sending: Any = own_traffic if self.is_real else contextlib.nullcontext

    def handle_request(self, request: Any) -> Any:
        key, answer = self._ask(request, request.read())
        if answer is not None:
            return self._response(request, answer)
        with self.sending():
            response = self.transport.handle_request(request)
            return self._kept(key, response, b"".join(response.stream)) if key else response

    async def handle_async_request(self, request: Any) -> Any:
        key, answer = self._ask(request, await request.aread())
        if answer is not None:
            return self._response(request, answer)
        with self.sending():
            response = await self.transport.handle_async_request(request)
            if not key:
                return response
            return self._kept(key, response, b"".join([part async for part in response.stream]))

    def _ask(self, request: Any, body: bytes) -> Any:
        url, timeout = str(request.url), request.extensions.get("timeout")
        pool = getattr(self.transport, "_pool", None)
        said = {"timeout": timeout, "retries": getattr(pool, "_retries", 0)}
        said["TLS"] = checks_of(getattr(pool, "_ssl_context", None))
        said["proxy"] = str(getattr(pool, "_proxy_url", ""))
        return ask_http(request.method, url, request.headers.items(), body, self.is_real, **said)

    def _kept(self, key: Any, response: Any, body: bytes) -> Any:
        headers = response.headers.multi_items()
        TRAFFIC.answers[key] = {"status": response.status_code, "headers": headers, "body": body}
        response.stream = self.httpx.ByteStream(body)
        return response

    def _response(self, request: Any, answer: Any) -> Any:
        if error := answer.get("error"):
            kind = self.httpx.ReadTimeout if error == "timeout" else self.httpx.ConnectError
            raise kind(error, request=request)
        status, headers, body = response_in(answer)
        return self.httpx.Response(status, headers=headers, stream=self.httpx.ByteStream(body))


def watch_httpx(patch: Any, package: str = "httpx") -> None:
    def watched(original: Any, args: Any, kwargs: Any) -> Any:
        transport = original(*args, **kwargs)
        return WatchedTransport(transport, httpx) if TRAFFIC.listeners else transport

    httpx = importlib.import_module(package)
    for client in (httpx.Client, httpx.AsyncClient):
        intercept(patch, client._transport_for_url, watched)


def watch_httpx2(patch: Any) -> None:
    """The fork that several SDKs use."""
    watch_httpx(patch, "httpx2")


def httpx_client(client: Any) -> Facts:
    fields = {"url": str(client.base_url), "headers": dict(client.headers)}
    fields.update(timeout=str(client.timeout), query=str(client.params))
    return Facts(type(client).__name__, {**fields, "closed": client._state.name == "CLOSED"}, True)


def httpx_message(message: Any) -> Facts | None:
    if not hasattr(message, "_content"):
        return None
    start = getattr(message, "status_code", None) or f"{message.method} {message.url}"
    headers = {name: value for name, value in message.headers.items() if name != "date"}
    return Facts(
        type(message).__name__, {"line": start, "headers": headers, "body": message.content}
    )


HTTPX_DESCRIBERS: Describers = {
    "httpx:BaseClient": httpx_client,
    "httpx:Client": httpx_client,
    "httpx:AsyncClient": httpx_client,
    "httpx:Request": httpx_message,
    "httpx:Response": httpx_message,
    "httpx:HTTPError": lambda v: Facts(type(v).__name__, {"message": str(v)}),
}
HTTPX2_DESCRIBERS = {name.replace(":", "2:"): each for name, each in HTTPX_DESCRIBERS.items()}
