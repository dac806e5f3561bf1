"""The versions of a target's strategy. Each has a parent and its evidence, and none is deleted."""

from collections.abc import Mapping
from dataclasses import dataclass

from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.learning import Versioned, VersionState
from ouroboros.records.learning import Strategy

BASELINE = Versioned(
    strategy=Strategy(), state=VersionState.PROMOTED, motive="the agents as settings give them"
)
HEADER = ("version", "parent", "state", "change", "why", "trial")


@dataclass(frozen=True)
class Versions:
    all: Mapping[int, Versioned]

    @classmethod
    def of(cls, ledger: Ledger) -> "Versions":
        return cls({each.strategy.version: each for each in (BASELINE, *ledger.all(Versioned))})

    @property
    def active(self) -> Strategy:
        return [each for each in self.all.values() if each.state == VersionState.PROMOTED][
            -1
        ].strategy

    @property
    def on_trial(self) -> Versioned | None:
        return next((each for each in self.all.values() if each.state == VersionState.OPEN), None)

    def named(self, version: int) -> Versioned:
        if version not in self.all:
            raise CannotRun(f"There is no version {version}.", "`ouroboros strategy` lists them.")
        return self.all[version]

    def state_of(self, each: Versioned) -> str:
        return "active" if each.strategy == self.active else each.state

    def rows(self) -> list[tuple[str, ...]]:
        """Under `HEADER`, alike in the terminal and the UI."""
        return [
            (
                *(str(number), str(each.strategy.parent or "-"), self.state_of(each)),
                *(str(each.strategy.change or "none"), each.motive),
                "; ".join(filter(None, (each.decision, str(each.tally)))) if number > 1 else "",
            )
            for number, each in self.all.items()
        ]


def roll_back(ledger: Ledger, to: int | None = None) -> Strategy:
    """Make the active version's parent active, or an earlier ancestor."""
    with ledger.lock("strategy"):  # or a cycle could promote a child of what is rolled back
        versions = Versions.of(ledger)
        active = versions.active
        if active.parent is None:
            fix = "There is nothing to roll back. To stop a trial, turn `learning.enabled` off."
            raise CannotRun("The active strategy is version 1, which changes nothing.", fix)
        wanted = versions.named(active.parent if to is None else to).strategy
        ancestors = [1, *active.changes][:-1]
        if wanted.version not in ancestors:
            cause = f"Version {wanted.version} is no ancestor of version {active.version}."
            raise CannotRun(cause, f"Give one of: {', '.join(map(str, ancestors))}.")
        undone = [
            versions.all[number].but(
                state=VersionState.ROLLED_BACK, decision="a person rolled it back"
            )
            for number in active.changes
            if number > wanted.version
        ]
        if trial := versions.on_trial:
            undone.append(
                trial.but(state=VersionState.REJECTED, decision="its parent was rolled back")
            )
        ledger.append(*undone)
    return wanted
