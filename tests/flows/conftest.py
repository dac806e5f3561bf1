import json

import pytest

from cli.main import invoke
from flows.engine.server import server_for_cycle
from tests.flows.direct import without_prefect

LIB = """
def can_ship(weight, paid):
    if paid:
        if weight > 0:
            if weight <= 30:
                return True
    return False
"""
TESTS = """
from lib import can_ship

def test_can_ship():
    assert can_ship(5, True)
    assert not any([can_ship(5, False), can_ship(0, True), can_ship(31, True)])
"""


@pytest.fixture
def shop(make_project):
    def make(files=(), name="project"):
        return make_project({"lib.py": LIB, "test_lib.py": TESTS, **dict(files)}, name)

    return make


@pytest.fixture
def configure(tmp_path, python):
    def write(settings="", python=python):
        file = tmp_path / "ouroboros.toml"
        file.write_text(f"python = {json.dumps(str(python))}\n{settings}")
        return str(file)

    return write


@pytest.fixture
def ouroboros(server, configure, monkeypatch, capsys):
    """Runs a command in this process. Gives its JSON, with the exit status under `exit`."""
    monkeypatch.setenv("PREFECT_API_URL", server)

    def run(project, *arguments, settings="", text=False, **more):
        capsys.readouterr()
        whole = [*arguments, str(project.path), "--config", configure(settings, **more)]
        status = invoke(whole if text else [*whole, "--json"])
        output = capsys.readouterr().out
        return output if text else {**json.loads(output), "exit": status}

    return run


@pytest.fixture
def direct(ouroboros):
    """The same, with cycles that leave Prefect out. It is still imported as the others need it."""
    with server_for_cycle():
        import flows.cycle  # noqa: F401
    with without_prefect():
        yield ouroboros
