"""A ledger, a home or our clone is lost or damaged."""

import json
import shlex
import shutil

import pytest

from cli.main import invoke
from handoff import Handoff
from handoff.moves.advance import advance
from ouroboros.campaign.cleanup import heal_clone
from ouroboros.errors import CannotRun
from ouroboros.ledger import open_ledger, queries
from ouroboros.ledger.entries import CycleStarted
from ouroboros.ledger.parts import Reviewed
from tests.handoff.conftest import LIB, TESTS, QuickDesk


@pytest.fixture
def desk(make_project):
    desk = QuickDesk(make_project({"lib.py": LIB, "test_lib.py": TESTS}))
    Handoff.open(desk.project.path).begin()
    desk.simplify("a")
    return desk


@pytest.fixture
def command(capsys):
    def run(*arguments):
        status = invoke([*map(str, arguments), "--json"])
        return {**json.loads(capsys.readouterr().out), "exit": status}

    return run


LEDGER_DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "overwritten": lambda file: file.write_bytes(b"nonsense" * 999),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:9000]),
}


@pytest.mark.parametrize("damage", LEDGER_DAMAGE)
def test_a_lost_ledger_is_reported_and_its_advice_brings_all_back(desk, damage, home, command):
    repo = desk.project.path
    desk.simplify("b")
    command("rollback", repo)
    command("stop", repo)  # after the last backup
    LEDGER_DAMAGE[damage](home / "ledger.db")
    for name in ("run", "status"):
        refusal = command(name, repo)
        assert refusal["exit"] == 2 and "ledger" in refusal["error"]
    advised = shlex.split(refusal["fix"].splitlines()[0].partition(": ouroboros ")[2])
    assert command(*advised)["exit"] == 0
    assert command("run", repo)["status"] == "stopped"
    ledger = open_ledger(repo)
    assert (queries.live(ledger).ids, queries.taken_back(ledger)) == (("a",), {"b"})


def test_an_old_copy_of_the_ledger_forgets_no_rollback_and_no_stop(desk, home, command):
    repo = desk.project.path
    desk.simplify("b")
    old = (home / "ledger.db").read_bytes()
    command("rollback", repo)
    command("stop", repo)
    (home / "ledger.db").write_bytes(old)
    assert command("run", repo)["status"] == "stopped"
    handoff = Handoff.open(repo)
    assert queries.taken_back(handoff.ledger) == {"b"}
    command("resume", repo)
    assert command("status", repo)["stopped"] is None


def test_starting_over_keeps_a_stop_and_the_damaged_file(desk, home, command):
    command("stop", desk.project.path)
    LEDGER_DAMAGE["overwritten"](home / "ledger.db")
    assert command("start-over", desk.project.path)["stopped"]
    assert command("status", desk.project.path)["live"] is None
    assert [*home.glob("ledger.db.damaged-*")]


@pytest.mark.parametrize("where", ["here", "on the remote", "merged"])
def test_a_new_home_leaves_live_alone_until_it_is_given_up(
    desk, where, tmp_path, monkeypatch, command
):
    repo, live = desk.project.path, desk.live.release.commit
    if where == "on the remote":
        desk.project.git("clone", "--quiet", ".", repo := tmp_path / "clone")
    if where == "merged":
        desk.project.git("merge", "--quiet", "ouroboros/live")
        desk.project.git("branch", "--delete", "ouroboros/live")
    monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / "new"))
    assert "knows nothing of it" in command("run", repo)["error"]
    assert not open_ledger(repo).all(CycleStarted)  # so that an import is still possible
    assert command("start-over", repo)["given_up"] == [live]
    Handoff.open(repo).require_own_branch()


def test_an_old_copy_of_the_ledger_does_not_take_the_branch_back(desk, home, tmp_path, monkeypatch):
    shutil.copytree(home, tmp_path / "old", symlinks=True)
    desk.simplify("b")
    Handoff.open(desk.project.path).require_own_branch()
    monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / "old"))
    with pytest.raises(CannotRun, match="never put there"):
        Handoff.open(desk.project.path).require_own_branch()


def garble(files):
    for file in filter(lambda each: each.is_file(), [*files]):
        file.unlink()
        file.write_bytes(b"nonsense")


CLONE_DAMAGE = {
    "deleted": shutil.rmtree,
    "no objects": lambda clone: shutil.rmtree(clone / "objects"),
    "bad HEAD": lambda clone: garble([clone / "HEAD"]),
    "bad config": lambda clone: (clone / "config").write_text("[[["),
    "bad packs": lambda clone: garble(clone.glob("objects/pack/*.pack")),
    "bad loose objects": lambda clone: garble(clone.glob("objects/??/*")),
}


@pytest.mark.parametrize("damage", CLONE_DAMAGE)
def test_our_clone_heals_and_a_rollback_still_works(desk, damage, command):
    earlier, _ = desk.live.release, desk.simplify("b")
    assert not heal_clone(desk.target.clone, desk.live.release, thorough=True)
    CLONE_DAMAGE[damage](desk.target.clone.path)
    assert command("rollback", desk.project.path)["live"] == earlier.commit
    desk.assert_live(earlier)


def test_rewrites_outlive_a_force_push_and_the_loss_of_every_commit(desk):
    git = desk.project.git
    git("commit", "--quiet", "--amend", "--message", "Start anew")
    git("branch", "--delete", "--force", "ouroboros/live")
    git("reflog", "expire", "--expire=now", "--all")
    git("gc", "--quiet", "--prune=now")
    shutil.rmtree(desk.target.clone.path)
    handoff = Handoff.of(desk.target, desk.ledger)
    base = handoff.next_base()
    handoff.reconcile(before_advancing=True)
    release = advance(desk.target, desk.live, base, lambda *_: desk.judgement("a"))
    assert (release.base, release.ids) == (git("rev-parse", "main"), ("a",))
    desk.assert_live(release)


@pytest.mark.parametrize("kept", [0, 1], ids=["no copy", "a copy of the last order alone"])
def test_orders_from_before_an_upgrade_outlive_the_ledger(desk, kept, home, command):
    repo = desk.project.path
    desk.simplify("b")
    old = (home / "ledger.db").read_bytes()
    command("rollback", repo)
    desk.ledger.append(Reviewed(candidate="c", approved=False, by="me"))
    for order in ("stop", "resume", "stop"):
        command(order, repo)
    (journal,) = home.glob("targets/*/orders.jsonl")
    journal.write_text("\n".join(journal.read_text().splitlines()[::-1][:kept]))
    open_ledger(repo.parent)  # for another target
    (home / "ledger.db").write_bytes(old)
    assert command("status", repo)["stopped"]
    ledger = open_ledger(repo)
    assert queries.taken_back(ledger) == {"b"}
    assert ledger.subjects(Reviewed, outcome="rejected") == {"c"}
