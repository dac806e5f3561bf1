"""The model agent against servers on loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from forge import consult, try_agents
from forge.models import client
from forge.models.wire import read_reply
from ouroboros.records import Counterexample, Finding, Judgement, Size, Unit, Verdict
from ouroboros.records.contest import Attempt, Refusal, Usage
from ouroboros.records.spec import FunctionSpec, Hotspot, ModuleSpec, Spec
from ouroboros.settings.forge import ModelSettings

GOOD = '''def price(count, member):
    """What a basket costs."""
    # Members pay less.
    return max(count, 0) * (0x08 if member else 10)
'''
WRONG = GOOD.replace("10", "11")
REASONED = {"completion_tokens_details": {"reasoning_tokens": 386}}
HANG, DROP = object(), object()


def said(content, finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}


def fenced(code):
    return said(f"Here you are:\n```python\n{code}```")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.headers, body))
        replies = self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if reply is DROP:
            return
        if reply is HANG:
            self.server.closing.wait()
            return
        self.send_response(reply[0])
        self.end_headers()
        self.wfile.write(reply[1] if isinstance(reply[1], bytes) else json.dumps(reply[1]).encode())

    def log_message(self, *args):
        """Quiet."""


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that gives these replies in turn, and then repeats the last."""
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.01)
    servers = []

    def start(*replies, **settings):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.replies, server.requests, server.closing = list(replies), [], threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.model = {"model": f"model-{len(servers)}", "url": url, **settings}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.closing.set()
        server.shutdown()
        server.server_close()


def agent(*servers, **settings):
    return [{"name": "model", "kind": "model", "models": [s.model for s in servers], **settings}]


def prompt(server, index=-1):
    return server.requests[index][2]["messages"][-1]["content"]


def test_a_tool_call_wins_and_is_paid_for(contest_on, serve):
    arguments = json.dumps({"code": GOOD, "hypothesis": "Multiply once."})
    reply = said(None, tool_calls=[{"function": {"arguments": arguments}}])
    contest = contest_on(agents=agent(serve(reply, input_price=10, output_price=50)))()
    assert contest.ranked[0].hypothesis == "Multiply once"
    assert (contest.spent.calls, contest.spent.tokens) == (1, 120)
    assert contest.spent.money == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("api", "usage", "tokens"),
    [
        ("openai", {"completion_tokens": 1, "total_tokens": 397}, (10, 387)),
        ("openai", {"completion_tokens": 1, "reasoning_tokens": 386}, (10, 387)),
        ("openai", {"completion_tokens": 387, "total_tokens": 397, **REASONED}, (10, 387)),
        ("openai", {"completion_tokens": 1, "total_tokens": 11, **REASONED}, (10, 387)),
        ("openai", {"completion_tokens": 0, "prompt_tokens": 0}, None),
        ("anthropic", {"output_tokens": 387, "cache_read_input_tokens": 90}, (100, 387)),
        ("anthropic", {"output_tokens": 1, "total_tokens": 397}, (10, 387)),
    ],
)
def test_reasoning_is_counted_once_wherever_a_server_reports_it(api, usage, tokens):
    model = ModelSettings(model="any", url="http://127.0.0.1", api=api)
    usage = {"prompt_tokens": 10, "input_tokens": 10, **usage}
    assert read_reply(model, {**said("")[1], "content": [], "usage": usage}).tokens == tokens


def test_anthropics_api(contest_on, serve, monkeypatch):
    monkeypatch.setenv("MODEL_PASS", "a-made-up-value")
    content = [{"type": "text", "text": "Sure."}, {"type": "tool_use", "input": {"code": GOOD}}]
    reply = {"content": content, "usage": {"input_tokens": 7, "output_tokens": 3}}
    server = serve((529, {}), (200, reply), api="anthropic", key_variable="MODEL_PASS")
    contest = contest_on(agents=agent(server))()
    path, headers, body = server.requests[-1]
    assert (path, headers["x-api-key"]) == ("/v1/messages", "a-made-up-value")
    assert headers["anthropic-version"] and body["system"] and body["max_tokens"]
    assert contest.ranked and contest.spent.tokens == 10


