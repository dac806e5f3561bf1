"""Screening: many times more texts and numbers than could be replayed.

Two ways to compute one text often differ on one input in thousands. So a case of the corpus is
run on a hundred variants at once, and each outcome is only glanced at. A variant on which the
checksums differ, or that takes a new branch, then gets a trial like any other case. A glance
is never evidence, for or against.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from math import ceil

from crucible.compare.pair import Pair
from crucible.compare.shadow import Shadow
from crucible.compare.trials import STEPS, Trial, written_down
from crucible.inputs.cases import Case, in_turn
from crucible.inputs.sheets import Sheet, sheet_of
from crucible.inputs.strategies import SCREENING, named
from ouroboros.target.hosts import Meanwhile, side_by_side
from probe import messages

Glances = list[messages.Glance]
# In executions: what is spent on one case, and on the cases that go to the hosts together.
A_SHEET, A_ROUND = 6, 120
# So many variants of each round get a trial, for a difference and for a new branch.
MOST_SUSPECTS, MOST_FINDS = 6, 12
SECONDS = 0.03


@dataclass(frozen=True)
class Filled:
    sheet: Sheet
    orders: messages.Sheet


def screen(shadow: Shadow, executions: int) -> None:
    """Each round is made while the hosts run the one before it."""
    ahead: Callable[[], list[Filled]] = partial(_round, shadow)
    for left in reversed(range(ceil(executions / A_ROUND))):
        if shadow.settled.issuperset(shadow.changed) or not (sheets := ahead()):
            break
        ahead = cache(partial(_round, shadow))
        olds, news = _glances(shadow.trials.pair, sheets, ahead if left else None)
        suspects, finds = zip(*map(_picked, sheets, olds, news), strict=True)
        picked = (*islice(in_turn(suspects), MOST_SUSPECTS), *islice(in_turn(finds), MOST_FINDS))
        shadow.try_cases([*named(SCREENING, picked)])


def _round(shadow: Shadow) -> list[Filled]:
    """Each changed statement and branch gets a like share, which its quick cases get most of."""
    rng, reaching = shadow.variation.rng, defaultdict[int, list[Trial]](list)
    open_ = (each for each in shadow.changed if each not in {*shadow.settled, *shadow.proved})
    wanted = {mark for each in open_ for mark in each.required or each.marks}
    for trial in shadow.corpus():
        if not (trial.case.written or shadow.studies[trial.case.subject].different):
            for mark in sorted(trial.marks & wanted):
                reaching[mark].append(trial)
    drawn = [
        rng.choices(own, [1 / (each.glance * len(each.case.steps)) ** 2 for each in own])[0]
        for own in rng.choices([*reaching.values()], k=A_ROUND // A_SHEET if reaching else 0)
    ]
    parents = (each for each in drawn if each.glance < 1)  # or a trial costs little more
    return [*filter(None, (shadow.faults.input(partial(_filled, shadow, p)) for p in parents))]


def _glances(pair: Pair, sheets: Sequence[Filled], meanwhile: Meanwhile) -> list[list[Glances]]:
    orders = [each.orders for each in sheets]
    return side_by_side(
        pair.replayers,
        lambda probe, _: probe.screen(sheets=orders, steps=STEPS, seconds=SECONDS),
        meanwhile,
    )


def _filled(shadow: Shadow, parent: Trial) -> Filled | None:
    sheet = sheet_of(shadow.variation, parent.start)
    if not (sheet and (script := written_down(sheet.with_holes()))):
        return None
    orders = messages.Sheet(
        script=script.orders(),
        values=sheet.values,
        variants=sheet.variants(int(A_SHEET / parent.glance)),
        has_closures=parent.case.later is not None,
    )
    return Filled(sheet, orders)


def _picked(filled: Filled, olds: Glances, news: Glances) -> tuple[Iterator[Case], Iterator[Case]]:
    """Its suspects and its finds, the shortest first."""
    suspects, finds = [], []
    is_comparable = olds[:1] and news[:1] and olds[0][0] == news[0][0]
    for variant, old, new in zip(filled.orders["variants"], olds, news, strict=False):
        (ours, is_an_accident, is_new), (theirs, _, is_new_there) = old, new
        if is_an_accident and filled.sheet.case.guessed:
            continue
        if ours != theirs and is_comparable:
            suspects.append((is_an_accident, len(str(variant)), variant))
        elif is_new or is_new_there:
            finds.append(variant)
    suspects.sort(key=lambda each: each[:2])
    return map(filled.sheet.filled, [v for *_, v in suspects]), map(filled.sheet.filled, finds)
