"""Settings of the Forge and its agents."""

from typing import Literal

from ouroboros.settings.section import Section


class AgentSettings(Section):
    name: str
    kind: Literal["rules", "ruff", "command"]
    command: tuple[str, ...] = ()


class ForgeSettings(Section):
    min_gain: int = 2
