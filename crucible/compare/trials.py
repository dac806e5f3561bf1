"""Running cases on both versions, and deciding whether they really behaved differently."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from crucible.compare.pair import Pair
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Script, Unwritable, script_of
from crucible.inputs.subjects import Subject
from crucible.values.comparison import Likeness, Seen, differing_aspect
from crucible.values.nodes import node_of, walk
from crucible.values.privacy import IsOurs, public_part
from ouroboros.target.hosts import Host, side_by_side
from probe.messages import TOO_LARGE, UNINSPECTABLE, Observation, Replayed

Reply = Replayed
# Steps are counted in marked code, so that a verdict does not depend on the machine.
STEPS, RECORDED_STEPS = 20_000, 2_000_000
# CPU time is the limit for loops outside marked code.
SECONDS, RECORDED_SECONDS = 0.1, 5
# A challenger is endless only if it outlasts a quick incumbent by this much CPU time.
ENDLESS_SECONDS, QUICK_SECONDS = 2.0, 0.02
# An execution is the unit of a search's budget: about 2 ms on each version. Passing so many marks
# costs that much, and so do so many calls, or a script or an observation of so many characters.
AN_EXECUTION = {"marks": 400, "calls": 2500, "script": 2500, "observation": 25_000}
# Counting calls slows a replay, so it is done for one in so many. The rest are estimated by size.
COUNTED_ONE_IN = 8
TERMINATION = "termination"
# The chance that five runs order two members of a set alike is small enough.
SEEDS_FOR_SETS = 5
NOISE = "the outcome differs from run to run on the incumbent too"
UNFINISHED = {
    "invalid": "the input could not be made",
    "endless": "the call does not end in time",
    "refused": "the call reaches the network, a process or outside files",
    "out of memory": "the call runs out of memory",
    "too large": TOO_LARGE,
    "unobservable": UNINSPECTABLE,
}


class Outcome(Enum):
    SAME = auto()
    PARTLY_SEEN = auto()
    """What was seen is the same, but something was not. That is no agreement."""
    NOT_COMPARED = auto()
    """The input was no good, or both versions did what a replay cannot follow."""
    SUSPECT = auto()
    """The versions seem to differ, which is yet to be confirmed."""
    DOUBTFUL = auto()
    """They differ in a way that may be the replay's doing."""
    PRIVATE = auto()
    """They differ in private state alone."""
    DIFFERENT = auto()


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case
    script: Script
    replies: tuple[Reply, Reply]
    outcome: Outcome
    why: str = ""
    """Why it is neither an agreement nor a difference."""
    aspect: str = ""

    @cached_property
    def paths(self) -> tuple[frozenset[int], ...]:
        """The marks that each version passed."""
        return tuple(frozenset(mark for mark, _ in reply.get("hits", ())) for reply in self.replies)

    @cached_property
    def marks(self) -> frozenset[int]:
        return self.paths[0] | self.paths[1]

    @cached_property
    def work(self) -> float:
        """What it cost, in executions. It is counted, so it is the same on every machine."""
        hits = sum(count for reply in self.replies for _, count in reply.get("hits", ()))
        ran_out = any(reply["status"] == "endless" for reply in self.replies)
        costs = {
            "marks": 2 * STEPS if ran_out else hits,
            "calls": self.replies[0].get("calls", 0),
            "script": self.script.size,
            "observation": self.replies[0].get("size", 0),
        }
        return max(1, sum(cost / AN_EXECUTION[name] for name, cost in costs.items()))

    @cached_property
    def features(self) -> list[object]:
        """How often each mark was hit, roughly, and how close each comparison came."""
        hits = (each for reply in self.replies for each in reply["hits"])
        margins = (margin for reply in self.replies for margin in reply.get("margins", ()))
        return [*((mark, min(count, 3)) for mark, count in hits), *margins]

    def slim(self, paths: dict[frozenset[int], frozenset[int]]) -> None:
        """Forget its features. For a long function, thousands of trials would hold gigabytes."""
        old, new = self.replies
        replies = {"operands": old.get("operands", [])}, {"digest": new["digest"]}
        marks = paths.setdefault(self.marks, self.marks)
        vars(self).pop("features", None)
        vars(self).pop("paths", None)
        vars(self).update(marks=marks, replies=replies)


