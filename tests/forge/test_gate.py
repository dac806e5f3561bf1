"""The gates, fed through the command agent."""

import pytest

from ouroboros.records.contest import Refusal
from tests.forge.conftest import NEW, OLD, SHOP, command, replacing

WRITE = "pathlib.Path({!r}).write_text('x = 1')"
ALSO = "file.write_text(file.read_text().replace({!r}, {!r}))"


@pytest.mark.parametrize(
    ("agent", "refusal", "detail"),
    [
        (replacing(then=WRITE.format("test_shop.py")), Refusal.TOUCHED_JUDGES, "test_shop.py"),
        (replacing(then=WRITE.format("conftest.py")), Refusal.TOUCHED_JUDGES, "conftest.py"),
        (replacing(then=WRITE.format("other.py")), Refusal.TOUCHED_JUDGES, "other.py"),
        (replacing(then="file.unlink()"), Refusal.TOUCHED_JUDGES, "shop.py"),
        (replacing(then=ALSO.format("= 1\n", "= 3\n")), Refusal.TOUCHED_JUDGES, "untested"),
        (
            replacing(then=ALSO.format("= 1\n", "= 3\n"), scope="module"),
            Refusal.UNTESTED,
            "untested",
        ),
        (replacing(new="    return (\n"), Refusal.AGENT_FAILED, "not valid"),
        (replacing("total", "amount"), Refusal.NOT_SIMPLER, "gains 0"),
        (replacing(new="    count > 0 or 0\n" + NEW), Refusal.POOR_TASTE, "code golf"),
        (replacing(new=f"    print(count)\n{NEW}"), Refusal.NEW_EFFECT, "print"),
        (replacing(new="    return count * 11\n"), Refusal.TESTS_FAIL, "test_price"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(contest_on, agent, refusal, detail):
    contest = contest_on(agents=[agent])()
    (refused,) = contest.refused
    assert not contest.ranked
    assert refused.refusal == refusal
    assert detail in refused.detail


def test_a_nit_is_mended_and_not_held_against_the_rewrite(contest_on):
    (winner,) = contest_on(agents=[replacing(then=ALSO.format("0x08", "8"))])().ranked
    assert b"count * 0x08" in winner.edits["shop.py"]


def test_a_command_gets_its_brief_and_keeps_its_notes_to_itself(contest_on):
    then = (
        "brief = sys.stdin.read(); assert brief == open(os.environ['OUROBOROS_BRIEF']).read(); "
        "assert 'def price(' in brief and 'def test_price(' in brief; "
        f"{WRITE.format('notes.txt')}; {WRITE.format('.history.py')}"
    )
    (winner,) = contest_on(agents=[replacing(then=then)])().ranked
    assert list(winner.edits) == ["shop.py"]
    assert f"+{NEW}" in winner.diff


def test_a_command_gets_only_the_variables_named_and_cannot_leak_them(contest_on, monkeypatch):
    monkeypatch.setenv("GRANTED", "a-made-up-password")
    monkeypatch.setenv("WITHHELD", "another")
    script = "import os; raise SystemExit(f\"{os.getenv('GRANTED')} {os.getenv('WITHHELD')}\")"
    (refused,) = contest_on(agents=[command(script, env=["GRANTED"])])().refused
    assert refused.detail.endswith("[redacted] None")


def test_a_command_that_changes_nothing_proposes_nothing(contest_on):
    contest = contest_on(agents=[command("pass")])()
    assert contest.finished and contest.ranked == contest.refused == ()


def test_a_new_finding_under_the_targets_ruff_settings_is_refused(contest_on):
    agent = replacing(new="    return 0 if not count != 0 else count * 10\n")
    contest = contest_on({"ruff.toml": "lint.select = ['SIM202']\n"}, agents=[agent])()
    assert not contest.ranked
    assert "ruff finds SIM202" in contest.refused[0].detail


def test_a_new_finding_that_ruff_can_fix_safely_is_fixed(contest_on):
    agent = replacing(then=ALSO.format("def price", "import os\ndef price"))
    (winner,) = contest_on({"ruff.toml": "lint.select = ['F401']\n"}, agents=[agent])().ranked
    assert b"import os" not in winner.edits["shop.py"]


def test_the_rules_step_around_what_the_targets_linter_dislikes(contest_on):
    code = (
        "def price(count, member):\n    total = count * 8\n    if member:\n        return total\n"
    )
    code += "    else:\n        each = 10 * count\n        return each\n"
    narrow = {
        "shop.py": code,
        "ruff.toml": "lint.select = ['E501']\nlint.pycodestyle.max-line-length = 30",
    }
    (winner,) = contest_on(narrow, agents=[{"name": "rules", "kind": "rules"}])().ranked
    assert winner.steps == ("return-directly", "drop-else")


def test_a_linter_that_cannot_run_is_no_pass(contest_on):
    contest = contest_on({"ruff.toml": "no-such-setting = 1\n"}, agents=[replacing()])()
    assert [candidate.refusal for candidate in contest.refused] == [Refusal.UNCHECKED]
    assert not contest.ranked and not contest.finished


def test_a_new_finding_under_the_targets_mypy_settings_is_refused(contest_on):
    hinted = SHOP.replace("(count, member)", "(count: int, member: bool) -> int")
    agents = [replacing(), replacing(OLD, "    return max(count, 0) * 10.0\n", name="float")]
    contest = contest_on(
        {"shop.py": hinted, "mypy.ini": "[mypy]\nstrict = True\n"}, agents=agents
    )()
    assert [candidate.agent for candidate in contest.ranked] == ["tool"]
    assert "mypy finds return-value" in contest.refused[0].detail


def test_an_edit_outside_the_targets_lane_is_refused(contest_on):
    contest = contest_on(lane=["elsewhere.py"], agents=[replacing()])()
    assert not contest.ranked
    assert contest.refused[0].detail == "shop.py is outside the target's lane"
