"""Stand-ins for the Forge, the Crucible and the suite, for tests that run many cycles.

Those three take nearly all of a cycle's time. Git, the ledger, Mirror, the gates and the Handoff
stay real.
"""

import contextlib
from unittest import mock

import crucible
import forge
from ouroboros.records import Baseline, Finding, Judgement, Parity, Size, Verdict
from ouroboros.records.contest import Candidate, Contest
from ouroboros.records.reasons import Reason

CODE = b"""\
def can_ship(weight, paid):
    if paid:
        if weight > 0:
            return True
    return False
"""
SIMPLER = b"def can_ship(weight, paid):\n    return bool(paid and weight > 0)\n"


def module(name):
    return {f"{name}.py": CODE}


class StandIns:
    def __init__(self):
        self.edition = 0
        """Of the judge."""
        self.refuted, self.unreached, self.verified = set(), set(), set()
        """Files: what the judge is to say of their rewrites, and those that it has passed."""
        self.during_verdict = lambda: None

    def hold_contest(self, target, version, unit, *_, **__):
        candidate = Candidate(
            id=f"{unit.path.encode().hex():0<12}",
            unit=unit,
            agent="rules",
            hypothesis="Merge the conditions",
            edits={unit.path: SIMPLER},
            diff="",
            gain=Size(sloc=3, cognitive=2),
        )
        has_room = target.clone.read(version, unit.path) == CODE
        fingerprint = forge.fingerprint(target, version, unit)
        return Contest(unit=unit, fingerprint=fingerprint, ranked=(candidate,) * has_room)

    def judge(self, target, old, new, *_, **__):
        self.during_verdict()
        paths = [path for path in new.edits if target.clone.read(old, path) != new.edits[path]]
        findings = tuple(map(self._finding, paths))
        self.verified |= {each.path for each in findings if each.verdict == Verdict.PRESERVED}
        verdict = Verdict.worst(each.verdict for each in findings)
        return Judgement(verdict=verdict, reason="So.", functions=findings, tests=Parity(passed=1))

    def _finding(self, path):
        found = Finding(name=f"{path[:-3]}.can_ship", path=path, verdict="preserved", reason="So.")
        if path in self.unreached:
            found = found.but(verdict=Verdict.UNPROVEN, code=Reason.UNREACHED, unexercised=("all",))
        return found.but(verdict=Verdict.DIVERGED) if path in self.refuted else found

    @contextlib.contextmanager
    def in_place(self):
        def baseline(target, version):
            covering = {f"{path}::can_ship": ("test",) for path in target.sources(version)}
            return Baseline(passing=("test",), covering=covering)

        with (
            mock.patch.object(forge, "hold_contest", self.hold_contest),
            mock.patch.multiple(crucible, judge=self.judge, fingerprint=lambda: str(self.edition)),
            mock.patch("crucible.steps.judge", self.judge),
            mock.patch("ouroboros.ledger.baselines.measure_baseline", baseline),
            mock.patch("handoff.releases.health.check_parity", lambda *_: Parity(passed=1)),
            mock.patch("handoff.moves.drill.check_parity", lambda *_: Parity(passed=1)),
        ):
            yield self