class Trials:
    def __init__(self, pair: Pair, uses_sets: bool, is_ours: IsOurs) -> None:
        self.pair, self.uses_sets, self.is_ours = pair, uses_sets, is_ours
        self._seconds = SECONDS
        self._tried: set[int] = set()
        self._calls, self._characters = Counter[Subject](), Counter[Subject]()
        """Of the scripts whose calls were counted."""

    def run(self, cases: Sequence[Case], again: bool = False) -> list[Trial]:
        """Try the cases that can be written down and, unless `again`, were not tried before."""
        work = []
        for case in cases:
            try:
                script = script_of(case)
            except (Unwritable, RecursionError):
                continue
            if again or hash(script) not in self._tried:
                self._tried.add(hash(script))
                work.append((case, script))
        if not work:
            return []
        varied = all(case.varied for case, _ in work)
        steps, seconds = (STEPS, self._seconds) if varied else (RECORDED_STEPS, RECORDED_SECONDS)
        scripts = [script for _, script in work]
        replies = replay(self.pair.replayers, scripts, marked=True, steps=steps, seconds=seconds)
        self._estimate_calls(work, replies[0])
        if not varied:
            slowest = max(reply.get("seconds", 0) for reply in replies[0])
            self._seconds = max(self._seconds, min(5 * slowest, ENDLESS_SECONDS))
        return [
            Trial(case, script, (old, new), *first_look(case, old, new))
            for (case, script), old, new in zip(work, *replies, strict=True)
        ]

    def _estimate_calls(
        self, work: Sequence[tuple[Case, Script]], replies: Sequence[Reply]
    ) -> None:
        for (case, script), reply in zip(work, replies, strict=True):
            if "calls" in reply:
                self._calls[case.subject] += reply["calls"]
                self._characters[case.subject] += script.size
            elif characters := self._characters[case.subject]:
                reply["calls"] = script.size * self._calls[case.subject] // characters

    def confirm(self, trial: Trial) -> Trial:
        """Run a suspect alone on unmarked code, twice on each version and with other seeds."""
        (old,), (new,) = self._whole(self.pair.replayers, trial.script)
        outcome, why = first_look(trial.case, old, new)
        aspect = ""
        if outcome is Outcome.SUSPECT:
            outcome, why, aspect = self._second_look(trial.script, old, new)
        if outcome is Outcome.SAME and (ended := {r["status"] for r in trial.replies} - {"done"}):
            outcome, why = Outcome.NOT_COMPARED, UNFINISHED[min(ended)]
        replies: tuple[Reply, Reply] = {**trial.replies[0], **old}, {**trial.replies[1], **new}
        for reply, marked in zip(replies, trial.replies, strict=True):
            reply["hits"] = marked.get("hits", [])
        return Trial(trial.case, trial.script, replies, outcome, why, aspect)

    def _second_look(self, script: Script, old: Reply, new: Reply) -> tuple[Outcome, str, str]:
        if (
            old["status"] == "done"
            and new["status"] == "endless"
            and old["seconds"] < QUICK_SECONDS
        ):
            return Outcome.DIFFERENT, "", TERMINATION
        if old["status"] != new["status"]:
            why = UNFINISHED[min({old["status"], new["status"]} - {"done"})]
            return Outcome.DOUBTFUL, f"in one version {why}", ""
        # Any other difference makes a better example, unless it is only which function is held.
        is_plainer = isinstance(differing_aspect(old["seen"], new["seen"]), str)
        is_plainer &= not any(n[0] == "callable" for v in new["seen"].values() for _, n in walk(v))
        for way in () if is_plainer else _no_longer_portable(old, new):
            old["seen"][way], new["seen"][way] = node_of(True), node_of(False)
            return Outcome.DIFFERENT, "", way
        (later,), (again,) = self._whole(self.pair.replayers[::-1], script)
        first = differing_aspect(old["seen"], new["seen"], [again.get("seen", {})])
        reseeded: list[Seen] = []
        if isinstance(first, str):
            seeds = SEEDS_FOR_SETS if self._may_be_set_order(old, new, first) else 1
            reseeded = [
                r.get("seen", {}) for (r,) in self._whole(self.pair.reseeded(seeds), script)
            ]
        news, olds = [new["seen"], later.get("seen", {})], [again.get("seen", {})]
        outcome, why, aspect = settle(old["seen"], news, olds, reseeded, self.is_ours)
        if outcome is Outcome.SAME and (why := unseen(old, new)):
            return Outcome.PARTLY_SEEN, why, ""
        return outcome, why, aspect

    def _whole(self, hosts: Sequence[Host], script: Script) -> list[list[Reply]]:
        return replay(hosts, [script], whole=True, steps=RECORDED_STEPS, seconds=ENDLESS_SECONDS)

    def _may_be_set_order(self, old: Reply, new: Reply, aspect: str) -> bool:
        ours, theirs = (sorted(str(reply["seen"].get(aspect))) for reply in (old, new))
        holds_set = any("set" in n[0] for node in old["seen"].values() for _, n in walk(node))
        hashed = (n[0] in ("str", "object") for node in old["seen"].values() for _, n in walk(node))
        # The order of a set of numbers is the same in every process.
        return (self.uses_sets or holds_set or ours == theirs) and any(hashed)


