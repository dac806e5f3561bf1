"""Processes of ours that the sandbox does not know of: plain tools, and what a crash left."""

import contextlib
import os
import signal
from collections.abc import Iterable
from pathlib import Path

import psutil

# When a process began is known only as well as the clock has run since.
SLACK_S = 86_400


def tools() -> set[psutil.Process]:
    """Such as git and ruff. Servers, and all that is confined, have sessions of their own."""
    found = set()
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if os.getsid(child.pid) == os.getsid(0):
                found.add(child)
    return found


def terminate(processes: Iterable[psutil.Process], *, kill: bool = False) -> None:
    """Gently at first, so that git removes its lock files."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)


def is_abandoned(folder: Path) -> bool:
    """Whether the process that a scratch folder is named for has died."""
    try:
        owner = psutil.Process(int(folder.name.partition("-")[0]))
        if owner.status() == psutil.STATUS_ZOMBIE:
            return True
        # After a reboot, its number may be another's.
        return owner.create_time() > folder.stat().st_mtime + SLACK_S
    except psutil.NoSuchProcess:
        return True
    except (psutil.Error, OSError, ValueError):
        return False


def end_orphans(scratch: Path) -> int:
    """End what a dead process started in scratch. Only we give out a HOME there."""
    ended = 0
    for process in psutil.process_iter() if scratch.is_dir() else ():
        with contextlib.suppress(psutil.Error):
            given = Path(process.environ().get("HOME", ""))
            if given.name == "home" and given.parent.parent == scratch:
                if not is_abandoned(given.parent):
                    continue
                process.kill()
                ended += 1
    return ended
