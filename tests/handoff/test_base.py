"""The base and the settings come from people's branch, whatever is checked out."""

import pytest

from handoff import Handoff
from ouroboros.errors import CannotRun
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import Began, Switched
from ouroboros.records.release import Move, Release

LANE = 'lane = ["{}"]\n'


@pytest.fixture
def project(make_project):
    return make_project({"a.py": ""})


def lane(project, **how):
    return Handoff.open(project.path, **how).settings.lane


@pytest.mark.parametrize(
    ("file", "head"), [("ouroboros.toml", ""), ("pyproject.toml", "[tool.ouroboros]\n")]
)
def test_another_branch_changes_no_setting(project, file, head):
    project.git("branch", "old")
    project.commit({file: head + LANE.format("a.py")})
    Handoff.open(project.path).begin()
    project.write({file: head + LANE.format("draft.py")})
    assert lane(project) == ("draft.py",)
    project.git("switch", "--quiet", "--discard-changes", "old")
    assert lane(project) == ("a.py",)
    project.commit({"ouroboros.toml": 'base = "old"\nnonsense = 1\n'})
    handoff = Handoff.open(project.path)
    assert (handoff.settings.lane, handoff.base_branch) == (("a.py",), "main")


def test_a_file_that_no_branch_tracks_counts_on_all_and_a_branchs_own_does_not(project):
    project.write({"ouroboros.toml": LANE.format("a.py")})
    Handoff.open(project.path).begin()
    project.git("switch", "--quiet", "--create", "work")
    assert lane(project) == ("a.py",)
    project.commit({})
    assert lane(project) == ()


def test_a_remote_base_gives_its_newest_settings(project, tmp_path):
    project.commit({"ouroboros.toml": 'base = "origin/main"\n'})
    project.git("clone", "--quiet", ".", tmp_path / "clone")
    behind = type(project)(tmp_path / "clone", project.python)
    project.commit({"ouroboros.toml": 'base = "origin/main"\n' + LANE.format("a.py")})
    assert [lane(behind), lane(behind, fetch=True), lane(behind)] == [(), ("a.py",), ("a.py",)]


def test_a_renamed_branch_is_named_in_the_checkouts_settings(project):
    Handoff.open(project.path).begin()
    project.git("branch", "--move", "trunk")
    with pytest.raises(CannotRun, match="name another in settings"):
        Handoff.open(project.path).fetch_base()
    tip = project.commit({"ouroboros.toml": 'base = "trunk"\n'})
    assert Handoff.open(project.path).fetch_base() == tip


def test_a_detached_day_0_fixes_the_one_branch_that_is_there_or_asks(project):
    project.git("switch", "--quiet", "--detach")
    project.git("branch", "other")
    with pytest.raises(CannotRun, match="HEAD is detached"):
        Handoff.open(project.path).begin()
    project.git("branch", "--delete", "other")
    Handoff.open(project.path).begin()
    project.git("switch", "--quiet", "--create", "work")
    assert Handoff.open(project.path).base_branch == "main"


def test_a_detached_day_0_of_an_earlier_release_does_not_follow_the_checkout(project):
    day_0 = Switched(release=Release(base=project.commit({})), slot="blue", move=Move.ADVANCE)
    open_ledger(project.path).append(Began(repo=str(project.path), branch="HEAD"), day_0)
    project.git("switch", "--quiet", "--create", "work")
    with pytest.raises(CannotRun, match="Day 0 was on a detached HEAD"):
        Handoff.open(project.path).begin()