def settle(
    old: Seen,
    news: Sequence[Seen],
    again: Sequence[Seen],
    reseeded: Sequence[Seen],
    is_ours: IsOurs,
) -> tuple[Outcome, str, str]:
    """What a difference comes to, given every run of each version. Also why, and in what aspect."""

    def public(seen: Seen) -> Seen:
        return public_part(seen, is_ours)

    answers: list[str | Likeness] = []
    views: list[Callable[[Seen], Seen]] = [public, lambda seen: seen]
    for view, outcome in zip(views, (Outcome.DIFFERENT, Outcome.PRIVATE), strict=True):
        others = [*map(view, again)], [*map(view, reseeded)]
        answers = [differing_aspect(view(old), view(new), *others) for new in news]
        if aspects := [answer for answer in answers if isinstance(answer, str)]:
            if len(aspects) == len(answers):
                return outcome, "", aspects[0]
            return Outcome.DOUBTFUL, "the challenger differs from run to run", aspects[0]
    if Likeness.UNKNOWN in answers:
        aspect = differing_aspect(old, news[0])
        why = "noise, or a function that was not called, hides the answer"
        return Outcome.DOUBTFUL, why, aspect if isinstance(aspect, str) else ""
    return (Outcome.PARTLY_SEEN, NOISE, "") if Likeness.NOISY in answers else (Outcome.SAME, "", "")


def unseen(old: Observation, new: Observation) -> str:
    """Why two equal observations are no agreement. Empty if they are one."""
    closures = {each.get("closures") for each in (old, new)}
    uncalled = len(closures) > 1 or "" in closures
    why = "the outcome holds a function that was not called" * uncalled
    return old.get("lost") or new.get("lost") or why


def first_look(case: Case, old: Reply, new: Reply) -> tuple[Outcome, str]:
    statuses = old["status"], new["status"]
    if old["status"] in ("refused", "too large", "unobservable") and new["status"] == "done":
        return Outcome.SUSPECT, ""  # the challenger may have dropped an effect, or a value
    if "invalid" in statuses:
        # A constructor that refuses its arguments in one version only has behaved differently.
        invalid = old if old["status"] == "invalid" else new
        meant = not invalid["accident"] and invalid["error"] not in (
            "ImportError",
            "ModuleNotFoundError",
        )
        if meant and "done" in statuses:
            return Outcome.SUSPECT, ""
        return Outcome.NOT_COMPARED, UNFINISHED["invalid"]
    if old["status"] != "done":
        return Outcome.NOT_COMPARED, UNFINISHED[old["status"]]
    if case.guessed and old["accident"]:
        return Outcome.NOT_COMPARED, "the incumbent does not take an input that was a guess"
    if old["digest"] != new.get("digest") or _no_longer_portable(old, new):
        return Outcome.SUSPECT, ""
    why = unseen(old, new)
    return (Outcome.PARTLY_SEEN if why else Outcome.SAME), why


def spread(trials: Sequence[Trial]) -> list[Trial]:
    """One from each path through the code, then a second from each, and so on."""
    turns = Counter[object]()
    ranks = []
    for trial in trials:
        path = trial.case.subject, trial.marks
        turns[path] += 1
        ranks.append((turns[path], trial.script.size))
    return [trial for _, trial in sorted(zip(ranks, trials, strict=True), key=lambda each: each[0])]


def within(trials: Iterable[Trial], executions: float) -> list[Trial]:
    """The first, as many as can be run again for that much."""
    chosen = []
    for trial in trials:
        chosen.append(trial)
        if (executions := executions - trial.work) <= 0:
            break
    return chosen


def replay(
    hosts: Sequence[Host],
    scripts: Sequence[Script],
    *,
    marked: bool = False,
    whole: bool = False,
    steps: int = RECORDED_STEPS,
    seconds: float = RECORDED_SECONDS,
) -> list[list[Reply]]:
    orders = [each.orders(marked and at % COUNTED_ONE_IN == 0) for at, each in enumerate(scripts)]
    return side_by_side(
        hosts,
        lambda probe, _: probe.replay(
            scripts=orders, marked=marked, whole=whole, steps=steps, seconds=seconds
        ),
    )


def _no_longer_portable(old: Reply, new: Reply) -> list[str]:
    """That a value can now be pickled harms no caller. That it no longer can be does."""
    ways = old.get("portable", ())
    return [way for way in ways if way not in new.get("portable", ways)]
