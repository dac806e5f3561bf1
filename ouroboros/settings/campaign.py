"""Settings of a cycle, and of the campaign and its gates."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from ouroboros.settings.section import Section

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
Share = Annotated[float, Field(ge=0, le=1)]
Days = Annotated[int, Field(gt=0, le=36_500)]
Criterion = Literal[
    "spec",
    "rewrites",
    "parity",
    "drill",
    "cycles",
    "stops",
    "earlier_gates",
    "progress",
    "mutation",
    "divergences",
    "rollbacks",
    "cycle_score",
    "import_time",
    "import_gain",
    "no_commits",
]


def parse_duration(text: object) -> object:
    return seconds_in(text) if isinstance(text, str) else text


def seconds_in(text: str) -> float:
    """From `90`, `45s`, `10m`, `1h30m` or `7d`."""
    whole = text.strip() + "s" * text.strip()[-1:].isdigit()
    if not re.fullmatch(r"(\d+(\.\d+)?[smhd])+", whole):
        raise ValueError(f"`{text}` is not a duration such as 45s, 10m or 1h30m")
    parts = re.findall(r"([\d.]+)([smhd])", whole)
    return sum(float(number) * SECONDS_IN[unit] for number, unit in parts)


class CycleSettings(Section):
    budget: Annotated[PositiveFloat, BeforeValidator(parse_duration)] | None = None
    tidy_up_gain: NonNegativeInt = 5
    rounds: PositiveInt = 3
    verdicts: PositiveInt = 5
    rewrites: PositiveInt | None = None
    idle_cycles: PositiveInt = 3


class GateSettings(Section):
    """A gate on the day of a default one replaces it, and keeps what it leaves out."""

    day: int = Field(ge=0, le=36_500)
    name: str | None = None
    criteria: tuple[Criterion, ...] | None = None
    min_rewrites: NonNegativeInt = 3
    drill_days: Days = 30
    min_cycles: NonNegativeInt = 10
    explained_cycles: Share = 0.95
    excess_removed: Share = 0.10
    sloc_removed: Share = 0.02
    min_mutation_score: Share = 0.8
    max_rollbacks: NonNegativeInt = 1
    rollback_share: Share = 0.05
    import_slowdown: float = Field(default=0.10, gt=-1)
    min_cycle_score: float = Field(default=5, ge=0, le=6)
    score_days: Days = 14
    import_removed: Share = 0.5
    import_modules: tuple[Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")], ...] = ()
    quiet_days: Days = 7


DEFAULT_GATES: dict[int, tuple[str, tuple[Criterion, ...]]] = {
    30: ("it works", ("spec", "rewrites", "parity", "drill", "cycles", "stops")),
    60: (
        "it pays",
        (
            *("earlier_gates", "progress", "mutation", "divergences"),
            *("rollbacks", "cycle_score", "import_time"),
        ),
    ),
}


class CampaignSettings(Section):
    start: date | None = None
    gates: tuple[GateSettings, ...] = ()

    @field_validator("gates")
    @classmethod
    def _each_says_one_thing(cls, gates: tuple[GateSettings, ...]) -> tuple[GateSettings, ...]:
        days = [gate.day for gate in gates]
        for gate in gates:
            if days.count(gate.day) > 1:
                raise ValueError(f"two gates are on day {gate.day}")
            if gate.criteria is None and gate.day not in DEFAULT_GATES:
                raise ValueError(f"the gate on day {gate.day} needs `criteria`")
        return gates

    @property
    def all_gates(self) -> list[GateSettings]:
        """The default ones and the user's own, by day."""
        gates = {
            day: GateSettings(day=day, name=name, criteria=criteria)
            for day, (name, criteria) in DEFAULT_GATES.items()
        }
        for own in self.gates:
            given = own.model_dump(exclude_unset=True)
            gates[own.day] = gates.get(own.day, own).model_copy(update=given)
        return [gates[day] for day in sorted(gates)]
