from ouroboros import metrics
from ouroboros.contest import Contest


def test_the_default_agents_compete_and_the_simplest_wins(contest_on):
    contest = contest_on()()
    assert [candidate.agent for candidate in contest.ranked] == ["rules", "ruff"]
    winner, runner_up = contest.ranked
    assert metrics.cost(winner.gain) > metrics.cost(runner_up.gain) >= 2
    assert winner.tests.passed == 1
    assert b"# Members pay less." in winner.edits["shop.py"]
    assert contest.finished and contest.usage.keys() == {"rules", "ruff"}
    assert Contest.model_validate_json(contest.model_dump_json()) == contest
