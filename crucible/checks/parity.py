"""The tests check: all that passes on the incumbent passes on the challenger."""

from collections.abc import Iterator

from crucible.change.obligations import Change, ObligationKind
from crucible.checks.results import Check, Result, ResultBuilder
from ouroboros.records import Parity
from ouroboros.records.reasons import Reason


def check_tests(change: Change, tests: Parity) -> Iterator[Result]:
    for obligation in change.of_kind(
        ObligationKind.MODULE, ObligationKind.FUNCTION, ObligationKind.FILE
    ):
        answer = ResultBuilder(Check.TESTS, obligation)
        if obligation.kind is ObligationKind.FILE and not obligation.detail.is_applied:
            continue
        if tests.regressions:
            (test, what), others = next(iter(tests.regressions.items())), len(tests.regressions) - 1
            more = f" (and {others} more)" if others else ""
            yield answer.failed(Reason.TESTS_FAIL, test=test, more=more, what=what)
        else:
            yield answer.passed() if tests.holds else answer.not_run(Reason.NO_TESTS)
