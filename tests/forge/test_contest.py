import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from forge import fingerprint
from ouroboros import metrics
from ouroboros.errors import CannotRun
from ouroboros.records import Finding, Judgement, Mutation, Unit, Verdict
from ouroboros.records.contest import Attempt, Contest, Refusal
from tests.forge.conftest import SHOP, command, replacing

RULES = [{"name": "rules", "kind": "rules"}]


def test_the_default_agents_compete_and_the_simplest_wins(contest_on):
    contest = contest_on()()
    assert [candidate.agent for candidate in contest.ranked] == ["rules", "ruff"]
    winner, runner_up = contest.ranked
    assert metrics.cost(winner.gain) > metrics.cost(runner_up.gain) >= 2
    assert winner.tests.passed == 1
    assert b"# Members pay less." in winner.edits["shop.py"]
    assert contest.finished and contest.usage.keys() == {"rules", "ruff"}
    assert Contest.model_validate_json(contest.model_dump_json()) == contest


def test_a_winner_leaves_nothing_for_the_next_cycle(contest_on):
    (winner,) = contest_on(agents=RULES)().ranked
    again = contest_on({"shop.py": winner.edits["shop.py"]}, name="again")()
    assert again.ranked == again.refused == ()


@pytest.mark.parametrize(
    "line",
    [
        "incumbent line 4: if member:",
        "challenger line 3: if count > 0 and member:",
        "challenger line 3: count > 0 and member (never false)",
        "challenger line 30: count > 0 and ... (never true)",
        "incumbent line 4: member (never true)",
    ],
)
def test_what_nothing_exercised_is_left_out_of_the_next_offer(contest_on, line):
    hold = contest_on(agents=RULES)
    (first,) = hold().ranked
    finding = Finding(
        name="price",
        path="shop.py",
        verdict=Verdict.UNPROVEN,
        reason="A line never ran.",
        unexercised=(line,),
    )
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", functions=(finding,))
    (second,) = hold(attempts=[Attempt(candidate=first, reason="", judgement=judgement)]).ranked
    assert b"if count > 0 and member:" in first.edits["shop.py"]
    assert b"        if member:\n" in second.edits["shop.py"]
    assert b"total" not in second.edits["shop.py"]


def test_the_proved_steps_of_a_rejected_rewrite_are_offered_alone(contest_on):
    hold = contest_on(agents=RULES)
    (first,) = hold().ranked
    *proved, unproved = dict.fromkeys(first.steps)
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", unproved_rules=(unproved,))
    (second,) = hold(attempts=[Attempt(candidate=first, reason="", judgement=judgement)]).ranked
    assert unproved not in second.steps and {*proved} & {*second.steps}


def test_an_unreached_line_keeps_only_the_steps_that_it_depends_on_out(contest_on):
    code = (
        "def price(count, member):\n"
        "    if member:\n        rate = 8\n    else:\n        rate = 10\n"
        "    if count < 0:\n        raise ValueError(rate)\n"
        "    else:\n        total = count * rate\n        return total\n"
    )
    hold = contest_on({"shop.py": code}, agents=RULES)
    (first,) = hold().ranked
    lines = (
        "incumbent line 7: raise ValueError(rate)",
        "challenger line 4: raise ValueError(rate)",
    )
    finding = Finding(
        name="price", path="shop.py", verdict=Verdict.UNPROVEN, reason="", unexercised=lines
    )
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", functions=(finding,))
    (second,) = hold(attempts=[Attempt(candidate=first, reason="", judgement=judgement)]).ranked
    assert set(first.steps) - set(second.steps) == {"conditional-assignment"}
    assert b"\n    return count * rate\n" in second.edits["shop.py"]


def test_the_lines_where_most_mutants_survived_are_left_out_of_the_next_offer(contest_on):
    code = (
        "def price(count, member):\n"
        "    if member:\n        rate = 0x08\n    else:\n        rate = 10\n"
        '    if count:\n        unit = "items"\n    else:\n        unit = "item"\n'
        "    assert unit\n    return count * rate\n"
    )
    hold = contest_on({"shop.py": code}, agents=RULES)
    (first,) = hold().ranked
    unit = "@@ shop.py:3 @@\n-unit = 'items' if count else 'item'\n+unit = {}"
    rate = "@@ shop.py:2 @@\n-rate = 8 if member else 10\n+rate = 9 if member else 10"
    survivors = (rate, unit.format("'XX'"), unit.format("'ITEMS'"))
    finding = Finding(
        name="price",
        path="shop.py",
        verdict=Verdict.UNPROVEN,
        reason="Too few mutants were killed.",
        mutation=Mutation(killed=5, total=8, survivors=survivors),
    )
    judgement = Judgement(verdict=Verdict.UNPROVEN, reason="", functions=(finding,))
    (second,) = hold(attempts=[Attempt(candidate=first, reason="", judgement=judgement)]).ranked
    assert '+    unit = "items" if count else "item"' in first.diff
    assert "+    unit" not in second.diff
    assert "+    rate = 0x08 if member else 10" in second.diff


