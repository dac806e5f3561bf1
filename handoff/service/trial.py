"""The trial of a challenger as a service: whether it starts, and what shadow traffic shows."""

import contextlib
import logging
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from handoff.releases.front import Unhealthy
from handoff.releases.sleep import Check
from handoff.service.control import Control, Down
from handoff.service.messages import Request, why_not_copied
from handoff.service.process import running
from handoff.service.shadow import TrafficShadow
from handoff.service.tap import Copied, tapped
from handoff.service.traffic import read_traffic
from ouroboros.bisection import shortest_failing
from ouroboros.ledger.handoffs import Shadowed
from ouroboros.records import Verdict
from ouroboros.records.release import Release
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.target import Target

log = logging.getLogger(__name__)

UNWITNESSED = "the service was not seen to load the release's files: does `start` pass -I or -E?"


@dataclass
class ServiceTrial:
    target: Target
    service: ServiceSettings
    incumbent: Release
    check: Check
    _witnesses: list[Request] = field(default_factory=list)
    """Requests that have shown a difference. Every later challenger meets them first."""

    def of(self, challenger: Release) -> Shadowed:
        log.info("Shadowing %s", challenger.commit[:10])
        named = self.service.shadow.traffic
        recorded = read_traffic(self.target.repo / os.path.expanduser(named)) if named else []
        return self._held(challenger, [*self._witnesses, *recorded], live=not self.service.commands)

    def culprit(self, challenger: Release) -> str:
        """The first new rewrite with which the failure shows."""

        def fails(rewrites: Sequence[object]) -> bool:
            part = challenger.but(rewrites=rewrites)
            verdict = self._held(part, self._witnesses[-1:], live=False).verdict
            return verdict in (Verdict.DIVERGED, Verdict.BROKEN)

        least = len(self.incumbent.rewrites) + 1
        return challenger.ids[shortest_failing(challenger.rewrites, fails, least) - 1]

    def _held(self, challenger: Release, requests: Iterable[Request], *, live: bool) -> Shadowed:
        def ended(verdict: Verdict, reason: str) -> Shadowed:
            return Shadowed(commit=challenger.commit, verdict=verdict, reason=reason)

        with contextlib.ExitStack() as stack:
            processes, broken = [], ""
            for release in (self.incumbent, challenger, self.incumbent):
                ours = release == self.incumbent
                try:
                    process = running(self.target, self.service, release, self.check, trusted=ours)
                    processes.append(stack.enter_context(process))
                except Unhealthy as error:
                    if ours:  # so the challenger cannot be blamed
                        why = f"beside live, {error.cause} {error.fix}".rstrip(".")
                        return ended(Verdict.UNPROVEN, why)
                    broken = error.cause.rstrip(".")
            if broken:
                return ended(Verdict.BROKEN, broken)
            shadow = TrafficShadow(
                [process.port for process in processes], self.service, self.check
            )
            self._replay(shadow, requests)
            if live:
                self._listen(shadow)
            if shadow.witness and shadow.witness not in self._witnesses:
                self._witnesses.append(shadow.witness)
            if not all(process.runs_its_copy and not process.stray for process in processes):
                return ended(Verdict.UNPROVEN, UNWITNESSED)
            return shadow.result(challenger.commit)

    def _replay(self, shadow: TrafficShadow, requests: Iterable[Request]) -> None:
        for request in requests:
            if why := why_not_copied(request, self.service):
                shadow.left_out[why] += 1
            elif not shadow.difference:
                shadow.send(Copied(request))

    def _listen(self, shadow: TrafficShadow) -> None:
        wanted = self.service.shadow
        deadline = time.monotonic() + wanted.wait
        copies = tapped(Control(self.target.home), shadow.left_out)
        with contextlib.closing(copies), contextlib.suppress(Down):
            while shadow.agreed < wanted.requests and not shadow.difference:
                self.check()
                if time.monotonic() > deadline:
                    return
                if copied := next(copies):
                    shadow.send(copied)
