import os
import subprocess
import threading

import psutil
import pytest

from ouroboros.campaign import control, stop
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.target import sandbox
from tests.processes import alive


@pytest.mark.parametrize("bubblewrap", [True, False])
def test_an_order_ends_confined_processes_and_tools_that_ignore_it(ledger, tmp_path, bubblewrap):
    profile = sandbox.Profile(write=(tmp_path,), env={"PATH": os.defpath}, confined=bubblewrap)
    stubborn, children = ["sh", "-c", "trap '' TERM; echo; exec sleep 600"], []

    def work():
        with (
            sandbox.started(stubborn, tmp_path, profile, stdout=subprocess.PIPE) as confined,
            subprocess.Popen(stubborn, stdout=subprocess.PIPE) as tool,
        ):
            for process in (confined, tool):
                process.stdout.readline()
                parent = psutil.Process(process.pid)
                children.extend([parent, *parent.children(recursive=True)])
            control.stop(tmp_path, ledger)
            control.resume(tmp_path, ledger)  # too late to take the order back
            confined.wait()
        sandbox.run(["touch", "effect"], tmp_path, profile, 60)

    heard = Stop(ledger)
    with pytest.raises(Stopped):
        heard.supervise(work)
    assert not heard.left_behind and not (tmp_path / "effect").exists()
    psutil.wait_procs(children, timeout=0.1)
    assert not alive(children)
    Stop(ledger).check()


def test_work_that_will_not_return_is_left_behind_and_can_start_nothing(monkeypatch):
    monkeypatch.setattr(stop, "GRACE_S", 0.1)
    heard, answer, refused = Stop(), threading.Event(), []

    def work():
        heard.ask()
        answer.wait()
        with pytest.raises(sandbox.SandboxClosed):
            sandbox.require_open()
        refused.append(True)

    with pytest.raises(Stopped):
        heard.supervise(work)
    sandbox.require_open()  # the supervisor has live to put in order
    answer.set()
    for thread in threading.enumerate():
        if thread.name == "cycle":
            thread.join()
    assert heard.left_behind and refused
