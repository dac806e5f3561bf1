"""What a check answers for an obligation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

from crucible.change.obligations import Obligation
from ouroboros.records import Counterexample
from ouroboros.records.reasons import Reason


class Check(StrEnum):
    """Of several that stand against a function, the first gives the reason."""

    FILES = auto()
    TESTS = auto()
    IMPORTS = auto()
    CONTRACT = auto()
    SHADOW = auto()
    DECLARATIONS = auto()
    TRACE = auto()
    BOUNDARY = auto()
    DOUBTS = auto()
    SWAPS = auto()
    MUTATION = auto()
    SPEED = auto()
    COVERAGE = auto()
    """Last, so that `unreached` means that nothing else is amiss."""


class Status(StrEnum):
    PASSED = auto()
    FAILED = auto()
    NOT_RUN = auto()
    """Also if it ran and could not tell."""


@dataclass(frozen=True)
class Result:
    check: Check
    obligation: Obligation
    status: Status
    reason: Reason = Reason.NO_EFFECT
    facts: Mapping[str, object] = field(default_factory=dict)
    counterexample: Counterexample | None = None

    @property
    def sentence(self) -> str:
        return str(self.facts.get("sentence") or self.reason.sentence.format_map(self.facts))


@dataclass(frozen=True)
class ResultBuilder:
    """One check's way to answer for one obligation. The keywords fill the reason's sentence."""

    check: Check
    obligation: Obligation

    def passed(self, reason: Reason = Reason.NO_EFFECT, **facts: object) -> Result:
        return Result(self.check, self.obligation, Status.PASSED, reason, facts)

    def failed(
        self, reason: Reason, example: Counterexample | None = None, **facts: object
    ) -> Result:
        return Result(self.check, self.obligation, Status.FAILED, reason, facts, example)

    def not_run(
        self, reason: Reason, example: Counterexample | None = None, **facts: object
    ) -> Result:
        return Result(self.check, self.obligation, Status.NOT_RUN, reason, facts, example)
