"""Asking a process of the service something ourselves."""

import contextlib
import functools
import hashlib
import ssl
import time
import zlib
from collections.abc import Iterator

import httpx

from handoff.service.messages import Request, Response, end_to_end, header

BODY_BYTES = 4_000_000
"""A longer body is stood for by its digest."""


@functools.cache
def no_tls() -> ssl.SSLContext:
    """Loopback needs none, and httpx would load every certificate for each new transport."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def call(port: int, request: Request, timeout: float) -> Response:
    """On a connection of its own, so that a failure is never that of a stale one."""
    deadline = time.monotonic() + timeout
    with httpx.HTTPTransport(verify=no_tls()) as transport:
        try:
            response = transport.handle_request(request.to(port, timeout))
        except httpx.TransportError:
            return Response(0, [], b"")
        status, headers = response.status_code, end_to_end(response.headers.raw)
        with contextlib.closing(response):
            try:
                if response.headers.get("content-type", "").startswith("text/event-stream"):
                    raise TimeoutError
                chunks = _until(deadline, response.iter_raw())
                encoding = (header(headers, b"content-encoding") or b"").lower()
                packed = encoding in (b"gzip", b"deflate")
                return Response(status, headers, _kept(_inflated(chunks) if packed else chunks))
            except (TimeoutError, httpx.TimeoutException):
                return Response(status, headers, b"", whole=False)
            except (httpx.TransportError, zlib.error):
                return Response(0, [], b"")


def health_trouble(port: int, path: str, timeout: float) -> str | None:
    status = call(port, Request("GET", path, [(b"host", b"localhost")]), timeout).status
    if 200 <= status < 300:
        return None
    return f"{path} answers {status}" if status else f"{path} does not answer"


def _until(deadline: float, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        if time.monotonic() > deadline:
            raise TimeoutError


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """gzip stamps the time into its output, so equal bodies differ until they are unpacked."""
    inflater = None
    for chunk in chunks:
        wrapped = chunk[:1] in (b"\x1f", b"\x78")  # some servers send deflate bare
        inflater = inflater or zlib.decompressobj(47 if wrapped else -15)
        while chunk and not inflater.eof:
            yield inflater.decompress(chunk, BODY_BYTES)
            chunk = inflater.unconsumed_tail
    if inflater:
        yield inflater.flush()


def _kept(chunks: Iterator[bytes]) -> bytes:
    body, digest = bytearray(), hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        if len(body) <= BODY_BYTES:
            body += chunk
    return bytes(body) if len(body) <= BODY_BYTES else f"sha256-{digest.hexdigest()}".encode()
