"""Settings of a cycle, and of the campaign and its gates."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from ouroboros.settings.section import Section

SECONDS_IN = {"s": 1, "m": 60, "h": 3600}
Share = Annotated[float, Field(ge=0, le=1)]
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
]


def parse_duration(text: object) -> object:
    """Seconds, from `90`, `45s`, `10m` or `1h30m`."""
    if not isinstance(text, str):
        return text
    whole = text.strip() + "s" * text.strip()[-1:].isdigit()
    if not re.fullmatch(r"(\d+(\.\d+)?[smh])+", whole):
        raise ValueError(f"`{text}` is not a duration such as 45s, 10m or 1h30m")
    parts = re.findall(r"([\d.]+)([smh])", whole)
    return sum(float(number) * SECONDS_IN[unit] for number, unit in parts)


class CycleSettings(Section):
    budget: Annotated[PositiveFloat, BeforeValidator(parse_duration)] | None = None
    rounds: PositiveInt = 3
    verdicts: PositiveInt = 5


class GateSettings(Section):
    """A gate on the day of a default one replaces it, and keeps what it leaves out."""

    day: NonNegativeInt
    name: str | None = None
    criteria: tuple[Criterion, ...] | None = None
    min_rewrites: NonNegativeInt = 3
    drill_days: PositiveInt = 30
    min_cycles: NonNegativeInt = 10
    explained_cycles: Share = 0.95
    excess_removed: Share = 0.10
    sloc_removed: Share = 0.02
    min_mutation_score: Share = 0.8
    max_rollbacks: NonNegativeInt = 1
    rollback_share: Share = 0.05
    import_slowdown: float = Field(default=0.10, gt=-1)


class CampaignSettings(Section):
    start: date | None = None
    gates: tuple[GateSettings, ...] = ()
