"""The CPU and memory of a local model server, with the processes that it starts."""

import contextlib
import threading
from collections.abc import Iterator

import psutil

from ouroboros.errors import CannotRun
from ouroboros.learning.comparison import Load

INTERVAL = 0.2  # seconds between samples: often enough to see a peak of memory


class Meter:
    """It only reads. With no process it does nothing, and `load` stays None."""

    def __init__(self, process: str | None) -> None:
        self._roots = _found(process) if process else []
        self._cpu: dict[psutil.Process, float] = {}
        self._peak = 0
        self.load = Load() if process else None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        if self.load is None:
            yield
            return
        before, done = self._sample(), threading.Event()

        def watch() -> None:
            while not done.wait(INTERVAL):
                self._sample()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        seconds = self.load.cpu_seconds + self._sample() - before
        self.load = Load(cpu_seconds=round(seconds, 2), peak_megabytes=round(self._peak / 1e6, 1))

    def _sample(self) -> float:
        """The CPU seconds of every process so far, those that have ended included."""
        family, memory = set(self._roots), 0
        for root in self._roots:
            with contextlib.suppress(psutil.NoSuchProcess):
                family.update(root.children(recursive=True))
        for process in family:
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                self._cpu[process] = times.user + times.system
                memory += process.memory_info().rss
        self._peak = max(self._peak, memory)
        return sum(self._cpu.values())


def _found(wanted: str) -> list[psutil.Process]:
    """By id, or all that have this name."""
    listed = psutil.process_iter(["name", "cpu_times", "memory_info"])
    found = [each for each in listed if wanted in (str(each.pid), each.info["name"])]
    if not found:
        fix = "Start the server first, and give its process id or its name as `ps -e` shows it."
        raise CannotRun(f"No process is called `{wanted}`.", fix)
    if any(None in each.info.values() for each in found):
        raise CannotRun(f"The process `{wanted}` may not be read.", "Run as the user who owns it.")
    return found
