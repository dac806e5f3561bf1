"""Running offered calls on both versions, and accounting for every one.

Each call is first replayed after all that precedes it in its block, on marked code, which tells
what it reaches. There the tests have already imported the target, and that can hide a difference.
So the whole block then runs once in a fresh interpreter. Only if that is no agreement, or a call
could not be made the first time, is it made on its own in a fresh interpreter too.
"""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from crucible.change.code import Definition
from crucible.change.obligations import Change
from crucible.compare.comparison import Answer, Outcome
from crucible.compare.shadow import Shadow
from crucible.compare.trials import Trial
from crucible.inputs import written
from crucible.inputs.cases import Case
from crucible.inputs.offered import Block, Statement, read_offer
from crucible.inputs.strategies import OFFERED
from crucible.values.display import shown
from crucible.values.nodes import Kind, Node, bare
from ouroboros.records import OfferedCall, OfferOutcome, OfferResults
from ouroboros.redact import redact

MAX_SHOWN = 200
NOT_REACHED = "it does not reach the change"
NOT_RUN = "the versions could not be given any call"
BY_ACCIDENT = "the old version fails on it by accident, so it may be no input that a caller passes"
# What a value of the wrong type or a misspelt name raises.
MISUSE = ("builtins:TypeError", "builtins:AttributeError", "builtins:NameError")
# A call that ends like this would end every later call of its block in the same way.
SPOILING = {"endless", "refused", "out of memory"}
DJANGO = (
    "import os",
    "import django",
    "os.environ['DJANGO_SETTINGS_MODULE'] = {settings!r}",
    "django.setup()",
    "import django.test.utils",
    "django.test.utils.setup_test_environment()",
    "django.test.utils.setup_databases(verbosity=0, interactive=False)",
)


class Offers:
    def __init__(self, shadow: Shadow, change: Change) -> None:
        self.shadow, self.change, self.pair = shadow, change, shadow.trials.pair
        self.calls: list[OfferedCall] = []
        self.compared = 0
        self.helpful: list[Trial] = []
        """Those that showed a difference, or reached something new."""

    @property
    def results(self) -> OfferResults:
        return results_of(self.calls, self.compared, len(self.helpful))

    def run(self, text: str, exercised: frozenset[int]) -> None:
        """`exercised` are the marks that other calls have reached."""
        for block in read(text, self.change):
            runnable = [each for each in block if not each.refusal]
            trials = {}
            if self._subject and self.pair.replayers_started:
                trials = self._tried(self._subject, runnable)
            for trial in trials.values():
                self.compared += _is_usable(trial) and bool(trial.marks or trial.case.fresh)
                if trial.is_against or (trial.outcome is Outcome.SAME and trial.marks - exercised):
                    self.helpful.append(trial)
                    exercised |= trial.marks
            self.calls += _account(block, trials)

    @cached_property
    def _subject(self) -> Definition | None:
        """A case is filed under some function, although an offer may call any."""
        code = self.change.old
        own = (each.old.definition for each in self.shadow.changed if each.old)
        others = (each for path in code.files for each in code.definitions(path).values())
        return next(own, None) or next(others, None)

    def _tried(self, subject: Definition, block: Block) -> dict[Statement, Trial]:
        trials = dict(self._one_by_one(subject, block, block, fresh=False))
        if trials and not any(each.outcome is Outcome.DIFFERENT for each in trials.values()):
            ending = [each for each in block if "endless" not in _statuses(trials.get(each))]
            start = self._start_afresh(subject)
            whole = self._run(written.whole_block(subject, [*start, *ending]), fresh=True)
            agrees = whole.outcome in (Outcome.SAME, Outcome.PARTLY_SEEN)
            again = [s for s in ending if s in trials and not (agrees and _is_usable(trials[s]))]
            for call, trial in self._one_by_one(subject, [*start, *ending], again, fresh=True):
                if _rank(trial) > _rank(trials[call]):
                    # Its marks only tell which function is to blame.
                    marks = trials[call].marks if trial.is_against else trial.marks
                    trials[call] = replace(trial, marks=marks)
                if trial.outcome is Outcome.DIFFERENT:
                    break
        for trial in trials.values():
            self.shadow.note(trial)
        return trials

    def _one_by_one(
        self, subject: Definition, block: Block, wanted: Sequence[Statement], fresh: bool
    ) -> Iterator[tuple[Statement, Trial]]:
        before: Block = []
        for statement in block:
            trial = None
            if statement.is_a_call and statement in wanted:
                for case in written.cases_for(subject, before, statement):
                    trial = self._run(case, fresh)
                    if _statuses(trial) == {"done"} or _statuses(trial) & SPOILING:
                        break
            if trial:
                yield statement, self._settled(trial)
            if not _statuses(trial) & SPOILING:
                before.append(statement)

    def _run(self, case: Case, fresh: bool) -> Trial:
        (trial,) = self.shadow.trials.run(
            [replace(case, fresh=fresh, strategy=OFFERED)], again=True
        )
        return trial

    def _settled(self, trial: Trial) -> Trial:
        if trial.outcome is Outcome.SUSPECT:
            trial = self.shadow.confirmed(trial)
        error = _error(trial)
        if not (error and trial.replies[0]["accident"] and error.data in MISUSE):
            return trial
        if trial.outcome is Outcome.DIFFERENT:
            return trial.answered(Answer(Outcome.DOUBTFUL, BY_ACCIDENT, trial.aspect))
        if trial.is_against:
            return trial
        return trial.answered(Answer(Outcome.NOT_COMPARED, f"it raises {shown(error, MAX_SHOWN)}"))

    def _start_afresh(self, subject: Definition) -> Block:
        """What a Django project needs before its first import, with a test database if it can."""
        if not (settings := self.pair.django_settings):
            return []
        lines = [each.format(settings=settings) for each in DJANGO]
        start = [Statement(ast.parse(each).body[0], 0, each) for each in lines]
        trial = self._run(written.cases_for(subject, start[:-1], start[-1])[-1], fresh=True)
        return start[:-1] if _statuses(trial) & SPOILING else start