def test_busy_and_fussy_servers_are_asked_again(contest_on, serve):
    fussy = (400, {"error": {"code": "unsupported_parameter", "param": "max_tokens"}})
    no_tools = (500, {"error": {"message": "tools param requires --jinja flag"}})
    server = serve((429, {}), (503, {}), fussy, no_tools, fenced(GOOD))
    assert contest_on(agents=agent(server))().ranked
    assert server.requests[-1][2].keys() == {"model", "messages", "max_completion_tokens"}


def test_what_a_model_refuses_is_left_out_and_a_dropped_connection_is_retried(contest_on, serve):
    server = serve(
        (400, {"error": {"message": "'temperature' does not support 0.2 with this model"}}),
        (404, {"error": {"message": "No endpoints found that support tool use."}}),
        (400, {"error": {"message": "max_tokens is too large: 8260."}}),
        DROP,
        fenced(GOOD),
        temperature=0.2,
    )
    assert contest_on(agents=agent(server))().ranked
    first, last = (server.requests[index][2] for index in (0, -1))
    assert last.keys() == {"model", "messages", "max_tokens"}
    assert last["max_tokens"] == first["max_tokens"] // 2 > 4096


@pytest.mark.parametrize(("settings", "asked"), [({}, 2), ({"max_tokens": 500}, 1)])
def test_a_cut_off_answer_gets_more_room_unless_settings_fix_it(contest_on, serve, settings, asked):
    server = serve(said(None, "length"), fenced(GOOD), **settings)
    assert bool(contest_on(agents=agent(server))().ranked) == (asked == 2)
    rooms = [body["max_tokens"] for _, _, body in server.requests]
    assert rooms == [rooms[0], 2 * rooms[0]][:asked]


def test_a_model_can_be_asked_for_text_and_a_skeptic_enters_no_contest(contest_on, serve):
    down, up = serve((503, {})), serve(said("<think>Hm.</think>Try -1."))
    hold = contest_on(agents=agent(down, up, role="skeptic"))
    answer = consult(hold.target, hold.incumbent, hold.target.settings.agents[0], "Which input?")
    assert (answer.text, answer.failure, answer.spent.tokens) == ("Try -1.", None, 120)
    assert prompt(up) == "Which input?" and "tools" not in up.requests[0][2]
    assert hold().usage.keys() == {"rules", "ruff"}
    first, second = try_agents(hold.target, hold.incumbent)
    assert "503" in first.failure and second.text == "model-1 answers"


