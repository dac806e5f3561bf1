"""Self mode, with generations that are small stand-ins. They use the real ledger's code."""

from pathlib import Path

import pytest

import ouroboros as package
from flows.serving.generations import DISTRIBUTION
from handoff.releases.live import Live
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import CycleEnded
from ouroboros.ledger.serving import Generation
from ouroboros.packages import PACKAGES
from ouroboros.records.release import Move, Release
from ouroboros.target import open_clone

pytestmark = pytest.mark.xdist_group("prefect")

MAIN = """
import json, pathlib, sys

def main():
    command, answer = sys.argv[1], {{"ok": True, "status": "promoted", "rewrites": [1]}}
    if command in ("status", "job"):
        from ouroboros.ledger import open_ledger
        from ouroboros.ledger.entries import CycleEnded, CycleStarted, Switched
        ledger = open_ledger(pathlib.Path(sys.argv[2 + (command == "job")]))
        answer = {{"live": ledger.last(Switched).release.commit}}
    if command == "job":
        ledger = ledger.within(len(ledger.all(CycleStarted)) + 1)
        ledger.append(CycleStarted())
    {fault}
    if command == "job":
        ledger.append(CycleEnded(status="unchanged", reason={name!r}))
    print(json.dumps(answer))
"""
MIGRATES = (
    'if command == "history": import os, sqlite3; '
    'sqlite3.connect(os.environ["OUROBOROS_HOME"] + "/ledger.db", isolation_level=None)'
    ".execute(\"UPDATE alembic_version SET version_num = '9999'\")"
)


@pytest.fixture
def realm(make_project, ouroboros):
    files = {f"{name}/__init__.py": "" for name in PACKAGES}
    for name in ("ouroboros", "probe"):
        real = Path(package.__file__).parent.with_name(name)
        files[f"{name}/__init__.py"] = f"__path__.append({str(real)!r})"
    files["pyproject.toml"] = f'[project]\nname = "{DISTRIBUTION}"\n'
    project = make_project(files | {"test_it.py": "def test_it(): pass"})
    ledger, clone = open_ledger(project.path), open_clone(project.path)
    live = Live(clone, ledger, clone.check_out)

    class Realm:
        def release(self, name, fault="pass", more=()):
            project.commit({"cli/main.py": MAIN.format(name=name, fault=fault), **dict(more)})
            live.switch(live.release, Release(base=clone.fetch("main")), Move.ADVANCE)
            return live.release

        def cycle(self):
            """Gives the state, and the name of the generation that ran it."""
            state = ouroboros(project, "job", "cycle", "--self")["state"]
            return state, ledger.last(CycleEnded).reason

        def turns(self, release):
            return [(e.turn, e.detail) for e in ledger.all(Generation, subject=release.commit)]

    Realm.live = live
    return Realm()


def test_a_bad_generation_never_runs_or_gives_way_and_is_rolled_back(realm, tmp_path):
    outage = tmp_path / "outage"
    fragile = f"assert command != 'doctor' or not pathlib.Path({str(outage)!r}).exists()"
    good = realm.release("good", fragile)
    assert realm.cycle() == ("Unchanged", "good")
    assert [turn for turn, _ in realm.turns(good)] == ["admitted", "ran"]

    for name, fault, more, why in (
        ("hollow", "pass", {"forge/__init__.py": None}, "`forge` was not imported from it"),
        ("migrating", MIGRATES, {"forge/__init__.py": ""}, "cannot open it afterwards"),
        ("idle", "answer['rewrites'] = []", {}, "the demo promoted nothing"),
    ):
        bad = realm.release(name, fault, more)
        assert realm.cycle() == ("Refused", "good")
        ((turn, detail),) = realm.turns(bad)
        assert (turn, realm.live.release) == ("refused", good)
        assert why in detail

    crashing = realm.release("crashing", "assert command != 'job'")
    assert realm.cycle() == ("Deposed", "good")
    assert [turn for turn, _ in realm.turns(crashing)] == ["admitted", "ran", "deposed"]
    assert realm.live.release == good

    outage.touch()
    unlucky = realm.release("unlucky", fragile)
    assert realm.cycle() == ("Unproven", "good")
    assert (realm.turns(unlucky), realm.live.release) == ([], unlucky)
