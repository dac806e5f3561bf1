"""The shipped recipe, on real nginx. Only its folder, ports and interpreter are replaced."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from handoff.moves.manual import undo
from handoff.moves.post_switch import finish_watch
from handoff.moves.promotion import promote
from handoff.moves.state import live_health
from handoff.releases.front import Unhealthy
from handoff.releases.slots import Slots
from ouroboros.errors import CannotRun
from ouroboros.ledger.handoffs import Shadowed
from tests.handoff.conftest import QuickDesk
from tests.handoff.service.conftest import EXAMPLE, ROOT, load, until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture
def nginx(python):
    if not NGINX or not shutil.which("curl"):
        pytest.skip("nginx and curl are needed")
    with contextlib.ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = {f"800{n}": str(each.getsockname()[1]) for n, each in enumerate(free)}
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        state.chmod(0o755)
        for file in (ROOT / "examples/nginx").iterdir():
            text = file.read_text().replace("python3", str(python))
            for old, new in ports.items():
                text = text.replace(f":{old}", f":{new}").replace(f"={old} ", f"={new} ")
            (state / file.name).write_text(text.replace("/srv/slots", name))
        paths = "".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)
        http = f"http {{ access_log off; {paths} include site.conf; }}"
        (state / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} {http}")
        with subprocess.Popen([NGINX, "-p", state, "-c", "nginx.conf", "-e", "stderr"]) as server:
            try:
                until((state / "pid").exists)
                yield state, f"http://127.0.0.1:{ports['8000']}"
            finally:
                server.terminate()
                for slot in ("blue", "green"):
                    with contextlib.suppress(OSError):
                        end(state, slot)


def end(state, slot):
    file = state / f"{slot}.pid"
    os.kill(int(file.read_text()), signal.SIGKILL)
    file.unlink()


def test_the_recipe_promotes_and_rolls_back_with_no_failed_request(example, nginx):
    state, url = nginx
    service = {
        "start": ["python", "app.py", "{port}"],
        "commands": {n: ["sh", f"{state}/slot", n] for n in ("deploy", "switch", "health")},
        "shadow": {"requests": 10, "traffic": str(EXAMPLE / "traffic.log")},
        "watch": {"seconds": 0.1},
    }
    desk = QuickDesk(example, "pricing.py", service=service)
    old = desk.live.release
    with load(url) as statuses:
        promote(desk.target, desk.live, old, [desk.verified("a", "items > 2", "2 < items")])
        assert finish_watch(desk.target, desk.live) is None
        assert desk.ledger.last(Shadowed).agreed == 12
        warm = (state / "blue.pid").read_text()
        undo(example.path, desk.target.settings, desk.ledger, None)
        assert (state / "blue.pid").read_text() == warm
    assert {*statuses} == {(200, 2240)}

    desk.promote(desk.verified("b", "PRICE = 250", "PRICE = 251"))
    with load(url) as statuses:
        until(lambda: statuses)
    assert {*statuses} == {(200, 2247)}
    end(state, "green")
    assert not live_health(example.path, desk.target.settings, desk.ledger).ok
    assert "`health` exited with 7" in finish_watch(desk.target, desk.live)
    desk.assert_live(old)
    with load(url) as statuses:
        until(lambda: statuses)
    assert {*statuses} == {(200, 2240)}


@pytest.fixture
def platform(example, tmp_path):
    """Commands that write down their calls, and fail for the slot that a file is named after."""
    script = f'echo $0 $1 >>{tmp_path}/calls; ! test -e "{tmp_path}/$0-$1-fails"'
    commands = {n: ["sh", "-c", script, n, "{slot}"] for n in ("deploy", "switch", "health")}
    service = {"commands": commands, "shadow": {"requests": 0}, "start_timeout": 0.01}
    return QuickDesk(example, "pricing.py", service=service)


@pytest.mark.parametrize(
    ("command", "error"), [("deploy", Unhealthy), ("health", Unhealthy), ("switch", CannotRun)]
)
def test_a_failing_command_leaves_live_where_it_was(platform, tmp_path, command, error):
    old = platform.live.release
    (tmp_path / f"{command}-green-fails").touch()
    with pytest.raises(error, match=f"`{command}` exited with 1"):
        platform.promote(platform.verified("a", "items > 2", "2 < items"))
    platform.live.reconcile()
    platform.assert_live(old)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [call for call in calls if call.startswith("switch")][-1] == "switch blue"


def test_traffic_follows_the_link_after_a_crash(platform, tmp_path, monkeypatch):
    point_at = Slots.point_at
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(Slots, "point_at", lambda *args: point_at(*args) or exit())
        platform.promote(platform.verified("a", "items > 2", "2 < items"))
    for _ in range(2):
        platform.live.reconcile()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls[3:] == ["deploy green", "health green", "switch green"]
