"""The speed check: the challenger is not clearly slower on the calls that the tests make."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

from crucible.change.obligations import ObligationKind
from crucible.change.reach import Changed
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.trials import replay, within
from crucible.evidence import Evidence
from crucible.inputs.scripts import Script
from ouroboros.records.reasons import Reason

# Enough for a slowdown to stand out, and cheap beside the search.
MAX_INPUTS = 30
MAX_TESTS = 10
# A busy machine seldom disturbs so many timings of one input.
ROUNDS = 7
# Less than this for a call is lost in everything around it.
NOTICEABLE_SECONDS = 50e-6
Round = Callable[[], list[list[float]]]
"""Times both versions once: for each, the CPU seconds of every input. Infinite if it gave none."""


def check_speed(evidence: Evidence, family: Collection[Changed]) -> Iterator[Result]:
    """A function and its new helpers are timed together."""
    allowed = evidence.pair.target.settings.crucible.slowdown
    marks = {mark for each in family if each not in evidence.proofs for mark in each.marks}
    timed = [ratio for way in _ways(evidence, marks) if (ratio := slowdown(way, allowed))]
    for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, family):
        answer = ResultBuilder(Check.SPEED, obligation)
        if changed in evidence.proofs or (timed and max(timed) <= allowed):
            yield answer.passed()
        elif timed:
            yield answer.failed(Reason.SLOWER, ratio=f"{min(max(timed), 1000):.1f}")
        else:
            yield answer.not_run(Reason.UNTIMED)


def slowdown(time_both: Round, allowed: float) -> float | None:
    """How many times slower the challenger is, or 1 if that is within bounds. None if untimed.

    Noise only adds time, so the least CPU time of each input is what counts. The versions take
    turns, and a round within bounds clears the challenger, unless it is the first: noise on the
    incumbent would clear it too.
    """
    least, ratio = time_both(), None
    for _ in range(ROUNDS - 1):
        least = [[*map(min, best, now)] for best, now in zip(least, time_both(), strict=True)]
        timed = [pair for pair in zip(*least, strict=True) if math.isfinite(pair[0])]
        if not timed:
            return None
        old, new = map(sum, zip(*timed, strict=True))
        if new <= allowed * old + NOTICEABLE_SECONDS * len(timed):
            return 1
        ratio = new / max(old, 1e-9)
    return ratio


def _ways(evidence: Evidence, marks: set[int]) -> Iterator[Round]:
    """In replays, and in the tests too if they make calls that cannot be replayed."""
    reaching = [trial for trial in evidence.shadow.agreed() if not marks.isdisjoint(trial.marks)]
    recorded = [trial for trial in reaching if not trial.case.varied]
    largest = sorted(recorded or reaching, key=lambda trial: -trial.script.size)
    if scripts := [trial.script for trial in within(largest, MAX_INPUTS)]:
        yield lambda: _in_replays(evidence, scripts)
    unrecorded = evidence.in_place.recording.get("unrecorded", ())
    tests = [test for test, hits in evidence.in_place.hits.items() if not marks.isdisjoint(hits)]
    if tests := [test for test in tests if not recorded or test in unrecorded]:
        yield lambda: _in_tests(evidence, tests[:MAX_TESTS])


def _in_replays(evidence: Evidence, scripts: Sequence[Script]) -> list[list[float]]:
    # Twice over, as a fork's first call also pays for copying pages.
    replies = replay(evidence.pair.replayers, [*scripts, *scripts])
    seconds = [[reply.get("seconds", math.inf) for reply in each] for each in replies]
    return [[*map(min, each, each[len(scripts) :])] for each in seconds]


def _in_tests(evidence: Evidence, tests: Sequence[str]) -> list[list[float]]:
    pair = evidence.pair
    replies = pair.in_tests(
        lambda probe, side: probe.time_tests(
            tests=tests,
            subjects=[each[side].place for each in evidence.subjects],
            timeout=pair.timeout,
        )
    )
    calls = replies[0][0]
    return [[seconds / calls if calls and count else math.inf] for count, seconds in replies]
