import pytest

from ouroboros.ledger import open_ledger
from ouroboros.ledger.handoffs import Noted
from tests.handoff.delivery.github import REPOSITORY, TOKENS, GitHub

pytestmark = [pytest.mark.xdist_group("prefect"), pytest.mark.usefixtures("direct")]


def test_a_cycle_opens_a_pull_request_and_the_next_respects_its_closing(
    shop, ouroboros, tmp_path, monkeypatch
):
    project = shop()
    monkeypatch.setenv("OUROBOROS_TOKEN", TOKENS["bot"])
    with GitHub(tmp_path / "github") as site:
        project.git("push", "--quiet", site.bare, "main")
        where = f'url = "{site.url}", repository = "{REPOSITORY}", account = "bot"'
        settings = f'delivery = {{mode = "pull-request", {where}}}'
        assert ouroboros(project, "run", settings=settings)["status"] == "promoted"
        (pull,) = site.pulls
        pull["state"] = "closed"
        assert ouroboros(project, "run", settings=settings)["status"] == "unchanged"
        site.shutdown()
    assert [each["state"] for each in site.pulls] == ["closed"]
    assert project.git("rev-parse", "ouroboros/live") == project.git("rev-parse", "main")
    promoted, reverted = open_ledger(project.path).all(Noted)
    assert pull["html_url"] in str(promoted.parts())
    assert "pull request 1 was closed" in str(reverted.parts())
