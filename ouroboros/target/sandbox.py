"""Confining what we run: with bubblewrap where it works, and else with Landlock.

bubblewrap gives a command its own view of the files, the processes and the network. Landlock hides
nothing, and refuses what is not granted, with `ouroboros.supervisor` judging the calls that it
cannot. The supervisor also keeps a command under either to the services that its profile lists.
"""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import IO, Any

from ouroboros.errors import CannotRun
from ouroboros.supervisor.orders import SUPERVISED, Orders

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Not all of /etc, which holds credentials.
SYSTEM_SETTINGS = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "timezone"),
    *("passwd", "group", "nsswitch.conf", "hosts", "resolv.conf", "services", "protocols"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates"),
    *("mime.types", "httpd/conf/mime.types", "fonts", "os-release", "gai.conf", "host.conf"),
    *(f"python3.{minor}" for minor in range(9, 20)),  # Debian's `sitecustomize`
)
ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
DEVICES = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
OUTPUT_TAIL_BYTES = 20_000
# The watcher ends the group when Ouroboros dies, as bubblewrap's --die-with-parent does.
WATCHED = '(while kill -0 "$PPID" 2>/dev/null; do sleep 1; done; kill -9 0) <&- >&- 2>&- &'
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_SYMPTOMS = ("RTM_NEWADDR", "setting up uid map")
APPARMOR_FIX = (
    "Load an AppArmor profile for bwrap (see docs/sandbox.md), or lift the restriction for all "
    "programs: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
)

SUPERVISOR = (
    *(sys.executable, "-I", "-S", "-Wignore", "-c"),
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
    "from ouroboros.supervisor.main import main; main()",
)
UNCONFINED_FIX = "To run the project's code unconfined, set `bubblewrap = false` under [sandbox]."

_running: dict[int, signal.Signals] = {}
"""The signal that ends each process group."""
_shut_by: set[int] = set()


class Confinement(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "Landlock"
    NONE = "none"


class SandboxClosed(Exception):
    """Nothing may start, as the work is being stopped."""


@dataclass(frozen=True)
class Profile:
    """All that a process gets beyond the system's programs and libraries."""

    write: tuple[Path, ...] = ()
    read: tuple[Path, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    memory_mb: int = 8192
    confined: bool = True
    services: frozenset[str] | None = None
    """The only services that it may reach. None for all that `network` and `read` lead to."""
    record: Path | None = None
    """A file in which to list the services that it reaches."""
    refusals: Path | None = None
    """A file in which to list those that a mutant or a varied call is refused."""

    @property
    def readable(self) -> list[str]:
        return [*SYSTEM, *(f"/etc/{name}" for name in SYSTEM_SETTINGS), *map(str, self.read)]


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if it ran out of time."""
    output: str
    """The end of what it printed."""


def confinement(wanted: bool = True) -> Confinement:
    """How commands are confined here. Raises `CannotRun` if they are to be, and cannot be."""
    if not wanted:
        return Confinement.NONE
    if bubblewrap_works():
        return Confinement.BUBBLEWRAP
    if trouble := supervisor_trouble(landlock=True):
        raise CannotRun(
            "The project's code cannot be confined here. Neither bubblewrap nor Landlock works: "
            f"Landlock needs Linux 5.13 or later with it enabled ({trouble}).",
            f"Make bubblewrap work. {bubblewrap_trouble()}\n{UNCONFINED_FIX}",
        )
    return Confinement.LANDLOCK


@functools.cache
def supervisor_trouble(landlock: bool) -> str | None:
    """What the supervisor says, if it cannot start a command here."""
    trial = [*_supervisor(Profile(), landlock), "/bin/sh", "-c", "true"]
    done = subprocess.run(trial, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == 0:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"


def bubblewrap_works() -> bool:
    return bubblewrap_trouble() is None


@functools.cache
def bubblewrap_trouble() -> str | None:
    """Why bubblewrap cannot be used here, with the fix."""
    if not shutil.which("bwrap"):
        return "It is not installed: install your distribution's `bubblewrap`."
    trial = ["bwrap", *ISOLATION, "--ro-bind", "/", "/", *DEVICES, "true"]
    done = subprocess.run(trial, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == 0:
        return None
    said = f"It does not start ({' '.join(done.stderr.split())})."
    if APPARMOR_SWITCH.is_file() and APPARMOR_SWITCH.read_text().strip() == "1":
        return f"{said} AppArmor refuses it, as on Ubuntu 24.04. {APPARMOR_FIX}"
    if any(symptom in done.stderr for symptom in APPARMOR_SYMPTOMS):
        return f"{said} On Ubuntu 24.04 and later that is AppArmor's doing. {APPARMOR_FIX}"
    return f"{said} It needs user namespaces, which a container often withholds."


def run(
    command: Sequence[str], cwd: Path, profile: Profile, timeout: float, stdin: bytes = b""
) -> Finished:
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(stdin)
        given.seek(0)
        with started(command, cwd, profile, stdin=given, stdout=output, stderr=output) as process:
            try:
                status = process.wait(timeout)
            except subprocess.TimeoutExpired:
                status = None
        return Finished(status, tail(output))


@contextlib.contextmanager
def started(
    command: Sequence[str], cwd: Path, profile: Profile, **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a process, and end its whole tree on the way out.

    Enter and leave in one thread: bubblewrap dies with the thread that started it.
    """
    require_open()
    prefix = _confining(profile, cwd)
    # A supervisor has its own tree to end first.
    ending = signal.SIGTERM if prefix[:1] == [sys.executable] else signal.SIGKILL
    limits = f"ulimit -c 0; ulimit -d {profile.memory_mb * 1024} 2>/dev/null;"
    shell = ["/bin/sh", "-c", f'{limits} {"" if prefix else WATCHED} exec "$@"', "sh"]
    # Under Landlock git finds the system's settings, cannot read them, and gives up.
    env = {"GIT_CONFIG_NOSYSTEM": "1", **profile.env} if prefix else profile.env
    with subprocess.Popen(
        [*prefix, *shell, *command], cwd=cwd, env=env, start_new_session=True, **streams
    ) as process:
        _running[process.pid] = ending
        try:
            require_open()  # or a stop that came just now would miss it
            yield process
        finally:
            _end(process.pid, ending)
            del _running[process.pid]


def end_all() -> None:
    """End every confined process that this one started, whichever thread waits for it."""
    for group, ending in tuple(_running.items()):
        _end(group, ending)


def shut() -> None:
    """Until `reopen`, only this thread may start anything: it has live to put in order."""
    _shut_by.add(threading.get_ident())


def reopen() -> None:
    _shut_by.clear()


def require_open() -> None:
    """Also for effects that are no process, such as a request to a model."""
    if _shut_by and threading.get_ident() not in _shut_by:
        raise SandboxClosed


def tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES))
    return output.read().decode(errors="replace")


