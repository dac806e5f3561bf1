"""Settings of the Forge and its agents. docs/agents.md says what each is for."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ouroboros.settings.section import Section

# A module takes longer to rewrite than a function, and its brief holds all of its code.
MODULE_DEFAULTS = {"timeout": 1800, "brief_characters": 100_000}


class ModelSettings(Section):
    model: str
    url: str = Field(pattern=r"^https?://[^/\s]+")
    api: Literal["openai", "anthropic"] = "openai"
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    tools: bool = True
    max_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    input_price: NonNegativeFloat = 0
    output_price: NonNegativeFloat = 0
    timeout: PositiveFloat | None = None
    retries: NonNegativeInt = 2


class AgentSettings(Section):
    name: str = Field(min_length=1)
    kind: Literal["rules", "ruff", "debt", "command", "model", "skill"]
    lane: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    timeout: PositiveFloat = 600
    repairs: NonNegativeInt | None = None
    brief: str = "simplify"
    brief_characters: int = Field(default=12_000, ge=1000)
    models: tuple[ModelSettings, ...] = ()
    command: tuple[str, ...] = ()
    preset: Literal["claude", "codex", "gemini", "aider"] | None = None
    arguments: tuple[str, ...] = ()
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

    @property
    def is_paid(self) -> bool:
        """Whether the spending limits apply to it. What another command spends is unknown."""
        return bool(self.models or self.preset)

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        defaults: dict[str, Any] = {**MODULE_DEFAULTS} if given.get("scope") == "module" else {}
        if given.get("kind") == "debt":
            defaults |= {"scope": "module"}
        if isinstance(preset := given.get("preset"), str):
            defaults |= {"name": preset, "kind": "command", "command": (preset,)}
        return defaults | given

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if self.kind != "command" and (self.preset or self.arguments):
            raise ValueError('only an agent of kind "command" takes `preset` or `arguments`')
        if self.kind == "debt" and self.scope != "module":
            raise ValueError('an agent of kind "debt" works on whole modules')
        if self.role == "skeptic" and not self.reads_a_brief:
            raise ValueError("only a model or a command can be a skeptic")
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
