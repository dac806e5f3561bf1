import shutil
import subprocess
import sys

import pytest

from cli.main import invoke
from flows.stages import contests
from ouroboros.home import target_home
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import ContestHeld, CycleEnded
from ouroboros.locks import locked

pytestmark = pytest.mark.xdist_group("prefect")


@pytest.mark.parametrize(
    ("files", "arguments", "settings", "cause"),
    [
        ({"lib.py": None}, [], "", "no Python sources"),
        ({"test_lib.py": None}, [], "", "no tests"),
        ({"test_lib.py": "import nothing_here"}, [], "", "cannot be collected"),
        ({"test_lib.py": "def test():\n while 1: pass"}, [], "sandbox.timeout = 2", "hangs"),
        ({}, [], "sorces = []", "unknown setting"),
        ({}, [], "base = 'gone'", "not a commit"),
        ({}, [], "lane = ['src']", "lane holds no source file"),
        ({}, [], "cycle.rewrites = 0", "greater than 0"),
        ({}, ["--budget", "soon"], "", "not a budget"),
        ({}, ["--only", "lib.py::can_shop"], "", "no function `can_shop`"),
        ({}, ["--only", "other.py"], "", "not among the committed sources"),
    ],
)
@pytest.mark.usefixtures("direct")
def test_a_cycle_that_cannot_run_says_why(shop, ouroboros, files, arguments, settings, cause):
    project = shop()
    project.commit(files)
    report = ouroboros(project, "run", *arguments, settings=settings)
    assert report["exit"] == 2 and cause in report["error"] and report["fix"]
    assert project.git("branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize("command", ["run", "status", "history", "gates", "rollback", "doctor"])
def test_a_folder_that_is_no_repository_or_has_no_commits(tmp_path, capsys, command):
    for cause in ("not a checkout", "no commits"):
        assert invoke([command, str(tmp_path)]) == 2
        assert cause in "".join(capsys.readouterr())
        subprocess.run(["git", "init", "--quiet", tmp_path], check=True)


def test_a_library_that_exits_gives_no_answer(monkeypatch, capsys):
    monkeypatch.setattr("cli.status.open_handoff", lambda *_: sys.exit(0))
    assert invoke(["status"]) == 2
    assert "A fault in Ouroboros itself" in capsys.readouterr().err
    assert (invoke(["--help"]), invoke(["--nonsense"])) == (0, 2)


def test_one_cycle_runs_at_a_time(shop, ouroboros):
    project = shop()
    with locked(target_home(project.path) / "cycle.lock"):
        assert "already running" in ouroboros(project, "run")["error"]


@pytest.mark.usefixtures("direct")
def test_what_was_found_on_a_full_disk_is_not_believed(shop, ouroboros, monkeypatch):
    project, hold_contest = shop(), contests.hold_contest
    full = shutil.disk_usage(project.path)._replace(free=0)

    def fill_the_disk(*arguments):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
        hold_contest(*arguments)

    monkeypatch.setattr(contests, "hold_contest", fill_the_disk)
    report, ledger = ouroboros(project, "run"), open_ledger(project.path)
    assert report["exit"] == 2 and "is full" in report["error"]
    assert ledger.last(CycleEnded).status == "aborted"
    assert not ledger.all(ContestHeld)


def test_doctor_names_the_check_that_fails_and_passes_none_after_it(shop, ouroboros):
    project = shop()
    assert ouroboros(project, "doctor")["ok"]
    report = ouroboros(project, "doctor", python="/no/python")
    states = {check["name"]: check["state"] for check in report["checks"]}
    assert (report["exit"], states["interpreter"], states["suite"]) == (2, "fails", "not run")


def test_status_imports_neither_prefect_nor_alembic(shop):
    project = shop()
    open_ledger(project.path)
    code = "import sys, cli.main; assert not cli.main.invoke(['status']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=project.path, text=True)
    assert not {"prefect", "alembic", "libcst"} & {*modules.split()}
