"""One confined process of the service, on a copy of a release and a port of its own."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from handoff.history.commits import version_of
from handoff.releases.front import Unhealthy
from handoff.releases.sleep import Check, pause
from handoff.service.http_client import health_trouble
from ouroboros.errors import CannotRun
from ouroboros.records import Version
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.supervisor.orders import PROCESS_NAME
from ouroboros.target import Copy, Target, sandbox

# Below the ports that the kernel gives to outgoing connections, which would race for them.
PORTS = range(20_000, 32_000)
GRACE_S = 5
START_POLL_S = 0.03


@dataclass(frozen=True)
class Process:
    popen: "subprocess.Popen[bytes]"
    port: int
    copy: Copy
    version: Version

    @property
    def death(self) -> str | None:
        status = self.popen.poll()
        return None if status is None else f"its process ended with status {status}"

    def loaded(self) -> list[tuple[str, Path]]:
        """Each module that it has loaded, and from which file."""
        with contextlib.suppress(OSError), (self.copy.scratch / "witness/loaded").open("rb") as f:
            lines = os.fsdecode(f.read(10_000_000)).splitlines()
            return [(name, Path(path)) for name, _, path in (x.partition("\t") for x in lines)]
        return []

    @property
    def runs_its_copy(self) -> bool:
        return any(path.is_relative_to(self.copy.tree) for _, path in self.loaded())

    @property
    def stray(self) -> Path | None:
        """A source file that it took from somewhere else."""
        target = self.copy.target
        sources = target.sources(self.version)
        names = {*map(target.layout.module_name, sources)} - {"__main__"}
        in_checkout = {target.repo / source for source in sources}
        ours = (path for name, path in self.loaded() if name in names or path in in_checkout)
        return next((path for path in ours if not path.is_relative_to(self.copy.tree)), None)

    def end_gently(self) -> None:
        """Signal the service itself: its sandbox would take a signal as an order to kill it."""
        with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
            top = psutil.Process(self.popen.pid)
            while top.name() in ("bwrap", PROCESS_NAME) and (inside := top.children()):
                top = min(inside, key=psutil.Process.create_time)
            top.terminate()
            self.popen.wait(GRACE_S)


@contextlib.contextmanager
def running(
    target: Target,
    service: ServiceSettings,
    release: Release,
    check: Check,
    *,
    log: Path | None = None,
    trusted: bool = False,
) -> Iterator[Process]:
    """A process that has passed its health check. Raises Unhealthy.

    One with a `log` is meant for real traffic. Any other cannot write to the service's folders.
    """
    version = version_of(target.clone, release)
    with target.copy(version) as copy, (log or copy.scratch / "log").open("ab+") as output:
        port, earlier = _free_port(), output.tell()
        command = [part.replace("{port}", str(port)) for part in service.start]
        profile = _profile(copy, service, port, real=log is not None, trusted=trusted)
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        with sandbox.started(command, copy.tree, profile, **streams) as popen:
            process = Process(popen, port, copy, version)
            if trouble := _wait_for_health(process, service, check):
                written = output.seek(0, os.SEEK_END) - earlier
                lines = sandbox.tail(output)[-written:].strip().splitlines() if written else []
                said = f", after `{redact(lines[-1], 200)}`" if lines else ""
                fix = "Check `start` and `health` under [service], and that the release can run."
                if service.write and log is None:
                    fix += " It was tried with `write` read-only: see `shadow.variables`."
                raise Unhealthy(f"{release.commit[:10]} does not start: {trouble}{said}.", fix)
            if stray := process.stray:
                fix = "In `service.start`, give paths from the repository's root."
                raise CannotRun(f"The service runs {stray}, and not the release's copy.", fix)
            yield process


def _wait_for_health(process: Process, service: ServiceSettings, check: Check) -> str | None:
    deadline = time.monotonic() + service.start_timeout
    while trouble := health_trouble(process.port, service.health, min(service.start_timeout, 5)):
        death = process.death
        pause(START_POLL_S, check)  # also before we believe a death: a stop kills processes
        if death:
            return death
        if time.monotonic() > deadline:
            return f"{trouble} after {service.start_timeout:g} s"
    return None


def _profile(
    copy: Copy, service: ServiceSettings, port: int, *, real: bool, trusted: bool
) -> sandbox.Profile:
    witness = copy.scratch / "witness"
    witness.mkdir()
    shutil.copy(Path(__file__).with_name("witness.py"), witness / "sitecustomize.py")
    written = tuple(copy.target.repo / os.path.expanduser(folder) for folder in service.write)
    for folder in written:
        if not folder.exists():
            raise CannotRun(f"{folder} does not exist.", "Make it, or correct `service.write`.")
    read = service.read if real else (*service.read, *service.write)
    profile = copy.profile(network=True, variables=service.env, read=read, trusted=trusted)
    env = {**profile.env, "PORT": str(port), "PYTHONUNBUFFERED": "1"}
    env["PYTHONPATH"] = os.pathsep.join((str(witness), env["PYTHONPATH"]))
    if real:
        return replace(profile, env=env, write=(*profile.write, *written))
    for name, value in service.shadow.variables.items():
        env[name] = value.replace("{scratch}", env["TMPDIR"])
    return replace(profile, env=env)


def _free_port() -> int:
    for port in random.SystemRandom().sample(PORTS, 100):
        with contextlib.suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port))
            return port
    raise CannotRun("No port is free on loopback.", f"Free some from {PORTS.start} up.")
