"""Running cases on both versions, and deciding whether they really behaved differently."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from crucible.inputs.cases import Case
from crucible.inputs.scripts import Script, Unwritable, script_of
from crucible.replay.pair import Pair
from crucible.values.comparison import Likeness, differing_aspect
from crucible.values.nodes import walk
from ouroboros.target.hosts import Host, ask_both

Reply = dict[str, Any]
# Steps are counted in marked code, so that a verdict does not depend on the machine.
STEPS, RECORDED_STEPS = 20_000, 2_000_000
# CPU time is the limit for loops outside marked code.
SECONDS, RECORDED_SECONDS = 0.1, 5
# A challenger is endless only if it outlasts a quick incumbent by this much CPU time.
ENDLESS_SECONDS, QUICK_SECONDS = 2.0, 0.02
TERMINATION = "termination"
# The chance that five runs order two members of a set alike is small enough.
TWINS_FOR_SETS = 5


class Outcome(Enum):
    SAME = auto()
    NOT_COMPARED = auto()
    """The input was no good, or both versions did what a replay cannot follow."""
    SUSPECT = auto()
    """The versions seem to differ, which is yet to be confirmed."""
    DOUBTFUL = auto()
    """They differ in a way that may be the replay's doing."""
    DIFFERENT = auto()


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case
    script: Script
    replies: tuple[Reply, Reply]
    outcome: Outcome
    aspect: str = ""

    @cached_property
    def marks(self) -> frozenset[int]:
        return frozenset(mark for reply in self.replies for mark, _ in reply.get("hits", ()))

    @cached_property
    def features(self) -> list[object]:
        """How often each mark was hit, roughly, and how close each comparison came."""
        hits = (each for reply in self.replies for each in reply["hits"])
        margins = (margin for reply in self.replies for margin in reply.get("margins", ()))
        return [*((mark, min(count, 3)) for mark, count in hits), *margins]

    def slim(self, paths: dict[frozenset[int], frozenset[int]]) -> None:
        """Forget its features. For a long function, thousands of trials would hold gigabytes."""
        vars(self)["marks"] = paths.setdefault(self.marks, self.marks)
        vars(self).pop("features", None)
        for reply in self.replies:
            for key in ("hits", "margins", "patterns", "searched"):
                reply.pop(key, None)
        self.replies[1].pop("operands", None)


class Trials:
    def __init__(self, pair: Pair, uses_sets: bool) -> None:
        self.pair, self.uses_sets = pair, uses_sets
        self._seconds = SECONDS
        self._scripts: set[Script] = set()

    def run(self, cases: Sequence[Case], again: bool = False) -> list[Trial]:
        """Try the cases that can be written down and, unless `again`, were not tried before."""
        work = []
        for case in cases:
            try:
                script = script_of(case)
            except (Unwritable, RecursionError):
                continue
            if again or script not in self._scripts:
                self._scripts.add(script)
                work.append((case, script))
        varied = all(case.varied for case, _ in work)
        steps, seconds = (STEPS, self._seconds) if varied else (RECORDED_STEPS, RECORDED_SECONDS)
        replies = replay(
            self.pair.replayers,
            [script for _, script in work],
            marked=True,
            steps=steps,
            seconds=seconds,
        )
        if not varied:
            slowest = max(reply.get("seconds", 0) for reply in replies[0])
            self._seconds = max(self._seconds, min(5 * slowest, ENDLESS_SECONDS))
        return [
            Trial(case, script, (old, new), _first_look(case, old, new))
            for (case, script), old, new in zip(work, *replies, strict=True)
        ]

    def confirm(self, trial: Trial) -> Trial:
        """Run a suspect alone, on the code as written, twice on each version and on twins."""
        (old,), (new,) = self._whole(self.pair.replayers, trial.script)

        def ending(outcome: Outcome, aspect: str = "") -> Trial:
            replies = ({**trial.replies[0], **old}, {**trial.replies[1], **new})
            for reply, marked in zip(replies, trial.replies, strict=True):
                reply["hits"] = marked.get("hits", ())
            return Trial(trial.case, trial.script, replies, outcome, aspect)

        look = _first_look(trial.case, old, new)
        if look is not Outcome.SUSPECT:
            marked_fully = all(reply["status"] == "done" for reply in trial.replies)
            return ending(look if marked_fully else Outcome.NOT_COMPARED)
        if old["status"] == "done" and new["status"] == "endless":
            quick = old["seconds"] < QUICK_SECONDS
            return ending(Outcome.DIFFERENT if quick else Outcome.DOUBTFUL, TERMINATION)
        if old["status"] != new["status"]:
            return ending(Outcome.DOUBTFUL)
        first = differing_aspect(old["seen"], new["seen"])
        if not isinstance(first, str):
            return ending(Outcome.SAME if first is Likeness.SAME else Outcome.DOUBTFUL)
        twins = self.pair.twins(TWINS_FOR_SETS if self._may_be_set_order(old, new, first) else 1)
        (later,), *reruns = self._whole([*reversed(self.pair.replayers), *twins], trial.script)
        again = [reply.get("seen", {}) for (reply,) in reruns]
        answers = [
            differing_aspect(old["seen"], each.get("seen", {}), again) for each in (new, later)
        ]
        if isinstance(answers[0], str):
            steady = answers[0] == answers[1]
            return ending(Outcome.DIFFERENT if steady else Outcome.DOUBTFUL, answers[0])
        return ending(Outcome.SAME if answers[0] is Likeness.SAME else Outcome.DOUBTFUL, first)

    def _whole(self, hosts: Sequence[Host], script: Script) -> list[list[Reply]]:
        return replay(hosts, [script], whole=True, steps=RECORDED_STEPS, seconds=ENDLESS_SECONDS)

    def _may_be_set_order(self, old: Reply, new: Reply, aspect: str) -> bool:
        ours, theirs = (sorted(str(reply["seen"].get(aspect))) for reply in (old, new))
        holds_set = any("set" in n[0] for node in old["seen"].values() for _, n in walk(node))
        texts = (n[1] for node in old["seen"].values() for _, n in walk(node) if n[0] == "str")
        # The order of a set of numbers is the same in every process.
        return (self.uses_sets or holds_set or ours == theirs) and any(texts)


def spread(trials: Sequence[Trial]) -> list[Trial]:
    """One from each path through the code, then a second from each, and so on."""
    turns = Counter[object]()
    ranks = []
    for trial in trials:
        path = trial.case.subject, trial.marks
        turns[path] += 1
        ranks.append((turns[path], trial.script.size))
    return [trial for _, trial in sorted(zip(ranks, trials, strict=True), key=lambda each: each[0])]


def replay(
    hosts: Sequence[Host],
    scripts: Sequence[Script],
    *,
    marked: bool = False,
    whole: bool = False,
    steps: int = RECORDED_STEPS,
    seconds: float = RECORDED_SECONDS,
) -> list[list[Reply]]:
    orders = [script.orders() for script in scripts]
    limits = {"steps": steps, "seconds": seconds}
    return ask_both(hosts, "replay", scripts=orders, marked=marked, whole=whole, **limits)


def _first_look(case: Case, old: Reply, new: Reply) -> Outcome:
    if old["status"] == "refused" and new["status"] == "done":
        return Outcome.SUSPECT  # the challenger may have dropped an effect
    if old["status"] != "done" or new["status"] == "invalid" or (case.bold and old["tripped"]):
        return Outcome.NOT_COMPARED
    return Outcome.SAME if old["digest"] == new.get("digest") else Outcome.SUSPECT
