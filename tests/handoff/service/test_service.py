"""The example service, behind the real daemon."""

import os
import signal
import tomllib
from dataclasses import replace

import psutil
import pytest

from cli.main import invoke
from handoff.moves.drill import drill
from handoff.moves.manual import undo
from handoff.moves.post_switch import finish_watch
from handoff.moves.promotion import Unproven, promote
from handoff.moves.state import live_health
from handoff.releases.front import Unhealthy
from handoff.releases.sleep import carry_on
from handoff.releases.slots import Slots
from handoff.service.process import running
from handoff.service.trial import ServiceTrial
from ouroboros.campaign import control
from ouroboros.errors import CannotRun
from ouroboros.ledger import queries
from ouroboros.ledger.entries import Judged, Switched
from ouroboros.ledger.handoffs import Noted, Shadowed
from ouroboros.records.release import Move, Release
from tests.handoff.conftest import QuickDesk
from tests.handoff.service.conftest import TOTAL, daemon, load, until
from tests.processes import alive, picked

SETTINGS = """
[service]
start = ["python", "app.py", "{port}"]
port = 0
shadow = {requests = 5}
"""
LONG_WATCH = f"{SETTINGS}watch = {{seconds = 600}}"
RIGHT = (200, 2240)


def desk_of(project, settings=SETTINGS, **changes):
    service = tomllib.loads(settings)["service"] | changes
    return Served(project, "pricing.py", service=service)


class Served(QuickDesk):
    def begin(self, base):
        replace(self.live, front=None).switch(None, Release(base=base), Move.ADVANCE)

    def health(self):
        return live_health(self.project.path, self.target.settings, self.ledger)


def process_of(service):
    """The newest that serves."""
    children = psutil.Process(service.pid).children(recursive=True)
    found = picked(children, lambda each: each.name().startswith("python"))
    return max(found, key=psutil.Process.create_time)


def test_a_differing_field_is_stopped_in_shadow_and_the_rest_goes_live_under_load(example):
    settings = f"{SETTINGS}watch = {{seconds = 0.5}}"
    desk = desk_of(example, settings)
    old = desk.live.release
    ids = [
        desk.verified("sound", "if items > 2:", "if 2 < items:"),
        desk.verified("wrong", TOTAL, f"{TOTAL} + (items == 7)"),
    ]
    with pytest.raises(Unproven, match="not running"):
        promote(desk.target, desk.live, old, ids)
    with daemon(example, settings) as service, load(service.url) as statuses:
        new = promote(desk.target, desk.live, old, ids)
        assert (new.ids, finish_watch(desk.target, desk.live)) == (("sound",), None)
        assert desk.health().detail.startswith(f"{new.commit[:10]} is served at {service.url}")
        assert drill(desk.target, desk.live, new).passed
        undo(example.path, desk.target.settings, desk.ledger, None)
        assert desk.health().detail.startswith(f"{old.commit[:10]} is served")
    assert ({*statuses}, service.returncode) == ({RIGHT}, 0)
    stopped, passed = desk.ledger.all(Shadowed)
    assert stopped.reason == "GET /quote?items=7: body.total was 2240, and is 2241"
    assert "my-secret-cookie" not in stopped.model_dump_json()
    assert {*passed.noise} == {"body.at", "body.id", "header.x-request-id"}
    assert desk.ledger.last(Judged, subject="wrong").judgement.verdict == "diverged"
    assert [note.move for note in desk.ledger.all(Noted)] == ["promote", "rollback"]


def test_the_daemon_rolls_back_by_itself_while_the_pipeline_is_stopped(example):
    desk = desk_of(example, LONG_WATCH)
    old = desk.live.release
    with daemon(example, LONG_WATCH) as service:
        desk.promote(desk.verified("fails", TOTAL, f"{TOTAL} + 0 // (items - 7)"))
        control.stop(example.path, desk.ledger)
        with load(service.url) as statuses:
            until(lambda: desk.ledger.last(Noted, outcome="rollback") and statuses[RIGHT])
        assert "answers 500, and works on the old slot" in desk.ledger.last(Switched).reason
        desk.assert_live(old)

        with load(service.url) as statuses:
            desk.promote(desk.verified("dies", "items > 2", "2 < items"))
            until(lambda: "being watched" in desk.health().detail)
            process_of(service).kill()
            assert "its process ended" in finish_watch(desk.target, desk.live)
            before = statuses[RIGHT]
            until(lambda: statuses[RIGHT] > before)
        assert {*statuses} == {RIGHT}
        assert queries.taken_back(desk.ledger) == {"fails", "dies"}


