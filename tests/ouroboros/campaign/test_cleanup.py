import os
import signal
import subprocess

from ouroboros.campaign import cleanup
from ouroboros.ledger import open_ledger


def test_only_what_dead_processes_left_is_ended_and_removed(tmp_path):
    with subprocess.Popen(["true"]) as dead:
        pass
    left, used = (tmp_path / f"scratch/{pid}-x" for pid in (dead.pid, os.getpid()))
    for folder in (left, used):
        (folder / "home/locked/inner").mkdir(parents=True)
    (left / "home/locked").chmod(0)
    orphan, worker = (
        subprocess.Popen(["/bin/sleep", "600"], env={"HOME": str(folder / "home")})
        for folder in (left, used)
    )
    try:
        assert cleanup.clear_abandoned(tmp_path) == ["ended 1 orphan", "removed 1 scratch folder"]
        assert (orphan.wait(), worker.poll()) == (-signal.SIGKILL, None)
        assert [*(tmp_path / "scratch").iterdir()] == [used]
    finally:
        for process in (orphan, worker):
            process.kill()
            process.wait()


def test_locks_of_a_killed_git_are_removed_but_never_the_users(make_project):
    project = make_project({"lib.py": ""})
    clone, ledger = project.open()[0].clone, open_ledger(project.path)
    heads = project.path / ".git/refs/heads"
    ours = [clone.path / "packed-refs.lock", heads / "ouroboros/live.lock"]
    theirs = [heads / "main.lock", project.path / ".git/index.lock"]
    for lock in (*ours, *theirs):
        lock.parent.mkdir(exist_ok=True)
        lock.touch()
        os.utime(lock, (0, 0))
    with ledger.lock("switch"):
        assert cleanup.unlock_git(clone, ledger) == []
    assert cleanup.unlock_git(clone, ledger) == ["removed 2 lock files of git's"]
    assert [lock for lock in (*ours, *theirs) if lock.exists()] == theirs


def test_only_the_environments_that_were_used_last_are_kept(tmp_path):
    places = [tmp_path / "environments" / str(number) for number in range(5)]
    for number, place in enumerate(places):
        (place / "checkout").mkdir(parents=True)
        os.utime(place, (number, number))
    cleanup.prune_environments(tmp_path, tmp_path / "a/checkout/of/their/own")
    assert all(place.exists() for place in places)
    cleanup.prune_environments(tmp_path, places[0] / "checkout")
    assert [place.name for place in places if place.exists()] == ["0", "3", "4"]
