"""Confining what we run: bubblewrap where it works, else a process group with limits."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Not all of /etc, which holds credentials.
SYSTEM_SETTINGS = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "timezone"),
    *("passwd", "group", "nsswitch.conf", "hosts", "resolv.conf", "services", "protocols"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates"),
    *("mime.types", "fonts", "os-release"),
)
ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
DEVICES = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
OUTPUT_TAIL_BYTES = 20_000
# The watcher ends the group when Ouroboros dies, as bubblewrap's --die-with-parent does.
WATCHED = '(while kill -0 "$PPID" 2>/dev/null; do sleep 1; done; kill -9 0) <&- >&- 2>&- &'
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_SYMPTOMS = ("RTM_NEWADDR", "setting up uid map")
APPARMOR_FIX = (
    "Load an AppArmor profile for bwrap (see docs/projects.md), or lift the restriction for all "
    "programs: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
)

_running: set[int] = set()
_shut_by: set[int] = set()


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
    bubblewrap: bool = True


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if it ran out of time."""
    output: str
    """The end of what it printed."""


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
    limits = f"ulimit -c 0; ulimit -d {profile.memory_mb * 1024} 2>/dev/null;"
    if profile.bubblewrap and bubblewrap_works():
        prefix = [*_bubblewrap(profile, cwd), "/bin/sh", "-c", f'{limits} exec "$@"', "sh"]
    else:
        prefix = ["/bin/sh", "-c", f'{limits} {WATCHED} exec "$@"', "sh"]
    with subprocess.Popen(
        [*prefix, *command], cwd=cwd, env=profile.env, start_new_session=True, **streams
    ) as process:
        _running.add(process.pid)
        try:
            require_open()  # or a stop that came just now would miss it
            yield process
        finally:
            _end(process.pid)
            _running.discard(process.pid)


def end_all() -> None:
    """End every confined process that this one started, whichever thread waits for it."""
    for group in tuple(_running):
        _end(group)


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


def _end(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _bubblewrap(profile: Profile, cwd: Path) -> list[str]:
    arguments = [shutil.which("bwrap") or "bwrap", *ISOLATION, *DEVICES]
    if profile.network:
        arguments.append("--share-net")
    readable = (*SYSTEM, *(f"/etc/{name}" for name in SYSTEM_SETTINGS), *map(str, profile.read))
    mounts = dict.fromkeys(readable, "--ro-bind-try") | {str(p): "--bind" for p in profile.write}
    for path in sorted(mounts):  # parents first, so that they hide nothing
        arguments += [mounts[path], path, path]
    return [*arguments, "--chdir", str(cwd), "--"]
