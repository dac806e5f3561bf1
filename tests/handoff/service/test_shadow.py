import gzip
import itertools
import json
import random
import uuid

import pytest

from handoff.releases.sleep import carry_on
from handoff.service.comparison import compare
from handoff.service.messages import Request, Response
from handoff.service.shadow import TrafficShadow
from handoff.service.tap import Copied
from handoff.service.traffic import read_traffic
from ouroboros.errors import CannotRun
from ouroboros.settings.handoff import ServiceSettings

GET = Request("GET", "/items/7", [(b"host", b"shop")])
JSON = [("Content-Type", "application/json")]


def differences(first, challenger, second=None, ignore=(), kind=b"application/json"):
    bodies = (first, challenger, second or first)
    answers = [Response(200, [(b"Content-Type", kind)], body.encode()) for body in bodies]
    return [spot.field for spot in compare(GET, *answers, ignore) if not spot.noise]


@pytest.mark.parametrize(
    ("first", "challenger", "second", "found"),
    [
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', None, []),
        ('{"a": NaN}', '{"a": NaN}', None, []),
        ('{"a": 1}', '{"a": 1.0}', None, ["body.a"]),
        ('{"a": 1}', '{"a": true}', None, ["body.a"]),
        ('{"a": "1.5"}', '{"a": 1.5}', None, ["body.a"]),
        ('{"a": null}', '{"b": null}', None, ["body.a", "body.b"]),
        ('{"a": "x"}', '{"a": "x y"}', None, ["body.a"]),
        ("[1, 2]", "[1, 2, 3]", None, ["body"]),
        ("[1, 2]", "[2, 1]", None, ["body[]", "body[]"]),
        ("[1, 2, 3]", "[3, 1, 2]", "[2, 1, 3]", []),
        ("[1, 2, 3]", "[3, 1, 1]", "[2, 1, 3]", ["body[]"]),
        ('[{"id": 1, "n": 5}]', '[{"id": 2, "n": 6}]', '[{"id": 3, "n": 5}]', ["body[].n"]),
        ('{"id": 1}', '{"id": "2"}', '{"id": 3}', ["body.id"]),
        ('{"id": 1}', "{}", '{"id": 3}', ["body.id"]),
        ('{"k1": 0, "n": 1}', '{"k2": 0, "n": 2}', '{"k3": 0, "n": 1}', ["body.n"]),
        ("<p id='a1'>5 left</p>", "<p id='b2'>5 left</p>", "<p id='c3'>5 left</p>", []),
        ("<p id='a1'>5 left</p>", "<p id='b2'>6 left</p>", "<p id='c3'>5 left</p>", ["body"]),
    ],
)
def test_noise_hides_as_little_as_it_can(first, challenger, second, found):
    assert differences(first, challenger, second) == found


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        *(("body.meta", True), ("body.*.at", True), ("body.meta[].at", True)),
        *(("/items/* body.meta", True), ("/other body.meta", False), ("body.met", False)),
    ],
)
def test_ignore_rules(rule, covers):
    assert (
        not differences('{"meta": [{"at": 1}]}', '{"meta": [{"at": 2}]}', ignore=[rule])
    ) == covers


@pytest.fixture
def shadowed(backend):
    def run(incumbent, challenger=None, request=GET, live=None, requests=5):
        ports = [backend(each).port for each in (incumbent, challenger or incumbent, incumbent)]
        shadow = TrafficShadow(
            ports, ServiceSettings(start=["x"], shadow={"requests": requests}), carry_on
        )
        for _ in range(requests):
            if not shadow.difference:
                shadow.send(Copied(request, live))
        return shadow.result("commit")

    return run


def answering(make, headers=()):
    return lambda request: request.answer(json.dumps(make()).encode(), 200, [*JSON, *headers])


def test_clocks_ids_and_coins_raise_no_alarm(shadowed):
    ticks, coin = itertools.count(), random.Random(0)

    def data():
        return {"at": next(ticks) // 7, "id": str(uuid.uuid4()), "heads": coin.random() < 0.5}

    result = shadowed(answering(data), requests=20)
    assert (result.verdict, result.agreed) == ("preserved", 20)
    assert {*result.noise} == {"body.at", "body.id", "body.heads"}


def test_compressed_bodies_are_compared_unpacked(shadowed):
    def packing(total, mtime):
        body = gzip.compress(b'{"total": %d}' % total, mtime=mtime)
        return lambda request: request.answer(body, 200, [*JSON, ("Content-Encoding", "gzip")])

    assert shadowed(packing(1, 1), packing(1, 2)).verdict == "preserved"
    assert shadowed(packing(1, 1), packing(2, 1)).reason.endswith("body.total was 1, and is 2")


def test_a_sample_holds_no_credential_and_no_cookie(shadowed):
    headers = [(b"host", b"shop"), (b"cookie", b"sid=SECRET-1"), (b"x-own-auth", b"SECRET-2")]
    request = Request("GET", "/me?api_key=SECRET-3&page=2", [*headers, (b"x-odd", b"SECRET-5")])
    echoed = "hello SECRET-1 SECRET-2 SECRET-3"
    body = shadowed(answering(lambda: echoed), answering(lambda: f"{echoed}!"), request)
    cookies = (answering(dict, [("Set-Cookie", f"a=SECRET-4{more}")]) for more in ("; Secure", ""))
    cookie = shadowed(*cookies, request)
    assert [each.samples[0].field for each in (body, cookie)] == ["body", "header.set-cookie"]
    assert "SECRET" not in body.model_dump_json() + cookie.model_dump_json()
    assert body.samples[0].request == "GET /me?api_key=[redacted]&page=2"


def test_a_difference_that_does_not_repeat_is_unproven(shadowed):
    calls = itertools.count()
    result = shadowed(answering(lambda: [1]), answering(lambda: [min(next(calls), 1)]))
    assert (result.verdict, result.reason.endswith("not every time")) == ("unproven", True)


@pytest.mark.parametrize(
    ("serve", "live", "why"),
    [
        (lambda request: request.answer(status=404), None, "answered with an error"),
        (lambda request: request.answer(uuid.uuid4().bytes.hex().encode()), None, "throughout"),
        (lambda request: request.answer(), 302, "unlike live"),
        (answering(dict, []), None, None),
    ],
)
def test_agreement_that_shows_nothing_does_not_count(shadowed, serve, live, why):
    result = shadowed(serve, live=live)
    assert result.verdict == ("unproven" if why else "preserved")
    assert [why in reason for reason in result.left_out] == [True] * bool(why)


def test_recorded_traffic_is_json_or_an_access_log(tmp_path):
    file = tmp_path / "traffic"
    file.write_text(
        '127.0.0.1 - - [1/Jan/2026:00:00:00 +0000] "GET /a?b=1 HTTP/1.1" 200 5 "-" "curl"\n'
        '# GET /comment\nHEAD /b\n{"method": "POST", "path": "/é", "body": {"n": 1}}\n'
    )
    requests = read_traffic(file)
    assert [*map(str, requests)] == ["GET /a?b=1", "HEAD /b", "POST /%C3%A9"]
    assert (requests[2].body, dict(requests[2].headers)[b"content-length"]) == (b'{"n": 1}', b"8")
    for text, message in (("\n{}", "Line 2"), ('{"path": "a"}', "Line 1"), ("x", "no request")):
        file.write_text(text)
        with pytest.raises(CannotRun, match=message):
            read_traffic(file)
