"""Faults of our own while evidence is gathered. Each costs that evidence, and is reported."""

import logging
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ouroboros.errors import CannotRun
from ouroboros.packages import ROOT
from ouroboros.redact import redact
from ouroboros.target.hosts import HostLost, OutOfTime
from ouroboros.target.sandbox import SandboxClosed

log = logging.getLogger(__name__)

T = TypeVar("T")
NOT_FAULTS = (HostLost, OutOfTime, SandboxClosed, CannotRun, OSError)
# A search that lost more of its inputs than this has not really been made.
MAX_LOST_INPUTS = 20
MAX_MESSAGE = 200


@dataclass(frozen=True)
class Fault:
    doing: str
    error: str
    place: str

    def __str__(self) -> str:
        return f"Ouroboros failed while {self.doing}, with `{self.error}` at {self.place}"


class Faults:
    def __init__(self) -> None:
        self.all: dict[tuple[str, str], Fault] = {}
        """The first of each kind."""
        self.grave: list[Fault] = []
        """Those that cost a whole step, so that no searched function can pass."""
        self.lost_inputs = Counter[str]()

    def attempt(self, doing: str, work: Callable[[], T]) -> T | Fault:
        """For work whose caller sees to it that a fault is no pass."""
        try:
            return work()
        except NOT_FAULTS:
            raise
        except Exception as error:
            fault = Fault(doing, redact(f"{error!r}", MAX_MESSAGE), _place(error))
            if (doing, fault.place) not in self.all:
                log.debug("%s", fault, exc_info=True)
            return self.all.setdefault((doing, fault.place), fault)

    def step(self, doing: str, work: Callable[[], T]) -> T | None:
        """For work that a verdict of `preserved` needs."""
        done = self.attempt(doing, work)
        if isinstance(done, Fault):
            self.grave.append(done)
            return None
        return done

    def input(self, work: Callable[[], T]) -> T | None:
        """For making one input among thousands."""
        made = self.attempt("making an input", work)
        if isinstance(made, Fault):
            self.lost_inputs[str(made)] += 1
            if self.lost_inputs.total() > MAX_LOST_INPUTS:
                self.grave.append(made)
            return None
        return made


def _place(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = [each for each in frames if Path(each.filename).is_relative_to(ROOT)]
    return f"{Path(ours[-1].filename).relative_to(ROOT)}:{ours[-1].lineno}"