def _end(group: int, ending: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, ending)


def _confining(profile: Profile, cwd: Path) -> list[str]:
    """What comes before a command to confine it."""
    match confinement(profile.confined):
        case Confinement.NONE:
            return []
        case Confinement.LANDLOCK:
            return _supervisor(profile, landlock=True)
    if profile.services is None and profile.record is None:
        return _bubblewrap(profile, cwd)
    if trouble := supervisor_trouble(landlock=False):
        raise CannotRun(
            f"Changed code cannot be kept to the services that the suite uses here ({trouble}).",
            "Use a machine that lets a program install a seccomp listener, or remove `network` "
            f"and `read` under [sandbox]. {UNCONFINED_FIX}",
        )
    return [*_supervisor(profile, landlock=False), *_bubblewrap(profile, cwd)]


def _supervisor(profile: Profile, landlock: bool) -> list[str]:
    orders = Orders(
        parent=os.getpid(),
        landlock=landlock,
        read=profile.readable,
        write=[*map(str, profile.write)],
        network=profile.network,
        services=None if profile.services is None else sorted(profile.services),
        record=None if profile.record is None else str(profile.record),
        refusals=None if profile.refusals is None else str(profile.refusals),
        nested=SUPERVISED in os.environ,
    )
    return [*SUPERVISOR, json.dumps(orders._asdict())]


def _bubblewrap(profile: Profile, cwd: Path) -> list[str]:
    arguments = [shutil.which("bwrap") or "bwrap", *ISOLATION, *DEVICES]
    if profile.network:
        arguments.append("--share-net")
    mounts = dict.fromkeys(profile.readable, "--ro-bind-try")
    mounts |= dict.fromkeys(map(str, profile.write), "--bind")
    for path in sorted(mounts):  # parents first, so that they hide nothing
        arguments += [mounts[path], path, path]
    return [*arguments, "--chdir", str(cwd), "--"]
