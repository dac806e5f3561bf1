"""What came of giving both versions one call, whichever runner made it.

There are three runners, as each reaches calls that the others cannot: `inplace` watches the calls
that the tests make, `trials` replays scripts, and `reruns` makes a call again inside its test with
something varied. Each takes a `first_look` at two digests. If those differ, the call is a suspect:
the runner makes it again on both versions, and `confirm` says what the difference comes to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Self

from crucible.change.code import Definition
from crucible.values.comparison import Likeness, Seen, differing_aspect
from crucible.values.nodes import Kind, bare, walk
from crucible.values.privacy import Privacy, public_part
from probe.messages import Observation

# The chance that five runs order two members of a set alike is small enough.
SEEDS_FOR_SETS = 5
NOISE = "the outcome differs from run to run on the old code too"
HIDDEN = "noise, or a function that was not called, hides the answer"
UNCALLED_FUNCTION = "the outcome holds a function that was not called, or an unused iterator"
UNCONFIRMED = "enough calls like it were already seen to differ"
UNMATCHED = "only one version was given these arguments"


class Outcome(Enum):
    SAME = auto()
    PARTLY_SEEN = auto()
    """What was seen is the same, but something was not. That is no agreement."""
    NOT_COMPARED = auto()
    """The input was no good, or both versions did what a runner cannot follow."""
    SUSPECT = auto()
    """The versions seem to differ, which is yet to be confirmed."""
    DOUBTFUL = auto()
    """They differ in a way that may be the runner's doing."""
    PRIVATE = auto()
    """They differ in private state alone."""
    DIFFERENT = auto()


class Answer(NamedTuple):
    outcome: Outcome
    why: str = ""
    aspect: str = ""


class Paths(dict[frozenset[int], frozenset[int]]):
    """Keeps one copy of each set of marks, which thousands of calls may share."""

    def __missing__(self, marks: frozenset[int]) -> frozenset[int]:
        return self.setdefault(marks, marks)


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    subject: Definition
    """The function that was called, in the incumbent."""
    marks: frozenset[int]
    """Those that the call passed, in either version."""
    outcome: Outcome = Outcome.NOT_COMPARED
    why: str = ""
    """Why it is neither an agreement nor a difference."""
    aspect: str = ""
    """The part of the observations that differs."""

    @property
    def observations(self) -> tuple[Observation, Observation]:
        """The incumbent's and the challenger's. One is empty if that call gave none."""
        raise NotImplementedError

    @property
    def is_against(self) -> bool:
        return self.outcome in (Outcome.DIFFERENT, Outcome.PRIVATE, Outcome.DOUBTFUL)

    def answered(self, answer: Answer) -> Self:
        return replace(self, outcome=answer.outcome, why=answer.why, aspect=answer.aspect)


def first_look(old: Observation, new: Observation) -> Answer:
    if old["digest"] != new.get("digest"):
        return Answer(Outcome.SUSPECT)
    return _agreement(old, new)


def confirm(
    olds: Sequence[Observation],
    news: Sequence[Observation],
    privacy: Privacy,
    reseeded: Sequence[Observation] = (),
) -> Answer:
    """What a difference comes to, given two or more whole observations of each version.

    Where the incumbent differs from itself there is noise. The `reseeded` runs of it had another
    hash seed, and excuse another order of sets.
    """

    def public(run: Observation) -> Seen:
        return public_part(whole(run), privacy)

    def whole(run: Observation) -> Seen:
        return run.get("seen", {})

    answers: list[str | Likeness] = []
    views: dict[Outcome, Callable[[Observation], Seen]]
    views = {Outcome.DIFFERENT: public, Outcome.PRIVATE: whole}
    for outcome, view in views.items():
        old, *again = map(view, olds)
        others = [*map(view, reseeded)]
        answers = [differing_aspect(old, view(new), again, others) for new in news]
        if aspects := [answer for answer in answers if isinstance(answer, str)]:
            if len(aspects) == len(answers):
                return Answer(outcome, aspect=aspects[0])
            return Answer(Outcome.DOUBTFUL, "the new code differs from run to run", aspects[0])
    if Likeness.UNKNOWN in answers:
        return doubt(HIDDEN, olds[0], news[0])
    if Likeness.NOISY in answers:
        return Answer(Outcome.PARTLY_SEEN, NOISE)
    return _agreement(olds[0], news[0])


def holds_set_of_objects(observation: Observation) -> bool:
    """Its order may turn on addresses, which even `hash(None)` does before Python 3.12."""
    nodes = (node for tree in observation.get("seen", {}).values() for _, node in walk(tree))
    sets = (node for node in nodes if node.kind in (Kind.SET, Kind.FROZENSET) and node.children[1:])
    return any(bare(member).kind == Kind.OBJECT for each in sets for member in each.children)


def doubt(why: str, old: Observation, new: Observation) -> Answer:
    aspect = differing_aspect(old.get("seen", {}), new.get("seen", {}))
    return Answer(Outcome.DOUBTFUL, why, aspect if isinstance(aspect, str) else "")


def _agreement(old: Observation, new: Observation) -> Answer:
    """Equal observations agree only if neither has left anything out."""
    if lost := old.get("lost") or new.get("lost"):
        return Answer(Outcome.PARTLY_SEEN, lost)
    closures = {old.get("closures"), new.get("closures")}
    if len(closures) > 1 or "" in closures:
        return Answer(Outcome.PARTLY_SEEN, UNCALLED_FUNCTION)
    return Answer(Outcome.SAME)
