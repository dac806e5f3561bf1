"""The frozen records that stages take and return. All of them survive a trip through JSON."""

import hashlib
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict

from ouroboros.records.reasons import Reason

Edits = Mapping[str, bytes | None]
"""New contents of whole files, by path from the repository's root. None deletes the file."""


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Version(Record):
    """A state of the target: one of people's commits, plus edits.

    Copies keep HEAD at `base`, as some suites compare their version with the git tag.
    """

    base: str
    edits: Edits = {}
    modes: Mapping[str, str] = {}
    """Git's mode of each path whose mode the edits change. A submodule's edit is its commit id."""

    def plus(self, edits: Edits, modes: Mapping[str, str] | None = None) -> "Version":
        return Version(
            base=self.base, edits={**self.edits, **edits}, modes={**self.modes, **(modes or {})}
        )

    @property
    def key(self) -> str:
        parts = (self.base, sorted(self.edits.items()), *sorted(self.modes.items()))
        return hashlib.sha256(repr(parts).encode()).hexdigest()


class Unit(Record):
    """What one contest is about: a function or method, or a module if `qualname` is empty."""

    path: str
    qualname: str = ""

    @classmethod
    def parse(cls, text: str) -> "Unit":
        path, _, qualname = text.partition("::")
        return cls(path=path, qualname=qualname)

    def __str__(self) -> str:
        return f"{self.path}::{self.qualname}" if self.qualname else self.path


class Size(Record):
    """What "simpler" is built from. See `ouroboros.metrics`."""

    sloc: int = 0
    cognitive: int = 0
    excess: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(
            sloc=self.sloc + other.sloc,
            cognitive=self.cognitive + other.cognitive,
            excess=self.excess + other.excess,
        )

    def __sub__(self, other: "Size") -> "Size":
        return self + Size(sloc=-other.sloc, cognitive=-other.cognitive, excess=-other.excess)


class Baseline(Record):
    """What the suite does on an incumbent."""

    passing: tuple[str, ...]
    set_aside: Mapping[str, str] = {}
    """Tests that already fail or flake, each with the reason."""
    covering: Mapping[str, tuple[str, ...]] = {}
    """The passing tests that enter each function, by `str(unit)`."""
    argument_types: Mapping[str, Mapping[str, tuple[str, ...]]] = {}
    """The types that each function was given, by `str(unit)` and parameter."""
    seconds: float = 0


class Parity(Record):
    """Whether the tests that pass on an incumbent pass on a challenger."""

    passed: int
    regressions: Mapping[str, str] = {}
    """Tests that now fail, are skipped or are missing, each with what happened."""
    set_aside: Mapping[str, str] = {}
    parallel: bool = False

    @property
    def holds(self) -> bool:
        return self.passed > 0 and not self.regressions


class Verdict(StrEnum):
    """Ordered from best to worst."""

    PRESERVED = "preserved"
    UNPROVEN = "unproven"
    DIVERGED = "diverged"
    BROKEN = "broken"

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        return max(verdicts, key=list(cls).index, default=cls.PRESERVED)


class Counterexample(Record):
    call: str
    """Python source that makes the call."""
    aspect: str
    """What differs, such as `result` or `basket.items`."""
    incumbent: str
    challenger: str
    test: str | None = None
    """A pytest file that was seen to pass on the incumbent and to fail on the challenger."""
    strategy: str = ""
    """The name of the search strategy that made the input. Empty if no call was needed."""


class Mutation(Record):
    killed: int = 0
    total: int = 0
    killed_by_tests: int | None = None
    """By the project's tests alone. None where that was not measured."""
    survivors: tuple[str, ...] = ()
    """Each as a diff."""


class Proof(Record):
    """That two versions perform the same operations in the same order."""

    tier: int
    assumptions: tuple[str, ...]
    """Each as a sentence."""


class Finding(Record):
    """The verdict on one changed function, or on another part of a change."""

    name: str
    path: str
    verdict: Verdict
    reason: str
    """One sentence."""
    code: Reason | None = None
    """None in what earlier releases stored."""
    line: int | None = None
    """Where it is in the challenger."""
    proof: Proof | None = None
    untested: bool = False
    """No test enters it, so the proof is all the evidence."""
    calls: int = 0
    """Calls that reached it and were compared."""
    counterexample: Counterexample | None = None
    mutation: Mutation = Mutation()
    unexercised: tuple[str, ...] = ()
    """Changed lines and branches that no compared call reached."""
    swaps: tuple[str, ...] = ()
    """The operations that only one version has, as `old -> new`."""
    cause: str = ""
    """If it was not edited itself: the changed names that it uses."""
    example: str = ""
    """If it is open: Python that calls it, as a start for calls to offer."""
    skeptics: tuple[str, ...] = ()
    """The agents that were asked to break it, and answered."""


class OfferOutcome(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    UNSETTLED = "unsettled"
    """The versions seemed to differ, in a way that no caller was shown to see."""
    UNUSABLE = "unusable"


class OfferedCall(Record):
    line: int
    """In the text that was offered."""
    call: str
    outcome: OfferOutcome
    why: str = ""

    def __str__(self) -> str:
        said = f"line {self.line}: `{self.call}` was {self.outcome}"
        return f"{said}: {self.why}" if self.why else said


class OfferResults(Record):
    """What came of the calls that a person or a skeptic offered."""

    compared: int = 0
    helped: int = 0
    """Those that showed a difference, or reached a line that nothing else had."""
    unusable: Mapping[str, int] = {}
    """By the cause."""
    calls: tuple[OfferedCall, ...] = ()

    @property
    def unused(self) -> list[OfferedCall]:
        return [call for call in self.calls if call.outcome is OfferOutcome.UNUSABLE]


class Judgement(Record):
    """The Crucible's answer on a whole change."""

    verdict: Verdict
    reason: str
    code: Reason | None = None
    proof: Proof | None = None
    """Only if every changed function was proved."""
    judge: str = ""
    """The `crucible.fingerprint()` of the code that reached this verdict."""
    functions: tuple[Finding, ...] = ()
    obligations: int = 0
    """How many parts of the diff had to be answered for."""
    internal: tuple[str, ...] = ()
    """The changed names without an underscore that were taken to have no outside user."""
    discarded: Mapping[str, int] = {}
    """How many calls were not compared, by the cause."""
    faults: tuple[str, ...] = ()
    """Our own, each of which cost some evidence."""
    offered: OfferResults | None = None
    tests: Parity | None = None
    finished: bool = True
    """False if time ran out or a skeptic is awaited, so that the change deserves another try."""
    unproved_rules: tuple[str, ...] = ()
    """If a rewrite was rejected although other rules' steps were proved: the rules to leave out."""
    characterisation: Mapping[str, str] = {}
    """Test files, by name, that kill mutants which the suite missed."""
