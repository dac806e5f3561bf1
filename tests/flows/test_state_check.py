import shutil
import socket
import threading

from flows import state_check
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import Switched
from ouroboros.records.release import Move, Release
from ouroboros.settings import Settings


def failing(project, **settings):
    ledger = open_ledger(project.path)
    checks = state_check.examine(project.path, Settings.model_validate(settings), ledger)
    return {check.name: check.detail for check in checks if not check.ok}


def test_the_checks_see_the_real_state_and_not_the_ledgers(shop, monkeypatch):
    project = shop()
    assert failing(project) == {}
    release = Release(base=project.git("rev-parse", "HEAD"))
    open_ledger(project.path).append(Switched(release=release, slot="blue", move=Move.ADVANCE))
    low = shutil.disk_usage(project.path)._replace(free=500_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: low)
    assert [*failing(project)] == ["git", "live", "disk"]


def test_agents_are_checked_without_a_request(shop):
    project = shop()
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        up, down = (f"http://127.0.0.1:{each.getsockname()[1]}/v1" for each in (server, deaf))
        models = [
            {"model": "up", "url": up},
            {"model": "down", "url": down},
            {"model": "keyless", "url": up, "key_variable": "NO_SUCH_KEY"},
        ]
        agents = [
            {"name": "m", "kind": "model", "models": models},
            {"name": "a", "kind": "command", "command": ["sh"]},
            {"name": "b", "kind": "command", "command": ["tools/gone"]},
        ]
        told = failing(project, agents=agents)["agents"]
        with server.accept()[0] as connection:
            assert connection.recv(1) == b""
    assert told.split("; ") == [
        "a: sh is there",
        "b: tools/gone is missing",
        "m: the server of up listens",
        "m: the server of down cannot be reached: Connection refused",
        "m: NO_SUCH_KEY is not set",
    ]


def test_a_check_that_hangs_or_breaks_has_failed(shop, monkeypatch):
    project, released = shop(), threading.Event()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: released.wait())
    found = failing(project, base="gone")
    released.set()
    assert "no answer" in found["disk"] and "not a commit" in found["git"]
