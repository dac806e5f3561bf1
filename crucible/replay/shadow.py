"""Shadow diffing: a search, guided by branches, for an input on which the versions differ."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from crucible.change.code import Definition
from crucible.change.reach import Changed
from crucible.inputs.cases import Case
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import Variation
from crucible.replay.trials import Outcome, Trial, Trials, spread

BATCH = 100
MAX_PATHS = 150
# A suspect costs several runs, and noise can make every case one. They count against the budget.
CONFIRMATION_COST = 10
MAX_LEADS = 8
MAX_ALIKE = 10


@dataclass
class Study:
    """All that is known about the calls to one subject."""

    agreed: list[Trial] = field(default_factory=list)
    corpus: list[Trial] = field(default_factory=list)
    """Those that did something new, which are worth varying."""
    features: Counter[object] = field(default_factory=Counter)
    partings: dict[Trial, object] = field(default_factory=dict)
    finds: int = 0
    different: list[Trial] = field(default_factory=list)
    doubtful: list[Trial] = field(default_factory=list)


class Shadow:
    def __init__(self, trials: Trials, variation: Variation, changed: Sequence[Changed]) -> None:
        self.trials, self.variation, self.changed = trials, variation, changed
        self.spent = 0
        self.refused_at: set[int] = set()
        """The marks at which replays tried to reach outside."""
        self._paths: dict[frozenset[int], frozenset[int]] = {}
        self._edged: set[Trial] = set()
        self.studies: dict[Subject, Study] = defaultdict(Study)
        self.settled: set[Changed] = set()
        """Functions that need no more inputs, as they are known to differ."""
        self.repurposed: set[Subject] = set()
        """Private helpers whose duties changed. Only their public callers can judge them."""
        self.inner: set[Definition] = set()
        """Functions that only the target's own code was seen to call."""

    def try_cases(self, cases: Sequence[Case]) -> list[Trial]:
        """Returns the trials on which both versions agreed."""
        trials = sorted(self.trials.run(cases), key=lambda trial: trial.script.size)
        judged = [self._judged(trial) for trial in trials]
        return [trial for trial in judged if trial.outcome is Outcome.SAME and trial.marks]

    def search(self, executions: int, among: Collection[Trial] | None = None) -> list[Trial]:
        """Vary the corpus, or just the trials `among`."""
        agreed, budget = [], self.spent + executions
        while self.spent < budget:
            self.spent += BATCH
            parents = self._parents() if among is None else self._any_of(among)
            if not parents:
                break
            cases = [self.variation.vary(p.case, p.replies[0].get("operands", ())) for p in parents]
            agreed += self.try_cases(cases)
        return agreed

    def try_edges(self, executions: int) -> None:
        """Go through the corpus, one path after another, with the edits that every input gets."""

        def edges() -> Iterator[Case]:
            for trial in spread([each for each in self.corpus() if each not in self._edged]):
                self._edged.add(trial)
                if self._is_open(trial):
                    searched = {text for r in trial.replies for text in r.get("searched", ())}
                    yield from self.variation.edges(trial.case, searched)

        cases = islice(edges(), executions)
        while batch := list(islice(cases, BATCH)):
            self.try_cases(batch)

    def agreed(self) -> list[Trial]:
        return [trial for study in self._valid() for trial in study.agreed]

    def corpus(self) -> list[Trial]:
        return [trial for study in self._valid() for trial in study.corpus]

    def reached_by(self, trial: Trial) -> list[Changed]:
        marks = trial.marks
        own = trial.case.subject.definition.key
        return [each for each in self.changed if marks & each.marks or each.definition.key == own]

    def counterexample_for(self, changed: Changed) -> Trial | None:
        different = (trial for study in self._valid() for trial in study.different)
        return self._shortest(changed, (trial for trial in different if not self._is_lead(trial)))

    def doubt_about(self, changed: Changed) -> Trial | None:
        """A difference that could not be shown to matter to a real caller."""
        doubtful = (trial for study in self._valid() for trial in study.doubtful)
        return self._shortest(changed, (*self._leads(), *doubtful))

    def _valid(self) -> list[Study]:
        return [study for subject, study in self.studies.items() if subject not in self.repurposed]

    def _leads(self) -> list[Trial]:
        return [
            trial for study in self._valid() for trial in study.different if self._is_lead(trial)
        ]

    def _is_lead(self, trial: Trial) -> bool:
        """Whether a difference here counts only once a public caller is shown to see it.

        So it is for a private function, and for an edit of a value that the target made for
        itself, if the incumbent trips over it: a lexer, say, may never make an empty token.
        """
        case = trial.case
        tripped = case.varied and trial.replies[0].get("tripped", False)
        inner = any(step.subject.definition in self.inner for step in case.steps)
        return bool(case.subject.definition.private or (tripped and inner))

    def _is_open(self, trial: Trial) -> bool:
        return not self.settled or not self.settled.issuperset(self.reached_by(trial))

    def _shortest(self, changed: Changed, trials: Iterable[Trial]) -> Trial | None:
        reaching = (trial for trial in trials if changed in self.reached_by(trial))
        return min(reaching, key=lambda trial: trial.script.size, default=None)

    def _judged(self, trial: Trial) -> Trial:
        study = self.studies[trial.case.subject]
        if trial.outcome is Outcome.SUSPECT and self._is_worth_confirming(trial, study):
            self.spent += CONFIRMATION_COST
            trial = self.trials.confirm(trial)
        self.refused_at.update(r["at"] for r in trial.replies if r["status"] == "refused")
        if trial.outcome is Outcome.SAME:
            self._keep(trial, study)
        elif trial.outcome is Outcome.DIFFERENT:
            self._note_difference(trial, study)
        elif trial.outcome is Outcome.DOUBTFUL:
            study.doubtful.append(trial)
        return trial

    def _is_worth_confirming(self, trial: Trial, study: Study) -> bool:
        alike = sum(self._is_lead(each) == self._is_lead(trial) for each in study.different)
        return self._is_open(trial) and alike + len(study.doubtful) < MAX_LEADS

    def _note_difference(self, trial: Trial, study: Study) -> None:
        study.different.append(trial)
        subject = trial.case.subject
        if not self._is_lead(trial):
            self.settled.update(self.reached_by(trial))
        elif not trial.case.varied and self._all_callers_changed(subject):
            self.repurposed.add(subject)
        else:
            self.variation.leads.append(trial.case)

    def _all_callers_changed(self, subject: Subject) -> bool:
        """A caller that was left as it is still expects the old duties."""
        own = subject.definition
        users = {user.key for user in self.variation.code.users(own.path, own.node.name)} - {
            own.key
        }
        return bool(users) and users <= {each.definition.key for each in self.changed}

    def _keep(self, trial: Trial, study: Study) -> None:
        features = trial.features
        self.variation.is_lazy |= bool(trial.replies[0]["lazy"])
        if trial.marks:
            study.agreed.append(trial)
            is_new = any(feature not in study.features for feature in features)
            study.finds += is_new and trial.case.varied
            # The versions went different ways, and it only happened not to show.
            twins = (twin for each in self.changed for twin in each.twins)
            if parted := tuple(t for t in twins if (t[0] in trial.marks) != (t[1] in trial.marks)):
                study.partings[trial] = parted
                is_new |= study.features[parted] < MAX_ALIKE
                study.features[parted] += 1
            new_path = trial.marks not in study.features and len(study.corpus) < MAX_PATHS
            if is_new or new_path or not trial.case.varied:
                study.corpus.append(trial)
            study.features.update((*features, trial.marks))
        for pattern in (p for reply in trial.replies for p in reply.get("patterns", ())):
            self.variation.clues.patterns.setdefault(pattern)
        if study.corpus[-1:] != [trial]:
            trial.slim(self._paths)

    def _parents(self) -> list[Trial]:
        """Cases that are short, or that went where few others did, are varied the most."""
        leads = [trial.marks for trial in self._leads()]
        candidates: list[Trial] = []
        weights: list[float] = []
        for subject, study in self.studies.items():
            open_ = [trial for trial in study.corpus if self._is_open(trial)]
            if subject in self.repurposed or not open_:
                continue
            own = [_promise(trial, study, leads) for trial in open_]
            share = self._share(subject, study) * min(1, 0.2 + len(open_) / 10)
            scale = share / sum(own)
            candidates += open_
            weights += [scale * weight for weight in own]
        return self.variation.rng.choices(candidates, weights, k=BATCH) if candidates else []

    def _share(self, subject: Subject, study: Study) -> float:
        if subject.definition.private and study.different:
            return 0.1  # what matters now is whether a caller can see it
        own = any(each.definition is subject.definition for each in self.changed)
        return float((1 + own) * ((3 + study.finds) / (50 + len(study.agreed))) ** 0.5)

    def _any_of(self, trials: Collection[Trial]) -> list[Trial]:
        return self.variation.rng.choices(list(trials), k=BATCH) if trials else []


def _promise(trial: Trial, study: Study, leads: Sequence[frozenset[int]]) -> float:
    marks = trial.marks
    rarest: float = min(map(study.features.__getitem__, (*trial.features, marks)))
    closeness = max((len(marks & lead) / len(lead or {0}) for lead in leads), default=1)
    if trial in study.partings:
        rarest = min(rarest, study.features[study.partings[trial]] / 20)
    cost = (200 + trial.script.size) * len(trial.case.steps) ** 0.5
    return float((0.05 + closeness**4) / rarest**0.8 / cost**2)
