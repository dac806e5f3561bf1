"""A model of what happens to a repository in 90 days, and the promises that hold at every step.

Set OUROBOROS_TEST_LIVES for a longer search than the suite has time for.
"""

import contextlib
import io
import json
import os
import random
from collections import Counter
from datetime import timedelta
from unittest import mock

import pytest

from cli.main import invoke
from ouroboros import clock
from ouroboros.campaign import control
from ouroboros.home import target_home
from ouroboros.ledger import open_ledger
from tests.conftest import Project
from tests.flows.stand_ins import SIMPLER, StandIns, module

pytestmark = pytest.mark.xdist_group("prefect")

LIVES = int(os.environ.get("OUROBOROS_TEST_LIVES", "1"))
# A life is all of these in a seeded order, so that even one life meets each.
EVENTS = [
    *[("commit", kind) for kind in ("sound", "sound", "refuted", "unreached")],
    *[("switch_branch_and_edit", to) for to in ("main", "old", "--detach")],
    *[("pass_days", days) for days in (3, 6, -4)],
    *[("upgrade_the_judge", refute) for refute in (True, False)],
    *[("stop_or_resume",), ("roll_back",), ("waive",), ("approve",)] * 2,
    *[("force_push",), ("move",), ("stop_inside_a_verdict",)],
]
CYCLE_AFTER = 0.6  # of events: the others pile up before a cycle sees them
GATE_DAY, WAIVED_DAYS = 5, 2
# The gate never holds. Only main has it and the lane, and the branch `old` has neither.
GUARDS = f"""
lane = ["m*.py"]
campaign.gates = [{{day = {GATE_DAY}, criteria = ["cycles"], min_cycles = 1000}}]
"""


