"""The record of what is sent out, and the answers that a varied call is given instead."""

from __future__ import annotations

import contextlib
import contextvars
import json
import os
import threading
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any, Callable, NamedTuple

OWN = contextvars.ContextVar("own", default=False)
STANDARD_LIBRARY = os.path.dirname(threading.__file__)


class Facts(NamedTuple):
    """All that is compared of a library's object."""

    name: str
    fields: Mapping[str, Any]
    is_handle: bool = False
    """Whether the fields are only a part of it. Its traffic then stands for the rest."""


Describers = Mapping[str, Callable[[Any], "Facts | None"]]
"""By `package:Class`. None for an object that has to be taken apart like any other."""


class Traffic:
    def __init__(self) -> None:
        self.events: list[tuple[str, Any]] = []
        self.listeners = 0
        self.in_call = False
        """Whether the call that a test is rerun for is in progress."""
        self.varied = False
        """Whether that call is not the test's own, and so may reach no service."""
        self.held = False
        """Whether a database server's transactions are rolled back, whatever the code says."""
        self.refused = False
        self.asked: dict[str, int] = {}
        self.answers: dict[tuple[str, int], Any] = {}
        """What the outside answered to the test's own call."""
        self.faults: dict[tuple[str, int | None], Any] = {}
        self.faults_met = 0
        self.databases: list[Callable[[], list[Any]]] = []
        self.lock_listeners: list[Callable[[str], None]] = []
        self.lock_name: Callable[[Any], str] = lambda lock: "a lock"
        self.strays: set[threading.Thread] = set()
        """The threads that a varied call left running. They may never reach a service."""

    def is_offline(self) -> bool:
        return (self.varied and self.in_call) or threading.current_thread() in self.strays

    def note(self, kind: str, facts: Any) -> None:
        if self.listeners and not OWN.get():
            self.events.append((kind, facts))

    def ask(self, kind: str, facts: Any, is_real: bool) -> tuple[Any, Any]:
        """Note what is sent. Returns its key, and the answer to give if it must not go out."""
        self.note(kind, facts)
        if threading.current_thread() in self.strays:
            self.refuse("reach a service from a thread that it left running")
        if not self.in_call or OWN.get():
            return None, None
        key = kind, self.asked.get(kind, 0)
        self.asked[kind] = key[1] + 1
        known = self.answers.get(key, self.answers.get((kind, 0), {}))
        fault = self.faults.get(key, self.faults.get((kind, None)))
        if fault:
            self.faults_met += 1
            return None, {**known, **fault}
        if self.varied:
            return None, known if is_real else None
        return key, None

    def refuse(self, what: str) -> None:
        self.refused = True
        raise PermissionError(f"a varied call may not {what}")


TRAFFIC = Traffic()


@contextlib.contextmanager
def own_traffic() -> Iterator[None]:
    """What happens in here is not the target's doing, or has been noted already."""
    token = OWN.set(True)
    try:
        yield
    finally:
        OWN.reset(token)


def is_projects(frame: Any) -> bool:
    """Whether the project's own code runs in this frame, or an `ExitStack` on its behalf."""
    while frame.f_back and frame.f_globals.get("__name__") == "contextlib":
        frame = frame.f_back
    file = frame.f_code.co_filename
    is_ours = "/_ouroboros_probe/" in file
    return not (is_ours or file.startswith((STANDARD_LIBRARY, "<")) or "-packages/" in file)


def checks_of(context: Any) -> str:
    """What a TLS context verifies. Without one, it is all."""
    if context is not None and not context.verify_mode:
        return "unverified"
    return "verified" if getattr(context, "check_hostname", True) else "no host is verified"


def ask_http(method: str, url: str, headers: Any, body: Any, is_real: bool, **options: Any) -> Any:
    """The spelling of JSON and the order of a query may or may not matter, so they go apart."""
    body = body.encode() if isinstance(body, str) else body or b""
    if not isinstance(body, bytes):
        TRAFFIC.note("lost", "the body of a request is a stream")
        body = b""
    named = {str(name).lower(): value for name, value in headers}
    named.pop("content-length", None)
    content: Any = body
    if "json" in str(named.get("content-type")):
        with contextlib.suppress(ValueError):
            content = json.loads(json.dumps(json.loads(body), sort_keys=True))
    address, _, query = url.partition("?")
    pairs = sorted(urllib.parse.parse_qsl(query, True), key=lambda pair: pair[0])
    TRAFFIC.note("spelling", (query, body))
    line = {"method": method, "url": address, "query": pairs}
    request = {**line, "headers": dict(sorted(named.items())), "body": content, **options}
    return TRAFFIC.ask("request", request, is_real)


def response_in(answer: Mapping[str, Any]) -> tuple[int, list[tuple[str, str]], bytes]:
    added = answer.get("header", {})
    replaced = {name.lower() for name in added}
    headers = [each for each in answer.get("headers", ()) if each[0].lower() not in replaced]
    headers += added.items()
    return answer.get("status", 200), headers, answer.get("body", b"")
