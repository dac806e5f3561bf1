"""Who gets into a server that we start."""

import asyncio
import json
import os

import httpx
import pytest
from starlette.responses import PlainTextResponse
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from flows.engine import server as servers
from flows.engine.middleware import BrowserGuard
from ouroboros.locks import locked


def assert_closed_to_strangers(api, password):
    def status(auth=None, **headers):
        url = f"{api}/flow_runs/filter"
        return httpx.post(url, auth=auth, headers=headers, trust_env=False, timeout=60).status_code

    def listen(token, origin=None):
        url = f"{api.replace('http', 'ws', 1)}/events/out"
        with connect(url, origin=origin, subprotocols=["prefect"], proxy=None) as stream:
            stream.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(stream.recv(60))["type"]

    owner = tuple(password.split(":"))
    assert [status(), status((owner[0], "a guess")), status(owner)] == [401, 401, 200]
    assert status(owner, origin="https://page.example") == 403
    assert status(owner, host="page.example") == 403
    assert listen(password) == "auth_success"
    with pytest.raises(ConnectionClosed):
        listen("a guess")
    with pytest.raises(InvalidStatus):
        listen(password, "https://page.example")


@pytest.mark.xdist_group("prefect")
def test_the_server_of_a_lone_cycle_is_closed_to_strangers(server):
    assert_closed_to_strangers(server, os.environ[servers.CLIENT_AUTH])


@pytest.mark.parametrize(
    ("own", "host", "origin", "status"),
    [
        ("127.0.0.1", "localhost:9999", "http://localhost:9999", 200),  # through a tunnel
        ("::1", "[::1]:4200", "http://[::1]:4200", 200),
        ("127.0.0.1", "127.0.0.1:4200", "http://127.0.0.1:8000", 403),
        ("127.0.0.1", "127.0.0.1:4200", "null", 403),
        ("127.0.0.1", "page.example:4200", "http://page.example:4200", 403),
        ("", "127.0.0.1:4200", "https://proxy.example", 200),  # the owner chose the password
    ],
)
def test_only_the_uis_own_pages_may_ask(own, host, origin, status):
    transport = httpx.ASGITransport(BrowserGuard(PlainTextResponse("Prefect"), own))
    request = httpx.Request("POST", f"http://{host}/api", headers={"origin": origin})
    answer = asyncio.run(transport.handle_async_request(request))
    assert (answer.status_code, answer.headers["x-frame-options"]) == (status, "SAMEORIGIN")


@pytest.mark.parametrize(
    ("named", "given"),
    [("", True), ("http://localhost:1/api/", True), ("http://127.0.0.1:2/api", False)],
)
def test_the_password_goes_to_our_own_server_alone(named, given, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", named)
    (servers.folder() / "ui.url").write_text("http://127.0.0.1:1/api\nme:ours")
    with locked(servers.folder() / "ui.lock"), servers.server_for_cycle():
        assert (os.environ.get(servers.CLIENT_AUTH) == "me:ours") == given
