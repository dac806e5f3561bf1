"""Advancing the base: people's commits go live, with the rewrites that still apply and hold."""

import logging
from collections.abc import Callable

from handoff.delivery.outcomes import merged_on_site, reverted
from handoff.history.assembly import Assembly, assemble, verified
from handoff.history.commits import version_of
from handoff.history.patch import Patch
from handoff.releases.front import Unhealthy
from handoff.releases.health import Staging
from handoff.releases.live import Live
from ouroboros import wording
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.commits import has
from ouroboros.ledger.entries import Checked, Drop, Dropped, Judged, Switched
from ouroboros.ledger.parts import without_approved
from ouroboros.records import Finding, Judgement, Parity, Verdict, Version
from ouroboros.records.release import DAY_ZERO, Move, Release
from ouroboros.target import Target
from ouroboros.target.git import git

log = logging.getLogger(__name__)

Judge = Callable[[Version, Version, Parity | None], Judgement]
"""The Crucible, given an incumbent, a challenger, and the tests' result if they have run."""


def is_held_back(ledger: Ledger, base: str) -> bool:
    """A base that was rolled back waits until the branch moves again."""
    if any(left.base == base != went.base for left, went in queries.rollbacks(ledger)):
        return True
    # A release that was merged before it was taken back is a base too.
    unwanted = queries.taken_back(ledger)
    releases = (s.release for s in ledger.all(Switched, mentioning=base)) if unwanted else ()
    return any(r.commit == base and not unwanted.isdisjoint(r.ids) for r in releases)


def advance(target: Target, live: Live, base: str, judge: Judge | None) -> Release:
    """Not gated: a failed gate must not hold back people's own fix. Day 0 needs no judge."""
    ledger, old, bare = live.ledger, live.release, Release(base=base)
    if old and old.base == base:
        return old
    baseline = baseline_of(target, ledger, Version(base=base))
    if old is None:
        live.switch(None, bare, Move.ADVANCE, reason=DAY_ZERO)
        parity = Parity(passed=len(baseline.passing), set_aside=baseline.set_aside)
        ledger.append(Checked(commit=base, parity=parity))
        return bare
    log.info("Advancing the base to %s", base[:10])
    if baseline.set_aside:
        aside = wording.count(len(baseline.set_aside), "test")
        log.warning("Setting aside %s that the new base fails: %s", aside, min(baseline.set_aside))
    # After a force-push and the loss of our clone, the ledger alone has what was live.
    known = has(target.clone, old.commit)
    unmerged = [rewrite.commit for rewrite in old.rewrites]
    if known:
        unmerged = git(target.clone.path, "rev-list", f"{base}..{old.commit}").split()
    accepted = merged_on_site(target.clone, ledger, old.ids, base)
    carried = [r.id for r in old.rewrites if r.commit in unmerged and r.id not in accepted]
    theirs = [each for each in old.ids if each not in carried]
    merged = [Dropped(candidate=each, reason=Drop.MERGED) for each in theirs]
    if declined := reverted(target.clone, ledger, old.base if known else base, base, theirs):
        ledger.append(*declined)
    with Staging(target, live) as staging:
        result = _carry(live, bare, carried, staging.check, judge)
        new, dropped = result.release, merged + result.left_out
        try:
            filled = staging.folders.get(new.commit)
            live.switch(old, new, Move.ADVANCE, filled=filled, dropped=dropped)
        except Unhealthy as error:
            if not new.rewrites:
                raise
            why = {"reason": Drop.NO_LONGER_HOLDS, "detail": error.cause}
            dropped += [Dropped.model_validate({"candidate": each, **why}) for each in new.ids]
            # They are blamed only if this comes true, which takes a healthy base.
            live.switch(old, new := bare, Move.ADVANCE, dropped=dropped)
    return new


def _carry(
    live: Live,
    bare: Release,
    ids: list[str],
    check: Callable[[Release], Parity],
    judge: Judge | None,
) -> Assembly:
    clone, ledger, incumbent = live.clone, live.ledger, Version(base=bare.base)
    dropped: list[Dropped] = []
    while True:
        result = assemble(clone, ledger, bare, ids, check)
        dropped += result.left_out
        ids = list(result.release.ids)
        if not ids:
            return Assembly(bare, dropped)
        assert judge is not None, "something is live, so this is not day 0"
        log.info("Verifying %s on the new base", wording.count(len(ids), "carried rewrite"))
        whole = judge(incumbent, version_of(clone, result.release), result.parity)
        if (judgement := without_approved(ledger, ids, whole)) is None:
            return Assembly(result.release, dropped)
        for rewrite, own in _blamed(ledger, ids, judgement).items():
            ledger.append(Judged(candidate=rewrite, judgement=own, incumbent=incumbent.key))
            detail = f"{own.verdict}: {own.reason}"
            dropped.append(Dropped(candidate=rewrite, reason=Drop.NO_LONGER_HOLDS, detail=detail))
            ids.remove(rewrite)


def _blamed(ledger: Ledger, ids: list[str], judgement: Judgement) -> dict[str, Judgement]:
    """The rewrites behind the bad findings, as narrowly as can be told. Never none."""
    patches = {rewrite: Patch.of(ledger, verified(ledger, rewrite)[0]) for rewrite in ids}
    blamed: dict[str, Judgement] = {}
    for finding in judgement.functions:
        if finding.verdict != Verdict.PRESERVED:
            in_file = [rewrite for rewrite, patch in patches.items() if finding.path in patch.after]
            exact = [rewrite for rewrite in in_file if _changes(patches[rewrite], finding)]
            own = judgement.but(
                verdict=finding.verdict, reason=finding.reason, functions=(finding,)
            )
            blamed |= dict.fromkeys(exact or in_file, own)
    return blamed or dict.fromkeys(ids, judgement)


def _changes(patch: Patch, finding: Finding) -> bool:
    name = finding.name.partition("#")[0].replace("::", ".")
    return any(f".{name}".endswith(f".{changed}") for changed in patch.changes[finding.path])
