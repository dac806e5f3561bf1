"""What a skill is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from forge.brief import Brief
from forge.syntax.rule import Rule


@dataclass(frozen=True)
class Agent:
    """A whole agent. What it writes passes the same gates as any other candidate."""

    name: str
    summary: str
    """An imperative phrase, for a commit subject."""
    rewrite: Callable[[Brief], str | None]
    """Returns what replaces `brief.code`, or None if it sees nothing to simplify."""
    fires: Mapping[str, str] = field(default_factory=dict)
    holds: Sequence[str] = ()


@dataclass(frozen=True)
class Skill:
    name: str
    origin: str
    """Its file, or the distribution that installed it."""
    digest: str = ""
    made: Rule | Agent | str | None = None
    """A brief is its text. None if it could not be loaded."""
    requires: tuple[str, ...] = ()
    problem: str = ""
    """Why it is set aside."""

    @property
    def kind(self) -> str:
        kinds = {Rule: "rule", Agent: "agent", str: "brief"}
        return next((word for kind, word in kinds.items() if isinstance(self.made, kind)), "-")

    @property
    def examples(self) -> int:
        made = self.made
        return len(made.fires) + len(made.holds) if isinstance(made, Rule | Agent) else 0


@dataclass(frozen=True)
class Skills:
    found: tuple[Skill, ...] = ()

    @property
    def sound(self) -> list[Skill]:
        return [skill for skill in self.found if not skill.problem]

    @property
    def set_aside(self) -> set[str]:
        return {skill.name for skill in self.found if skill.problem}

    @property
    def rules(self) -> list[Rule]:
        return [skill.made for skill in self.sound if isinstance(skill.made, Rule)]

    @property
    def agents(self) -> dict[str, Agent]:
        return {skill.name: skill.made for skill in self.sound if isinstance(skill.made, Agent)}

    @property
    def briefs(self) -> dict[str, str]:
        return {skill.name: skill.made for skill in self.sound if isinstance(skill.made, str)}