@pytest.mark.parametrize(
    ("reply", "detail"),
    [
        ((503, {}), "answered 503"),
        ((200, {"error": {"code": 402, "message": "no credit"}}), "answered 402"),
        (said(GOOD, "length"), "cut off"),
        (said(GOOD, "error"), "cut off by an error"),
        (said(GOOD, "model_context_window_exceeded"), "where its context ends"),
        (DROP, "was dropped"),
        (said(None), "is empty"),
        (said("I like turtles!"), "does not parse"),
        (fenced("def other(): ...\n"), "does not define price"),
        ((200, b"<html>"), "malformed"),
        ((200, {"choices": []}), "malformed"),
        (HANG, "did not answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_costs_the_turn(contest_on, serve, reply, detail):
    server = serve(reply, timeout=0.5 if reply is HANG else 60)
    contest = contest_on(agents=agent(server))()
    (refused,) = contest.refused
    assert refused.refusal == Refusal.AGENT_FAILED and detail in refused.detail
    assert not contest.finished and len(server.requests) <= 3


def test_the_chain_falls_back_only_as_far_as_it_must(contest_on, serve):
    servers = [serve((503, {})), serve(said("No.")), serve(fenced(GOOD)), serve(fenced(GOOD))]
    assert contest_on(agents=agent(*servers))().ranked[0].steps == ("model-2",)
    assert not servers[-1].requests


def test_a_failed_test_goes_back_for_repair(contest_on, serve):
    server = serve(fenced(WRONG), fenced(GOOD))
    contest = contest_on(agents=agent(server))()
    assert len(contest.ranked) == 1 and contest.refused[0].refusal == Refusal.TESTS_FAIL
    assert "test_price failed" in prompt(server) and "test_price failed" not in prompt(server, 0)


def test_repairs_are_bounded(contest_on, serve):
    server = serve(*(fenced(GOOD.replace("10", f"1{n}")) for n in range(1, 5)))
    assert len(contest_on(agents=agent(server, repairs=1))().refused) == len(server.requests) == 2


def test_a_counterexample_goes_back_and_the_rejected_are_not_offered_again(contest_on, serve):
    server = serve(fenced(GOOD))
    hold = contest_on(agents=agent(server))
    example = Counterexample(call="price(-0.5, 1)", aspect="result", incumbent="0", challenger="1")
    finding = Finding(
        name="price", path="shop.py", verdict=Verdict.DIVERGED, reason="", counterexample=example
    )
    judgement = Judgement(verdict=Verdict.DIVERGED, reason="", functions=(finding,))
    again = hold(attempts=[Attempt(candidate=hold().ranked[0], reason="", judgement=judgement)])
    assert "For `price(-0.5, 1)` the result must be 0" in prompt(server)
    assert not again.ranked


def test_a_clean_room_brief_has_the_spec_and_the_tests_but_not_the_body(contest_on, serve):
    unit, server = Unit.parse("shop.py::price"), serve(fenced(WRONG), said("No."))
    function = FunctionSpec(
        unit=unit, signature="", public=True, size=Size(), argument_types={"count": ("int",)}
    )
    spec = Spec(
        modules=(ModuleSpec(path="shop.py", name="shop", size=Size(), functions=(function,)),),
        hotspots=(Hotspot(unit=unit, score=1, related=(unit, Unit.parse("shop.py::untested"))),),
    )
    contest_on(agents=agent(server, brief="clean-room"))(spec=spec)
    for wanted in (
        "What a basket costs",
        "count: int",
        "def test_price",
        "def untested",
        "else 11",
    ):
        assert wanted in prompt(server)
    assert "total" not in prompt(server, 0) + prompt(server, 1)


def test_a_brief_is_cut_to_its_budget(contest_on, serve):
    server = serve(said("No."))
    long_test = "from shop import price\ndef test_price():\n" + "    assert price(0, 0) == 0\n" * 50
    contest_on({"test_shop.py": long_test}, agents=agent(server, brief_characters=1000))()
    assert len(prompt(server)) <= 1000 and "total = count * 10" in prompt(server)


@pytest.mark.parametrize(
    "ceiling", ["tokens_per_cycle", "tokens_per_day", "money_per_cycle", "money_per_day"]
)
def test_ceilings_are_checked_before_the_call(contest_on, serve, ceiling):
    server = serve(fenced(GOOD), output_price=1)
    daily = ceiling.endswith("day")
    hold = contest_on(agents=agent(server), forge={ceiling: 10_000 if daily else 0})
    contest = hold(
        spent_today=Usage(input_tokens=9_999, money=10_000 * (ceiling == "money_per_day"))
    )
    assert (
        contest.refused[0].refusal == Refusal.OVER_CEILING and ceiling in contest.refused[0].detail
    )
    assert not server.requests and not contest.finished


def test_a_cycles_ceiling_holds_across_contests_at_once(contest_on, serve):
    uncounted = (200, {"choices": [{"message": {"content": "No."}}]})
    server = serve(uncounted, max_tokens=100_000)
    hold = contest_on(agents=agent(server), forge={"tokens_per_cycle": 250_000})
    with ThreadPoolExecutor(4) as pool:
        contests = list(pool.map(hold, ["shop.py::price"] * 4))
    assert len(server.requests) == 2
    assert 200_000 < sum(contest.spent.tokens for contest in contests) <= 250_000


def test_a_key_that_the_server_echoes_reaches_no_record(contest_on, serve, monkeypatch):
    monkeypatch.setenv("MODEL_PASS", "a-made-up-value")
    server = serve((401, {"error": "bad key a-made-up-value"}), key_variable="MODEL_PASS")
    record = contest_on(agents=agent(server))().model_dump_json()
    assert server.requests[0][1]["authorization"] == "Bearer a-made-up-value"
    assert "answered 401" in record and "a-made-up-value" not in record
