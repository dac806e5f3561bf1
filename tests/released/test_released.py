"""All that a released version offered still works. `surface.py` wrote each VERSION.json.

When a module, class or function moves, enter it in `ouroboros.moved`. When an internal one is
deleted and nothing takes its place, enter it in `DELETED`. Never edit a VERSION.json.
"""

import contextlib
import json
import pkgutil
from pathlib import Path

import pytest

from flows.engine.server import server_for_cycle
from tests.released import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))
# Internal helpers, none of them an export, that have no successor with the same parameters.
DELETED = {
    "crucible.contract": "changed_imports",
    "crucible.examination": "examine hunt",
    "crucible.explaining": "counterexample",
    "crucible.files": "Files sort_files unjudged",
    "crucible.inplace": "observe",
    "crucible.outline": "foreign_imports imported_names same_syntax without_docstrings",
    "crucible.statements": "handled_errors",
    "crucible.toplevel": "changed_names unjudged_at_import",
    "crucible.verdicts": "is_open unexercised verdict_on",
    "flows.artifacts": "publish_hotspots",
    "flows.cycle": "run_flow stages",
    "flows.endings": "called_off",
    "flows.runs": "Current in_parallel subflow task",
    "flows.serving.deployments": "tags",
    "flows.steps": "check_gates",
    "ouroboros.probe.inplace": "Call",
    "ouroboros.target.hosts": "ask_both",
}


@pytest.fixture(params=RELEASES, ids=lambda file: file.stem)
def released(request):
    return json.loads(request.param.read_text())


@pytest.fixture
def with_prefect(server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", server)
    with server_for_cycle():
        yield


def breaks(then, now):
    """What is gone, and what a caller must newly give."""
    then, now = {*then}, {*now}
    gone = [f"gone: {line}" for line in then - now if " needs " not in line]
    needs = (line.partition(" needs ") for line in now - then if " needs " in line)
    known = {line.partition(": ")[0] for line in then}
    return sorted(gone + [f"new: {''.join(need)}" for need in needs if need[0] in known])


def test_a_lost_line_and_a_new_need_are_breaks_and_an_addition_is_not():
    then = ["f", "f(a)", "f needs a", "g"]
    now = ["f", "f(a)", "f(b)", "f needs b", "h", "h needs c"]
    assert breaks(then, now) == ["gone: g", "new: f needs b"]


@pytest.mark.xdist_group("prefect")
def test_every_module_class_and_function_can_be_imported(released, with_prefect):
    missing = {*released["modules"], *released["names"]}
    for name in [*missing]:
        with contextlib.suppress(ImportError, AttributeError):
            pkgutil.resolve_name(name if ":" in name else f"{name}:")
            missing.remove(name)
    assert missing == {f"{module}:{name}" for module in DELETED for name in DELETED[module].split()}


def test_every_export_keeps_its_parameters_and_members(released):
    packages = {line.partition(":")[0] for line in released["exports"]}
    now = (line for package in packages for line in surface.exports(package))
    assert breaks(released["exports"], now) == []


def test_every_command_keeps_its_arguments_and_options(released):
    assert breaks(released["commands"], surface.commands()) == []


def test_every_setting_keeps_its_types_and_choices(released):
    assert breaks(released["settings"], surface.settings()) == []


@pytest.mark.xdist_group("prefect")
def test_every_command_keeps_its_exit_status_and_json_keys(
    released, with_prefect, tmp_path, python
):
    assert breaks(released["answers"], surface.answers(tmp_path, python)) == []
