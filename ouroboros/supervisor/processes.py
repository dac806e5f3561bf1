"""What /proc tells the supervisor about the processes below it."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator

PAGE = 4096
DYING_SECONDS = 0.002
CURRENT_FOLDER = -100  # AT_FDCWD


def is_ours(process: int) -> bool:
    """The supervisor adopts orphans, so all that the command started descends from it."""
    with contextlib.suppress(OSError):
        while process > 1:
            with open(f"/proc/{process}/stat", "rb") as file:
                process = int(file.read().rpartition(b")")[2].split()[1])
            if process == os.getpid():
                return True
    return False


def ours() -> Iterator[int]:
    return filter(is_ours, (int(name) for name in os.listdir("/proc") if name.isdigit()))


def end_ours() -> None:
    with contextlib.suppress(ChildProcessError):  # which says that none is left
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for process in ours():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            time.sleep(DYING_SECONDS)


def open_files(process: int) -> set[str]:
    found = set()
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{process}/fd"):
            with contextlib.suppress(OSError):
                found.add(os.readlink(f"/proc/{process}/fd/{name}"))
    return found


def memory(process: int, address: int, size: int) -> bytes:
    """Shorter, if the process's memory ends there."""
    descriptor = os.open(f"/proc/{process}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, min(size, PAGE), address)
    finally:
        os.close(descriptor)


def text_at(process: int, address: int) -> str:
    return os.fsdecode(memory(process, address, PAGE).partition(b"\0")[0]) if address else ""


def resolve(process: int, path: str, folder: int = CURRENT_FOLDER, follow: bool = True) -> str:
    """The real path that a process means. An empty one is the descriptor `folder` itself."""
    for alias, own in (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/")):
        if path.startswith(alias):
            path = f"/proc/{process}/{own}{path.removeprefix(alias)}"
    start = f"/proc/{process}/cwd" if folder == CURRENT_FOLDER else f"/proc/{process}/fd/{folder}"
    parent, name = os.path.split(whole := os.path.join(start, path))
    if follow or name in ("", ".", ".."):
        return os.path.realpath(whole)
    return os.path.join(os.path.realpath(parent), name)


def is_beneath(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def signed(argument: int) -> int:
    """A register's value as a C `int`."""
    return (argument + 2**31) % 2**32 - 2**31
