"""A team's own proxy or platform, driven by its `deploy`, `switch` and `health` commands."""

import contextlib
import logging
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from handoff.releases.front import Front, Unhealthy
from handoff.releases.sleep import Check, carry_on, pause
from handoff.releases.slots import Slots
from ouroboros.errors import CannotRun
from ouroboros.records.release import Move, Release
from ouroboros.redact import redact
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.target import sandbox

log = logging.getLogger(__name__)

POLL_S = 0.02
HEALTH_EVERY_S = 0.5
HEALTH_TIMEOUT_S = 10
HEALTH_FAILURES = 3
FIX = "Run that command by hand, and correct it or [service.commands]."


@dataclass(frozen=True)
class Commands(Front):
    repo: Path
    service: ServiceSettings
    slots: Slots

    def prepare(self, slot: str, release: Release, move: Move, check: Check) -> None:
        # The folder's identity too: a slot that was filled again has pulled the old one away.
        deployed = f"{release.commit} {self.slots.stamp(slot)}"
        if self._recall(slot) == deployed and not self.trouble(slot, release, check=check):
            return  # still warm
        self._remember(slot, "")
        log.info("Deploying %s to %s", release.commit[:10], slot)
        trouble = self._run("deploy", slot, release, check)
        deadline = time.monotonic() + self.service.start_timeout
        while not trouble and (sick := self.trouble(slot, release, check=check)):
            trouble = sick if time.monotonic() > deadline else None
            pause(HEALTH_EVERY_S / 2, check)
        if trouble:
            raise Unhealthy(f"{release.commit[:10]} does not start in {slot}: {trouble}.", FIX)
        self._remember(slot, deployed)

    def follow(self, slot: str, release: Release) -> None:
        if self._recall("switched") == (wanted := f"{slot} {release.commit}"):
            return
        if not self._recall(slot).startswith(release.commit):  # it went live without commands
            self.prepare(slot, release, Move.ADVANCE, carry_on)
        self._remember("switched", "")
        if trouble := self._run("switch", slot, release, carry_on):
            raise CannotRun(f"Traffic did not move to {slot}: {trouble}.", FIX)
        self._remember("switched", wanted)

    def trouble(
        self,
        slot: str,
        release: Release,
        timeout: float = HEALTH_TIMEOUT_S,
        check: Check = carry_on,
    ) -> str | None:
        return self._run("health", slot, release, check, timeout)

    def watch(self, slot: str, release: Release, check: Check) -> str | None:
        """Run the health command through the watch period. Returns the trouble, if any."""
        deadline, failures = time.monotonic() + self.service.watch.seconds, 0
        while (trouble := self.trouble(slot, release, check=check)) or time.monotonic() < deadline:
            failures = failures + 1 if trouble else 0
            if failures == HEALTH_FAILURES:
                return trouble
            pause(HEALTH_EVERY_S, check)
        return None

    def _run(
        self, name: str, slot: str, release: Release, check: Check, timeout: float | None = None
    ) -> str | None:
        """Unconfined, with our whole environment: it is the user's, and needs their credentials."""
        assert self.service.commands is not None
        values = {"slot": slot, "folder": str(self.slots.folder / slot), "commit": release.commit}
        command = list(getattr(self.service.commands, name))
        for key, value in values.items():
            command = [part.replace(f"{{{key}}}", value) for part in command]
        env = os.environ | {f"OUROBOROS_{key.upper()}": value for key, value in values.items()}
        limit = timeout or self.service.commands.timeout
        check()
        with tempfile.TemporaryFile() as output:  # not a pipe, which what it starts would hold open
            try:
                process = subprocess.Popen(
                    command,
                    cwd=self.repo,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                return f"`{name}` cannot run {command[0]}: {error.strerror}"
            status = _wait(process, limit, check)
            said = "".join(f": {line}" for line in sandbox.tail(output).strip().splitlines()[-1:])
        if status is None:
            return f"`{name}` took over {limit:g} s"
        return redact(f"`{name}` exited with {status}{said}", 300) if status else None

    def _recall(self, name: str) -> str:
        file = self._file(name)
        return file.read_text() if file.exists() else ""

    def _remember(self, name: str, text: str) -> None:
        self._file(name).parent.mkdir(parents=True, exist_ok=True)
        self._file(name).write_text(text)

    def _file(self, name: str) -> Path:
        return self.slots.folder.with_name("service") / f"{name}.txt"


def _wait(process: "subprocess.Popen[bytes]", seconds: float, check: Check) -> int | None:
    """What a command leaves running is meant to run, unless the command is cut short."""
    deadline = time.monotonic() + seconds
    try:
        while process.poll() is None and time.monotonic() < deadline:
            pause(POLL_S, check)
        return process.poll()
    finally:
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
