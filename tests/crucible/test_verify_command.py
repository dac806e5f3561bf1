import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cli import verify_github
from flows.verify import Verification, _foreign
from ouroboros.records import Finding, Judgement, Verdict
from ouroboros.target.change import find_change
from ouroboros.target.worktree import uncommitted
from tests.conftest import Project

ROOT = Path(__file__).parents[2]
BEFORE = "def f(n):\n    return '<b>' if n >= 3 else ''\n"
AFTER = BEFORE.replace(">=", ">")
COMMAND = "import sys, cli.main\nsys.modules['prefect'] = None\ncli.main.main()"


@pytest.fixture
def project(make_project, python):
    test = "from subject import f\ndef test_it():\n    assert f(5)"
    files = {
        "subject.py": BEFORE,
        "test_subject.py": test,
        "ouroboros.toml": f"python = '{python}'",
    }
    return make_project(files)


@pytest.fixture
def verify(project):
    def run(*arguments):
        command = [sys.executable, "-c", COMMAND, "verify", project.path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_uncommitted_work_is_judged_reported_and_accepted(project, verify):
    project.write({"subject.py": AFTER})
    done = verify("--json")
    report = json.loads(done.stdout)
    (function,) = report["functions"]
    assert (done.returncode, report["verdict"], function["name"]) == (1, "diverged", "subject.f")
    assert "f(3)" in function["counterexample"]["test"]
    assert {"killed", "total"} <= function["mutation"].keys()

    text = verify("--format", "markdown").stdout
    assert "| subject.f | diverged |" in text
    assert "<b>" in text
    assert not any("<b>" in outside for outside in text.split("```")[::2])

    accept = f"[[crucible.accept]]\ndifference = '{function['difference']}'\nreason = 'Meant.'"
    project.write({"ouroboros.toml": f"python = '{project.python}'\n{accept}"})
    done = verify()
    assert done.returncode == 0 and done.stdout.startswith("Preserved.")
    assert "Accepted, because: Meant." in done.stdout

    project.write({"subject.py": AFTER.replace("3", "4")})
    done = verify()
    assert done.returncode == 1 and "lapsed" in done.stdout
    assert "There is no change" in verify("--staged").stdout


def test_a_budget_ends_even_a_suite_that_is_slow(project, verify):
    project.commit({"test_slow.py": "import time\ndef test_slow():\n    time.sleep(600)"})
    project.write({"subject.py": AFTER})
    done = verify("--budget", "2s", "--json")
    assert (done.returncode, json.loads(done.stdout)["code"]) == (3, "out-of-time")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--base", "nowhere", "--candidate", "HEAD"), "`nowhere` is not a commit"),
        (("--staged", "--candidate", "HEAD"), "Give one of them"),
        (("--accept", "subject.f@12345678"), "with a reason"),
        (("--inputs", "no-such.py"), "Cannot read"),
        (("--budget", "soon"), "not a budget"),
    ],
)
def test_bad_input_is_one_message(verify, arguments, cause):
    done = verify(*arguments)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


def test_the_action_annotates_the_line_at_fault_and_writes_a_summary(project, tmp_path):
    project.commit({"subject.py": f"# Labels.\n\n{AFTER}"})
    (tmp_path / "ouroboros").symlink_to(sys.prefix)  # in place of the step that installs it
    files = {name: str(tmp_path / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    inputs = {"PROJECT": str(project.path), "BASE": "HEAD~", "CANDIDATE": "HEAD", "BUDGET": "9m"}
    env = {**os.environ, **files, **inputs, "RUNNER_TEMP": str(tmp_path), "FAIL_ON_UNPROVEN": ""}
    command = [ROOT / "scripts/action", "verify"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("::error file=subject.py,line=4,endLine=4,")
    assert Path(files["GITHUB_STEP_SUMMARY"]).read_text().startswith("## Ouroboros: diverged")
    assert Path(files["GITHUB_OUTPUT"]).read_text() == "verdict=changed\n"


def test_in_a_container_without_sudo_the_action_warns_and_goes_on(tmp_path):
    command = [shutil.which("bash"), ROOT / "scripts/action", "sandbox"]
    env = {"RUNNER_ENVIRONMENT": "github-hosted", "RUNNER_TEMP": "", "PATH": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("::warning")


def test_annotations_keep_within_what_github_shows(project):
    target, _ = project.open()
    finding = Finding(name="f", path="", verdict=Verdict.UNPROVEN, reason="long " * 2000)
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", functions=(finding,) * 12)
    done = Verification(find_change(target.clone, None, None, False, None), judgement)
    *first, last = verify_github._annotations(done, target.clone)
    assert len(first) == 9 and last.endswith("::3 more are in the job's summary.")
    message = first[0].split("::")[2].replace("%0A", "\n")
    assert len(message) == 4096 and message.endswith("has the rest.")


def test_the_hook_judges_a_deleted_module_and_passes_over_prose(project, verify):
    hook = (ROOT / ".pre-commit-hooks.yaml").read_text()
    options = re.search("entry: ouroboros verify (.*)", hook)[1].split()
    assert "always_run: true" in hook and "types:" not in hook
    project.write({"NOTES.md": "Words."})
    project.git("add", "--all")
    done = verify(*options)
    assert done.returncode == 0 and "nothing was judged" in done.stdout
    project.git("rm", "--quiet", "subject.py")
    assert verify(*options).returncode == 1


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_action_and_its_example_pass_actionlint(make_project):
    workflow = (ROOT / "examples/github/verify.yml").read_text()
    local = workflow.replace("your-organisation/ouroboros@main", "./")
    files = {"action.yml": (ROOT / "action.yml").read_bytes(), ".github/workflows/a.yml": workflow}
    project = make_project({**files, ".github/workflows/b.yml": local})
    subprocess.run(["actionlint"], cwd=project.path, check=True)


def test_outside_a_subfolder_only_what_it_imports_is_part_of_the_change(make_project, python):
    files = {"api/app.py": "import shared", "api/test_app.py": "", "api/setup.cfg": ""}
    whole = make_project({**files, "libs/shared/a.py": "", "other/app.py": "", "web/a.js": ""})
    whole.write(dict.fromkeys(("libs/shared/a.py", "other/app.py", "web/a.js"), "x = 1"))
    target, base = Project(whole.path / "api", python).open()
    changed = uncommitted(target.clone, base.base)
    assert _foreign(target, changed) == ["../other/app.py", "../web/a.js"]
