import pytest

from handoff.history.assembly import stack
from handoff.history.commits import version_of
from handoff.moves.advance import advance
from handoff.moves.promotion import promote
from handoff.service.factory import live_of
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import Checked, Judged, Proposed
from ouroboros.records import Finding, Judgement, Mutation, Parity, Size, Unit, Verdict
from ouroboros.records.contest import Candidate
from ouroboros.records.release import Move, Release

LIB = "".join(f"def {name}():\n    return 0 + {n}\n\n\n" for n, name in enumerate("abcd", 1))
TESTS = "from lib import *\n\ndef test_all():\n    assert a() + b() + c() + d() == 10\n"


class Desk:
    """A target with a live release. Handoff takes verdicts as given, so tests write their own."""

    def __init__(self, project, file="lib.py", **settings):
        self.project, self.file = project, file
        self.target, version = project.open(**settings)
        self.ledger = open_ledger(project.path)
        self.live = live_of(self.target, self.ledger)
        self.begin(version.base)

    def begin(self, base):
        advance(self.target, self.live, base, judge=None)

    def verified(self, name, old, new):
        version = version_of(self.target.clone, self.live.release)
        before = self.target.clone.read(version, self.file)
        after = before.replace(old.encode(), new.encode())
        unit, gain = Unit(path=self.file, qualname=name), Size(sloc=1, cognitive=2)
        candidate = Candidate(
            id=name, unit=unit, agent="test", hypothesis="Tidy", edits={}, diff="", gain=gain
        )
        files = {"before": {self.file: before}, "after": {self.file: after}}
        digests = {when: self.ledger.keep(edits) for when, edits in files.items()}
        self.ledger.append(
            Proposed(candidate=candidate, incumbent=version.key, **digests),
            Judged(candidate=name, judgement=self.judgement(name), incumbent=version.key),
        )
        return name

    def judgement(self, name, verdict=Verdict.PRESERVED):
        found = Finding(name=f"lib.{name}", path="lib.py", verdict=verdict, reason="So.", calls=7)
        found = found.but(mutation=Mutation(killed=9, total=10))
        return Judgement(verdict=verdict, reason="So.", functions=(found,), tests=Parity(passed=1))

    def promote(self, *ids):
        return promote(self.target, self.live, self.live.release, ids)

    def simplify(self, names):
        numbers = {name: "abcd".index(name) + 1 for name in names}
        return self.promote(*(self.verified(k, f"0 + {n}", str(n)) for k, n in numbers.items()))

    def assert_live(self, release):
        """Ledger, branch and link all agree on it."""
        assert self.live.release == release
        assert self.project.git("rev-parse", "ouroboros/live") == release.commit
        in_slot = (self.live.slots.current / self.file).read_text().strip()
        assert in_slot == self.project.git("show", f"ouroboros/live:{self.file}")


class QuickDesk(Desk):
    """Runs no suite, for the tests of what comes after a promotion."""

    def begin(self, base):
        self.live.switch(None, Release(base=base), Move.ADVANCE)

    def stacked(self, *ids):
        return stack(self.target.clone, self.ledger, self.live.release, ids).release

    def promote(self, *ids):
        new = self.stacked(*ids)
        self.live.switch(self.live.release, new, Move.PROMOTE)
        self.ledger.append(Checked(commit=new.commit, parity=Parity(passed=1)))
        return new


@pytest.fixture
def desk(make_project):
    return Desk(make_project({"lib.py": LIB, "test_lib.py": TESTS}, name="my projé"))
