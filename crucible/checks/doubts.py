"""The doubts check: each change that is doubted on sight was settled by a proof or an input."""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.comparison import Outcome
from crucible.compare.pair import INCUMBENT
from crucible.compare.suppositions import suppose
from crucible.compare.trials import Trial, replay, spread
from crucible.doubts import Doubt, Found, doubts_about
from crucible.doubts.experiments import Attempt, Lab
from crucible.evidence import Evidence, has_only_edited_callers
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Unwritable, script_of
from crucible.inputs.strategies import DOUBTS
from crucible.values.display import shown_apart
from crucible.values.nodes import Node, Wire, bare, node_of
from crucible.values.parts import unlabelled
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact

KNOWN_CALLS, ATTEMPTS = 16, 80  # for each doubt
CONTROLS = 24
"""So many attempts that agreed are run again, to see whether they tested anything."""
MAX_SHOWN = 120
EFFECTS = ("stdout", "stderr", "logs", "warnings", "files")


class Doubts:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.open: Found = {}

    def settle(self, functions: Collection[Changed]) -> None:
        """Make the experiments. The shadow keeps any difference that they show."""
        evidence = self.evidence
        # One that is called in another way is never compared, but is a helper all the same.
        others = (each.definition for each in evidence.changed if each.old and not each.comparable)
        old, changed_ones = evidence.change.old, evidence.changed
        helpers = [each for each in others if has_only_edited_callers(each, old, changed_ones)]
        self.open = doubts_about(evidence.change, functions, {*evidence.shadow.helpers, *helpers})
        for changed, doubts in self.open.items() if evidence.pair.replayers_started else ():
            known = _known(evidence, changed)
            lab = Lab(evidence.shadow.variation, known, partial(_result, evidence))
            for reason, doubt in [*doubts]:
                if changed not in evidence.shadow.settled and _is_settled(evidence, lab, doubt):
                    doubts.remove((reason, doubt))

    def suppose(self, functions: Sequence[Changed]) -> None:
        """Give them other values from inside. A difference on one is a doubt."""
        evidence = self.evidence
        executions = evidence.pair.target.settings.crucible.executions
        for changed, trial in suppose(evidence.search, functions, executions).items():
            self.open.setdefault(changed, []).insert(0, (Reason.SUPPOSED, _doubt_from(trial)))

    def check(self, done: Collection[Changed]) -> Iterator[Result]:
        for obligation, changed in self.evidence.obligations(ObligationKind.FUNCTION, done):
            answer = ResultBuilder(Check.DOUBTS, obligation)
            standing = (
                answer.not_run(reason, condition=redact(doubt.condition), remedy=doubt.remedy)
                for reason, doubt in self.open.get(changed, ())
                if not doubt.is_hunch
            )
            yield next(standing, answer.passed())


def _doubt_from(trial: Trial) -> Doubt:
    assert trial.case.supposed is not None
    source, real, value = trial.case.supposed
    before, after = shown_apart(node_of(ast.literal_eval(real)), value, MAX_SHOWN)
    condition = f"The versions differ if `{source}` gives `{after}`. In a call that was compared, "
    remedy = "treat that value as before, or offer a call that brings it about"
    return Doubt(f"{condition}it gave `{before}`", remedy)


def _known(evidence: Evidence, changed: Changed) -> list[Case]:
    """One for each path first, and the tests' own before varied ones."""
    trials = [
        trial
        for trial in spread(evidence.shadow.corpus())
        if trial.marks & changed.marks and not (trial.case.written or trial.case.then)
        if not trial.subject.private and not trial.replies[0].get("accident")
    ]
    recorded = [trial for trial in trials if not trial.case.varied][: KNOWN_CALLS // 2]
    return [trial.case for trial in dict.fromkeys((*recorded, *trials))][:KNOWN_CALLS]


def _is_settled(evidence: Evidence, lab: Lab, doubt: Doubt) -> bool:
    attempts = list[Attempt]()
    for case in lab.known if doubt.experiment else ():
        with suppress(Unwritable):
            assert doubt.experiment is not None
            made = islice(doubt.experiment(lab, case), 1 + ATTEMPTS // len(lab.known))
            attempts += (Attempt(replace(own, strategy=DOUBTS), control) for own, control in made)
    trials = evidence.shadow.judge([each.case for each in attempts], again=True)
    if any(trial.is_against for trial in trials):
        return False
    same = {id(trial.case) for trial in trials if trial.outcome is Outcome.SAME and trial.marks}
    agreed = [each for each in attempts if id(each.case) in same]
    if doubt.is_hunch or any(each.control is None for each in agreed):
        return True
    pairs = [case for each in agreed[:CONTROLS] for case in each if case]
    endings = [[*map(_text, each)] for each in _endings(evidence, pairs)]
    return any(a and b and a != b for a, b in zip(endings[::2], endings[1::2], strict=True))


def _result(evidence: Evidence, case: Case) -> Node | None:
    (ending,) = _endings(evidence, [case])
    return bare(ending[0]) if ending and ending[0] else None


def _endings(evidence: Evidence, cases: Sequence[Case]) -> list[list[Wire | None]]:
    """On the incumbent: the result of each one's last call, and its effects. Empty if it fails."""
    scripts = [*map(script_of, cases)]
    (replies,) = replay([evidence.pair.replayers[INCUMBENT]], scripts, whole=True)
    return [
        [reply["seen"].get(name) for name in (script.steps[-1][0], *EFFECTS)]
        if "seen" in reply
        else []
        for script, reply in zip(scripts, replies, strict=True)
    ]


def _text(node: Wire | None) -> str:
    return unlabelled(node) if node else ""
