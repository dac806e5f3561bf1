"""Cycles on a real Dask scheduler, with workers that have homes of their own."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from tests.flows.conftest import LIB, TESTS
from tests.processes import alive

pytestmark = [
    pytest.mark.xdist_group("prefect"),
    # Not imported here, as Prefect reads its settings when it is.
    pytest.mark.skipif(not find_spec("prefect_dask"), reason="the extra `dask` is not installed"),
]

MORE = """
from _version import LEAST

def billed(weight, least=LEAST):
    if weight < least:
        weight = least
    if weight >= 100:
        return 100
    else:
        return weight
"""
FILES = {
    ".gitignore": "_version.py\n__pycache__/\n",
    "lib.py": LIB + MORE,
    "test_lib.py": TESTS
    + "\ndef test_billed():\n    import lib\n    assert lib.billed(0.5) == 1\n",
}


@contextmanager
def dask(*arguments, cwd, **variables):
    command = [Path(sys.executable).with_name("dask"), *arguments, "--no-dashboard"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("OUROBOROS")}
    with subprocess.Popen(command, cwd=cwd, env=env | variables) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    file, local = tmp_path / "scheduler.json", ("--host", "127.0.0.1")
    local += ("--scheduler-file", file, "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(dask("scheduler", "--port", "0", *local, cwd=tmp_path))
        worker = ("worker", "--nthreads", "1", "--no-nanny", *local)
        homes = [str(tmp_path / f"worker-{number}") for number in (1, 2)]
        workers = [
            stack.enter_context(dask(*worker, cwd=tmp_path, OUROBOROS_HOME=h)) for h in homes
        ]
        while not (file.exists() and file.read_text().endswith("}")):
            assert workers[0].poll() is None
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], workers


def fates(report):
    candidates = (*report["rewrites"], *report["rejected"])
    # One machine judges its proved rewrites together, and so counts other calls.
    return sorted((each["id"], each["fate"], each["reason"].split(";")[0]) for each in candidates)


def kill_one_at_work(workers, over, orphans):
    while not over.wait(0.05):
        for worker in workers:
            if len(children := psutil.Process(worker.pid).children(recursive=True)) > 2:
                orphans += children
                return worker.kill()
    return None


def test_verdicts_are_those_of_a_local_run_though_a_worker_is_killed(
    shop, ouroboros, cluster, postgres, monkeypatch, tmp_path, home
):
    address, workers = cluster
    near, far = shop(FILES, "near"), shop(FILES, "far")
    for project in (near, far):
        project.write({"_version.py": "LEAST = 1\n"})
    quick = "[crucible]\nexecutions = 400\n"
    local = ouroboros(near, "run", settings=quick)

    # The two have the same commits, so in one home they would be one campaign.
    (tmp_path / "other").mkdir()
    (tmp_path / "other/cache").symlink_to(home / "cache")
    monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("OUROBOROS_LEDGER", postgres)
    over, orphans = threading.Event(), []
    killer = threading.Thread(target=kill_one_at_work, args=(workers, over, orphans))
    killer.start()
    try:
        remote = ouroboros(far, "run", settings=f"{quick}[dask]\naddress = '{address}'\n")
    finally:
        over.set()
        killer.join()

    assert local["status"] == remote.get("status") == "promoted", remote
    assert fates(remote) == fates(local)
    assert far.git("show", "ouroboros/live:lib.py") == near.git("show", "ouroboros/live:lib.py")
    assert orphans
    psutil.wait_procs(orphans, 5)
    assert not alive(orphans)
    assert list(tmp_path.glob("worker-*/parcels/far-*/generated/_version.py"))
    assert not list(tmp_path.glob("worker-*/ledger*"))


def test_a_scheduler_that_does_not_answer_is_explained(shop, ouroboros):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        report = ouroboros(shop(), "run", settings=f"[dask]\naddress = '{address}'\npatience = 1\n")
    assert report["exit"] == 2
    assert report["error"] == f"The Dask scheduler at {address} does not answer."
