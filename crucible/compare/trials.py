"""The runner that replays scripts on both versions, outside any test."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from crucible.compare.comparison import (
    HIDDEN,
    NOISE,
    SEEDS_FOR_SETS,
    Answer,
    Comparison,
    Outcome,
    Paths,
    confirm,
    first_look,
    holds_set_of_objects,
)
from crucible.compare.pair import Pair
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Script, Unwritable, script_of
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import Start
from crucible.values.comparison import differing_aspect
from crucible.values.nodes import Kind, holds, node_of, walk
from crucible.values.privacy import Privacy
from ouroboros.target.hosts import Host, Meanwhile, side_by_side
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
# A glance costs this part of an execution, and a whole one for so many more of each.
LEAST_GLANCE = 0.03
A_GLANCE = {"marks": 800, "calls": 5000, "script": 50_000, "observation": 30_000}
# Counting calls slows a replay, so it is done for one in so many. The rest are estimated by size.
COUNTED_ONE_IN = 8
# Each run has other addresses, and may order a set of two objects as before by chance.
RUNS_FOR_ADDRESSES = 20
TERMINATION = "termination"
OVERFLOWS = "both fail on it, and one because a number is too large for Python"
SERVED = {"hits", "margins", "sides", "patterns"}
"""The parts of a reply that only say whether its trial did something new."""
ESSENTIAL = {"status", "digest", "accident", "operands", "trace"}
# Two random texts may well have their signs in the same places.
RUNS_FOR_NOISE = 6
UNFINISHED = {
    "invalid": "the input could not be made",
    "endless": "the call does not end in time",
    "refused": "the call reaches the network, a process or outside files",
    "out of memory": "the call runs out of memory",
    "too large": TOO_LARGE,
    "unobservable": UNINSPECTABLE,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial(Comparison):
    case: Case
    script: Script
    replies: tuple[Reply, Reply]
    work: float
    """What it cost, in executions. It is counted, so it is the same on every machine."""
    glance: float
    """What it would cost to run without being compiled and observed."""
    features: Sequence[int] = ()
    """How often each mark was hit, roughly, and how close each comparison came."""

    @property
    def observations(self) -> tuple[Observation, Observation]:
        return self.replies

    @property
    def paths(self) -> tuple[frozenset[int], ...]:
        """The marks that each version passed."""
        return tuple(map(_path, self.replies))

    @property
    def operands(self) -> list[tuple[object, object]]:
        """The pairs that either version compared."""
        return [pair for reply in self.replies for pair in reply.get("operands", ())]

    @property
    def start(self) -> Start:
        flowing = (each for reply in self.replies for each in reply.get("flowing", ()))
        return Start(self.case, [*dict.fromkeys(flowing)], self.operands)

    @property
    def repeated(self) -> set[int]:
        """The marks that were hit more than once."""
        return {feature // 4 for feature in self.features if feature % 4 > 1}

    def slimmed(self, paths: Paths, is_in_corpus: bool) -> "Trial":
        """Without what has served. For a long function, all trials would hold gigabytes."""
        keys = {*self.replies[0], *self.replies[1]} - SERVED if is_in_corpus else ESSENTIAL
        old, new = (cast(Reply, {k: v for k, v in r.items() if k in keys}) for r in self.replies)
        features = self.features if is_in_corpus else ()
        return replace(self, replies=(old, new), marks=paths[self.marks], features=features)


class Trials:
    def __init__(self, pair: Pair, uses_sets: bool, privacy: Privacy) -> None:
        self.pair, self.uses_sets, self.privacy = pair, uses_sets, privacy
        self._seconds = SECONDS
        self._looping: set[Subject] = set()
        self._tried: set[int] = set()
        self._calls, self._characters = Counter[Subject](), Counter[Subject]()
        """Of the scripts whose calls were counted."""

    def run(self, cases: Sequence[Case], again: bool = False) -> list[Trial]:
        return self.tried(self.written(cases, again))

    def written(self, cases: Sequence[Case], again: bool = False) -> list[tuple[Case, Script]]:
        """The cases that can be written down and, unless `again`, were not tried before."""
        work = []
        for case in cases:
            script = self.pair.faults.input(partial(written_down, case))
            if script and (again or hash((script, case.misfit)) not in self._tried):
                self._tried.add(hash((script, case.misfit)))
                work.append((case, script))
        return work

    def tried(
        self, work: Sequence[tuple[Case, Script]], meanwhile: Meanwhile = None
    ) -> list[Trial]:
        by_kind = defaultdict(list)
        for case, script in work:
            by_kind[bool(case.written), case.fresh].append((case, script))
        return [trial for alike in by_kind.values() for trial in self._replayed(alike, meanwhile)]

    def _replayed(self, work: Sequence[tuple[Case, Script]], meanwhile: Meanwhile) -> list[Trial]:
        """They are all written or none is, and likewise fresh."""
        cases, scripts = zip(*work, strict=True)
        is_written, is_varied = bool(cases[0].written), all(case.varied for case in cases)
        steps = STEPS if is_varied and not is_written else RECORDED_STEPS
        olds, news = replay(
            self._hosts(scripts[0]),
            scripts,
            marked=True,
            whole=is_written,
            steps=steps,
            seconds=RECORDED_SECONDS if is_written else self._seconds,
            meanwhile=meanwhile,
        )
        for at, (case, script) in enumerate(work) if not is_written else ():
            if not case.varied and any(map(self._was_cut_off, (olds[at], news[at]))):
                olds[at], news[at] = self._with_patience(case, script, (olds[at], news[at]))
        self._estimate_calls(work, olds)
        if not is_varied:
            slowest = max(reply.get("seconds", 0) for reply in olds)
            self._seconds = max(self._seconds, min(5 * slowest, ENDLESS_SECONDS))
        return [*map(_trial, cases, scripts, olds, news)]

    def _was_cut_off(self, reply: Reply) -> bool:
        """A bare `except` may have swallowed the end of its time."""
        return reply["status"] == "endless" or reply.get("seconds", 0) > self._seconds / 2

    def _with_patience(
        self, case: Case, script: Script, replies: tuple[Reply, Reply]
    ) -> tuple[Reply, Reply]:
        """A recorded call may be slow. But one that loops on a stand-in is seldom alone."""
        has_stand_in = any(holds(node, Kind.CALLBACK) for _, node in case.slots())
        if has_stand_in and case.subject in self._looping and replies[0]["status"] == "endless":
            return replies
        (old,), (new,) = replay(self._hosts(script), [script], marked=True)
        if old["status"] == "endless":
            self._looping.add(case.subject)
        return old, new

    def _hosts(self, script: Script) -> list[Host]:
        return self.pair.fresh if script.fresh else self.pair.replayers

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
        (old,), (new,) = self._whole(self._hosts(trial.script), trial.script)
        answer = _first_look(trial.case, old, new)
        if answer.outcome is Outcome.SUSPECT:
            answer = self._second_look(trial.script, old, new)
        if answer.why == HIDDEN and trial.case.varied and holds_set_of_objects(old):
            answer = Answer(Outcome.PARTLY_SEEN, NOISE)
        if answer.outcome is Outcome.DIFFERENT and _is_only_overflow(trial.case, old, new):
            answer = Answer(Outcome.DOUBTFUL, OVERFLOWS, answer.aspect)
        unfinished = {reply["status"] for reply in trial.replies} - {"done"}
        if answer.outcome is Outcome.SAME and unfinished:
            answer = Answer(Outcome.NOT_COMPARED, UNFINISHED[min(unfinished)])
        replies: tuple[Reply, Reply] = {**trial.replies[0], **old}, {**trial.replies[1], **new}
        for reply, marked in zip(replies, trial.replies, strict=True):
            reply["hits"] = marked.get("hits", [])
        return replace(trial, replies=replies).answered(answer)

    def _second_look(self, script: Script, old: Reply, new: Reply) -> Answer:
        statuses = old["status"], new["status"]
        if statuses == ("done", "endless") and old["seconds"] < QUICK_SECONDS:
            return Answer(Outcome.DIFFERENT, aspect=TERMINATION)
        if old["status"] != new["status"]:
            why = UNFINISHED[min({*statuses} - {"done"})]
            return Answer(Outcome.DOUBTFUL, f"in one version {why}")
        # Any other difference makes a better example, unless it is only which function is held.
        has_plainer = isinstance(differing_aspect(old["seen"], new["seen"]), str)
        holds_function = any(holds(node, Kind.CALLABLE) for node in new["seen"].values())
        if (ways := _no_longer_portable(old, new)) and (holds_function or not has_plainer):
            old["seen"][ways[0]], new["seen"][ways[0]] = node_of(True), node_of(False)
            return Answer(Outcome.DIFFERENT, aspect=ways[0])
        (later,), (again,) = self._whole(self._hosts(script)[::-1], script)
        olds = [old, again]
        if "digest" in again and again["digest"] != old["digest"]:
            olds += self._whole(self._hosts(script)[:1], script, RUNS_FOR_NOISE)[0]
        aspect = differing_aspect(old["seen"], new["seen"], [e.get("seen", {}) for e in olds[1:]])
        reseeded: list[Reply] = []
        if isinstance(aspect, str):
            seeds = SEEDS_FOR_SETS if self._may_be_set_order(old, new, aspect) else 1
            hosts = self.pair.reseeded(seeds, script.fresh)
            reseeded = [reply for (reply,) in self._whole(hosts, script)]
        answer = confirm(olds, [new, later], self.privacy, reseeded)
        is_reordered = answer.aspect and self.uses_sets and _is_reordered(old, new, answer.aspect)
        if is_reordered and not script.fresh:
            (more,) = self._whole(self.pair.reseeded(1, fresh=False), script, RUNS_FOR_ADDRESSES)
            return confirm(olds, [new, later], self.privacy, [*reseeded, *more])
        return answer

    def _whole(self, hosts: Sequence[Host], script: Script, times: int = 1) -> list[list[Reply]]:
        marked = script.supposed is not None  # only marked code can be given that
        return replay(hosts, [script] * times, marked=marked, whole=True, seconds=ENDLESS_SECONDS)

    def _may_be_set_order(self, old: Reply, new: Reply, aspect: str) -> bool:
        kinds = {node.kind for tree in old["seen"].values() for _, node in walk(tree)}
        holds_set = any("set" in kind for kind in kinds)
        # The order of a set of numbers is the same in every process.
        is_hashed = not kinds.isdisjoint({Kind.STR, Kind.OBJECT})
        return (self.uses_sets or holds_set or _is_reordered(old, new, aspect)) and is_hashed


def _is_only_overflow(case: Case, old: Reply, new: Reply) -> bool:
    """Which of two faults in a made-up input Python meets first is no sure sign of a slip."""
    if case.written or not case.varied:
        return False
    trees = (tree for reply in (old, new) for tree in reply.get("seen", {}).values())
    errors = {node.data for tree in trees for _, node in walk(tree) if node.kind == Kind.ERROR}
    both_fail = all(each.get("raises") and not each.get("refuses") for each in (old, new))
    return both_fail and "builtins:OverflowError" in errors


def _is_reordered(old: Reply, new: Reply, aspect: str) -> bool:
    ours, theirs = (sorted(str(reply["seen"].get(aspect))) for reply in (old, new))
    return ours == theirs


def written_down(case: Case) -> Script | None:
    try:
        return script_of(case)
    except (Unwritable, RecursionError):
        return None


def _trial(case: Case, script: Script, old: Reply, new: Reply) -> Trial:
    hits = sum(count for reply in (old, new) for _, count in reply.get("hits", ()))
    costs = {
        "marks": 2 * STEPS if "endless" in (old["status"], new["status"]) else hits,
        "calls": old.get("calls", 0),
        "script": script.size,
        "observation": old.get("size", 0),
    }
    glance = sum(cost / A_GLANCE[name] for name, cost in costs.items())
    answer = _first_look(case, old, new)
    return Trial(
        subject=case.subject.definition,
        marks=_path(old) | _path(new),
        outcome=answer.outcome,
        why=answer.why,
        case=case,
        script=script,
        replies=(old, new),
        features=_features(old, new),
        work=max(1, sum(cost / AN_EXECUTION[name] for name, cost in costs.items())),
        glance=LEAST_GLANCE + glance + old.get("writes", False),
    )


def _features(*replies: Reply) -> Sequence[int]:
    """Each is packed into one number, as a search hashes them millions of times."""
    found = array("q")
    for reply in replies:
        found.extend([4 * mark + (n if n < 3 else 3) for mark, n in reply.get("hits", ())])
        found.extend([4 * margin for margin in reply.get("margins", ())])
    return found


def _path(reply: Reply) -> frozenset[int]:
    return frozenset(mark for mark, _ in reply.get("hits", ()))


def _first_look(case: Case, old: Reply, new: Reply) -> Answer:
    statuses = old["status"], new["status"]
    if old["status"] in ("refused", "too large", "unobservable") and new["status"] == "done":
        return Answer(Outcome.SUSPECT)  # the challenger may have dropped an effect, or a value
    if "invalid" in statuses:
        # A constructor that refuses its arguments in one version only has behaved differently.
        invalid = old if old["status"] == "invalid" else new
        is_import = invalid["error"] in ("ImportError", "ModuleNotFoundError")
        if "done" in statuses and not invalid["accident"] and not is_import:
            return Answer(Outcome.SUSPECT)
        return Answer(Outcome.NOT_COMPARED, UNFINISHED["invalid"])
    if old["status"] != "done":
        return Answer(Outcome.NOT_COMPARED, UNFINISHED[old["status"]])
    is_misused = case.unbuilt and len(case.steps) > 1 and (old["accident"] or new.get("accident"))
    is_let_in = old.get("refuses") and not new.get("raises", True)
    if is_misused or (case.guessed and old["accident"]) or (case.misfit and not is_let_in):
        return Answer(Outcome.NOT_COMPARED, "the old code does not take an input that was a guess")
    return Answer(Outcome.SUSPECT) if _no_longer_portable(old, new) else first_look(old, new)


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
    meanwhile: Meanwhile = None,
) -> list[list[Reply]]:
    orders = [each.orders(marked and at % COUNTED_ONE_IN == 0) for at, each in enumerate(scripts)]
    return side_by_side(
        hosts,
        lambda probe, _: probe.replay(
            scripts=orders, marked=marked, whole=whole, steps=steps, seconds=seconds
        ),
        meanwhile,
    )


def _no_longer_portable(old: Reply, new: Reply) -> list[str]:
    """That a value can now be pickled harms no caller. That it no longer can be does."""
    ways = old.get("portable", ())
    return [way for way in ways if way not in new.get("portable", ways)]
