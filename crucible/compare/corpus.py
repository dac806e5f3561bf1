"""The trials that are worth varying, and how much each is worth."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from crucible.compare.comparison import Paths
from crucible.compare.trials import Trial

# Loops make paths without end, and each trial that is kept thins the attention to the rest.
MAX_PATHS = 150
# So many trials are kept for each way in which the versions part without it showing.
MAX_ALIKE = 10
# Such a trial is one step from a counterexample, and is varied this much more often.
PARTING_BONUS = 20
# What a replay costs before its first character, in characters of script.
OVERHEAD = 200
# A trial that is far from every lead still gets this share of a near one's attention.
FAR_FROM_LEADS = 0.05
# Sharing most of a lead's path is usual, so only sharing nearly all of it counts for much.
CLOSENESS_POWER = 4
# Under 1, so that a common path is not starved: a slip may sit on it too.
RARITY_POWER = 0.8


@dataclass
class Corpus:
    trials: list[Trial] = field(default_factory=list)
    features: Counter[object] = field(default_factory=Counter)
    partings: dict[Trial, object] = field(default_factory=dict)
    partners: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each path through one version, those that the same inputs took through the other.

    Only their hashes are kept, as a long function's paths are large.
    """
    finds: int = 0

    def offer(self, trial: Trial, parted: Sequence[object], paths: Paths) -> Trial:
        """Keep it if it did something new, and return it slimmed.

        `parted` is where the versions went different ways.
        """
        is_new = not all(map(self.features.__contains__, trial.features))
        self.finds += is_new and trial.case.varied
        ours, theirs = trial.paths
        if self._splits_a_path(ours, theirs):
            parted = [*parted, (paths[ours], paths[theirs])]
        if parting := tuple(parted):
            is_new |= self.features[parting] < MAX_ALIKE
            self.features[parting] += 1
        is_new |= trial.marks not in self.features and len(self.trials) < MAX_PATHS
        self.features.update((*trial.features, paths[trial.marks]))
        if not is_new and trial.case.varied:
            return trial.slimmed(paths, is_in_corpus=False)
        self.trials.append(trial := trial.slimmed(paths, is_in_corpus=True))
        if parting:
            self.partings[trial] = parting
        return trial

    def promise(self, trial: Trial, leads: frozenset[frozenset[int]]) -> float:
        """Cases that are short, that went where few others did, or that are near a lead."""
        marks = trial.marks
        rarest: float = min(map(self.features.__getitem__, (*trial.features, marks)))
        if trial in self.partings:
            rarest = min(rarest, self.features[self.partings[trial]] / PARTING_BONUS)
        closeness = _closeness(marks, leads) if leads else 1
        # An edit to a short script is cheaper to try, and likelier to hit the part that matters.
        cost = (OVERHEAD + trial.script.size) ** 2 * len(trial.case.steps) * trial.work
        return float((FAR_FROM_LEADS + closeness**CLOSENESS_POWER) / rarest**RARITY_POWER / cost)

    def _splits_a_path(self, *paths: frozenset[int]) -> bool:
        """Whether one version told this input from an earlier one that the other took alike."""
        splits = False
        for ours, theirs in (paths, paths[::-1]):
            if ours and len(self.partners) < 10 * MAX_PATHS:
                known = self.partners[hash(ours)]
                splits |= hash(theirs) not in known and len(known) == 1
                known.add(hash(theirs))
        return splits


@lru_cache(maxsize=4096)
def _closeness(marks: frozenset[int], leads: frozenset[frozenset[int]]) -> float:
    return max(len(marks & lead) / len(lead or {0}) for lead in leads)
