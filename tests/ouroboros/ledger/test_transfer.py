import json
import shutil
import zipfile
from datetime import timedelta

import pytest
from sqlalchemy import inspect, text

from cli.main import invoke
from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.ledger import archive, backups, open_ledger, startup
from ouroboros.ledger import database as databases
from ouroboros.ledger.commits import keep_commits, restore_commits
from ouroboros.ledger.entries import Began, Drilled, Switched
from ouroboros.records import Version
from ouroboros.records.release import Move, Release, Rewrite
from ouroboros.settings.serving import BackupSettings
from ouroboros.target import open_clone

FILES = {"a.py": b"\xe9\0\r\n"}
NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9000", {ours!r}
def upgrade():
    op.add_column("entries", sa.Column("added", sa.Integer))
    {more}
"""


@pytest.fixture
def command(capsys):
    def run(*arguments):
        status = invoke([*map(str, arguments), "--json"])
        return {**json.loads(capsys.readouterr().out), "exit": status}

    return run


@pytest.fixture
def move_to(monkeypatch, tmp_path):
    """Go to another machine."""

    def move(name, url=""):
        monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / name))
        monkeypatch.setenv("OUROBOROS_LEDGER", url)

    return move


@pytest.fixture
def released(make_project):
    """A project with a release whose commit exists only in our clone and in the ledger."""
    project = make_project({"lib.py": "old = 1\n"})
    ledger, clone = open_ledger(project.path), open_clone(project.path)
    other = project.path.with_name("other")
    shutil.copytree(project.path, other)
    commit = type(project)(other, project.python).commit({"lib.py": "new = 1\n"})
    type(clone)(other, clone.path).fetch(commit)
    release = Release(base=clone.fetch("main"), rewrites=(Rewrite(id="r1", commit=commit),))
    keep_commits(ledger, clone, release)
    ledger.within(1).append(
        Began(repo=str(project.path), branch="main"),
        Drilled(passed=True, detail="é\0"),
        Switched(release=release, slot="blue", move=Move.PROMOTE),
    )
    return project, Version(base=commit)


def test_a_ledger_goes_to_postgresql_and_back_unchanged(
    released, postgres, move_to, command, tmp_path
):
    project, live = released
    ledger = open_ledger(project.path)
    digests, before = ledger.keep(FILES), ledger.all(Drilled)
    for name, url in (("there", postgres), ("back", "")):
        assert command("export", tmp_path / f"{name}.zip")["exit"] == 0
        move_to(name, url)
        assert command("import", tmp_path / f"{name}.zip")["exit"] == 0
        ledger = open_ledger(project.path)
        assert (ledger.all(Drilled), ledger.recall(digests)) == (before, FILES)
        assert open_clone(project.path).read(live, "lib.py") == b"new = 1\n"
        ledger.append(Drilled(passed=False, detail=name))
        before = ledger.all(Drilled)
        assert before[-1].serial > ledger.last(Switched).serial


def test_a_target_can_have_another_path_after_an_import(released, move_to, command, tmp_path):
    project, live = released
    command("export", tmp_path / "all.zip")
    move_to("elsewhere")
    moved = project.path.rename(tmp_path / "a=b")
    assert command("import", tmp_path / "all.zip", "--moved", f"/nowhere={moved}")["exit"] == 2
    assert (
        command("import", tmp_path / "all.zip", "--moved", f"{project.path}={moved}")["exit"] == 0
    )
    assert open_ledger(moved).last(Switched).release.commit == live.base
    assert open_clone(moved).read(live, "lib.py") == b"new = 1\n"


def test_nothing_is_overwritten(released, command, tmp_path):
    file = tmp_path / "all.zip"
    command("export", file)
    assert "exists already" in command("export", file)["error"]
    assert "no folder" in command("export", tmp_path / "none/all.zip")["error"]
    assert "not empty" in command("import", file)["error"]
    assert len(open_ledger(released[0].path).all(Drilled)) == 1


@pytest.mark.parametrize("damage", ["cut", "text", "a row is missing", "a bad row", "newer"])
def test_a_damaged_export_imports_nothing(released, damage, move_to, command, tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    command("export", good)
    changes = {
        "a row is missing": ("files.jsonl", lambda _: b""),
        "a bad row": ("files.jsonl", lambda _: b"[1]\n"),
        "newer": ("manifest.json", lambda old: old.replace(b'"revision": "0', b'"revision": "9')),
    }
    if damage in changes:
        member, change = changes[damage]
        with zipfile.ZipFile(good) as old, zipfile.ZipFile(bad, "w") as new:
            for name in old.namelist():
                new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    else:
        bad.write_bytes(good.read_bytes()[:-99] if damage == "cut" else b"text")
    move_to("new")
    refused = command("import", bad)
    assert refused["exit"] == 2
    assert ("newer" if damage == "newer" else "damaged") in refused["error"]
    assert command("import", good)["exit"] == 0


def test_a_backup_alone_brings_live_back(released, move_to, command):
    project, live = released
    backup = backups.back_up_daily(open_ledger(project.path).engine, BackupSettings())
    move_to("new disk")
    assert command("import", backup)["exit"] == 0
    clone = open_clone(project.path)
    restore_commits(open_ledger(project.path), clone)
    assert clone.read(live, "lib.py") == b"new = 1\n"


def test_backups_are_daily_and_rotated(ledger, home, monkeypatch):
    settings, start = BackupSettings(keep=2), clock.now().replace(hour=1)
    assert backups.back_up_daily(ledger.engine, settings) is None
    ledger.append(Drilled(passed=True, detail=""))
    taken = []
    for hours in (0, 1, 24, 48):
        monkeypatch.setattr(clock, "now", lambda hours=hours: start + timedelta(hours=hours))
        taken.append(backups.back_up_daily(ledger.engine, settings))
    assert taken[1] is None
    assert sorted((home / "backups").iterdir()) == taken[2:]
    assert archive.manifest_of(taken[-1]).rows["entries"] == 1


@pytest.mark.parametrize("fails", [False, True])
def test_a_migration_comes_after_a_backup_and_is_all_or_nothing(
    ledger, fails, home, tmp_path, monkeypatch, move_to, command
):
    ledger.append(Drilled(passed=True, detail="old"))
    later = shutil.copytree(databases.MIGRATIONS, tmp_path / "migrations")
    more = "op.execute('SELECT nonsense')" * fails
    (later / "versions/r9000.py").write_text(
        NEXT_MIGRATION.format(ours=archive.REVISION, more=more)
    )
    monkeypatch.setattr(databases, "MIGRATIONS", later)
    for module in (databases, archive, startup):
        monkeypatch.setattr(module, "REVISION", "9000")
    if fails:
        with pytest.raises(CannotRun, match="nonsense"):
            open_ledger(tmp_path)
    else:
        open_ledger(tmp_path)
    assert ("added" in {c["name"] for c in inspect(ledger.engine).get_columns("entries")}) != fails
    (backup,) = (home / "backups").glob("*-migration-*.zip")
    if not fails:
        move_to("new")
        assert command("import", backup)["exit"] == 0
        with open_ledger(tmp_path).engine.connect() as connection:
            assert connection.execute(text("SELECT kind, added FROM entries")).all() == [
                ("Drilled", None)
            ]
