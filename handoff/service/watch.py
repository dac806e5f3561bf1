"""The watch after a switch: the new instance's errors and latency, beside the warm old one's.

What the old slot does no better now, as when a database is down, is not the release's fault.
"""

import collections
import math
import statistics
import time

from handoff.service.http_client import call, health_trouble
from handoff.service.instance import HEALTH_TIMEOUT_S, Instance, Served
from handoff.service.messages import Request, Response, is_failure, why_not_copied
from ouroboros import wording
from ouroboros.settings.handoff import ServiceSettings

REPEATS = 8
WINDOWS = (5, 20, 100, 1000)
# The logarithm of the odds against chance. It is high while we look again after every request.
ODDS_MEANWHILE, ODDS_AT_THE_END = math.log(1e6), math.log(100)
TIMED = 15
"""Requests of one route, of which the median counts."""
LEAST_SLOWDOWN_S = 0.02
ASKING_S = 0.5
"""Of each look, what may go on asking the slots."""
PATIENCE_S = 2
HANG_S = 1


class Watch:
    def __init__(self, new: Instance, old: Instance | None, service: ServiceSettings) -> None:
        self._new, self._old, self._service = new, old, service
        past = [s for s in (old.history.copy() if old else ()) if self._counts(s)]
        self._old_failures = collections.Counter(is_failure(served.status) for served in past)
        self._old_seconds: dict[str, list[float]] = {}
        for served in past:
            self._old_seconds.setdefault(served.request.route, []).append(served.seconds)
        self._failed = collections.deque[bool](maxlen=WINDOWS[-1])
        self._tally = collections.Counter[bool]()
        self._seconds: dict[str, list[float]] = {}
        self._asking_until = 0.0
        self._excused: set[str] = set()
        self._answered: set[str] = set()
        self._suspected = 0.0

    @property
    def requests(self) -> int:
        return self._tally.total()

    @property
    def summary(self) -> str:
        served = f", and served {wording.count(self.requests, 'request')}"
        return f"{served} with {wording.count(self._tally[True], 'error')}" if self.requests else ""

    def sickness(self) -> str | None:
        """A dead process, or a health check that only the new one fails."""
        process = self._new.process
        if death := self._new.death or (process and process.death):
            return death
        return trouble if (trouble := self._new.trouble) and self._old_is_healthy() else None

    def regression(self, *, last_look: bool = False) -> str | None:
        self._asking_until, self._excused = time.monotonic() + ASKING_S, set()
        for _ in range(len(self._new.unseen)):
            served = self._new.unseen.popleft()
            if self._counts(served) and (why := self._errors(served) or self._latency(served)):
                return why
            if time.monotonic() > self._asking_until and not last_look:
                break  # the process wants a look too
        return self._hang() or (self._too_many(self._tally, ODDS_AT_THE_END) if last_look else None)

    def _hang(self) -> str | None:
        """It would show as an error only after the proxy's timeout."""
        for began, request in self._new.unanswered.copy().items():
            # The first use of a route may be slow, as caches are cold.
            suspect = self._suspected < began < time.monotonic() - HANG_S
            if not suspect or request.route not in self._answered:
                continue
            self._suspected = began
            if self._old and not why_not_copied(request, self._service):
                answer, seconds = self._ask(self._old, request)
                quick = not answer.failed and seconds * self._service.watch.slowdown < HANG_S
                if quick and not self._ask(self._new, request)[0].status:
                    return f"{request} hangs, and works on the old slot"
                break
        return None

    def _counts(self, served: Served) -> bool:
        return served.request.path != self._service.health.partition("?")[0]

    def _errors(self, served: Served) -> str | None:
        failed, route = is_failure(served.status), served.request.route
        if failed and route in self._excused:
            return None
        if failed and self._may_ask(served) and self._old:
            for _ in range(REPEATS):
                if self._ask(self._old, served.request)[0].failed:
                    self._excused.add(route)
                    return None
                answer = self._ask(self._new, served.request)[0]
                if not answer.failed or time.monotonic() > self._asking_until + PATIENCE_S:
                    break
            else:
                what = f"answers {answer.status}" if answer.status else "gets no answer"
                return f"{served.request} {what}, and works on the old slot"
        elif failed and not self._old_is_healthy():
            self._excused.add(route)
            return None
        self._failed.append(failed)
        self._tally[failed] += 1
        recent = [*self._failed] if failed else []
        windows = (collections.Counter(recent[-size:]) for size in WINDOWS)
        return next(filter(None, (self._too_many(w, ODDS_MEANWHILE) for w in windows)), None)

    def _too_many(self, failed: collections.Counter[bool], odds: float) -> str | None:
        known = self._old_failures.total() or 1
        usual = self._old_failures[True] / known
        allowed = usual + 2 * math.sqrt(usual * (1 - usual) / known) + self._service.watch.errors
        errors, total = failed[True], failed.total()
        if errors < 2 or _surprise(errors, total, max(allowed, 1e-4)) < odds:
            return None
        return f"{errors} of {total} requests failed, against {usual:.1%} on the old slot"

    def _latency(self, served: Served) -> str | None:
        route = served.request.route
        self._answered.add(route)
        seconds = self._seconds.setdefault(route, [])
        seconds.append(served.seconds)
        if len(seconds) < TIMED:
            return None
        now, past = statistics.median(self._seconds.pop(route)), self._old_seconds.get(route, [])
        before = statistics.median(past) if len(past) >= TIMED else None
        if not self._is_slower(now, before or 0):
            return None
        if self._may_ask(served) and self._old:
            # Load may have risen since. The best of a few tries is what the code itself costs.
            slots = (self._old, self._new)
            rounds = [[self._ask(slot, served.request)[1] for slot in slots] for _ in range(3)]
            before, now = map(min, zip(*rounds, strict=True))
        if before is None or not self._is_slower(now, before):
            return None
        return f"{route} takes {now * 1000:.0f} ms, against {before * 1000:.0f} ms on the old slot"

    def _is_slower(self, now: float, before: float) -> bool:
        return now > max(before * self._service.watch.slowdown, before + LEAST_SLOWDOWN_S)

    def _may_ask(self, served: Served) -> bool:
        return served.repeatable and not why_not_copied(served.request, self._service)

    def _ask(self, instance: Instance, request: Request) -> tuple[Response, float]:
        began, process = time.monotonic(), instance.process
        answer = call(process.port, request, PATIENCE_S) if process else Response(0, [], b"")
        return answer, time.monotonic() - began

    def _old_is_healthy(self) -> bool:
        process = self._old.process if self._old else None
        return bool(
            process and not health_trouble(process.port, self._service.health, HEALTH_TIMEOUT_S)
        )


def _surprise(errors: int, total: int, allowed: float) -> float:
    """The logarithm of the odds against so many errors at the allowed rate (Chernoff's bound)."""
    rate = errors / total
    if rate <= allowed:
        return 0
    rest = (total - errors) * math.log((1 - rate) / (1 - allowed)) if rate < 1 else 0
    return errors * math.log(rate / allowed) + rest
