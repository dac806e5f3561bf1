import json
import subprocess
import sys

import pytest


@pytest.fixture
def verify(make_project):
    project = make_project(
        {
            "subject.py": "def f(n):\n    return '<b>' if n >= 3 else ''",
            "test_subject.py": "from subject import f\ndef test_it():\n    assert f(5)",
        }
    )
    project.commit({"ouroboros.toml": f"python = '{project.python}'"})
    project.commit({"subject.py": "def f(n):\n    return '<b>' if n > 3 else ''"})

    def run(*arguments):
        code = "import sys, cli.main\nsys.modules['prefect'] = None\ncli.main.main()"
        command = [sys.executable, "-c", code, "verify", project.path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_json_has_the_fields_of_the_contract(verify):
    done = verify("--base", "HEAD~", "--candidate", "HEAD", "--json")
    report = json.loads(done.stdout)
    (function,) = report["functions"]
    assert (done.returncode, report["verdict"], function["name"]) == (1, "diverged", "subject.f")
    assert "f(3)" in function["counterexample"]["test"]
    assert {"killed", "total"} <= function["mutation"].keys()


def test_markdown_fences_the_targets_text(verify):
    text = verify("--base", "HEAD~", "--candidate", "HEAD", "--format", "markdown").stdout
    assert "| subject.f | diverged |" in text
    assert "<b>" in text
    assert not any("<b>" in outside for outside in text.split("```")[::2])


def test_an_unknown_ref_is_one_message(verify):
    done = verify("--base", "nowhere", "--candidate", "HEAD")
    assert done.returncode == 2
    assert "`nowhere` is not a commit" in done.stderr
    assert "Traceback" not in done.stderr
