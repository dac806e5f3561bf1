"""Settings of the Forge and its agents. docs/agents.md says what each is for."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ouroboros.settings.section import Section


class ModelSettings(Section):
    model: str
    url: str = Field(pattern=r"^https?://[^/\s]+")
    api: Literal["openai", "anthropic"] = "openai"
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    tools: bool = True
    max_tokens: PositiveInt = 2048
    temperature: NonNegativeFloat | None = None
    input_price: NonNegativeFloat = 0
    output_price: NonNegativeFloat = 0
    timeout: PositiveFloat = 120
    retries: NonNegativeInt = 2


class AgentSettings(Section):
    name: str = Field(min_length=1)
    kind: Literal["rules", "ruff", "command", "model", "skill"]
    lane: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    timeout: PositiveFloat = 600
    repairs: NonNegativeInt | None = None
    brief: str = "simplify"
    brief_characters: int = Field(default=12_000, ge=1000)
    models: tuple[ModelSettings, ...] = ()
    command: tuple[str, ...] = ()
    scope: Literal["function", "module"] = "function"
    role: Literal["rewriter", "skeptic"] = "rewriter"
    network: bool = True
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()

    @property
    def uses_rules(self) -> bool:
        return self.kind in ("rules", "ruff")

    @property
    def reads_a_brief(self) -> bool:
        return self.kind in ("command", "model")

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        for kind, key in (("command", "command"), ("model", "models")):
            if self.kind == kind and not getattr(self, key):
                raise ValueError(f'an agent of kind "{kind}" needs `{key}`')
            if self.kind != kind and getattr(self, key):
                raise ValueError(f'only an agent of kind "{kind}" takes `{key}`')
        if self.brief == "clean-room" and self.kind != "model":
            raise ValueError("only a model can be kept from seeing the old code")
        return self


class ForgeSettings(Section):
    min_gain: PositiveInt = 2
    untested: bool = False
    linters: tuple[Literal["ruff", "mypy"], ...] = ("ruff", "mypy")
    tokens_per_cycle: NonNegativeInt = 500_000
    tokens_per_day: NonNegativeInt = 2_000_000
    money_per_cycle: NonNegativeFloat = 1
    money_per_day: NonNegativeFloat = 5