def test_the_daemon_finishes_a_killed_switch_and_a_killed_watch_is_taken_up_again(example):
    desk = desk_of(example, LONG_WATCH)
    old, new = desk.live.release, desk.stacked(desk.verified("a", "items > 2", "2 < items"))
    point_at = Slots.point_at
    with daemon(example, LONG_WATCH) as service:
        if not (child := os.fork()):
            try:
                Slots.point_at = lambda *a: (point_at(*a), os.kill(os.getpid(), signal.SIGKILL))
                desk.live.switch(old, new, Move.PROMOTE)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        until(lambda: "being watched" in desk.health().detail)
        desk.assert_live(new)
        processes = psutil.Process(service.pid).children(recursive=True)
        service.kill()
    until(lambda: not alive(processes))
    assert not desk.health().ok
    with daemon(example, SETTINGS + "watch = {seconds = 0}") as service:
        assert finish_watch(desk.target, desk.live) is None
        until(lambda: desk.health().detail.endswith(service.url))
        until(lambda: len(psutil.Process(service.pid).children()) == 1)
        process_of(service).kill()  # outside a watch, it is only started again
        with load(service.url) as statuses:
            until(lambda: statuses[RIGHT])
        desk.assert_live(new)


def test_a_trial_needs_traffic_and_a_challenger_that_starts(example):
    desk = desk_of(example, shadow={"requests": 3, "traffic": "../traffic"})
    trial = ServiceTrial(desk.target, desk.target.settings.service, desk.live.release, carry_on)
    example.path.with_name("traffic").write_text("GET /quote\nGET /health\nPOST /quote\n")
    result = trial.of(desk.stacked(desk.verified("a", "items > 2", "2 < items")))
    assert (result.verdict, result.reason) == ("unproven", "only 1 request agreed, and 3 must")
    assert result.left_out == {"health checks": 1, "may write": 1}
    result = trial.of(desk.stacked(desk.verified("b", "PRICE = 250", "PRICE = int('x')")))
    assert (result.verdict, "ValueError" in result.reason) == ("broken", True)


def test_peoples_commit_that_does_not_start_leaves_live_alone(example):
    desk = desk_of(example)
    old = desk.live.release
    base = desk.target.clone.fetch(example.commit({"app.py": "raise SystemExit('no key')"}))
    with pytest.raises(Unhealthy, match="ended with status 1, after `no key`"):
        desk.live.switch(old, Release(base=base), Move.ADVANCE)
    desk.assert_live(old)


def test_only_a_real_process_may_write_and_it_is_ended_gently(example, tmp_path):
    (data := tmp_path / "data").mkdir()
    farewell = f"lambda *_: (open('{data}/ended', 'w'), os._exit(0))"
    example.commit({"pricing.py": f"import os, signal; signal.signal(signal.SIGTERM, {farewell})"})
    desk = desk_of(example, write=[str(data)])
    service, release = desk.target.settings.service, desk.live.release
    for log in (None, tmp_path / "log")[not desk.target.confined :]:
        with running(desk.target, service, release, carry_on, log=log) as process:
            process.end_gently()
        assert (data / "ended").exists() == bool(log)


def test_a_start_command_that_runs_the_checkout_is_refused(example):
    desk = desk_of(example, start=["python", f"{example.path}/app.py", "{port}"], read=["."])
    process = running(desk.target, desk.target.settings.service, desk.live.release, carry_on)
    with pytest.raises(CannotRun, match="not the release's copy"), process:
        pass


@pytest.mark.parametrize(
    ("command", "message"),
    [("service", "name no service"), ("drill", "Nothing is live"), ("deliver", "Nothing is live")],
)
def test_commands_say_what_is_missing(example, capsys, command, message):
    assert invoke([command, str(example.path)]) == 2
    assert message in capsys.readouterr().err
