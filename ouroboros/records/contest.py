"""The records of a contest: what agents proposed for a unit, and what became of it."""

from collections.abc import Mapping
from enum import StrEnum

from ouroboros.records import Edits, Judgement, Parity, Record, Size, Unit


class Refusal(StrEnum):
    """Why the Forge refused a candidate."""

    AGENT_FAILED = "the agent gave no usable answer"
    OUT_OF_TIME = "the budget ended before the agent had answered"
    OVER_CEILING = "asking a model could pass a ceiling on tokens or money"
    TOUCHED_JUDGES = "it changes a test, test settings or a file outside its lane"
    PUBLIC_NAME = "it removes a public name"
    NOT_SIMPLER = "it is not simpler by the minimum gain"
    POOR_TASTE = "a maintainer would not merge it"
    NEW_EFFECT = "it has a kind of effect that the code did not have"
    UNCHECKED = "a check of it could not run"
    UNTESTED = "no test covers it"
    TESTS_FAIL = "the tests do not pass"


class Usage(Record):
    """What an agent spent. Sum with `sum(usages, Usage())`."""

    calls: int = 0
    """Requests to a model."""
    input_tokens: int = 0
    output_tokens: int = 0
    money: float = 0
    """In the currency of the prices in settings."""
    seconds: float = 0
    """How long its answers took."""
    asked: int = 0
    """How often it was asked for a proposal."""
    usable: int = 0
    """How often it answered with valid code, or that it saw nothing to simplify."""
    tool_offers: int = 0
    """Replies of a model to a request that offered the tool."""
    tool_calls: int = 0
    """Those of them that called it correctly."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class Candidate(Record):
    id: str
    """A hash of the unit and its rewritten code: the same rewrite has it in every cycle."""
    unit: Unit
    agent: str
    hypothesis: str
    """What was changed, in an imperative phrase fit for a commit subject."""
    edits: Edits
    """Against the incumbent that the contest was held on."""
    diff: str
    gain: Size
    steps: tuple[str, ...] = ()
    """The rules that were applied, in order, or the model that answered."""
    drafts: Mapping[str, tuple[str, ...]] = {}
    """By qualname: the function's code after each step, for the prover to check."""
    parts: Mapping[str, str] = {}
    """In a module's contest: the id of each part that it is made of, with what that rewrites."""
    tests: Parity | None = None
    refusal: Refusal | None = None
    detail: str = ""


class Attempt(Record):
    """A candidate that was tried earlier and fell, as feedback for the next round."""

    candidate: Candidate
    reason: str
    judgement: Judgement | None = None


class Offer(Record):
    """Who made a candidate, and how. Agents that agree make an offer each."""

    candidate: str
    agent: str
    gain: int
    passed: bool
    """The gates of the Forge."""
    rules: tuple[str, ...] = ()
    brief: str = ""
    """Empty for an agent that reads none."""


class Contest(Record):
    unit: Unit
    fingerprint: str
    """Of the unit's code and of the agents. A spent unit rests until this changes."""
    ranked: tuple[Candidate, ...] = ()
    """Those that passed the gate, simplest first."""
    refused: tuple[Candidate, ...] = ()
    finished: bool = True
    """False if time ran out or an agent failed, so that the unit deserves another turn."""
    usage: Mapping[str, Usage] = {}
    """By the name of the agent."""
    offers: tuple[Offer, ...] = ()
    """Under the active strategy."""
    trial_offers: tuple[Offer, ...] | None = None
    """Under the version on trial, if one was tried here."""
    shaped_by: tuple[int, ...] = ()
    """The versions of the strategy whose changes applied."""

    @property
    def spent(self) -> Usage:
        return sum(self.usage.values(), Usage())
