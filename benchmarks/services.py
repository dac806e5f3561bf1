"""The example service behind the real daemon, on loopback.

    python -m benchmarks.services switching | faults | kills | proxy

Rewrites are entered in the ledger as verified, so all that is measured is Handoff's own work.
"""

import argparse
import asyncio
import collections
import contextlib
import http.client
import json
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from handoff.history.assembly import stack
from handoff.moves.manual import undo
from handoff.moves.post_switch import finish_watch
from handoff.moves.promotion import promote
from handoff.releases import branch, live, slots
from handoff.service import daemon_client
from handoff.service.control import Control
from ouroboros.ledger.entries import Switched
from ouroboros.ledger.handoffs import Noted, Shadowed, Watched
from ouroboros.records.release import Move
from tests.conftest import Project
from tests.handoff.conftest import Desk
from tests.handoff.service.conftest import EXAMPLE, TOTAL, daemon, until

CLIENTS, RATE = 4, 100
RETURN = "    return {"


class Load(contextlib.AbstractContextManager):
    """Steady requests on lasting connections, with no retry. Every answer is checked."""

    def __init__(self, url, rate=RATE):
        self.good, self.failures, self._over = 0, [], threading.Event()
        self.slowest, self._pause = 0, CLIENTS / rate
        self._threads = [threading.Thread(target=self._ask, args=(url,)) for _ in range(CLIENTS)]
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_):
        self._over.set()
        for thread in self._threads:
            thread.join()

    def __str__(self):
        return f"{self.good + len(self.failures):,} requests, {len(self.failures)} failed"

    def _ask(self, url):
        line, due = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10), time.monotonic()
        while not self._over.wait(max(0, (due := due + self._pause) - time.monotonic())):
            items, began = self.good % 9 + 1, time.time()
            try:
                line.request("GET", f"/quote?items={items}")
                right = json.load(line.getresponse()).get("total") == items * 250 + 490
            except (OSError, ValueError, http.client.HTTPException):
                right = line.close()
            self.slowest = max(self.slowest, time.time() - began)
            if right:
                self.good += 1
            else:
                self.failures.append(time.time())


@contextlib.contextmanager
def rig(folder, requests=100, watch=60):
    project = Project(folder / "shop", Path(sys.executable))
    project.path.mkdir()
    project.git("init", "--quiet", "--initial-branch=main")
    project.commit({file.name: file.read_bytes() for file in EXAMPLE.glob("*.py")})
    (folder / "flags").mkdir()
    settings = f"""
        [service]
        start = ["python", "app.py", "{{port}}"]
        port = 0
        read = ["{folder}/flags"]
        shadow = {{requests = {requests}}}
        watch = {{seconds = {watch}}}
    """
    with daemon(project, settings) as service:
        yield Desk(project, "pricing.py", **tomllib.loads(settings)), service


def harmless(desk, number):
    return desk.verified(f"r{number}", RETURN, f"    _ = {number}\n{RETURN}")


def served(desk):
    return Control(desk.target.home).ask("status", 10)["commit"]


def switching(folder, rounds):
    with rig(folder, watch=1) as (desk, service), Load(service.url) as load:
        old = desk.live.release
        for number in range(rounds):
            new = desk.promote(harmless(desk, number))
            assert served(desk) == new.commit != old.commit
            assert finish_watch(desk.target, desk.live) is None
            undo(desk.project.path, desk.target.settings, desk.ledger, None)
            assert served(desk) == old.commit
    print("Switches:", desk.ledger.tally(Switched), "Notes:", desk.ledger.tally(Noted))
    print("Shadow:", desk.ledger.tally(Shadowed), "Watches:", desk.ledger.tally(Watched))
    print("Noise:", *desk.ledger.last(Shadowed).noise)
    print(f"{load}; the slowest took {load.slowest * 1000:.0f} ms")


