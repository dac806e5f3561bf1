"""Stacking verified rewrites into a release, and finding those that the suite refuses."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

from handoff.history.commits import commit, message, version_of
from handoff.history.merge import Conflict
from handoff.history.patch import Patch
from ouroboros import wording
from ouroboros.bisection import shortest_failing
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Drop, Dropped, Judged, Proposed
from ouroboros.ledger.parts import last_admitted, tidy_ups
from ouroboros.records import Parity
from ouroboros.records.release import Release, Rewrite
from ouroboros.target.clone import Clone

log = logging.getLogger(__name__)


@dataclass
class Assembly:
    release: Release
    left_out: list[Dropped] = field(default_factory=list)
    parity: Parity | None = None
    """Of the full suite on the release, if it has rewrites that needed one."""


def stack(
    clone: Clone, ledger: Ledger, start: Release, ids: Sequence[str], *, rivals: bool = False
) -> Assembly:
    """Commit each rewrite that applies on top of `start`.

    `rivals` were each verified without the others, so none may rely on what another alters.
    """
    result, version = Assembly(start), version_of(clone, start)
    taken: list[Patch] = []
    gathered = tidy_ups(ledger) if rivals else {}
    for rewrite in ids:
        proposed, judged = verified(ledger, rewrite)
        patch = Patch.of(ledger, proposed)
        # Gathered tidy-ups were each verified alone, so no behaviour has moved between them.
        parts = [Patch.of(ledger, verified(ledger, each)[0]) for each in gathered.get(rewrite, ())]
        parts = parts or [patch]
        try:
            for part, other in product(parts, taken) if rivals else ():
                part.require_independent(other)
            edits = patch.rebased(clone, version)
        except Conflict as why:
            result.left_out.append(
                Dropped(candidate=rewrite, reason=Drop.CONFLICTS, detail=str(why))
            )
            continue
        if not edits:
            result.left_out.append(Dropped(candidate=rewrite, reason=Drop.MERGED))
            continue
        text = message(proposed.candidate, judged.judgement)
        made = commit(clone, result.release.commit, edits, text)
        result.release = result.release.plus(Rewrite(id=rewrite, commit=made))
        version = version.plus(edits)
        taken += parts
    return result


def assemble(
    clone: Clone,
    ledger: Ledger,
    start: Release,
    ids: Sequence[str],
    check: Callable[[Release], Parity],
    *,
    rivals: bool = False,
) -> Assembly:
    """Stack the rewrites, and leave out one culprit after another until the suite passes."""
    results: dict[str, Parity] = {}

    def parity(release: Release) -> Parity:
        if release.commit not in results:
            results[release.commit] = check(release)
        return results[release.commit]

    culprits: list[Dropped] = []
    while True:
        blamed = {culprit.candidate for culprit in culprits}
        result = stack(clone, ledger, start, [i for i in ids if i not in blamed], rivals=rivals)
        if result.release == start or parity(result.release).holds:
            checked = results.get(result.release.commit) if result.release != start else None
            return Assembly(result.release, culprits + result.left_out, checked)
        log.info("The suite fails on the combined rewrites: bisecting")
        culprits.append(_culprit(result.release, len(start.rewrites), parity))


def verified(ledger: Ledger, rewrite: str) -> tuple[Proposed, Judged]:
    proposed = ledger.last(Proposed, subject=rewrite, outcome="RANKED")
    judged = last_admitted(ledger, rewrite)
    if proposed is None or judged is None:
        raise LookupError(f"{rewrite} was never verified")
    return proposed, judged


def _culprit(release: Release, given: int, parity: Callable[[Release], Parity]) -> Dropped:
    """The first rewrite, after those `given`, with which the suite fails."""

    rewrites = release.rewrites
    number = shortest_failing(
        rewrites, lambda first: not parity(release.but(rewrites=first)).holds, least=given
    )
    detail = wording.regressions(parity(release.but(rewrites=rewrites[:number])))
    if number == given:
        cause = f"The suite now fails without any new rewrite: {detail}"
        raise CannotRun(cause, "Repair the suite or its environment, and run again.")
    return Dropped(candidate=rewrites[number - 1].id, reason=Drop.FAILS_SUITE, detail=detail)
