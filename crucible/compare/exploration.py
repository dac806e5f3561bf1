"""Choosing the calls that are made again in their tests, and keeping account of what came of it.

A census lists the *sites* at which tests call a changed function. Some on each path are first run
as they are, as controls. The fewest controls that reach all the marks are then varied: in what the
outside answers, in their arguments, and in the rows of their tables.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from crucible.boundary.variations import Variation, VariationKind, Variations
from crucible.change.changed import Changed
from crucible.change.code import Definition
from crucible.compare.comparison import UNCONFIRMED, Answer, Outcome
from crucible.compare.faults import Fault
from crucible.compare.mutation import Mutant
from crucible.compare.observed import InPlace
from crucible.compare.pair import CHALLENGER, INCUMBENT
from crucible.compare.reruns import Experiment, Experiments
from crucible.inputs.strategies import ANSWERS, ARGUMENTS, ROWS, named, share_of
from ouroboros.target.parity import family
from probe import messages
from probe.messages import Site

# A test costs about as much as this many replays.
EXECUTIONS_A_RERUN, LEAST_RERUNS = 100, 12
# Each call site costs a run of its test on both versions, and dozens of runs if it is varied.
TESTS_A_FUNCTION, SITES_VARIED, MAX_SITES = 12, 3, 100
# Each suspect costs two more runs of its test on each version.
SUSPECTS_AT_ONCE, RERUNS_A_MUTANT = 3, 8
# Most faults show in the first few variations of each kind, so those are run on their own.
OPENING = 3


class Boundary:
    def __init__(
        self, experiments: Experiments, in_place: InPlace, helpers: Collection[Definition]
    ) -> None:
        """The `helpers` may differ, if their callers make up for it."""
        self.experiments, self.in_place, self.helpers = experiments, in_place, helpers
        self.faults = experiments.pair.faults
        self.settings = experiments.pair.target.settings.crucible
        self.made: list[Experiment] = []
        self._left_to_callers: set[Definition] = set()
        self._explored: set[Changed] = set()
        self._varied: set[tuple[str, int, int]] = set()

    def subject(self, site: Site) -> Definition:
        return self.experiments.subjects[site["subject"]][0]

    def agreed(self, marks: Collection[int] | None = None) -> list[Experiment]:
        return [
            each
            for each in self.made
            if each.outcome is Outcome.SAME and each.subject not in self._left_to_callers
            if marks is None or not each.marks.isdisjoint(marks)
        ]

    def searched(self) -> frozenset[int]:
        return frozenset().union(*(e.marks for e in self.agreed() if e.is_a_search))

    def explore(
        self,
        wanted: Sequence[Changed],
        proved: Collection[Changed],
        left_to_callers: Collection[Definition],
    ) -> set[Definition]:
        """Make the calls again as they are, and then vary those that reach what is not proved.

        It is given the helpers that are known to differ, and returns those with any that it found.
        """
        self._left_to_callers = {*left_to_callers}
        wanted = [each for each in wanted if not (each in self._explored or self.differs(each))]
        self._explored.update(wanted)
        if sites := self._sites(wanted):
            self._keep(self.experiments.run([(site, Variation()) for site in sites]))
        for changed in (each for each in wanted if each not in proved):
            chosen = [*self._calls_to_vary(changed)]
            for control in chosen:
                key = control.site["test"], control.site["subject"], control.site["number"]
                if key not in self._varied and not self.differs(changed):
                    self._varied.add(key)
                    vary = partial(self._vary, control, wanted, len(chosen))
                    self.faults.step("varying a call in its test", vary)
        return self._left_to_callers

    def killed(self, mutants: Sequence[Mutant]) -> list[Mutant]:
        """Those that are told apart by the experiments that reach them, one for each outcome."""
        outcomes = (
            {
                messages.with_effects(e.replies[1]["call"]): e
                for e in self.agreed(mutant.marks)[::-1]
            }
            for mutant in mutants
        )
        chosen = [_spread([*each.values()][::-1])[:RERUNS_A_MUTANT] for each in outcomes]
        if not (used := [*dict.fromkeys(each for some in chosen for each in some)]):
            return []
        sites = {str(each.site): each.site for each in used}.values()
        controls: list[messages.Rerun] = [{"site": site, "changes": []} for site in sites]
        replies = self.experiments.pair.hosts[CHALLENGER].probe.rerun_mutants(
            orders=[*(each.order for each in used), *controls],
            digests=[messages.with_effects(each.replies[1]["call"]) for each in used],
            mutants=[
                {**mutant.orders, "scripts": [*map(used.index, some)]}
                for mutant, some in zip(mutants, chosen, strict=True)
            ],
            subjects=self.experiments.places(CHALLENGER),
            now=self.experiments.now,
        )
        return [m for m, r in zip(mutants, replies, strict=True) if r.get("killer") is not None]

    def _sites(self, wanted: Sequence[Changed]) -> list[Site]:
        """Every call that seemed to differ, and two for each path through the code."""
        hits, pair = self.in_place.recording.get("hits", {}), self.experiments.pair
        marks = {mark for each in wanted for mark in each.marks}
        referred = {(c.test, c.subject) for c in self.in_place.referred if c.marks & marks}
        tests = [test for test, _ in referred]
        for changed in wanted:
            paths = {frozenset(changed.marks.intersection(h)): t for t, h in [*hits.items()][::-1]}
            reaching = (test for test, passed in hits.items() if changed.marks.intersection(passed))
            tests += [*dict.fromkeys((*(t for p, t in paths.items() if p), *reaching))][
                :TESTS_A_FUNCTION
            ]
        if not tests:
            return []
        sites = pair.hosts[INCUMBENT].probe.census(
            tests=sorted({*tests}),
            subjects=self.experiments.places(INCUMBENT),
            now=self.experiments.now,
            timeout=pair.timeout,
        )
        seen, urgent, others = Counter[object](), [], []
        for site in (each for each in sites if marks.intersection(each["hits"])):
            seen[path := (site["subject"], *site["hits"])] += 1
            if (site["test"], self.subject(site)) in referred:
                urgent.append(site)
            elif seen[path] <= 2:
                others.append(site)
        chosen = [*urgent, *others][:MAX_SITES]
        return [site for site in sites if site in chosen]

    def _calls_to_vary(self, changed: Changed) -> Iterator[Experiment]:
        """The fewest calls that reach all that any reaches, and one through a public function."""
        controls = [e for e in self.agreed(changed.marks) if e.variation == Variation()]
        left = {mark for each in controls for mark in each.marks} & changed.marks

        def usefulness(each: Experiment) -> tuple[object, ...]:
            rows = sum(len(table["rows"]) for table in each.replies[0]["offer"]["tables"].values())
            return len(each.marks & left), each.subject is changed.definition, rows

        chosen: list[Experiment] = []
        while left and len(chosen) < SITES_VARIED:
            chosen.append(max(controls, key=usefulness))
            left -= chosen[-1].marks
        yield from chosen
        if all(each.subject.private for each in chosen):
            public = (each for each in controls if not each.subject.private)
            yield from sorted(public, key=lambda each: -len(each.marks))[:1]

    def _vary(self, control: Experiment, changed: Sequence[Changed], sites: int) -> None:
        reached = [each for each in changed if each.marks & control.marks]
        code = [side.definition.node for each in reached for side in each.sides]
        code += [value for each in reached for value in each.constants.values()]  # type: ignore[misc]
        site = control.site
        variations = Variations(control.replies, self.subject(site), code, self.settings.seed)
        share = max(LEAST_RERUNS, self.settings.executions // EXECUTIONS_A_RERUN // sites)
        rows = variations.of_rows(control.replies, Variation())
        # Other SQL is told apart by rows above all.
        for_rows = share * 3 // 2 if control.has_other_sql else share
        kinds = (
            _sample(ANSWERS, variations.of_the_outside(), share),
            _sample(ARGUMENTS, variations.of_arguments(), share),
            _sample(ROWS, rows, for_rows),
        )
        tried: list[Experiment] = []
        for part in (slice(OPENING), slice(OPENING, None)):
            if not all(map(self.differs, reached)):
                tried += self._keep(
                    self.experiments.vary(site, [v for k in kinds for v in k[part]])
                )
        # Other SQL on a path that only a varied call takes has to meet other rows too.
        known = frozenset[int]().union(
            *(e.marks for e in tried if e.variation.kind is VariationKind.ROWS)
        )
        for each in tried:
            is_new = each.has_other_sql and each.outcome is Outcome.SAME and each.marks - known
            if is_new and not any(map(self.differs, reached)):
                known |= each.marks
                more = variations.of_rows(each.replies, each.variation)
                self._keep(self.experiments.vary(site, _sample(ROWS, more, share * 3 // 2)))

    def differs(self, changed: Changed) -> bool:
        """Whether a public caller was seen to get something else, in one of the tests."""
        calls = (*self.made, *self.in_place.calls)
        found = (call for call in calls if call.outcome is Outcome.DIFFERENT)
        return any(call.marks & changed.marks and not call.subject.private for call in found)

    def _keep(self, made: Sequence[Experiment]) -> list[Experiment]:
        confirmed: list[Experiment] = []
        kept = []
        for each in made:
            if each.outcome is Outcome.SUSPECT:
                each = self._settled(each, confirmed)
            differs = each.outcome in (Outcome.DIFFERENT, Outcome.PRIVATE)
            if differs and each.variation == Variation() and each.subject in self.helpers:
                self._left_to_callers.add(each.subject)
            kept.append(each)
        self.made += kept
        return kept

    def _settled(self, suspect: Experiment, confirmed: list[Experiment]) -> Experiment:
        """One that is left unconfirmed is never the only thing that stands against a function."""
        alike = [each for each in confirmed if each.site["subject"] == suspect.site["subject"]]
        outcomes = [each.outcome for each in alike]
        if Outcome.DIFFERENT in outcomes or len(alike) >= SUSPECTS_AT_ONCE:
            is_noise = {*outcomes} <= {Outcome.PARTLY_SEEN, Outcome.SAME}
            if not is_noise:
                return suspect.answered(Answer(Outcome.NOT_COMPARED, UNCONFIRMED))
            if len(alike) >= 2 * SUSPECTS_AT_ONCE:
                why = "its outcome changes from run to run"
                return suspect.answered(Answer(Outcome.DOUBTFUL, why))
        found = self.faults.attempt(
            "confirming a difference",
            lambda: self.experiments.confirm(self.experiments.shrunk(suspect)),
        )
        if isinstance(found, Fault):
            found = suspect.answered(Answer(Outcome.DOUBTFUL, str(found)))
        confirmed.append(found)
        return found

    def unsettled(self, changed: Changed) -> str | None:
        """Why a call that seemed to differ in the first run of the tests was not compared."""
        controls = [each for each in self.made if each.variation == Variation()]
        compared = defaultdict[tuple[str, Definition], set[int]](set)
        for each in controls:
            if each.outcome not in (Outcome.NOT_COMPARED, Outcome.PARTLY_SEEN):
                compared[family(each.site["test"]), each.subject] |= each.marks
        for call in self.in_place.referred:
            # Another call of that test says nothing of the changed lines that only this one ran.
            path, again = call.marks & changed.marks, compared[family(call.test), call.subject]
            is_open = path and (path.isdisjoint(again) or path & changed.required - again)
            if is_open and call.subject not in self._left_to_callers:
                whys = (each.why for each in controls if each.site["test"] == call.test)
                return next(filter(None, whys), "it could not be made again in its test")
        return None


def _sample(strategy: str, variations: Iterable[Variation], reruns: int) -> list[Variation]:
    """As many as its share of so many reruns."""
    return [*islice(named(strategy, variations), share_of(strategy, reruns))]


def _spread(experiments: Sequence[Experiment]) -> list[Experiment]:
    """One of each kind of variation, then a second of each, and so on."""
    turns, ranks = Counter[VariationKind](), {}
    for each in experiments:
        turns[each.variation.kind] += 1
        ranks[each] = turns[each.variation.kind]
    return sorted(experiments, key=ranks.__getitem__)
