"""A campaign follows its repository, and only that. A stop stands for all that it holds."""

import shutil

import pytest

from ouroboros.campaign import control
from ouroboros.home import path_key, target_key
from ouroboros.ledger import Ledger, open_ledger
from ouroboros.ledger.entries import Began
from ouroboros.ledger.orders import StopOrdered
from ouroboros.ledger.startup import open_database

ORIGIN = "git@example.invalid:team/shop.git"


@pytest.fixture
def shop(make_project):
    project = make_project({"lib.py": "x = 1\n"})
    project.commit({"lib.py": "x = 2\n"})
    project.git("remote", "add", "origin", ORIGIN)
    control.stop(project.path, open_ledger(project.path))
    return project


def cloned(project, origin, *flags):
    other = type(project)(project.path.with_name("other"), project.python)
    project.git("clone", "--quiet", *flags, f"file://{project.path}", other.path)
    if origin:
        other.git("remote", "set-url", "origin", origin)
    return other


def is_stopped(path):
    ledger = open_ledger(path)
    assert target_key(path) == ledger.target  # or its files would be in another folder
    return control.is_stopped(ledger)


def test_it_follows_a_move_even_after_its_history_was_rewritten(shop):
    shop.git("switch", "--quiet", "--orphan", "anew")
    shop.commit({"lib.py": "x = 3\n"})
    shop.git("branch", "--move", "--force", "main")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "--quiet", "--prune=now")
    assert is_stopped(shop.path.rename(shop.path.with_name("moved")))


def test_a_worktree_and_a_copy_share_it(shop, tmp_path):
    shop.git("worktree", "add", "--quiet", tmp_path / "tree")
    assert is_stopped(tmp_path / "tree") and is_stopped(
        shutil.copytree(shop.path, tmp_path / "copy")
    )
    control.resume(tmp_path / "tree", open_ledger(tmp_path / "tree"))
    assert not is_stopped(shop.path)


@pytest.mark.parametrize(
    ("origin", "shared"),
    [
        (None, True),
        ("https://bot:hunter2@example.invalid/Team/shop", True),
        ("ssh://git@example.invalid:22/team/shop.git", True),
        ("git@example.invalid:someone/fork.git", False),
    ],
)
def test_another_clone_shares_it_and_a_fork_does_not(shop, origin, shared, home):
    assert is_stopped(cloned(shop, origin, *["--depth=1"] * shared).path) == shared
    assert b"hunter2" not in (home / "ledger.db").read_bytes()


def test_a_new_clone_takes_it_up_when_the_first_is_gone_and_the_origin_was_renamed(shop):
    other = cloned(shop, "git@example.invalid:team/store.git")
    shutil.rmtree(shop.path)
    assert is_stopped(other.path)


def test_another_repository_at_the_old_path_does_not_inherit_it(shop, make_project):
    moved = shop.path.rename(shop.path.with_name("moved"))
    other = make_project({"other.py": ""})
    assert other.path == shop.path
    assert not is_stopped(other.path) and is_stopped(moved) and not is_stopped(other.path)


def test_a_worktree_finds_a_campaign_that_an_earlier_release_knew_by_path(make_project, tmp_path):
    project = make_project({"lib.py": ""})
    earlier = Ledger(open_database(), path_key(project.path))
    earlier.append(Began(repo=str(project.path), branch="main"), StopOrdered())
    project.git("worktree", "add", "--quiet", tmp_path / "tree")
    assert is_stopped(tmp_path / "tree") and is_stopped(project.path)