def read(text: str, change: Change) -> list[Block]:
    functions = (each.definition.path for each in change.reach.changed if each.old)
    path = next(functions, None) or min(change.paths, default="")
    added = {name for each in change.paths for name in change.new.definitions(each)}
    added |= {name for each in change.paths for name in change.new.outline(each).classes}
    words = {name.rpartition(".")[2] for name in added}
    only_new = {word for word in words if not any(change.old.paths_with(word))}
    return read_offer(text, change.old, path, only_new)


def not_run(text: str, change: Change) -> OfferResults:
    """For a verdict that was reached before any call could be made."""
    return results_of([call for block in read(text, change) for call in _account(block, {})])


def results_of(calls: Sequence[OfferedCall], compared: int = 0, helped: int = 0) -> OfferResults:
    unusable = Counter(each.why for each in calls if each.outcome is OfferOutcome.UNUSABLE)
    return OfferResults(compared=compared, helped=helped, unusable=unusable, calls=tuple(calls))


def _account(block: Block, trials: dict[Statement, Trial]) -> Iterator[OfferedCall]:
    """Set-up is listed only if something came of it."""
    reaching = [call.line for call, trial in trials.items() if trial.marks or trial.case.fresh]
    for statement in (each for each in block if each.line and (each.is_a_call or each.refusal)):
        trial = trials.get(statement)
        if trial is None:
            outcome, why = OfferOutcome.UNUSABLE, statement.refusal or NOT_RUN
        else:
            outcome, why = _outcome(trial)
        if why == NOT_REACHED and statement.is_set_up:
            continue
        if why == NOT_REACHED and statement.line >= max(reaching, default=0):
            outcome = OfferOutcome.UNUSABLE
        call = redact(" ".join(statement.text.split()), MAX_SHOWN)
        yield OfferedCall(line=statement.line, call=call, outcome=outcome, why=why)


def _outcome(trial: Trial) -> tuple[OfferOutcome, str]:
    if trial.outcome is Outcome.DIFFERENT:
        return OfferOutcome.DIFFERENT, ""
    if trial.is_against:
        return OfferOutcome.UNSETTLED, trial.why or "only private state differs"
    if trial.outcome is Outcome.NOT_COMPARED:
        return OfferOutcome.UNUSABLE, trial.why
    if trial.marks or trial.case.fresh:
        return OfferOutcome.SAME, trial.why and f"as far as it could be seen, as {trial.why}"
    if error := _error(trial):
        return OfferOutcome.UNUSABLE, f"{NOT_REACHED}, as it raises {shown(error, MAX_SHOWN)}"
    return OfferOutcome.SAME, NOT_REACHED


def _is_usable(trial: Trial) -> bool:
    outcome, _ = _outcome(trial)
    return outcome is not OfferOutcome.UNUSABLE


def _rank(trial: Trial) -> tuple[bool, ...]:
    """Of two runs of one call, the one that says more counts."""
    is_usable = _is_usable(trial) and not (trial.case.fresh and _error(trial))
    return trial.outcome is Outcome.DIFFERENT, trial.is_against, is_usable


def _statuses(trial: Trial | None) -> set[str]:
    return {reply["status"] for reply in trial.replies} if trial else set()


def _error(trial: Trial) -> Node | None:
    """What the last call raised in the incumbent."""
    result, _ = trial.script.steps[-1]
    if not (wire := trial.replies[0].get("seen", {}).get(result)):
        return None
    node = bare(wire)
    if result in trial.replies[0]["lazy"]:
        _, ending, *_ = node.children
        node = bare(ending)
    return bare(node.inner) if node.kind == Kind.RAISE else None
