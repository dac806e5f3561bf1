import pytest

from handoff.history.base import fetch_base
from handoff.moves.advance import advance, is_held_back
from handoff.moves.manual import undo
from handoff.releases import branch
from handoff.releases.health import check_live
from handoff.releases.live import Overtaken
from handoff.releases.slots import Slots
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import Dropped, Switched, Switching
from ouroboros.records import Verdict
from ouroboros.records.release import Move
from ouroboros.settings import Settings
from ouroboros.target import open_clone


def by_hand(desk, rewrite=None, settings=None):
    return undo(desk.project.path, settings or desk.target.settings, desk.ledger, rewrite)[1]


def dropped(desk):
    return {entry.candidate: entry.outcome for entry in desk.ledger.all(Dropped)}


def test_each_rewrite_is_one_commit_with_its_gain_and_evidence(desk):
    desk.assert_live(desk.simplify("ab"))
    git = desk.project.git
    assert git("log", "--format=%s", "main..ouroboros/live") == "Simplify b\nSimplify a"
    message = " ".join(git("log", "-1", "--format=%b", "ouroboros/live").split())
    assert "lines -1, cognitive complexity -2" in message
    assert "1 test passed, 7 calls compared, 9 of 10 mutants killed" in message
    assert git("diff", "--numstat", "ouroboros/live~", "ouroboros/live") == "1\t1\tlib.py"
    assert git("status", "--porcelain", "--ignored", "--branch") == "## main"


def test_bisection_leaves_out_only_the_rewrite_that_fails(desk):
    ids = [
        desk.verified(name, f"0 + {n}", new)
        for name, n, new in zip("abc", "123", "193", strict=True)
    ]
    assert desk.promote(*ids).ids == ("a", "c")
    assert dropped(desk) == {"b": "FAILS_SUITE"}


@pytest.mark.parametrize(
    ("step", "arrives"),
    [("slot", False), ("intent", False), ("link", False), ("ledger", True), ("branch", True)],
)
def test_a_crash_in_a_switch_leaves_live_wholly_old_or_wholly_new(desk, monkeypatch, step, arrives):
    new = desk.simplify("a")
    old = by_hand(desk)
    append, fatal = Ledger.append, {"intent": Switching, "ledger": Switched}.get(step)

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(
            Ledger, "append", lambda s, *e: (die if type(e[0]) is fatal else append)(s, *e)
        )
        places = {
            "slot": (Slots, "put"),
            "link": (Slots, "point_at"),
            "branch": (branch, "publish"),
        }
        if step in places:
            patched.setattr(*places[step], die)
        with desk.live.filled(new) as folder:
            desk.live.switch(old, new, Move.PROMOTE, filled=folder)
    desk.live.reconcile()
    desk.assert_live(new if arrives else old)


def test_a_release_that_fails_after_the_switch_is_rolled_back(desk):
    old = desk.live.release
    desk.simplify("a")
    (desk.live.slots.current / "lib.py").write_text("")
    assert "test_all" in check_live(desk.target, desk.live)
    desk.assert_live(old)
    assert queries.taken_back(desk.ledger) == {"a"}


def test_rollback_goes_ever_further_back_even_with_no_interpreter(desk):
    releases = [desk.live.release, desk.simplify("a")]
    newest = desk.simplify("b")
    for expected in reversed(releases):
        by_hand(desk, settings=Settings(python="gone"))
        desk.assert_live(expected)
    with pytest.raises(CannotRun, match="no earlier release"):
        by_hand(desk)
    with pytest.raises(Overtaken):
        desk.live.switch(newest, newest, Move.PROMOTE)


def test_revert_takes_out_an_old_rewrite_and_what_needs_it(desk):
    desk.promote(
        desk.verified("a", "def a():\n    return 0 + 1", "_ONE = 1\ndef a():\n    return _ONE")
    )
    desk.promote(desk.verified("c", "0 + 3", "3"), desk.verified("d", "0 + 4", "4 * _ONE"))
    release = by_hand(desk, "a")
    desk.assert_live(release)
    assert release.ids == ("c",)
    assert (queries.taken_back(desk.ledger), dropped(desk)) == ({"a"}, {"d": "CONFLICTS"})
    with pytest.raises(CannotRun, match="not live"):
        by_hand(desk, "a")


def test_a_new_base_carries_what_still_applies_and_holds(desk):
    desk.simplify("abcd")
    code = (desk.project.path / "lib.py").read_text()
    base = desk.project.commit({"lib.py": code.replace("0 + 1", "1").replace("0 + 2", "1 + 1")})
    verdicts = iter([desk.judgement("c", Verdict.DIVERGED), desk.judgement("d")])
    release = advance(
        desk.target, desk.live, desk.target.clone.fetch(base), lambda *_: next(verdicts)
    )
    desk.assert_live(release)
    assert (release.base, release.ids) == (base, ("d",))
    assert dropped(desk) == {"a": "MERGED", "b": "CONFLICTS", "c": "NO_LONGER_HOLDS"}
    assert not is_held_back(desk.ledger, base)
    by_hand(desk)
    assert is_held_back(desk.ledger, base)


def test_rewrites_that_people_merged_are_theirs_even_if_they_change_them(desk):
    desk.simplify("a")
    desk.project.git("merge", "--quiet", "ouroboros/live")
    code = (desk.project.path / "lib.py").read_text()
    base = desk.project.commit({"lib.py": code.replace("return 1", "return 2 - 1")})
    assert not advance(desk.target, desk.live, desk.target.clone.fetch(base), judge=None).ids
    with pytest.raises(CannotRun, match="merged into the base"):
        by_hand(desk, "a")


def test_a_checked_out_branch_waits_and_peoples_commits_on_it_are_saved(desk):
    git = desk.project.git
    git("switch", "--quiet", "ouroboros/live")
    theirs = desk.project.commit({"notes.txt": "mine"})
    release = desk.simplify("a")
    assert git("rev-parse", "HEAD") == theirs
    git("switch", "--quiet", "main")
    desk.live.reconcile()
    desk.assert_live(release)
    assert git("rev-parse", f"ouroboros/saved-{theirs[:10]}") == theirs


def test_a_remote_base_is_fetched_without_touching_the_checkout(make_project):
    upstream, local = make_project({"a.py": ""}, "upstream"), make_project({"b.py": ""})
    local.git("remote", "add", "origin", "../upstream")
    local.git("fetch", "--quiet", "origin")
    known, newer = local.git("rev-parse", "origin/main"), upstream.commit({"a.py": "x = 1"})
    assert fetch_base(open_clone(local.path), "origin/main") == newer
    assert local.git("rev-parse", "origin/main") == known
