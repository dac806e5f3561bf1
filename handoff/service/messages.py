"""HTTP requests and answers as plain values, and what may be passed on or kept of them."""

import functools
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

import httpx

from ouroboros.redact import MASK, redact
from ouroboros.settings.handoff import ServiceSettings

Headers = list[tuple[bytes, bytes]]

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-connection proxy-authenticate proxy-authorization "
    b"te trailer transfer-encoding upgrade".split()
)
# Only these are stored: a credential can travel under any other name.
HARMLESS_HEADERS = frozenset(
    b"accept accept-encoding accept-language content-type host range user-agent".split()
)
SECRET_NAME = re.compile(
    r"(?i)auth(?!or(?!iz))|cookie|credential|csrf|jwt|passw|pwd|secret|session|signature|token"
    r"|key(?![a-z])|(?<![a-z])(?:code|otp|pass|sid|sig)$"
)
PARAMETER = re.compile(r"(?<=[?&;#])([^=&;#?]+)=[^&;#]*")
IDENTIFIER = re.compile(r"(?<=/)(?:\d+|[0-9a-fA-F-]{16,})(?=/|$)")


class Request(NamedTuple):
    method: str
    target: str
    """The path and the query, exactly as they were sent."""
    headers: Headers
    body: bytes = b""

    def __str__(self) -> str:
        return f"{self.method} {without_secrets(self.target)}"

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def route(self) -> str:
        """What requests for different records of one kind have in common."""
        return f"{self.method} {_generalised(self.path)}"

    @property
    def safe(self) -> bool:
        return self.method in SAFE_METHODS

    @property
    def storable_headers(self) -> tuple[tuple[str, str], ...]:
        kept = ((name, value) for name, value in self.headers if name.lower() in HARMLESS_HEADERS)
        return tuple((name.decode(), redact(value.decode("latin-1"))) for name, value in kept)

    def to(
        self, port: int, timeout: float, body: httpx.AsyncByteStream | None = None
    ) -> httpx.Request:
        """With a stream given, httpx adds no header. With `target`, it leaves the path alone."""
        limits = dict.fromkeys(("connect", "read", "write"), timeout)
        return httpx.Request(
            self.method,
            _address(port),
            headers=self.headers,
            stream=body or httpx.ByteStream(self.body),
            extensions={"target": self.target.encode("latin-1"), "timeout": limits},
        )


class Response(NamedTuple):
    status: int
    """0 if none came."""
    headers: Headers
    body: bytes
    whole: bool = True
    """False if the body did not end in time, so that it cannot be compared."""

    @property
    def failed(self) -> bool:
        return is_failure(self.status)


def is_failure(status: int) -> bool:
    return not 0 < status < 500


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Without those that concern one connection. Order and repeats are kept."""
    given = list(headers)
    dropped = set(HOP_BY_HOP)
    for name, value in given:
        if name.lower() == b"connection":
            dropped |= {word.strip() for word in value.lower().split(b",")} - {b"content-length"}
        elif name.lower() == b"transfer-encoding":
            dropped.add(b"content-length")
    return [(name, value) for name, value in given if name.lower() not in dropped]


def header(headers: Headers, wanted: bytes) -> bytes | None:
    return next((value for name, value in headers if name.lower() == wanted), None)


def with_body(request: Request, body: bytes) -> Request:
    framing = (b"content-length", b"transfer-encoding")
    headers = [pair for pair in request.headers if pair[0].lower() not in framing]
    if body or not request.safe:
        headers.append((b"content-length", b"%d" % len(body)))
    return request._replace(headers=headers, body=body)


def why_not_copied(request: Request, service: ServiceSettings) -> str | None:
    path = unquote(request.path)  # as the service will read it
    if request.path == service.health.partition("?")[0]:
        return "health checks"
    if any(fnmatchcase(path, pattern) for pattern in service.shadow.skip):
        return "skipped in settings"
    return None if request.safe or service.shadow.writes else "may write"


def without_secrets(text: str, limit: int | None = 500) -> str:
    def masked(found: re.Match[str]) -> str:
        return f"{found[1]}={MASK}" if SECRET_NAME.search(unquote(found[1])) else found[0]

    return redact(PARAMETER.sub(masked, text), limit)


@functools.lru_cache(maxsize=4096)
def _generalised(path: str) -> str:
    return IDENTIFIER.sub("*", path)


@functools.lru_cache(maxsize=64)
def _address(port: int) -> httpx.URL:
    return httpx.URL(f"http://127.0.0.1:{port}")