def faults(folder, rounds):
    flag = folder / "flags/now"
    harms = {
        "errors": "raise KeyError",
        "errors in a fifth of requests": "1 // __import__('random').randrange(5)",
        "its process dies": "__import__('os')._exit(1)",
        "100 ms slower": "__import__('time').sleep(0.1)",
        "hangs": "__import__('time').sleep(8)",
    }
    with rig(folder) as (desk, service):
        old = desk.live.release
        with Load(service.url) as load:
            wrong = desk.verified("wrong", TOTAL, f"{TOTAL} + (items == 7)")
            assert promote(desk.target, desk.live, old, [wrong]) == old
        shadowed = desk.ledger.last(Shadowed)
        print(f"One field: {shadowed.verdict}, {shadowed.reason}. {load}")
        print("  noise:", *shadowed.noise)
        for name, harm in harms.items():
            times = []
            for number in range(rounds):
                code = f"    if __import__('os').path.exists('{flag}'):\n        {harm}\n{RETURN}"
                with Load(service.url) as load:
                    desk.promote(desk.verified(f"{name} {number}", RETURN, code))
                    time.sleep(1)
                    flag.touch()
                    began = time.time()
                    why = finish_watch(desk.target, desk.live)
                    assert why and served(desk) == old.commit
                    times.append(desk.ledger.last(Switched).at.timestamp() - began)
                flag.unlink()
            spread = ", ".join(f"{seconds:.2f}" for seconds in times)
            print(f"{name}: rolled back, on the record, after {spread} s. Last: {why}. {load}")


def killed_at(desk, old, new, step):
    """Promote in a child that is killed before the `step`th line of the switch's own code."""
    files, seen = {module.__file__ for module in (live, slots, branch, daemon_client)}, set()

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files:
            return None
        if event == "line" and (line := (frame.f_code, frame.f_lineno)) not in seen:
            seen.add(line)
            if len(seen) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        return trace

    if not (child := os.fork()):
        try:
            sys.settrace(trace)
            desk.live.switch(old, new, Move.PROMOTE)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL)
    return bool(status)


def kills(folder, _):
    found = collections.Counter()
    with rig(folder, watch=0) as (desk, service), Load(service.url, rate=20) as load:
        old, killed = desk.live.release, True
        while killed:
            step = found.total() + 1
            new = stack(desk.target.clone, desk.ledger, old, [harmless(desk, step)]).release
            killed = killed_at(desk, old, new, step)
            desk.live.reconcile()  # what the next start does first
            now = desk.live.release
            assert now in (old, new) and served(desk) == now.commit
            desk.assert_live(now)
            found["old" if now == old else "new"] += killed
            if now == new:
                until(lambda new=new: desk.ledger.last(Watched, subject=new.commit))
                undo(desk.project.path, desk.target.settings, desk.ledger, None)
    print(f"{found.total()} kills left live wholly {dict(found)}; {load}")


async def _drive(port, connections, seconds):
    """A client that costs little, so that it measures the server. Returns each latency."""
    request, times = b"GET /quote?items=3 HTTP/1.1\r\nHost: shop\r\n\r\n", []

    async def one():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (began := time.perf_counter()) < end:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
            times.append(time.perf_counter() - began)
        writer.close()

    end = time.perf_counter() + seconds
    await asyncio.gather(*(one() for _ in range(connections)))
    return times


def proxy(folder, rounds):
    with rig(folder) as (_, service):
        children = (proxying := psutil.Process(service.pid)).children(recursive=True)
        ports = {"direct": int(children[-1].cmdline()[-1]), "proxied": urlsplit(service.url).port}
        for connections in (1, 16):
            times, before = {name: [] for name in ports}, sum(proxying.cpu_times()[:2])
            for _ in range(rounds):  # in turns, so that both meet the same load
                for name, port in ports.items():
                    times[name] += asyncio.run(_drive(port, connections, 1))
            for name, each in times.items():
                marks = [mark * 1000 for mark in statistics.quantiles(each, n=100)]
                print(
                    f"{connections:2} connections, {name:7}: median {marks[49]:.2f} ms, "
                    f"99th percentile {marks[98]:.2f} ms, {len(each) / rounds:,.0f} a second"
                )
            spent = (sum(proxying.cpu_times()[:2]) - before) / len(times["proxied"])
            print(f"   the daemon's CPU time for each request: {spent * 1000:.2f} ms")


def main():
    parts = {switching: 20, faults: 3, kills: 1, proxy: 5}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[part.__name__ for part in parts])
    parser.add_argument("--rounds", type=int)
    given = parser.parse_args()
    part = next(part for part in parts if part.__name__ == given.part)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OUROBOROS_HOME"] = f"{folder}/home"
        part(Path(folder), given.rounds or parts[part])
    print(f"Load average {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
