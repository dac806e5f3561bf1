"""Processes of ours that the sandbox does not know of: plain tools, and what a crash left."""

import contextlib
import os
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


def terminate(processes: Iterable[psutil.Process]) -> None:
    """Gently, so that git removes its lock files."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()


def is_abandoned(folder: Path) -> bool:
    """Whether the process that a scratch folder is named for has died."""
    try:
        owner = psutil.Process(int(folder.name.partition("-")[0]))
        # After a reboot, its number may be another's.
        recycled = owner.create_time() > folder.stat().st_mtime + SLACK_S
        return recycled or owner.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except (psutil.Error, OSError, ValueError):
        return False


def end_orphans(abandoned: Iterable[Path]) -> int:
    """End what still runs in abandoned scratch folders. Only we give out such a HOME."""
    homes, ended = {str(folder / "home") for folder in abandoned}, 0
    for process in psutil.process_iter() if homes else ():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("HOME") in homes:
                process.kill()
                ended += 1
    return ended
