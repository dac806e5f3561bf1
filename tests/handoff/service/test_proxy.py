import collections
import contextlib
import gzip
import hashlib
import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from handoff.service.control import Control
from handoff.service.proxy import Proxy, listen
from handoff.service.router import Router
from handoff.service.tap import QUEUE_FULL, tapped
from ouroboros.errors import CannotRun
from ouroboros.locks import locked
from ouroboros.records.release import Release
from ouroboros.settings.handoff import ServiceSettings
from tests.handoff.service.conftest import until

SERVICE = ServiceSettings(start=["app"], shadow={"queue": 3, "body_kb": 1, "skip": ["/admin*"]})


@pytest.fixture
def front(backend, home):
    backends, control = {}, Control(home)
    router = Router(SERVICE, lambda release, _: contextlib.nullcontext(backends[release.base]))
    proxy = Proxy(router, SERVICE)

    def serve(handler):
        def with_health(request):
            request.answer() if request.path == "/health" else handler(request)

        backends[name := str(len(backends))] = backend(with_health)
        router.route_to(router.ready(Release(base=name)))
        router.tidy(router.turns)
        return backends[name]

    def ask(method="GET", path="/", body=None, **headers):
        line = stack.enter_context(contextlib.closing(http.client.HTTPConnection(*address, 30)))
        line.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        return line.getresponse()

    with contextlib.ExitStack() as stack:
        stack.enter_context(locked(control.lock))
        listener = stack.enter_context(listen("127.0.0.1", 0))
        address = listener.getsockname()
        stack.callback(router.close)
        taps = control.serving(lambda _, line: proxy.taps.flow(line))
        stack.enter_context(proxy.serving(listener, taps))
        yield SimpleNamespace(serve=serve, ask=ask, address=address, control=control, router=router)


def body_of(request):
    if request.headers["transfer-encoding"] != "chunked":
        return request.rfile.read(int(request.headers.get("content-length", 0)))
    chunks = []
    while not chunks or chunks[-1]:
        chunks.append(request.rfile.read(int(request.rfile.readline(), 16) + 2)[:-2])
    return b"".join(chunks)


def echo(request):
    seen = {"target": request.requestline.split()[1], "headers": request.headers.items()}
    request.answer(json.dumps(seen | {"body": hashlib.md5(body_of(request)).hexdigest()}).encode())


def test_a_request_arrives_as_it_was_sent_less_its_hop_by_hop_headers(front):
    front.serve(echo)
    with socket.create_connection(front.address) as line:
        line.sendall(
            b"GET //a/../b%2Fc?x=%ff&x=+ HTTP/1.1\r\nHost: shop\r\nAccept: a\r\nAccept: b\r\n"
            b"Connection: close, X-Hop\r\nX-Hop: 1\r\nTE: trailers\r\nProxy-Authorization: p\r\n"
            b"X-Forwarded-For: 192.0.2.1\r\n\r\n"
        )
        seen = json.loads(line.makefile("rb").read().partition(b"\r\n\r\n")[2])
    assert seen["target"] == "//a/../b%2Fc?x=%ff&x=+"
    assert seen["headers"] == [
        *(["host", "shop"], ["accept", "a"], ["accept", "b"]),
        *(["x-forwarded-for", "192.0.2.1, 127.0.0.1"], ["via", "1.1 ouroboros"]),
        ["x-forwarded-proto", "http"],
    ]


def test_interim_answers_reach_the_clients_that_understand_them(front):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"

    def hinting(request):
        request.wfile.write(hints)
        request.answer(b"HTTP/1.1 103 in a body\r\n\r\n")

    front.serve(hinting)
    for version, expected in ((b"1.1", hints), (b"1.0", b""), (b"1.1", hints)):
        with socket.create_connection(front.address) as line:
            line.sendall(b"GET / HTTP/%s\r\nHost: shop\r\nConnection: close\r\n\r\n" % version)
            received = line.makefile("rb").read()
        assert received.startswith(expected + b"HTTP/1.1 200") and received.count(b"a body") == 1


