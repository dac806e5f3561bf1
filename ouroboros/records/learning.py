"""The records of learning. A contest is given these, and never the ledger."""

from collections.abc import Mapping
from enum import StrEnum

from ouroboros.records import Counterexample, Record, Unit


class Action(StrEnum):
    """All that a strategy can do. Each chooses who proposes, so none can loosen a check."""

    SKIP_RULE = "skip-rule"
    USE_BRIEF = "use-brief"
    SKIP_AGENT = "skip-agent"
    DEFER_AGENT = "defer-agent"


class StrategyChange(Record):
    action: Action
    kind: str
    """Of unit."""
    agent: str = ""
    name: str = ""
    """Of the rule or the brief."""

    def __str__(self) -> str:
        what = {
            Action.SKIP_RULE: f"skip the rule {self.name}",
            Action.USE_BRIEF: f"give {self.agent} the brief {self.name}",
            Action.SKIP_AGENT: f"skip the agent {self.agent}",
            Action.DEFER_AGENT: f"ask {self.agent} last",
        }
        return f"{what[self.action]} on {self.kind} units"


class Strategy(Record):
    """The agents in settings, and what is done otherwise. Version 1 changes nothing."""

    version: int = 1
    parent: int | None = None
    changes: Mapping[int, StrategyChange] = {}
    """By the version that made each, oldest first."""

    @property
    def change(self) -> StrategyChange | None:
        """How it differs from its parent."""
        return self.changes.get(self.version)

    def changes_for(self, kind: str) -> dict[int, StrategyChange]:
        return {version: each for version, each in self.changes.items() if each.kind == kind}


class ContestOutcome(StrEnum):
    USEFUL = "useful"
    NOISY = "noisy"
    UNCERTAIN = "uncertain"
    PENDING = "pending"
    """No answer yet, and the cooling-off time has not passed."""


class Score(Record):
    """In how many units something was useful, and in how many only noisy."""

    useful: int = 0
    noisy: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(useful=self.useful + other.useful, noisy=self.noisy + other.noisy)


class Experience(Record):
    """What came of the contests on one kind of unit."""

    contests: int = 0
    useful: int = 0
    size: int = 0
    gain: int = 0


class Lesson(Record):
    """Why a candidate fell. It holds code and values, so it stays with its target."""

    candidate: str
    unit: Unit
    fault: str
    """Its kind, in words of ours alone."""
    cause: str
    hypothesis: str = ""
    counterexample: Counterexample | None = None


class Recall(Record):
    """What is known about similar units."""

    similar: Experience = Experience()
    lessons: tuple[Lesson, ...] = ()
    """The nearest first."""
    faults: Mapping[str, int] = {}
    """How often each kind of fault was seen, on all targets of the ledger."""


class Guidance(Record):
    """All that learning gives to one contest."""

    kind: str = ""
    """Of the unit."""
    strategy: Strategy = Strategy()
    trial: Strategy | None = None
    """A version to try beside `strategy`."""
    recall: Recall = Recall()


class Prediction(Record):
    chance: float
    """That the contest is useful."""
    gain: float | None
    """None while no similar contest has ended."""


class Tally(Record):
    """A trial so far: the units on which one version did better than the other."""

    wins: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()
    ties: int = 0
    gain_with: int = 0
    gain_without: int = 0
    ratio: float = 1
    """The likelihood ratio in favour of the change."""

    def __str__(self) -> str:
        return (
            f"won {len(self.wins)}, lost {len(self.losses)}, tied {self.ties}; gain "
            f"{self.gain_with} against {self.gain_without}; likelihood ratio {self.ratio:.3g}"
        )
