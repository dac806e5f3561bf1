"""`ouroboros agents bench`, with models on loopback."""

import json
import subprocess
import sys

import pytest

from cli.main import invoke
from forge.models.meter import Meter
from ouroboros.campaign import control
from ouroboros.learning.comparison import spent_today
from ouroboros.ledger import open_ledger
from tests.flows.conftest import LIB, TESTS
from tests.forge.test_models import fenced, said, serve  # noqa: F401

HEAD = "def can_ship(weight, paid):\n"
SOUND = f"{HEAD}    if paid and 0 < weight <= 30:\n        return True\n    return False\n"
SLIPPED = f"{HEAD}    return bool(paid) and 0 < weight < 30\n"


@pytest.fixture
def project(make_project):
    return make_project({"lib.py": LIB, "test_lib.py": TESTS})


@pytest.fixture
def bench(project, tmp_path, capsys):
    def run(*arguments, **servers):
        tables = (
            f'[[agents]]\nname = "{name}"\nkind = "model"\n[[agents.models]]\ninput_price = 10\n'
            f'model = "m"\nurl = "{server.model["url"]}"\n'
            for name, server in servers.items()
        )
        config = tmp_path / "bench.toml"
        config.write_text(f'python = "{project.python}"\n{"".join(tables)}')
        words = ["agents", "bench", str(project.path), "--config", str(config), "--json"]
        return invoke([*words, *arguments]), json.loads(capsys.readouterr().out)

    return run


def test_agents_are_compared_on_the_same_units(project, bench, serve):  # noqa: F811
    call = {"function": {"name": "propose_rewrite", "arguments": json.dumps({"code": SOUND})}}
    status, result = bench(
        good=serve(said(None, tool_calls=[call])),
        slips=serve(fenced(SLIPPED.replace("30", "3")), fenced(SLIPPED)),
        babbles=serve(said("I cannot help with that.")),
    )
    assert (status, result["units"]) == (0, ["lib.py::can_ship"])
    rates = ("usable", "tool_calls", "test_gate", "crucible")
    assert {
        each["agent"]: [f"{each[rate]['yes']}/{each[rate]['of']}" for rate in rates]
        for each in result["agents"]
    } == {
        "good": ["1/1", "1/1", "1/1", "1/1"],
        "slips": ["2/2", "0/2", "1/2", "0/1"],
        "babbles": ["0/1", "0/1", "0/0", "0/0"],
    }
    assert [each["gain"] > 0 for each in result["agents"]] == [True, False, False]
    assert (result["agents"][0]["input_tokens"], result["agents"][0]["cost"]) == (100, 0.001)
    assert spent_today(open_ledger(project.path)).tokens == 4 * 120
    assert project.git("branch", "--list") == "* main"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--agent", "rule"], "No agent on the bench is called `rule`"),
        (["--process", "llama-server"], "does not say whose server"),
        (["--process", "rules=no-such-process"], "No process is called"),
        (["--only", "lib.py::can_skip"], "has no function"),
    ],
)
def test_bad_input(bench, arguments, cause):
    status, result = bench(*arguments)
    assert status == 2 and cause in result["error"]


def test_no_agent_is_asked_on_a_stopped_target(project, bench, serve):  # noqa: F811
    control.stop(project.path, open_ledger(project.path))
    server = serve(fenced(SOUND))
    assert "is stopped" in bench(model=server)[1]["error"] and not server.requests


def test_a_server_is_measured_with_its_children_and_only_during_a_turn():
    worker = (
        "import sys, time\nheld = b'x' * 60_000_000\n"
        "for line in sys.stdin:\n    until = time.process_time() + 0.3\n"
        "    while time.process_time() < until: pass\n    print(flush=True)"
    )
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", parent, worker], **pipes) as server:

        def ask():
            server.stdin.write(b"\n")
            server.stdout.readline()

        meter = Meter(str(server.pid))
        ask()
        with meter.running():
            ask()
    assert meter.load.cpu_seconds == pytest.approx(0.3, abs=0.1)
    assert meter.load.peak_megabytes > 60
