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
    source = (
        b"LIMIT = 1\nclass Cart:\n    def add(self): pass\ndef fee(code): pass\ndef _rate(): pass"
    )
    code = Code({"shop.py": source}, Layout(("shop.py",), (".",)))
    (block,) = offered.read_offer(text, code, "shop.py", only_new={"discount"})
    return block


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("_rate()", offered.PRIVATE),
        ("fee(__marks__.hit(3))", offered.PRIVATE),
        ("import inspect\nfee(inspect.getsource(fee))", offered.INTROSPECTIVE),
        ("fee(getattr(fee, '_' + 'x'))", offered.INTROSPECTIVE),
        ("import sys\nfee(sys.modules)", offered.INTROSPECTIVE),
        ("import shop\ndef patch():\n    shop.fee = len\nshop.fee(patch())", offered.INTROSPECTIVE),
        ("Cart.add = len", offered.INTROSPECTIVE),
        ("import time\ntime.sleep = len", offered.INTROSPECTIVE),
        ("from unittest import mock\nmock.patch('shop.fee').start()", offered.INTROSPECTIVE),
        ("Cart().discount()", offered.ONLY_NEW),
        ("fee(", offered.NOT_PYTHON),
        ("return fee(1)", offered.NOT_PYTHON),
        ("import inspect\nfee(1)", ""),
        ("import shop\nshop.LIMIT = 3", ""),
        ("import sys\nfor _ in 'ab':\n    print(hasattr(Cart(), 'add'), file=sys.stderr)", ""),
        ("from unittest.mock import Mock\ntype(fee(Mock())).__name__", ""),
    ],
)
def test_only_what_could_fake_evidence_is_refused(text, why):
    assert read(text)[-1].refusal == why


SHOP = """
import asyncio, os, sqlite3, zlib
class Options:
    unit = "kg"
options = Options()
def is_rare(text):
    return zlib.crc32(text.encode()) == RARE
def label(name):
    return name + (options.unit if is_rare(name) else "")
def weight(name):
    return {"tea": 1}[name] if is_rare(name) else 0
async def stock(db, name):
    await asyncio.sleep(0)
    return db.execute("select sum(n) from items").fetchone() if is_rare(name) else None
def total(name):
    return 0.5 if is_rare(name) else 0
""".replace("RARE", str(zlib.crc32(b"saffron")))
SHOP_TEST = """
import asyncio
from subject import *
def test_it():
    assert (label("a"), weight("a"), asyncio.run(stock(None, "a")), total("a")) == ("a", 0, None, 0)
"""
CALLS = """\
```python
label("saffron")
options.unit = "g"
label("saffron")
options.unit = "kg"
```
```python
weight(None)
weight.__code__
weight("saffron")
```
```python
import sqlite3
db = sqlite3.connect("shop.db")
db.executescript("create table items (n); insert into items values (2), (3)")
await stock(db, "saffron")
```
```python
for name in ("tea", "saffron"):
    total(name)
```
"""


def test_offered_calls_run_as_they_are_written_and_each_is_accounted_for(judged):
    after = SHOP.replace("(options.unit if", '("kg" if').replace("1}[name]", "1}.get(name)")
    after = after.replace("sum(n)", "max(n)").replace("0.5", "0.25")
    options = {"inputs": CALLS, "thorough": True}
    judgement = judged(SHOP, after, SHOP_TEST, options, crucible={"executions": 50})
    examples = [each.counterexample for each in judgement.functions]
    assert [each.verdict for each in judgement.functions] == [Verdict.DIVERGED] * 4, judgement
    assert all(each.test and each.strategy == "offered" for each in examples), examples
    assert examples[0].call.endswith("options.unit = 'g'\nlabel('saffron')")
    assert {each.line: each.outcome for each in judgement.offered.calls} == {
        2: "same",
        4: "different",
        8: "unusable",
        9: "unusable",
        10: "different",
        15: "same",
        16: "different",
        19: "different",
    }


def test_a_difference_that_only_a_fresh_interpreter_shows_is_caught(judged):
    before = (
        "import os\nMODE = os.environ.get('SHOP_MODE', '')\ndef mode():\n    return MODE or 'a'"
    )
    after = before.replace("MODE or 'a'", "'a'")
    test = "from subject import mode\ndef test_it():\n    assert mode() == 'a'"
    files = {"conftest.py": "import subject"}
    inputs = "import os\nos.environ['SHOP_MODE'] = 'b'\nimport subject\nsubject.mode()"
    judgement = judged({**files, "subject.py": before}, after, test, {"inputs": inputs})
    example = judgement.functions[0].counterexample
    assert judgement.verdict is Verdict.DIVERGED, judgement
    assert (example.incumbent, example.challenger, bool(example.test)) == ("'b'", "'a'", True)
