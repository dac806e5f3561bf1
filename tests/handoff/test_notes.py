import json

import pytest
from pydantic import ValidationError

from cli.main import invoke
from handoff.releases.notes import write_notes
from handoff.releases.undo import roll_back
from ouroboros.ledger.handoffs import Noted
from tests.handoff.conftest import LIB, TESTS, QuickDesk

WHOLE = {
    "switch": 1,
    "move": "promote",
    "commit": "abc",
    "title": "Promoted",
    "done": [{"what": "<b>__init__.py</b>", "evidence": "commit abc"}],
    "not_done": [{"what": "Merging", "why": "not asked for"}],
    "to_know": ["It can be undone."],
}


@pytest.mark.parametrize(
    "fault",
    [
        {"done": []},
        {"done": [{"what": "All of it", "evidence": " "}]},
        {"not_done": []},
        {"not_done": [{"what": "Merging", "why": ""}]},
        {"to_know": [""]},
    ],
)
def test_a_note_with_an_empty_part_or_no_evidence_is_refused(fault):
    with pytest.raises(ValidationError, match="refused without"):
        Noted(**WHOLE | fault)


def test_each_switch_gets_one_note_however_late(make_project, capsys):
    desk = QuickDesk(make_project({"lib.py": LIB, "test_lib.py": TESTS}))
    release = desk.simplify("a")
    roll_back(desk.live, release, "it was slow")
    for _ in range(2):
        write_notes(desk.ledger, desk.target.settings)
    assert invoke(["note", str(desk.project.path), "--last", "9", "--json"]) == 0
    promoted, rolled_back = json.loads(capsys.readouterr().out)["notes"]
    assert (
        f"commit {release.commit[:10]}; searched; 1 test passed" in promoted["done"][0]["evidence"]
    )
    assert promoted["to_know"] == ["It is no longer live: it was slow."]
    assert rolled_back["done"][0]["evidence"].startswith("it was slow; ledger record")
    assert rolled_back["not_done"][0]["what"] == "The suite has not run on the live slot"
