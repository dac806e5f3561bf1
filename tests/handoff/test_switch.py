"""The switch by itself, with real git and no suite."""

import itertools
import os
import shutil
import signal
import sys
from dataclasses import replace
from functools import partial

import pytest

from handoff.releases import branch
from handoff.releases.live import Live, Overtaken
from handoff.releases.slots import Slots
from ouroboros.ledger.entries import Drop, Dropped, Switched
from ouroboros.records.release import Move
from ouroboros.target.git import git
from tests.handoff.conftest import LIB, QuickDesk

WHY = {"reason": "it failed", "taken_back": ["b"]}
DROPPED = Dropped(candidate="c", reason=Drop.FAILS_SUITE)


class Halt(BaseException):
    pass


@pytest.fixture
def desk(make_project):
    return QuickDesk(make_project({"lib.py": LIB}))


@pytest.fixture
def releases(desk):
    return desk.live.release, desk.stacked(desk.verified("a", "0 + 1", "1"))


def crash(desk, monkeypatch, releases, *, after_the_link):
    point_at = Slots.point_at

    def halt(slots, slot):
        if after_the_link:
            point_at(slots, slot)
        raise Halt

    with monkeypatch.context() as patched, pytest.raises(Halt):
        patched.setattr(Slots, "point_at", halt)
        desk.live.switch(*releases, Move.REVERT, dropped=[DROPPED], **WHY)


def assert_recorded(desk, release):
    desk.assert_live(release)
    _, switched = desk.ledger.all(Switched)
    assert (switched.slot, switched.move) == ("green", Move.REVERT)
    assert (switched.reason, switched.taken_back) == ("it failed", ("b",))
    assert [entry.candidate for entry in desk.ledger.all(Dropped)] == ["c"]


def test_a_switch_records_why_and_takes_the_folder_that_was_checked(desk, releases):
    with desk.live.filled(releases[1]) as folder:
        (folder / "checked").touch()
        desk.live.switch(*releases, Move.REVERT, filled=folder, dropped=[DROPPED], **WHY)
    assert_recorded(desk, releases[1])
    assert (desk.live.slots.current / "checked").exists()


def test_a_switch_that_was_cut_short_is_recorded_whole_and_once(desk, releases, monkeypatch):
    crash(desk, monkeypatch, releases, after_the_link=True)
    with pytest.raises(Overtaken):
        desk.live.switch(*releases, Move.PROMOTE)
    for _ in range(2):
        desk.live.reconcile()
        assert_recorded(desk, releases[1])


def test_an_intent_that_never_came_true_leaves_nothing_behind(desk, releases, monkeypatch):
    crash(desk, monkeypatch, releases, after_the_link=False)
    desk.live.reconcile()
    desk.assert_live(releases[0])
    point_at = Slots.point_at
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(Slots, "point_at", lambda *given: (point_at(*given), 1 / 0))
        desk.live.switch(*releases, Move.PROMOTE)
    desk.live.reconcile()
    desk.assert_live(releases[1])
    assert not desk.ledger.all(Dropped)


@pytest.mark.parametrize("checks_passed", [0, 1])
def test_a_stop_before_the_intent_leaves_live_as_it_was(desk, releases, checks_passed):
    passing = [True] * checks_passed

    def check():
        if not passing:
            raise Halt
        passing.pop()

    with pytest.raises(Halt):
        replace(desk.live, check=check).switch(*releases, Move.PROMOTE)
    assert bool(desk.live.slots.commit_in("green")) == bool(checks_passed)
    desk.live.reconcile()
    desk.assert_live(releases[0])


def test_slots_and_a_branch_that_were_lost_come_back(desk, releases):
    desk.live.switch(*releases, Move.PROMOTE)
    shutil.rmtree(desk.live.slots.folder)
    desk.project.git("branch", "--delete", "--force", "ouroboros/live")
    desk.live.reconcile()
    desk.assert_live(releases[1])


def test_a_release_outlives_garbage_collection_and_our_clone(desk, releases):
    old, new = releases
    clone = desk.target.clone
    assert git(clone.path, "rev-parse", f"refs/releases/{old.commit}") == old.commit
    desk.live.switch(old, new, Move.PROMOTE)
    shutil.rmtree(clone.path)
    desk.project.git("branch", "--delete", "--force", "ouroboros/live")
    desk.project.git("gc", "--quiet", "--prune=now")
    desk.live.reconcile()
    desk.assert_live(new)


def killed_at_line(number, work):
    """Do the work in a process that gets SIGKILL before that line of the switch's own code."""
    steps = (Live.switch, Live._point_at, Slots.put, Slots.point_at, branch.publish)
    codes = {step.__code__ for step in steps}
    lines = itertools.count(1)

    def trace(frame, event, _):
        if event == "line" and next(lines) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code in codes else None

    if not (child := os.fork()):
        try:
            sys.settrace(trace)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_line_of_a_switch_leaves_live_whole(desk, releases):
    arrivals = []
    for number in itertools.count(1):
        old, new = releases if desk.live.release == releases[0] else releases[::-1]
        switches = len(desk.ledger.all(Switched))
        with desk.live.filled(new) as folder:
            switch = partial(desk.live.switch, old, new, Move.REVERT, filled=folder, **WHY)
            if not killed_at_line(number, switch):
                break
        arrivals.append(desk.live.slots.commit_in("current") == new.commit)
        assert desk.live.slots.commit_in("current") in (old.commit, new.commit)
        desk.live.reconcile()
        desk.assert_live(new if arrivals[-1] else old)
        assert len(desk.ledger.all(Switched)) == switches + arrivals[-1]
    assert arrivals.count(True) > 10 and arrivals.count(False) > 10
