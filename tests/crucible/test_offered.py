"""Calls that a person or a skeptic offers add evidence, and can never fake it."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crucible import judge
from crucible.change.code import Code
from crucible.inputs import offered
from flows.skeptics import Skeptics
from ouroboros.records import Verdict
from ouroboros.target.layout import Layout

SOURCE = f"""
import zlib
def fee(code: str, times: int = 0):
    while times < 0:
        pass
    if zlib.crc32(code.encode()) == {zlib.crc32(b"open sesame")}:
        return RARE
    return len(code) + 1
"""
TEST = "from subject import fee\ndef test_it():\n    assert fee('ab') == 3"


@pytest.fixture
def model():
    """A model's server on loopback, which gives one answer and keeps what it was asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            choice = {"finish_reason": "stop", "message": {"content": server.answer}}
            body = json.dumps({"choices": [choice]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def judges(make_project, before, after):
    project = make_project({"subject.py": before, "test_subject.py": TEST})

    def run(agent=None):
        agents = [{"name": "doubter", "role": "skeptic", **agent}] if agent else []
        target, base = project.open(
            agents=agents, crucible={"executions": 100, "mutation_score": 0.5}
        )
        challenger = base.plus({"subject.py": after.encode()})
        return judge(target, base, challenger, skeptics=Skeptics(target, base).of())

    return run


def test_a_model_turns_preserved_into_diverged_and_its_call_is_kept(make_project, model):
    before = "import zlib\ndef fee(code: str):\n    return len(code) + 1"
    rare = f"+ bool(zlib.crc32(ascii(code).encode()) - {zlib.crc32(ascii('open sesame').encode())})"
    run = judges(make_project, before, before.replace("+ 1", rare))
    assert run().verdict is Verdict.PRESERVED
    model.answer = "It is surely the same.\n```python\nfee('open sesame')\n```"
    url = f"http://127.0.0.1:{model.server_port}/v1"
    judgement = run({"kind": "model", "models": [{"model": "any", "url": url}]})
    assert judgement.verdict is Verdict.DIVERGED
    assert "fee('open sesame')" in judgement.functions[0].counterexample.test
    assert judgement.functions[0].counterexample.strategy == "offered"
    assert "Operations that only one version has" in model.asked[0]
    assert run().verdict is Verdict.DIVERGED


def test_a_command_reaches_a_line_and_its_nonsense_changes_nothing(make_project, tmp_path):
    run = judges(
        make_project,
        SOURCE.replace("RARE", "2 * len(code)"),
        SOURCE.replace("RARE", "len(code) * 2"),
    )
    outside = tmp_path / "outside"
    calls = f"fee('a', -1)\nfee(open({str(outside)!r}, 'w').name)\nfee.__code__"
    nonsense = f"```\nnot python!\n```\n```\n{calls}\n```"
    judgement = run({"kind": "command", "command": ["printf", "%s", nonsense]})
    assert (judgement.verdict, judgement.code) == (Verdict.UNPROVEN, "unreached")
    assert (judgement.offered.compared, sum(judgement.offered.unusable.values())) == (0, 4)
    assert not outside.exists()
    judgement = run({"kind": "command", "command": ["printf", "%s", "fee('open sesame')"]})
    assert (judgement.verdict, judgement.offered.helped) == (Verdict.PRESERVED, 1), judgement


def read(text):
    source = b"class Cart:\n    pass\ndef fee(code): pass\ndef _rate(): pass"
    code = Code({"shop.py": source}, Layout(("shop.py",), (".",)))
    return offered.read_offer(text, code, code.definitions("shop.py")["fee"])


def test_a_call_brings_along_the_set_up_that_bears_on_it():
    offer = read("import math\ncart = Cart()\nother = 1\ncart.add(math.pi)\nfee(cart)")
    assert offer.cases[-1].written.splitlines() == [
        "from shop import Cart, fee",
        "import math",
        "cart = Cart()",
        "cart.add(math.pi)",
        "fee(cart)",
    ]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("_rate()", offered.PRIVATE),
        ("fee(__marks__.hit(3))", offered.PRIVATE),
        ("import inspect\nfee(inspect.getsource(fee))", offered.INTROSPECTIVE),
        ("fee(getattr(fee, 'x'))", offered.INTROSPECTIVE),
        ("import shop\ndef patch():\n    shop.fee = len\nshop.fee(patch())", offered.INTROSPECTIVE),
        ("len('a')", offered.NO_CALL),
        ("fee(", offered.NOT_PYTHON),
    ],
)
def test_what_could_fake_evidence_is_refused(text, why):
    offer = read(text)
    assert (offer.cases, dict(offer.refused)) == ([], {why: 1})
