import contextlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ouroboros.errors import CannotRun
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import Drilled
from ouroboros.locks import Busy
from tests import postgresql

HOLD = """
import pathlib, sys
from ouroboros.ledger import open_ledger
with open_ledger(pathlib.Path(sys.argv[1])).lock("cycle"):
    print(flush=True)
    input()
"""
CUT = "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory'"


@contextlib.contextmanager
def holder(repo, home):
    command, env = [sys.executable, "-c", HOLD, repo], os.environ | {"OUROBOROS_HOME": str(home)}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        yield
        other.kill()


def test_a_lock_binds_all_who_share_the_ledger_until_its_holder_dies(
    ledger, database, home, tmp_path
):
    theirs = home if database == "sqlite" else tmp_path / "another machine"
    assert not ledger.is_locked("cycle")
    with holder(tmp_path, theirs):
        assert ledger.is_locked("cycle")
        with pytest.raises(Busy), ledger.lock("cycle", wait=False):
            pass
        with ledger.lock("switch", wait=False), open_ledger(home).lock("cycle", wait=False):
            assert ledger.is_locked("switch")
    with ledger.lock("cycle"):
        assert ledger.is_locked("cycle")
    assert not ledger.is_locked("cycle")


def test_threads_write_while_locks_come_and_go(ledger):
    def write(number):
        with ledger.lock(f"lock-{number % 3}") if number % 2 else contextlib.nullcontext():
            time.sleep(0.001)
            ledger.append(Drilled(passed=True, detail=str(number)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(30)))
    assert ledger.tally(Drilled) == {"passed": 30}


def test_whoever_loses_the_lock_writes_nothing_more(postgres, monkeypatch, tmp_path):
    monkeypatch.setenv("OUROBOROS_LEDGER", postgres)
    ledger = open_ledger(tmp_path)
    with ledger.lock("cycle"):
        ledger.append(Drilled(passed=True, detail="held"))
        postgresql.execute(postgres, CUT)
        for _ in range(2):
            with pytest.raises(CannotRun):
                ledger.append(Drilled(passed=True, detail="lost"))
    with ledger.lock("cycle", wait=False):
        ledger.append(Drilled(passed=True, detail="held again"))
    assert [entry.detail for entry in ledger.all(Drilled)] == ["held", "held again"]
