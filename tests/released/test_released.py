"""All that a released version offered still works. `surface.py` wrote each VERSION.json.

Never edit a VERSION.json.
"""

import json
from pathlib import Path

import pytest

from flows.engine.server import server_for_cycle
from tests.released import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))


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


def test_every_command_keeps_its_arguments_and_options(released):
    assert breaks(released["commands"], surface.commands()) == []


def test_every_setting_keeps_its_types_and_choices(released):
    assert breaks(released["settings"], surface.settings()) == []


@pytest.mark.xdist_group("prefect")
def test_every_command_keeps_its_exit_status_and_json_keys(
    released, with_prefect, tmp_path, python
):
    assert breaks(released["answers"], surface.answers(tmp_path, python)) == []
