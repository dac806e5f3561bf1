"""requests, at the adapter: after authentication, and once for each redirect."""

from __future__ import annotations

import contextlib
import importlib
import io
import sys
import unittest.mock
from collections.abc import Collection
from typing import Any

from .calls import intercept
from .traffic import TRAFFIC, Describers, Facts, ask_http, own_traffic, response_in


class WatchedAdapter:
    def __init__(self, adapter: Any) -> None:
        self.adapter, self.requests = adapter, importlib.import_module("requests")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.adapter, name)

    def send(self, request: Any, **options: Any) -> Any:
        http = self.requests.adapters.HTTPAdapter
        # A library such as `responses` puts its own `send` there, and that sends nothing.
        is_real = isinstance(self.adapter, http) and http.send.__module__ == "requests.adapters"
        said = {name: options.get(name) for name in ("timeout", "verify", "cert")}
        said["proxies"] = dict(options.get("proxies") or {})
        said["retries"] = retry_policy(getattr(self.adapter, "max_retries", None))
        headers = request.headers.items()
        key, answer = ask_http(request.method, request.url, headers, request.body, is_real, **said)
        if answer is not None:
            return self._response(request, answer)
        with own_traffic() if is_real else contextlib.nullcontext():
            response = self.adapter.send(request, **options)
            if key and not options.get("stream"):
                kept = [
                    each for each in response.headers.items() if "encoding" not in each[0].lower()
                ]
                answer = {"status": response.status_code, "headers": kept, "body": response.content}
                TRAFFIC.answers[key] = answer
        return response

    def _response(self, request: Any, answer: Any) -> Any:
        if error := answer.get("error"):
            kind = (
                self.requests.ReadTimeout if error == "timeout" else self.requests.ConnectionError
            )
            raise kind(error, request=request)
        status, headers, body = response_in(answer)
        raw = importlib.import_module("urllib3").HTTPResponse(
            io.BytesIO(body), headers, status, preload_content=False, enforce_content_length=False
        )
        return self.requests.adapters.HTTPAdapter().build_response(request, raw)


def retry_policy(retry: Any) -> dict[str, Any]:
    """urllib3 retries below the adapter, where a varied answer never gets. So this stands in."""
    given = getattr(retry, "__dict__", {})
    usual = vars(type(retry)()) if given else {}
    policy = {name: value for name, value in given.items() if value != usual.get(name)}
    return {k: sorted(v) if isinstance(v, Collection) else v for k, v in policy.items()}


class WatchedLookup:
    """In the place of a session's `get_adapter`, which requests-mock has perhaps replaced too."""

    def __init__(self, find: Any) -> None:
        self.find = find

    def __call__(self, url: str) -> WatchedAdapter:
        return WatchedAdapter(self.find(url=url))


def watch_requests(patch: Any) -> None:
    def watched(original: Any, args: Any, kwargs: Any) -> Any:
        session = args[0]
        is_redirect = isinstance(session.get_adapter, WatchedLookup)
        if is_redirect or not TRAFFIC.listeners:
            return original(*args, **kwargs)
        with unittest.mock.patch.object(session, "get_adapter", WatchedLookup(session.get_adapter)):
            return original(*args, **kwargs)

    # A fixture of requests-mock may be active already, with its own `send` around the real one.
    send = importlib.import_module("requests").Session.send
    mocker = sys.modules.get("requests_mock.mocker")
    intercept(patch, getattr(mocker, "_original_send", send), watched)


def requests_response(response: Any) -> Facts | None:
    if not response._content_consumed:
        return None
    headers = {name: value for name, value in response.headers.items() if name.lower() != "date"}
    fields = {"status": response.status_code, "url": response.url, "encoding": response.encoding}
    return Facts("Response", {**fields, "headers": headers, "body": response._content})


REQUESTS_DESCRIBERS: Describers = {
    "requests:Session": lambda v: Facts(
        "Session", {"headers": dict(v.headers), "query": v.params, "auth": v.auth}, True
    ),
    "requests:Response": requests_response,
    "requests:RequestException": lambda v: Facts(type(v).__name__, {"message": str(v)}),
}
