import json

import pytest

from tests.forge.test_merging import RUN, twice

pytestmark = pytest.mark.xdist_group("prefect")

UNUSED = """
def _old_name(words):
    return shlex.join(words)
"""
LOG = f"import shlex\n\n\n{twice(RUN.format(most=3))}\n{UNUSED}"
LOG_TESTS = """
import log, pytest

def test_log():
    assert (log.start(["a", "+b"]), log.add(["a", "+b"])) == ("a", ["+b"])
    for command in (log.start, log.add):
        command(["a", "+b", "+c", "+d"])
        pytest.raises(ValueError, command, ["a", "+b", "+c", "+d", "+e"])
"""
SMALL = """
def {name}(order):
    if order:
        return "{name}"
    else:
        order = "none"
    return order
"""
TIDY = {
    "tidy.py": "\n".join(SMALL.format(name=name) for name in ("ship", "bill", "pack")),
    "test_tidy.py": "from tidy import *\ndef test_all():\n"
    "    assert [f(n) for f in (ship, bill, pack) for n in (0, 1)][:2] == ['none', 'ship']",
}


def test_unused_and_repeated_code_go_with_no_model_until_someone_uses_it(make_project, direct):
    project = make_project({"log.py": LOG, "test_log.py": LOG_TESTS})
    (rewrite,) = direct(project, "run")["rewrites"]
    live = project.git("show", "ouroboros/live:log.py")
    assert (live.count("no project"), "_old_name" in live, "shlex" in live) == (1, False, False)
    assert rewrite["hypothesis"] == "Simplify start, add; remove _old_name"
    assert direct(project, "run")["status"] == "unchanged"

    project.commit({"export.py": "import log\n\ndef name(words):\n    return log._old_name(words)"})
    direct(project, "run")
    assert "def _old_name" in project.git("show", "ouroboros/live:log.py")


def test_a_capable_agent_is_given_the_plan(make_project, direct):
    other = f"def again(words):\n{twice(RUN.format(most=3)).partition('def add(words):')[2][1:]}"
    project = make_project({"log.py": LOG, "other.py": other, "test_log.py": LOG_TESTS})
    complain = "import sys; sys.exit(str([w in sys.stdin.read() for w in ['other.py::again']]))"
    command = json.dumps(["python3", "-c", complain])
    agent = f'[[agents]]\nname = "a"\nkind = "command"\nscope = "module"\ncommand = {command}'
    report = direct(project, "run", "--only", "log.py", settings=agent)
    assert "[True]" in report["rejected"][0]["reason"]


def test_small_rewrites_of_a_file_land_and_leave_as_one(make_project, direct):
    project = make_project(TIDY)
    report = direct(project, "run")
    (rewrite,) = report["rewrites"]
    assert (rewrite["hypothesis"], report["waiting"]) == ("Tidy up bill, pack, ship", [])
    added, removed, _ = project.git("diff", "--numstat", "main", "ouroboros/live").split()
    assert rewrite["gain"]["sloc"] == int(removed) - int(added)
    assert project.git("rev-list", "--count", "main..ouroboros/live") == "1"

    direct(project, "rollback")
    again = direct(project, "run")
    assert (again["status"], again["waiting"]) == ("unchanged", [])


def test_a_batch_gives_each_rewrite_its_own_evidence(make_project, direct):
    project = make_project(TIDY)
    report = direct(project, "run", settings="[cycle]\ntidy_up_gain = 0")
    assert len(report["rewrites"]) == 3
    for rewrite in report["rewrites"]:
        (finding,) = direct(project, "show", rewrite["id"])["judgement"]["functions"]
        assert finding["name"] == rewrite["unit"].replace(".py::", ".")
        assert finding["proof"] and finding["calls"]


def test_a_tidied_helper_does_not_hold_back_the_rewrite_of_its_caller(make_project, direct):
    caller = "def route(a, b):\n    if a:\n        if b:\n            if a != b:\n"
    caller += (
        "                return _ship(a)\n            else:\n                return _bill(a)\n"
    )
    caller += "        else:\n            return _ship(b)\n    else:\n        return _bill(b)\n"
    helpers = "\n".join(SMALL.format(name=name) for name in ("_ship", "_bill"))
    tests = "from tidy import route\ndef test_all():\n"
    tests += "    assert len({route(a, b) for a in range(3) for b in range(3)}) == 3"
    project = make_project({"tidy.py": f"{helpers}\n\n{caller}", "test_tidy.py": tests})
    report = direct(project, "run")
    units = sorted(rewrite["unit"] for rewrite in report["rewrites"])
    assert (units, report["waiting"]) == (["tidy.py", "tidy.py::route"], [])
