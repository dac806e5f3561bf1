"""A host that has imported nothing of the target, so that each script does so itself."""

from __future__ import annotations

import ctypes  # noqa: F401  (a replay may not load a library, and this loads Python's own)
import importlib.machinery
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from .. import messages, orders
from ..forks import in_fork, serve
from ..messages import Replayed, Script
from ..observe.replayer import Replayer
from ..values import names
from ..values.state import State

SECONDS_TO_IMPORT, PATIENCE_S = 20, 120


class FreshHost:
    def load(self, modules: list[str], path: list[str], renaming: messages.Renaming) -> None:
        sys.path += [f"{orders.TREE}/{folder}" for folder in path]
        names.renaming.update(renaming)

    def prepare(self, shared: list[str], marked: object) -> bool:
        names.shared.update(shared)
        return True

    def replay(
        self, scripts: list[Script], marked: bool, whole: bool, steps: int, seconds: float
    ) -> list[Replayed]:
        def job(script: Script) -> Iterator[Replayed]:
            _compile_quietly()
            replayer = Replayer(State(), {}, is_fresh=True)
            yield replayer.run(script, steps, seconds + SECONDS_TO_IMPORT, whole)

        runs = (in_fork(partial(job, script), PATIENCE_S) for script in scripts)
        return [next(run, Replayed(status="endless")) for run in runs]


def _compile_quietly() -> None:
    """Only the version whose bytecode is not cached would be warned of an odd escape."""
    loader: Any = importlib.machinery.SourceFileLoader
    real = loader.source_to_code

    def source_to_code(*arguments: Any, **options: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return real(*arguments, **options)

    loader.source_to_code = source_to_code


if __name__ == "__main__":
    serve(FreshHost(), *orders.ORDERS["pipes"])
