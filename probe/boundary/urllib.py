"""urllib, where a request is about to be written to its connection."""

from __future__ import annotations

import http.client
import io
import socket
import types
import urllib.error
import urllib.request
from typing import Any

from .calls import intercept
from .traffic import TRAFFIC, Describers, Facts, ask_http, checks_of, own_traffic, response_in


def watch_urllib(patch: Any) -> None:
    def watched(original: Any, args: Any, kwargs: Any) -> Any:
        request = args[2]
        timeout = request.timeout if isinstance(request.timeout, (int, float)) else None
        sent = request.get_method(), request.full_url, request.header_items(), request.data
        contexts = (getattr(each, "_context", None) for each in args[0].parent.handlers)
        checks = checks_of(next(filter(None, contexts), None))
        key, answer = ask_http(*sent, True, timeout=timeout, TLS=checks)
        if answer is None:
            with own_traffic():
                response = original(*args, **kwargs)
                if not key:
                    return response
                headers = [each for each in response.getheaders() if each[1] != "chunked"]
                answer = {"status": response.status, "headers": headers, "body": response.read()}
                TRAFFIC.answers[key] = answer
        return urllib_response(request, answer)

    intercept(patch, urllib.request.AbstractHTTPHandler.do_open, watched)


def urllib_response(request: Any, answer: Any) -> Any:
    if answer.get("error") == "timeout":
        raise socket.timeout("timed out")
    if "error" in answer:
        raise urllib.error.URLError(ConnectionRefusedError(answer["error"]))
    status, headers, body = response_in(answer)
    lines = [f"HTTP/1.0 {status} {http.client.responses.get(status, '')}"]
    lines += (f"{name}: {value}" for name, value in headers if name.lower() != "content-length")
    stream = io.BytesIO("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
    source: Any = types.SimpleNamespace(makefile=lambda mode: stream)
    response: Any = http.client.HTTPResponse(source, method=request.get_method())
    response.begin()
    response.url, response.msg = request.full_url, response.reason
    return response


URLLIB_DESCRIBERS: Describers = {
    "urllib:HTTPError": lambda v: Facts("HTTPError", {"status": v.code, "url": v.filename}),
}