def test_what_was_taken_back_is_not_offered_again_in_any_form(contest_on):
    (first,) = contest_on(agents=RULES)().ranked
    moved = contest_on({"shop.py": f"\n    import os\n\n{SHOP}"}, name="moved")
    assert moved().ranked[0].id == first.id
    assert moved(attempts=[Attempt(candidate=first, reason="reverted")]).ranked == ()


def test_a_function_that_no_test_covers_cannot_pass(contest_on):
    contest = contest_on()("shop.py::untested")
    assert not contest.ranked
    assert [candidate.refusal for candidate in contest.refused] == [Refusal.UNTESTED]


def test_in_a_module_only_the_covered_functions_are_rewritten(contest_on):
    (winner,) = contest_on(agents=RULES)("shop.py").ranked
    assert "-        total = count * 10" in winner.diff
    assert b"result = 1" in winner.edits["shop.py"]


@pytest.mark.parametrize("mark", ["# Generated by a tool. Do not edit.", "# ouroboros: keep"])
def test_marked_code_is_left_alone(contest_on, mark):
    contest = contest_on({"shop.py": f"\n    {mark}{SHOP}"})()
    assert contest.ranked == contest.refused == ()


def test_untouched_lines_stay_byte_for_byte(contest_on):
    head = "# coding: latin-1\r\n\x0c\r\nNAME = 'café'  \n\r\n\r\n"
    code = (
        "def price(count, member):\r\n\tif count == 0:\r\n\t\treturn 0\r\n\telse:\r\n"
        "\t\tif member:\r\n\t\t\teach = 0X08\r\n\t\telse:\r\n\t\t\teach = 10\r\n"
        "\t\treturn each*count  # é"
    )
    (winner,) = contest_on({"shop.py": (head + code).encode("latin-1")}, agents=RULES)().ranked
    assert winner.edits["shop.py"].decode("latin-1") == head + (
        "def price(count, member):\r\n\tif count == 0:\r\n\t\treturn 0\r\n"
        "\teach = 0X08 if member else 10\r\n\treturn each*count  # é"
    )


def test_an_agent_that_fails_or_hangs_loses_only_its_own_turn(contest_on):
    agents = [
        command("raise SystemExit('out of ideas')", name="fails"),
        command("import time; time.sleep(600)", name="hangs", timeout=0.5),
        {"name": "missing", "kind": "command", "command": ["no-such-program"]},
        *RULES,
    ]
    contest = contest_on(agents=agents)()
    assert [candidate.agent for candidate in contest.ranked] == ["rules"]
    assert {candidate.agent: candidate.detail for candidate in contest.refused} == {
        "fails": "it ended with status 1: out of ideas",
        "hangs": "its time ran out",
        "missing": "there is no program called no-such-program",
    }
    assert not contest.finished


def test_past_its_deadline_a_contest_is_unfinished(contest_on):
    contest = contest_on()(deadline=time.monotonic())
    assert not contest.ranked and not contest.finished


def test_identical_candidates_are_judged_once(contest_on):
    contest = contest_on(agents=[replacing(name="first"), replacing(name="second")])()
    assert [candidate.agent for candidate in contest.ranked] == ["first"]


def test_contests_run_side_by_side(contest_on):
    hold = contest_on(agents=RULES)
    with ThreadPoolExecutor(3) as pool:
        contests = list(pool.map(hold, ["shop.py::price"] * 3))
    assert len({contest.ranked[0].id for contest in contests}) == 1


def test_the_fingerprint_follows_the_unit_and_the_agents(contest_on):
    hold, unit = contest_on(), Unit.parse("shop.py::price")
    code = hold.target.clone.read(hold.incumbent, "shop.py")

    def after(old, new):
        return fingerprint(
            hold.target, hold.incumbent.plus({"shop.py": code.replace(old, new)}), unit
        )

    assert after(b"", b"") == after(b"result = 1", b"result = 3") != after(b"* 10", b"* 11")
    other = contest_on(agents=RULES, name="other")
    assert fingerprint(other.target, other.incumbent, unit) != after(b"", b"")


@pytest.mark.parametrize(
    ("agents", "fix"),
    [(RULES * 2, "its own `name`"), ([{**RULES[0], "skip": ["walruss"]}], "`walrus`")],
)
def test_mistakes_in_settings_name_their_fix(contest_on, agents, fix):
    with pytest.raises(CannotRun, match=fix):
        contest_on(agents=agents)()
