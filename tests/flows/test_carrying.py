"""A campaign goes on after an upgrade, and from one throw-away machine to the next."""

import contextlib
import json
import shutil
import tarfile
from itertools import product
from pathlib import Path

import pytest

from cli.main import invoke
from ouroboros import clock
from ouroboros.ledger import archive, open_ledger, queries
from ouroboros.ledger.entries import Began
from tests.conftest import Project
from tests.flows.stand_ins import StandIns, module

pytestmark = pytest.mark.xdist_group("prefect")

# What each release left after it promoted a rewrite of air.py and one of sea.py, and a person
# rolled the second back, waived day 30 and stopped it. Never make one anew.
FORMATS = Path(__file__).parents[1] / "ouroboros/ledger/formats"
RULES = 'crucible.executions = 200\nagents = [{name = "rules", kind = "rules"}]\n'


def do(*arguments):
    assert invoke([*map(str, arguments), "--json"]) == 0


def cloned(source, folder, python, *flags):
    Project(folder.parent, python).git("clone", "--quiet", "--branch=main", *flags, source, folder)
    return Project(folder, python)


@pytest.mark.parametrize(
    ("release", "kept"), [*product(["0.1.0", "85e7b5a"], ["home", "export"]), ("0.1.0", "backup")]
)
def test_what_a_release_left_opens_whole(release, kept, direct, tmp_path, home, python, skip_ahead):
    with tarfile.open(FORMATS / f"campaign-{release}.tar.xz") as packed:
        packed.extractall(old := tmp_path / "old", filter="tar")
    written = archive.manifest_of(old / "export.zip")
    skip_ahead(seconds=(written.written - clock.now()).total_seconds() + 60)
    project = cloned(old / "shop.bundle", tmp_path / "shop", python)
    if kept == "home":
        shutil.copytree(old / "home", home, symlinks=True, dirs_exist_ok=True)
    else:
        do("import", *old.glob("export.zip" if kept == "export" else "home/backups/*.zip"))
    ledger, live = open_ledger(project.path), project.git("rev-parse", "origin/ouroboros/live")
    assert (
        len(queries.records(ledger, range(written.rows["entries"] + 1))) == written.rows["entries"]
    )
    status = direct(project, "status")
    assert (status["live"], status["stopped"]["reason"]) == (live, "an incident")
    assert direct(project, "gates")["gates"][0]["waiver"]["reason"] == "an outage"
    assert direct(project, "run")["status"] == "stopped"
    direct(project, "resume")
    with contextlib.nullcontext() if kept == "home" else StandIns().in_place():
        report = direct(project, "run", settings=RULES)
    assert (report["status"], report["cycle"]) == ("unchanged", 3), report
    assert project.git("rev-parse", "ouroboros/live") == live
    assert project.git("diff", "--name-only", "main", "ouroboros/live") == "air.py"
    assert not queries.unconfirmed(ledger) and len(queries.taken_back(ledger)) == 1


def test_throw_away_machines_carry_it_in_an_export(make_project, direct, tmp_path, monkeypatch):
    upstream, carried = make_project({**module("air"), "test_it.py": ""}), tmp_path / "campaign.zip"

    def job(name, *commands):
        """The steps in docs/recovery.md, with a new home and a shallow, detached clone."""
        monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / f"{name}-home"))
        clone = cloned(upstream.path.as_uri(), tmp_path / name, upstream.python, "--depth=1")
        clone.git("switch", "--quiet", "--detach")
        if carried.exists():
            do("import", carried)
            carried.unlink()
        answers = [direct(clone, command) for command in commands]
        do("export", carried)
        assert len(open_ledger(clone.path).all(Began)) == 1
        for folder in (clone.path, tmp_path / f"{name}-home"):
            shutil.rmtree(folder)
        return answers[-1]

    with StandIns().in_place():
        assert job("first", "run")["status"] == "promoted"
        upstream.commit(module("sea"))
        assert job("second", "run", "rollback")["removed"][0]["unit"] == "sea.py::can_ship"
        tip = upstream.commit({"notes.txt": ""})
        status = job("third", "run", "stop", "status")
        assert (status["base"], status["last_cycle"]["cycle"]) == (tip, 3), json.dumps(status)
        assert [story["unit"] for story in status["rewrites"]] == ["air.py::can_ship"]
        assert job("fourth", "run")["status"] == "stopped"