class Life:
    def __init__(self, folder, python):
        self.project, self.stack = Project(folder / "shop", python), contextlib.ExitStack()
        self.stand_ins, real = self.stack.enter_context(StandIns().in_place()), clock.now
        self.stack.enter_context(
            mock.patch.object(clock, "now", lambda: real() + timedelta(self.day))
        )
        self.day, self.latest_day, self.modules = 0, 0, 0
        self.stopped, self.waived, self.seen = False, range(0), Counter()
        self.approved, self.taken_back, self.bases, self.live = set(), set(), set(), set()

    def day_0(self):
        project = self.project
        project.path.mkdir()
        project.git("init", "--quiet", "--initial-branch=main")
        own = f"python = {json.dumps(str(project.python))}\n"
        project.commit({**module("outside"), **module("m0"), "ouroboros.toml": own})
        project.git("branch", "old")
        self.first = project.commit({"ouroboros.toml": own + GUARDS})
        self.bases.add(self.first)
        assert self.cycle()["status"] == "promoted"

    # What people do

    def commit(self, kind):
        self.modules += 1
        if kind != "sound":
            getattr(self.stand_ins, kind).add(f"m{self.modules}.py")
        with self.on_main():
            self.project.commit(module(f"m{self.modules}"))

    def force_push(self):
        with self.on_main():
            self.modules += 1
            if self.project.git("rev-parse", "HEAD") != self.first:
                self.project.git("reset", "--quiet", "--hard", "HEAD~")
            self.project.commit(module(f"m{self.modules}"))

    def switch_branch_and_edit(self, to):
        self.project.git("switch", "--quiet", "--discard-changes", to)
        self.project.write({"m0.py": "half = written(\n"})

    def move(self):
        self.project.path = self.project.path.rename(f"{self.project.path}x")

    def pass_days(self, days):
        self.day += days

    def upgrade_the_judge(self, refute):
        self.stand_ins.edition += 1
        self.stand_ins.refuted |= {*sorted(self.live)[:refute]}

    def stop_or_resume(self):
        self.stopped = not self.stopped
        assert self.command("stop" if self.stopped else "resume")["stopped"] == self.stopped

    def stop_inside_a_verdict(self):
        def stop():
            self.stopped = True
            control.stop(self.project.path, open_ledger(self.project.path))

        with mock.patch.object(self.stand_ins, "during_verdict", stop):
            self.commit("sound")
            self.cycle()
        self.command("resume")
        self.stopped = False

    def roll_back(self):
        before = self.live
        self.command("rollback")
        self.taken_back |= before - self.live

    def waive(self):
        self.command("waive", str(GATE_DAY), "--for", f"{WAIVED_DAYS}d", "--reason", "an outage")
        self.waived = range(self.day, self.day + WAIVED_DAYS)

    def approve(self):
        for path in sorted(self.stand_ins.unreached - self.approved):
            if "error" not in self.command("approve", f"{path.encode().hex():0<12}"):
                self.approved.add(path)

    def cycle(self):
        before, was_stopped = self.live, self.stopped
        report = self.command("run")
        assert "error" not in report, report
        self.seen[report["status"]] += 1
        if not was_stopped:  # a clock that is set back takes no day back, and revives no waiver
            self.latest_day = max(self.latest_day, self.day)
            self.waived = self.waived if self.day < self.waived.stop else range(0)
        blocked = max(self.day, self.latest_day) >= GATE_DAY and self.day not in self.waived
        assert (report["status"] == "stopped") == self.stopped
        assert self.live <= before or not (blocked or self.stopped)
        if report["status"] == "rolled-back":
            self.taken_back |= (before - self.live) & self.stand_ins.refuted
        elif not self.stopped:
            assert (report["status"] == "blocked") == blocked
        assert self.stopped or not self.live & self.stand_ins.refuted
        return report

    # What must hold

    def check(self):
        assert self.live <= (self.stand_ins.verified | self.approved) - {"outside.py"}
        assert not self.live & self.taken_back
        self.seen["checks"] += 1
        self.seen["with an approved rewrite live"] += bool(self.live & self.approved)
        self.seen["with something taken back"] += bool(self.taken_back)

    def command(self, *arguments):
        before = self.checkout()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            invoke([*arguments, str(self.project.path), "--json"])
        assert self.checkout() == before
        self.live = self.rewritten()
        return json.loads(output.getvalue())

    def checkout(self):
        root = self.project.path
        files = [
            *filter(os.path.isfile, root.iterdir()),
            *(root / ".git" / name for name in ("HEAD", "index", "config")),
        ]
        refs = self.project.git("for-each-ref").splitlines()
        theirs = [ref for ref in refs if not ref.endswith("ouroboros/live")]
        return theirs, {file: file.read_bytes() for file in files if file.is_file()}

    def rewritten(self):
        """The files in which live differs from its base, by git and the slot alone."""
        git = self.project.git
        base = next(c for c in git("rev-list", "ouroboros/live").split() if c in self.bases)
        assert {*git("log", "--format=%an", f"{base}..ouroboros/live").split()} <= {"Ouroboros"}
        paths = {*git("diff", "--name-only", base, "ouroboros/live").split()}
        slot = target_home(self.project.path) / "releases/current"
        assert paths == {file.name for file in slot.glob("*.py") if file.read_bytes() == SIMPLER}
        return paths

    @contextlib.contextmanager
    def on_main(self):
        was = self.project.git("branch", "--show-current") or "--detach"
        self.project.git("switch", "--quiet", "--discard-changes", "main")
        yield
        self.bases.add(self.project.git("rev-parse", "main"))
        self.project.git("switch", "--quiet", was)


@pytest.mark.parametrize("seed", range(LIVES))
def test_the_promises_hold_through_a_repositorys_life(seed, direct, python, tmp_path, skip_ahead):
    skip_ahead(hours=6 - clock.now().hour)  # far from midnight, when the day would turn
    chance, life = random.Random(seed), Life(tmp_path, python)
    with life.stack:
        life.day_0()
        for name, *arguments in chance.sample(EVENTS, len(EVENTS)):
            print(name, *arguments)
            getattr(life, name)(*arguments)
            life.check()
            if chance.random() < CYCLE_AFTER:
                print("cycle:", life.cycle()["status"])
                life.check()
    print("seen:", dict(life.seen))
