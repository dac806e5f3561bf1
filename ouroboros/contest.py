"""The records of a contest: what agents proposed for a unit, and what became of it."""

from enum import StrEnum

from ouroboros.records import Edits, Judgement, Parity, Record, Size, Unit


class Refusal(StrEnum):
    """Why the Forge refused a candidate."""

    AGENT_FAILED = "the agent gave no usable answer"
    TOUCHED_JUDGES = "it changes a test, test settings or a file outside its lane"
    NOT_SIMPLER = "it is not simpler by the minimum gain"
    TESTS_FAIL = "the tests do not pass"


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
    tests: Parity | None = None
    refusal: Refusal | None = None
    detail: str = ""


class Attempt(Record):
    """A candidate that was tried earlier and fell, as feedback for the next round."""

    candidate: Candidate
    reason: str
    judgement: Judgement | None = None


class Contest(Record):
    unit: Unit
    fingerprint: str
    """Of the unit's code and of the agents. A spent unit rests until this changes."""
    ranked: tuple[Candidate, ...] = ()
    """Those that passed the gate, simplest first."""
    refused: tuple[Candidate, ...] = ()
    finished: bool = True
    """False if time ran out or an agent failed, so that the unit deserves another turn."""
