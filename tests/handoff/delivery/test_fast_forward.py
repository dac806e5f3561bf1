import pytest

from handoff.moves.advance import is_held_back
from ouroboros.campaign import control
from ouroboros.ledger import queries
from ouroboros.ledger.handoffs import Declined, Noted
from tests.handoff.conftest import LIB
from tests.handoff.delivery.conftest import Office

MERGE = {"mode": "merge"}


@pytest.fixture
def office(project):
    return Office(project, delivery=MERGE)


def subjects(project, branch="main"):
    return project.git("log", "--format=%s", branch).splitlines()[::-1]


def test_merging_waits_for_uncommitted_work_and_only_fast_forwards(office, project):
    release = office.simplify("a")
    project.write({"test_lib.py": "# mine"})
    assert "uncommitted work" in office.deliver()
    assert "uncommitted work" in str(office.ledger.last(Noted).parts())
    assert subjects(project) == ["Start"]
    project.git("restore", ".")
    project.write({"untracked.txt": "mine"})
    assert office.deliver() is None
    assert project.git("rev-parse", "main") == release.commit
    assert project.git("status", "--porcelain") == "?? untracked.txt"
    project.commit({}, "Theirs")
    office.simplify("b")
    assert "cannot be fast-forwarded" in office.deliver()
    assert subjects(project) == ["Start", "Simplify a", "Theirs"]


@pytest.mark.parametrize("base_has_advanced", [False, True])
def test_a_rollback_is_a_revert_commit(office, project, base_has_advanced):
    merged = office.simplify("ab")
    office.deliver()
    if base_has_advanced:
        office.catch_up()
    project.write({"test_lib.py": "# mine"})
    assert office.undo().ids == ()
    assert is_held_back(office.ledger, merged.commit)
    assert "is not reverted on the base" in str(office.ledger.last(Noted).parts())
    project.git("restore", ".")
    for _ in range(2):
        assert office.deliver() is None
    assert subjects(project)[3:] == ['Revert "Simplify b"', 'Revert "Simplify a"']
    assert (project.path / "lib.py").read_text() == LIB


def test_an_old_rewrite_is_reverted_under_peoples_commits_or_left_to_them(office, project):
    office.simplify("ab")
    office.deliver()
    code = (project.path / "lib.py").read_text().replace("return 2", "return 1 + 1")
    project.commit({"lib.py": code}, "Theirs")
    office.catch_up()
    office.undo("a")
    office.undo("b")
    assert (project.path / "lib.py").read_text() == code.replace("return 1\n", "return 0 + 1\n")
    assert "must be reverted by hand" in office.deliver()


def test_what_a_person_reverts_is_declined(office, project):
    office.simplify("ab")
    office.deliver()
    office.catch_up()
    project.git("revert", "--no-edit", "HEAD")
    office.catch_up()
    assert (queries.merged(office.ledger), office.ledger.subjects(Declined)) == ({"a", "b"}, {"b"})
    assert office.deliver() is None
    assert len(subjects(project)) == 4


def test_a_branch_that_is_not_checked_out_moves_unless_the_path_is_hands_off(project):
    office = Office(project, delivery=MERGE, base="main")
    project.git("switch", "--quiet", "--create", "feature")
    project.write({"lib.py": "mine"})
    office.simplify("a")
    control.hands_off(office.ledger, "lib.py", None)
    assert "lib.py is hands-off" in office.deliver()
    control.release(office.ledger, "lib.py")
    office.deliver()
    assert (subjects(project), subjects(project, "HEAD")) == (["Start", "Simplify a"], ["Start"])
    assert (project.path / "lib.py").read_text() == "mine"


def test_a_remote_base_is_pushed_to(project, tmp_path):
    project.git("clone", "--quiet", "--bare", ".", tmp_path / "upstream.git")
    project.git("remote", "add", "origin", "../upstream.git")
    project.git("fetch", "--quiet", "origin")
    office = Office(project, delivery=MERGE, base="origin/main")
    release = office.simplify("a")
    assert office.deliver() is None
    assert project.git("ls-remote", "origin", "main").startswith(release.commit)
    assert subjects(project) == ["Start"]
