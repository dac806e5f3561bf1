"""The order in which the search's strategies are tried, and the cases that each starts from.

The calls that are known come first: kept, recorded, documented, and made from hints. Those on which
both versions agree become the corpus. Each systematic stage then picks some of the corpus as
starts, and gives them to its strategies, which take turns. Random edits run in between, so that
later stages can start from the paths which those have found. A stage ends when its share of the
budget is spent, and everything ends when each changed function is known to differ.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, product
from operator import and_

from crucible.change.changed import Changed
from crucible.change.code import Code, Definition
from crucible.change.marks import Mark
from crucible.change.obligations import Change
from crucible.change.swaps import Swap
from crucible.compare.screening import screen
from crucible.compare.shadow import Shadow
from crucible.compare.trials import Trial, spread
from crucible.inputs import seeds, written
from crucible.inputs.cases import Case, in_turn
from crucible.inputs.offered import examples_in, read_offer
from crucible.inputs.strategies import (
    DOCUMENTED,
    HINTED,
    KEPT,
    RECORDED,
    SCREENING,
    Stage,
    budget,
    named,
    share_of,
)
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import CaseVariation, Start
from crucible.inputs.variation.clues import Clues
from crucible.values.nodes import Kind, Node, node_of, walk
from probe.messages import Entry, Recording

# Calls made from hints, for each function. Varying them makes more.
INVENTED = 20
# How often a search goes on for half its budget again. A line may be out of any reach.
EXTENSIONS = 2
# A proved change gets so many executions of recorded calls, and as many of varied ones.
GLANCE = 100
# `executions` is for a change of about this many statements and branches, in both versions.
USUAL_SITES = 40
# The systematic passes start from so many of the shortest paths.
PATHS_A_SWAP, PATHS_A_SUBJECT = 2, 3
# Pairs of inputs grow with the square of a function's branches, so a large one gets a sample.
MAX_PAIRS = 100
CLOCKS = {".time", ".now", ".today", ".utcnow", "random", "time"}


class Search:
    def __init__(self, shadow: Shadow, change: Change, subjects: Sequence[Definition]) -> None:
        self.shadow, self.change, self.subjects = shadow, change, subjects
        self.variation = shadow.variation
        self.variation.is_reshaped = bool(change.reshaped_classes)
        self._edged: set[Trial] = set()

    def start(self, recorded: Sequence[Case], executions: int) -> None:
        """The calls that are known: kept, recorded, documented, and made from hints."""
        shadow, code = self.shadow, self.change.old
        uncallable = {each.definition for each in shadow.changed if not each.comparable}
        for case in recorded:
            if remade := self._without_hidden_state(case):
                self.variation.learn(remade)
        target = shadow.trials.pair.target
        kept = (
            case for c in shadow.changed for case in seeds.kept_cases(target, code, c.definition)
        )
        usable = (c for c in kept if c.written or c.subject.definition not in uncallable)
        shadow.try_cases([*named(KEPT, usable)])
        wanted = [
            remade
            for case in recorded
            if (own := case.subject.definition) in self.subjects or not own.private
            if own not in uncallable and (remade := self._without_hidden_state(case))
        ]
        agreed = shadow.try_some(named(RECORDED, wanted), executions)
        shadow.try_stage(Stage.REPEATS, (each.start for each in agreed), executions)
        for subject in self.subjects:
            self.variation.learn_from_callers(Subject(subject))
            shadow.try_cases([*named(DOCUMENTED, _documented(code, subject))])
        invented = (
            self.variation.invent(Subject(s)) for s in self.subjects for _ in range(INVENTED)
        )
        shadow.try_cases([*named(HINTED, filter(None, invented))])

    def glance(self) -> None:
        """All that a proved change gets."""
        self.shadow.search(GLANCE * max(1, sum(each.is_edited for each in self.shadow.changed)))

    def run(
        self, changed: Sequence[Changed], executions: int, gaps: Callable[[Changed], Iterable[Mark]]
    ) -> None:
        """`gaps` gives what has yet to run in a call that is compared."""
        shadow, sites = self.shadow, sum(len(each.required) for each in changed)
        executions = int(executions * max(1, sites / USUAL_SITES) ** 0.5)
        half = executions // 2
        at_random = budget(Stage.RANDOM, half)
        shadow.try_stage(Stage.PATHS, self._new_paths(), half)
        shadow.search(at_random)
        shadow.try_stage(Stage.SWAPS, self._at_swaps(changed), executions)
        screen(shadow, share_of(SCREENING, half))
        shadow.try_stage(Stage.SUBJECTS, self._of_subjects(changed), executions)
        shadow.try_stage(Stage.PATHS, self._new_paths(), half)
        shadow.try_stage(Stage.PAIRS, self._branch_pairs(changed), executions)
        shadow.search(at_random)
        screen(shadow, share_of(SCREENING, half))
        # A lead to follow, or a branch that is yet to be reached, is worth a longer search.
        for _ in range(EXTENSIONS):
            reached = frozenset[int]().union(*(trial.marks for trial in shadow.corpus()))
            open_ = [each for each in changed if each not in shadow.settled]
            swaps = (swap for each in open_ for swap in each.swaps if swap in shadow.told_apart)
            has_lead = self.variation.leads or any(swap.is_between_rivals for swap in swaps)
            if has_lead or any(site.mark not in reached for each in open_ for site in gaps(each)):
                shadow.search(at_random)

    def run_briefly(self, changed: Sequence[Changed], executions: int) -> None:
        """Only the stages that vary single values, which share so many executions."""
        shadow = self.shadow
        shadow.try_stage(Stage.PATHS, self._new_paths(), executions // 3)
        shadow.try_stage(Stage.SWAPS, self._at_swaps(changed), executions)
        shadow.search(executions // 6)
        screen(shadow, executions // 3)

    def _without_hidden_state(self, case: Case) -> Case | None:
        """An object whose private attributes changed can only be made by its constructor."""
        owners = self.change.reshaped_classes
        for slot, spot in self.variation.spots_in(case) if owners else ():
            if _holds(spot.node, owners) and spot.node.kind == Kind.OBJECT:
                made = self.variation.values.by_constructor(spot.node)
                remade = self.variation.put(case, slot, spot, made)
                return self._without_hidden_state(remade) if made else None
        return None if any(_holds(node, owners) for _, node in case.slots()) else case

    def _starts(self) -> list[Trial]:
        return [
            t for t in spread(self.shadow.corpus()) if self.shadow.is_open(t) and not t.case.written
        ]

    def _new_paths(self) -> Iterator[Start]:
        """Those that no earlier round got as far as."""
        for trial in (each for each in self._starts() if each not in self._edged):
            self._edged.add(trial)
            yield trial.start

    def _at_swaps(self, changed: Sequence[Changed]) -> list[Start]:
        """A few for each swap, so that none goes short."""
        starts, swaps = self._starts(), defaultdict[Trial, list[Swap]](list)
        for each in changed:
            for swap in each.swaps:
                marks = each.marks_of(swap)
                reaching = [trial for trial in starts if marks <= trial.marks]
                reaching = reaching or [trial for trial in starts if marks & trial.marks]
                for trial in _few_of_each_kind(reaching, PATHS_A_SWAP):
                    swaps[trial].append(swap)
        return [replace(trial.start, swaps=own) for trial, own in swaps.items()]

    def _of_subjects(self, changed: Sequence[Changed]) -> list[Start]:
        by_subject = defaultdict[Subject, list[Start]](list)
        # The shortest call is often an empty one, so the tests' own calls go first.
        for trial in sorted(self._starts(), key=lambda each: each.case.varied):
            by_subject[trial.case.subject].append(replace(trial.start, changed=changed))
        return [start for own in by_subject.values() for start in own[:PATHS_A_SUBJECT]]

    def _branch_pairs(self, changed: Sequence[Changed]) -> Iterator[Start]:
        """Inputs, alone and in pairs, whose branches no input has yet taken together."""
        trials = self._starts()

        def of(function: Changed) -> Iterator[Start]:
            pairs = _never_together(trials, function)
            pairs = self.variation.rng.sample(pairs, min(len(pairs), MAX_PAIRS))
            yield from (Start(t.case, changed=[function]) for t in dict.fromkeys(chain(*pairs)))
            yield from (Start(one.case, partner=other.case) for one, other in pairs)

        return in_turn(map(of, changed))


def variation_for(
    code: Code,
    changed: Sequence[Changed],
    surfaces: Sequence[Mapping[str, Entry]],
    recordings: Sequence[Recording],
    seed: int,
) -> CaseVariation:
    clues = Clues()
    variation = CaseVariation(code, clues, seed)
    for each in changed:
        for side, surface in zip((each.old, each.new), surfaces, strict=True):
            if side:
                clues.read(side.definition, surface)
                variation.has_clock |= bool(side.definition.mentions & CLOCKS)
        if each.old:
            clues.read_ducks(each.old.definition)
            variation.hints.read_aliases(each.old.definition.path)
        if (overridable := _overridable(each)) is not None:
            variation.overridable = sorted({*overridable, *(variation.overridable or ())})
        variation.keywords.update(text for swap in each.swaps for text in swap.keywords)
        for known in dict.fromkeys(synonyms for swap in each.swaps for synonyms in swap.synonyms):
            variation.surroundings += known.surroundings
            variation.values.atoms.telling += (v for v in known.values if v and isinstance(v, str))
    for key, default in clues.defaults.items():
        variation.values.learn(key, node_of(default))
    clues.read_relatives(code.files.values())
    members = {word for each in changed for word in each.mentions if word[0] == "."}
    clues.read_tables(code.files.values(), sorted(each for each in members if each[1:2].isupper()))
    for recording in recordings:
        variation.values.constructors.update(recording.get("constructors", {}))
    return variation


def _documented(code: Code, subject: Definition) -> Iterator[Case]:
    for block in read_offer(examples_in(subject), code, subject.path):
        usable = [each for each in block if not each.refusal]
        for at, statement in enumerate(usable):
            if statement.is_a_call:
                case, *_ = written.cases_for(subject, usable[:at], statement)
                yield replace(case, guessed=True)


def _holds(node: Node, classes: frozenset[str]) -> bool:
    objects = (each for _, each in walk(node) if each.kind == Kind.OBJECT) if classes else ()
    return any(each.data.partition(":")[2] in classes for each in objects)


def _never_together(trials: Sequence[Trial], changed: Changed) -> list[tuple[Trial, Trial]]:
    """Pairs whose second passed a changed mark that has not run with some mark of the first."""
    together, first = defaultdict[int, int](int), dict[tuple[Subject, int], Trial]()
    paths = {trial: trial.marks & changed.marks for trial in trials}
    bits = {trial: _bits(path) for trial, path in paths.items()}
    # The shortest call is often an empty one, so the tests' own calls go first.
    for trial in sorted(trials, key=lambda t: t.case.varied):
        # What a loop or a second call passed may have been passed for another value.
        is_one_pass = paths[trial].isdisjoint(trial.repeated)
        for mark in sorted(paths[trial]):
            together[mark] |= bits[trial] if is_one_pass else 1 << mark
            first.setdefault((trial.case.subject, mark), trial)
    required = _bits(changed.required)
    missing = {
        trial: required & ~reduce(and_, (together[mark] for mark in paths[trial]))
        for trial in dict.fromkeys(first.values())
    }
    pairs = product(missing, missing)
    return [(a, b) for a, b in pairs if bits[b] & missing[a] and a.case.subject == b.case.subject]


def _bits(marks: Iterable[int]) -> int:
    """A long function has hundreds of marks, for which sets would take seconds."""
    return sum(1 << mark for mark in marks)


def _few_of_each_kind(trials: Sequence[Trial], most: int) -> list[Trial]:
    """The first, and the first that a test made through a public function."""
    real = (t for t in trials if not t.case.varied and not t.case.subject.definition.private)
    return [*dict.fromkeys((*[*real][:most], *trials[:most]))]


def _overridable(changed: Changed) -> set[str] | None:
    """If the code names its own class: the members that it reaches by that name."""
    sides = [side.definition for side in changed.sides]
    classes = sides[0].function.classes
    named: list[set[str]] = [set(), set()]
    for found, definition in zip(named, sides, strict=False):
        for node in (inner for statement in definition.node.body for inner in ast.walk(statement)):
            match node:
                case ast.Attribute(value=ast.Name(name), attr=member) if name in classes:
                    found.add(member)
                case ast.Name(name) if name in classes:
                    found.add("")
    return (named[0] ^ named[1]) - {""} if named[0] or named[1] else None
