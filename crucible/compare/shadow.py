"""Shadow diffing: trying cases on both versions, and keeping account of what came of them.

It works like a coverage-guided fuzzer. Each subject has a corpus of the trials that did something
new, and `search` varies those, favouring short and rare ones. A suspect is confirmed before it
counts. A difference that a public caller sees settles the function. One in a private function, or
in private state, is only a lead, which the search then follows towards a public call.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from math import sqrt
from typing import NamedTuple

from crucible.change.changed import Changed
from crucible.change.code import Definition
from crucible.change.swaps import Swap
from crucible.compare.comparison import UNCONFIRMED, Answer, Outcome, Paths
from crucible.compare.corpus import Corpus
from crucible.compare.faults import Fault
from crucible.compare.trials import Trial, Trials
from crucible.inputs import strategies
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Script
from crucible.inputs.strategies import Stage
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import CaseVariation, Start
from crucible.values.privacy import holders

# Cases go to the hosts about so many executions at a time, but never fewer than the least.
BATCH, LEAST_BATCH = 100, 10
# A suspect costs several runs, and noise can make every case one. They count against the budget.
CONFIRMATION_COST = 30
# Once so many suspects stand against a function, only those on a new path are looked at.
MAX_LEADS, MAX_LEAD_PATHS = 8, 30
# A function with fewer trials than this to vary would soon repeat itself, and gets a smaller share.
FULL_CORPUS, LEAST_SHARE = 10, 0.2
# Once a private function is known to differ, what matters is whether a caller can see it.
SHARE_OF_A_LEAD = 0.1
# Until it has been tried, a function is taken to give so many finds in so many trials.
PRIOR_FINDS, PRIOR_TRIALS = 3, 50
# The calls that follow a difference in private state often leave another, on every method.
DEEPEST_FOLLOWING = 2
STRANGER = "a private function fails on an object that its callers do not pass"


class Batch(NamedTuple):
    work: list[tuple[Case, Script]]
    size: int
    """How many cases were made for it."""


@dataclass
class Study:
    """All that is known about the calls to one subject."""

    agreed: list[Trial] = field(default_factory=list)
    corpus: Corpus = field(default_factory=Corpus)
    different: list[Trial] = field(default_factory=list)
    doubtful: list[Trial] = field(default_factory=list)
    unread: list[Trial] = field(default_factory=list)
    """The tests' own calls that ran, and whose outcome was not seen whole."""


