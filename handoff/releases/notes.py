"""Handoff notes, written from the ledger alone, so that a crash cannot cost a switch its note."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from handoff.history.assembly import verified
from ouroboros import wording
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Checked, Dropped, Entry, Judged, Switched
from ouroboros.ledger.handoffs import (
    Delivered,
    NoteClaim,
    Noted,
    Omission,
    PullRequestChanged,
    PullState,
    Retracted,
    Shadowed,
    Undelivered,
    Watched,
)
from ouroboros.records import Verdict
from ouroboros.records.release import BY_HAND, LIVE_BRANCH, Move, Release
from ouroboros.settings import Settings

E = TypeVar("E", bound=Entry)

NAMED = 5


def write_notes(ledger: Ledger, settings: Settings) -> None:
    """One for each promotion, rollback and revert that has none yet."""
    with ledger.lock("notes"):
        last = ledger.last(Noted)
        switches = ledger.all(Switched, after=last.switch if last else 0)
        for switched, following in zip(switches, [*switches[1:], None], strict=False):
            before = switched.move != Move.ADVANCE and ledger.last(Switched, before=switched.serial)
            if before:
                ledger.append(_Note(ledger, settings, before.release, switched, following).whole())


@dataclass(frozen=True)
class _Note:
    ledger: Ledger
    settings: Settings
    old: Release
    switched: Switched
    following: Switched | None

    @property
    def new(self) -> Release:
        return self.switched.release

    def whole(self) -> Noted:
        move, short = self.switched.move, self.new.commit[:10]
        if move == Move.PROMOTE:
            added = wording.count(len({*self.new.ids} - {*self.old.ids}), "rewrite")
            title, parts = f"Promoted {added}: {short} is live", self._promotion()
        else:
            title = f"{'Rolled back' if move == Move.ROLLBACK else 'Reverted'}: {short} is live"
            parts = self._taking_back()
        lines = [*parts]
        return Noted(
            switch=self.switched.serial,
            move=move,
            commit=self.new.commit,
            title=title,
            done=tuple(line for line in lines if isinstance(line, NoteClaim)),
            not_done=tuple(line for line in lines if isinstance(line, Omission)),
            to_know=tuple(line for line in lines if isinstance(line, str)),
        )

    def _promotion(self) -> Iterator[NoteClaim | Omission | str]:
        added = [rewrite for rewrite in self.new.rewrites if rewrite.id not in self.old.ids]
        survivors = 0
        for rewrite in added:
            proposed, judged = verified(self.ledger, rewrite.id)
            candidate, found = proposed.candidate, judged.judgement
            survivors += sum(f.mutation.total - f.mutation.killed for f in found.functions)
            what = f"{candidate.unit}: {candidate.hypothesis.strip().rstrip('.')}"
            evidence = f"commit {rewrite.commit[:10]}; {wording.evidence(found)}"
            yield _claim(f"{what} ({wording.gain(candidate.gain)})", evidence, judged)
        yield from self._suite()
        if self.settings.service:
            yield from self._service()
        yield from self._delivery([rewrite.id for rewrite in added])
        yield from self._rejected({rewrite.id for rewrite in added})
        missed = f", and {wording.count(survivors, 'mutant')} survived them" * bool(survivors)
        why = f"only the tests and the compared calls were tried{missed}"
        yield Omission(what="Behaviour was not proved equal", why=why)
        if self.following and self.following.move != Move.PROMOTE and self.following.reason:
            yield f"It is no longer live: {self.following.reason}."
        else:
            yield "`ouroboros rollback` takes it all back, and `ouroboros revert ID` one rewrite."
            yield f"The ids are {', '.join(rewrite.id for rewrite in added)}."

    def _taking_back(self) -> Iterator[NoteClaim | Omission | str]:
        switched, short = self.switched, self.old.commit[:10]
        what = f"Moved live from {short} to {self.new.commit[:10]}, in the {switched.slot} slot"
        yield _claim(what, switched.reason or BY_HAND, switched)
        for rewrite in switched.taken_back:
            unit = verified(self.ledger, rewrite)[0].candidate.unit
            yield _claim(f"Took back the rewrite of {unit}", f"id {rewrite}", switched)
        yield from self._suite()
        delivered = self.ledger.subjects(Delivered)
        for rewrite in (each for each in switched.taken_back if each in delivered):
            if done := self.ledger.last(Retracted, subject=rewrite):
                yield _claim(f"Reverted {rewrite} on the base", f"commit {done.commit[:10]}", done)
            else:
                yield Omission(what=f"{rewrite} is not reverted on the base", why=self._waiting())
        if pull := self._since(PullRequestChanged):
            yield f"The pull request {pull.url} is {pull.state}."
        why = "only code is switched, so check what it wrote while it was live"
        yield Omission(what=f"What {short} did to data or to other systems was not undone", why=why)
        if switched.taken_back:
            yield "What was taken back is not offered again."
        if self.new.base != self.old.base:
            yield f"The base {self.old.base[:10]} waits until its branch moves again."
        yield f"The branch {LIVE_BRANCH} has moved back too."

    def _suite(self) -> Iterator[NoteClaim | Omission]:
        checked = self._since(Checked, subject=self.new.commit)
        if checked is None:
            why = "going back waits for no test, and the next cycle runs it"
            if self.switched.move == Move.PROMOTE:
                why = "it passed just before the switch, and the work ended before a second run"
            yield Omission(what="The suite has not run on the live slot", why=why)
            return
        parity = checked.parity
        passed = f"{wording.count(parity.passed, 'test')} passed"
        result = passed if parity.holds else wording.regressions(parity)
        yield _claim("Ran the full suite on the live slot", result, checked)
        if parity.set_aside:
            what = f"{wording.count(len(parity.set_aside), 'test')} did not count"
            yield Omission(what=what, why="they fail or flake on the base already")

    def _service(self) -> Iterator[NoteClaim | Omission | str]:
        shadowed = self.ledger.last(Shadowed, subject=self.new.commit, before=self.switched.serial)
        if shadowed is None:
            yield Omission(what="No traffic was shadowed", why="settings ask for none")
        else:
            yield _claim("Compared its answers in shadow", shadowed.reason, shadowed)
            for why, number in shadowed.left_out.items():
                yield Omission(what=f"{wording.count(number, 'request')} did not count", why=why)
            if shadowed.noise:
                yield f"These differ by themselves, as noise: {', '.join(shadowed.noise)}."
        if watched := self._since(Watched, subject=self.new.commit):
            what = f"Watched it after the switch, and it {watched.outcome}"
            yield _claim(what, watched.detail, watched)
            if watched.passed and not watched.requests:
                why = "no request came through our proxy during the watch"
                yield Omission(what="Errors and latency were not compared", why=why)
        else:
            why = "it was cut short, and goes on for as long as this release is live"
            yield Omission(what="The watch has not ended", why=why)

    def _delivery(self, ids: list[str]) -> Iterator[NoteClaim | Omission]:
        mode, pull = self.settings.delivery.mode, self._since(PullRequestChanged)
        merged = self._since(Delivered, subject=ids[-1])
        if mode == "branch":
            why = f"delivery is by branch, so merge or cherry-pick from {LIVE_BRANCH}"
            yield Omission(what="Nothing was merged", why=why)
        elif merged:
            yield _claim(f"Fast-forwarded {merged.branch}", f"commit {merged.commit[:10]}", merged)
        elif pull and pull.state == PullState.OPEN and {*ids} & {*pull.rewrites}:
            yield _claim("Offered it for review", pull.url, pull)
            if rest := {*ids} - {*pull.rewrites}:
                what = f"{wording.count(len(rest), 'rewrite')} did not go into the pull request"
                yield Omission(what=what, why="it is as large as settings allow")
        else:
            yield Omission(what="It was not delivered", why=self._waiting())

    def _waiting(self) -> str:
        if waiting := self._since(Undelivered):
            return waiting.reason
        if self.following:
            return "live moved on first"
        pull = self.ledger.last(PullRequestChanged)
        if pull and pull.state == PullState.OPEN:
            return f"{pull.url} must be merged or closed first"
        return "that is left to the next cycle"

    def _rejected(self, added: set[str]) -> Iterator[Omission]:
        cycle = self.switched.cycle
        judged = {j.candidate: j for j in (self.ledger.all(Judged, cycle=cycle) if cycle else [])}
        dropped = self.ledger.all(Dropped, cycle=cycle) if cycle else []
        fallen = {d.candidate: f"{d.reason} {d.detail}" for d in dropped if d.outcome != "MERGED"}
        for rewrite, each in judged.items():
            if each.judgement.verdict != Verdict.PRESERVED:
                fallen[rewrite] = f"{each.judgement.verdict}, {each.judgement.reason}"
        reasons = [(rewrite, why) for rewrite, why in fallen.items() if rewrite not in added]
        for rewrite, why in reasons[:NAMED]:
            yield Omission(what=f"{rewrite} was not promoted", why=why.strip().rstrip("."))
        if len(reasons) > NAMED:
            what = f"Nor were {len(reasons) - NAMED} more"
            yield Omission(what=what, why="`ouroboros history` has the reasons")

    def _since(self, kind: type[E], **where: Any) -> E | None:
        """The last one while this release was live."""
        until = {"before": self.following.serial} if self.following else {}
        return self.ledger.last(kind, after=self.switched.serial, **until, **where)


def _claim(what: str, evidence: str, entry: Entry) -> NoteClaim:
    return NoteClaim(what=what, evidence=f"{evidence.rstrip('.')}; ledger record {entry.serial}")