def test_an_answer_keeps_its_repeated_headers_and_its_compression(front):
    packed = gzip.compress(b"text" * 99)
    headers = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Content-Encoding", "gzip")]
    hops = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5")]
    front.serve(lambda request: request.answer(packed, 302, headers + hops))
    answer, head = front.ask(), front.ask("HEAD")
    assert (answer.status, answer.read(), head.read()) == (302, packed, b"")
    for each in (answer, head):
        assert each.getheaders()[2:] == [*headers, ("Content-Length", str(len(packed)))]


def test_large_bodies_pass_both_ways(front):
    large = bytes(range(256)) * 40_000
    front.serve(lambda request: request.answer(body_of(request)))
    assert front.ask("POST", body=large, Expect="100-continue").read() == large
    assert front.ask("POST", body=iter([large, b"end"])).read() == large + b"end"


def test_a_stream_flows_as_it_comes_and_is_drained_after_a_switch(front):
    go_on = threading.Event()

    def stream(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
        go_on.wait(30)
        request.wfile.write(b"3\r\ntwo\r\n0\r\n\r\n")

    old, answer = front.serve(stream), front.ask()
    assert answer.read(3) == b"one"
    front.serve(lambda request: request.answer(b"new"))
    assert [front.ask().read() for _ in range(20)] == [b"new"] * 20
    assert not old.death
    go_on.set()
    assert answer.read() == b"two"
    until(lambda: old.death)


def test_a_stream_ends_when_its_client_leaves(front):
    left = threading.Event()

    def endless(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        with contextlib.suppress(OSError):
            while not left.wait(0.01):
                request.wfile.write(b"more")
        left.set()

    front.serve(endless)
    with socket.create_connection(front.address) as line:
        line.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert line.recv(12) == b"HTTP/1.1 200"
    assert left.wait(30)


def test_an_answer_that_breaks_off_does_not_look_whole(front):
    def broken(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
        request.close_connection = True

    front.serve(broken)
    with pytest.raises(http.client.IncompleteRead):
        front.ask().read()


def test_only_a_safe_request_is_sent_again_and_only_once(front):
    seen = []

    def hang_up(request):
        seen.append(request.command)
        request.close_connection = True

    front.serve(hang_up)
    assert [front.ask(method).status for method in ("GET", "POST")] == [502, 502]
    assert seen == ["GET", "GET", "POST"]


def test_a_request_that_meets_a_dead_process_waits_for_the_next(front):
    front.serve(echo).end_gently()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(front.ask, "POST", body=b"order")
        front.serve(lambda request: request.answer(body_of(request)))
        assert waiting.result().read() == b"order"


def test_websockets_are_refused_plainly(front):
    front.serve(echo)
    answer = front.ask(Connection="Upgrade", Upgrade="websocket")
    assert (answer.status, answer.read()) == (501, b"WebSockets and CONNECT are not proxied.\n")


def test_only_safe_requests_are_copied_and_an_idle_reader_holds_up_no_client(front):
    front.serve(echo)
    left_out = collections.Counter()
    with contextlib.closing(tapped(front.control, left_out)) as copies:
        until(lambda: front.ask().read() and next(copies))
        left_out.clear()
        answers = [front.ask(path=f"/{number}") for number in range(12)]
        answers += [front.ask("POST"), front.ask(path="/%61dmin"), front.ask(body=b"x" * 2000)]
        assert {answer.status for answer in answers} == {200}
        copied = []
        until(lambda: copied.append(next(copies)) or left_out["too large"])
    assert {each.request.method for each in copied if each} == {"GET"}
    assert left_out.pop(QUEUE_FULL) >= 6
    assert left_out == {"may write": 1, "skipped in settings": 1, "too large": 1}


def test_orders_need_the_token_and_the_public_port_takes_none(front, home):
    front.serve(echo)
    file = home / "service/control.json"
    assert file.stat().st_mode & 0o777 == 0o600
    address = json.loads(file.read_text())
    for port, token, reply in (
        (address["port"], "wrong", b""),
        (front.address[1], address["token"], b"HTTP/1.1 400"),
    ):
        with socket.create_connection(("127.0.0.1", port)) as line:
            line.sendall(json.dumps({"token": token, "order": "tap"}).encode() + b"\n\n")
            assert line.recv(12) == reply


def test_a_port_in_use_is_explained(front):
    with pytest.raises(CannotRun, match="Address already in use"):
        listen(*front.address)