class Shadow:
    def __init__(
        self,
        trials: Trials,
        variation: CaseVariation,
        changed: Sequence[Changed],
        *,
        helpers: Collection[Definition],
        inner: Collection[Definition],
        ends_at_a_difference: bool,
        proved: Collection[Changed] = (),
    ) -> None:
        """The `helpers` may differ, if their callers make up for it. Only the target's own code
        was seen to call the `inner` functions.
        """
        self.trials, self.variation, self.changed = trials, variation, changed
        self.helpers, self.inner, self.ends_at_a_difference = helpers, inner, ends_at_a_difference
        self.faults, self.proved = trials.pair.faults, proved
        self.spent = 0.0
        """In executions. A call that passes through the change many times counts as several."""
        self.studies: dict[Subject, Study] = defaultdict(Study)
        self.written = Study()
        """Calls that someone wrote, which may go to any function and are never varied."""
        self.discarded = Counter[str]()
        """How many trials were not compared, by the cause."""
        self.uncompared: dict[int, str] = {}
        """The marks that such trials reached, each with the cause."""
        self.told_apart: set[Swap] = set()
        """The swaps whose two sides gave different values."""
        self.settled: set[Changed] = set()
        """Functions that need no more inputs, as they are known to differ."""
        self.left_to_callers: set[Definition] = set()
        """The helpers that do differ. Only their callers can judge them."""
        self._batch = BATCH // 2
        self._paths = Paths()
        self._following = 0

    def try_cases(self, cases: Sequence[Case]) -> list[Trial]:
        """Returns the trials on which both versions agreed."""
        return _agreeing(self.judge(cases))

    def judge(self, cases: Sequence[Case], again: bool = False) -> list[Trial]:
        return self._noted(self.trials.run(cases, again), len(cases))

    def _noted(self, trials: Sequence[Trial], cases: int) -> list[Trial]:
        """Of so many cases. Those that gave no trial are paid for too."""
        before = self.spent
        self.spent += cases + sum(trial.work - 1 for trial in trials)
        noted = [*map(self.note, sorted(trials, key=lambda trial: trial.script.size))]
        if cases >= LEAST_BATCH:
            self._batch = max(LEAST_BATCH, round(BATCH * cases / (self.spent - before)))
        return noted

    def try_some(self, cases: Iterable[Case], executions: int) -> list[Trial]:
        """As many as that pays for, made as they are needed. Returns those that agreed."""
        cases = islice(cases, executions)
        return self._in_batches(lambda: [*islice(cases, self._batch)], executions)

    def _in_batches(
        self, make: Callable[[], Sequence[Case | None]], executions: int
    ) -> list[Trial]:
        """Each batch is made while the hosts run the one before it, if it will be needed."""

        def written() -> Batch:
            cases = self.faults.step("making inputs", make) or []
            return Batch(self.trials.written([*filter(None, cases)]), len(cases))

        agreed, budget, ahead = list[Trial](), self.spent + executions, None
        while (ahead or self.spent < budget) and not self.settled.issuperset(self.changed):
            batch = ahead() if ahead else written()
            if not batch.size:
                break
            ahead = cache(written) if self.spent + 2 * BATCH < budget else None
            trials = self._noted(self.trials.tried(batch.work, ahead), batch.size)
            agreed += _agreeing(trials)
        return agreed

    def try_stage(self, stage: Stage, starts: Iterable[Start], executions: int) -> None:
        """Its strategies get their shares of so many executions."""
        cases = strategies.cases_of(stage, self.variation, starts, self.faults.input)
        self.try_some(cases, strategies.budget(stage, executions))

    def search(self, executions: int, among: Collection[Trial] | None = None) -> list[Trial]:
        """Vary the corpus, or just the trials `among`."""

        def varied() -> list[Case | None]:
            parents = self._parents() if among is None else self._any_of(among)
            return [self.faults.input(partial(self._varied, each)) for each in parents]

        return self._in_batches(varied, executions)

    def agreed(self) -> list[Trial]:
        return [trial for study in self._valid() for trial in study.agreed]

    def recorded(self) -> list[Trial]:
        """The tests' own calls that ran, and showed no difference."""
        trials = (trial for study in self._valid() for trial in (*study.agreed, *study.unread))
        return [trial for trial in trials if not (trial.case.varied or trial.case.written)]

    def corpus(self) -> list[Trial]:
        return [trial for study in self._valid() for trial in study.corpus.trials]

    def reached_by(self, trial: Trial) -> list[Changed]:
        own = None if trial.case.written else trial.case.subject.definition.key
        reached = [c for c in self.changed if trial.marks & c.marks or c.definition.key == own]
        reached = [each for each in reached if each not in self.proved] or reached
        # A difference in written calls counts even if it arose in their set-up, or at import.
        return [*self.changed[:1]] if trial.case.written and not reached else reached

    def counterexamples_for(self, changed: Changed) -> list[Trial]:
        """The shortest first."""
        different = (trial for study in self._valid() for trial in study.different)
        return self._reaching(changed, (trial for trial in different if not self._is_lead(trial)))

    def difference_in(self, changed: Changed) -> Trial | None:
        """The shortest, be it in a public function or a private one."""
        different = (trial for study in self._valid() for trial in study.different)
        return next(iter(self._reaching(changed, different)), None)

    def doubt_about(self, changed: Changed) -> Trial | None:
        """A difference that could not be shown to matter to a real caller."""
        doubtful = (trial for study in self._valid() for trial in study.doubtful)
        return next(iter(self._reaching(changed, (*self._leads(), *doubtful))), None)

    def is_open(self, trial: Trial) -> bool:
        return not self.settled or not self.settled.issuperset(self.reached_by(trial))

    def leave_to_callers(self, helpers: Iterable[Definition]) -> None:
        """Another runner has found that these differ."""
        self.left_to_callers.update(helpers)

    def _valid(self) -> list[Study]:
        studies = self.studies.items()
        own = (each for subject, each in studies if subject.definition not in self.left_to_callers)
        return [self.written, *own]

    def _leads(self) -> list[Trial]:
        return [
            trial for study in self._valid() for trial in study.different if self._is_lead(trial)
        ]

    def _is_lead(self, trial: Trial) -> bool:
        """Whether a difference here counts only once a public caller is shown to see it.

        So it is for a private function, and for an edit of a value that the target made for
        itself, if the incumbent fails on it by accident: a lexer may never make an empty token.
        """
        case = trial.case
        accident = case.varied and trial.replies[0].get("accident", False)
        inner = any(step.subject.definition in self.inner for step in case.steps)
        is_final = case.written or case.supposed
        return not is_final and (case.subject.definition.private or (accident and inner))

    def _reaching(self, changed: Changed, trials: Iterable[Trial]) -> list[Trial]:
        reaching = (trial for trial in trials if changed in self.reached_by(trial))
        return sorted(reaching, key=lambda trial: trial.script.size)

    def _varied(self, parent: Trial) -> Case:
        return strategies.at_random(self.variation, Start(parent.case, operands=parent.operands))

    def _study(self, trial: Trial) -> Study:
        return self.written if trial.case.written else self.studies[trial.case.subject]

    def note(self, trial: Trial) -> Trial:
        """Take in what came of a trial, after confirming it if it is a suspect."""
        study = self._study(trial)
        if trial.outcome is Outcome.SUSPECT and self._fails_on_a_stranger(trial):
            trial = trial.answered(Answer(Outcome.NOT_COMPARED, STRANGER))
        if trial.outcome is Outcome.SUSPECT and self._is_worth_confirming(trial, study):
            self.spent += CONFIRMATION_COST
            trial = self.confirmed(trial)
            study = self._study(trial)
        if trial.outcome is Outcome.DIFFERENT:
            self._note_difference(trial, study)
        elif trial.outcome in (Outcome.DOUBTFUL, Outcome.PRIVATE):
            self._note_doubt(trial, study)
        elif trial.outcome is not Outcome.SAME:
            why = trial.why or UNCONFIRMED
            self.discarded[why] += 1
            could_run = all(each["status"] not in ("invalid", "refused") for each in trial.replies)
            if could_run and not trial.case.varied:
                study.unread.append(trial)
            if trial.outcome is Outcome.PARTLY_SEEN or not trial.case.varied:
                self.uncompared.update(dict.fromkeys(trial.marks, why))
            self.uncompared.update((reply["at"], why) for reply in trial.replies if "at" in reply)
        if trial.outcome in (Outcome.SAME, Outcome.PARTLY_SEEN):
            return self._keep(trial, study)
        return trial

    def _fails_on_a_stranger(self, trial: Trial) -> bool:
        """Whether a private function was given an object of a class that no caller passes."""
        case, failed = trial.case, any(each.get("accident") for each in trial.replies)
        is_made_up = case.varied and not case.written and case.subject.definition.private
        return failed and is_made_up and any(map(self.variation.has_stranger, case.steps))

    def confirmed(self, suspect: Trial) -> Trial:
        trial = self.faults.attempt(
            "confirming a difference", lambda: self._fewest_steps(self.trials.confirm(suspect))
        )
        if isinstance(trial, Fault):
            return suspect.answered(Answer(Outcome.DOUBTFUL, str(trial)))
        return trial

    def _fewest_steps(self, trial: Trial) -> Trial:
        """So that a function which was only called beside the one at fault takes no blame."""
        steps = trial.case.steps
        if trial.outcome is not Outcome.DIFFERENT or len(self.reached_by(trial)) < 2:
            return trial
        parts = [*([step] for step in steps), *(steps[:end] for end in range(2, len(steps)))]
        fewer = [trial.case.with_steps(*each) for each in parts if len(each) < len(steps)]
        suspects = (t for t in self.trials.run(fewer, again=True) if t.outcome is Outcome.SUSPECT)
        confirmed = (
            self.trials.confirm(t) for t in suspects if self._is_lead(t) <= self._is_lead(trial)
        )
        return next((each for each in confirmed if each.outcome is Outcome.DIFFERENT), trial)

    def _is_worth_confirming(self, trial: Trial, study: Study) -> bool:
        is_lead = self._is_lead(trial)
        alike = [
            *(each for each in study.different if self._is_lead(each) == is_lead),
            *study.doubtful,
        ]
        if not self.is_open(trial):
            return False
        # Whatever is left unconfirmed must not be the only thing against a function.
        known = {changed for each in alike for changed in self.reached_by(each)}
        if (
            len(alike) < MAX_LEADS
            or trial.case.then
            or trial.case.renewed
            or not known.issuperset(self.reached_by(trial))
        ):
            return True
        return len(alike) < MAX_LEAD_PATHS and all(each.marks != trial.marks for each in alike)

    def _note_difference(self, trial: Trial, study: Study) -> None:
        study.different.append(trial)
        if not self._is_lead(trial):
            self.settled.update(
                self.changed if self.ends_at_a_difference else self.reached_by(trial)
            )
        elif not self._is_left_to_callers(trial):
            self.variation.leads.append(trial.case)

    def _note_doubt(self, trial: Trial, study: Study) -> None:
        study.doubtful.append(trial)
        followed = sum(each.outcome is Outcome.PRIVATE for each in study.doubtful)
        if (
            trial.outcome is Outcome.PRIVATE
            and not (trial.case.supposed or self._is_left_to_callers(trial))
            and followed <= MAX_LEADS
            and self._following < DEEPEST_FOLLOWING
        ):
            start = Start(trial.case, holders=[*self._holders(trial)])
            executions = self.trials.pair.target.settings.crucible.executions
            self._following += 1
            try:
                self.try_stage(Stage.PRIVATE_STATE, [start], executions)
            finally:
                self._following -= 1

    def _is_left_to_callers(self, trial: Trial) -> bool:
        helper = trial.case.subject.definition
        if not trial.case.varied and helper in self.helpers:
            self.left_to_callers.add(helper)
        return helper in self.left_to_callers and not trial.case.written

    def _holders(self, trial: Trial) -> Iterator[tuple[str, str]]:
        old, new = (reply["seen"] for reply in trial.replies)
        for name in (*dict(trial.script.steps), *trial.script.watch):
            if name in old and name in new and name not in trial.replies[0]["lazy"]:
                yield from holders(name, old[name], new[name], self.trials.privacy)

    def _keep(self, trial: Trial, study: Study) -> Trial:
        self.variation.is_lazy |= bool(trial.replies[0]["lazy"])
        for pattern in (p for reply in trial.replies for p in reply.get("patterns", ())):
            self.variation.clues.patterns.setdefault(pattern)
        if not trial.marks:
            return trial
        trial = study.corpus.offer(trial, self._partings(trial), self._paths)
        if trial.outcome is Outcome.SAME:
            study.agreed.append(trial)
        return trial

    def _partings(self, trial: Trial) -> list[object]:
        """Where the versions went different ways, or had different values, without it showing."""
        marks, values = trial.marks, {k: v for r in trial.replies for k, v in r.get("sides", ())}
        swaps = [
            swap
            for changed in self.changed
            for swap, (old, new) in changed.paired_swaps.items()
            if old in values and new in values and values[old] != values[new]
        ]
        self.told_apart.update(swaps)
        common = (pair for each in self.changed for pair in each.common)
        return [*swaps, *(pair for pair in common if (pair[0] in marks) != (pair[1] in marks))]

    def _parents(self) -> list[Trial]:
        leads = frozenset(trial.marks for trial in self._leads())
        candidates: list[Trial] = []
        weights: list[float] = []
        for subject, study in self.studies.items():
            open_ = [t for t in study.corpus.trials if self.is_open(t)]
            if subject.definition in self.left_to_callers or not open_:
                continue
            own = [study.corpus.promise(trial, leads) for trial in open_]
            share = self._share(subject, study) * min(1, LEAST_SHARE + len(open_) / FULL_CORPUS)
            scale = share / sum(w * trial.work for w, trial in zip(own, open_, strict=True))
            candidates += open_
            weights += [scale * weight for weight in own]
        return self.variation.rng.choices(candidates, weights, k=self._batch) if candidates else []

    def _share(self, subject: Subject, study: Study) -> float:
        """A changed function gets twice a caller's share, for as long as new things turn up."""
        if subject.definition.private and study.different:
            return SHARE_OF_A_LEAD
        own = any(each.definition is subject.definition for each in self.changed)
        rate = (PRIOR_FINDS + study.corpus.finds) / (PRIOR_TRIALS + len(study.agreed))
        return (2 if own else 1) * sqrt(rate)

    def _any_of(self, trials: Collection[Trial]) -> list[Trial]:
        return self.variation.rng.choices(list(trials), k=self._batch) if trials else []


def _agreeing(trials: Iterable[Trial]) -> list[Trial]:
    """Those that reached the change, and on which both versions agreed."""
    return [each for each in trials if each.outcome is Outcome.SAME and each.marks]
