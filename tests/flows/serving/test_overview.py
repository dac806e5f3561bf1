"""The overview in the UI, against a real server that is named by PREFECT_API_URL."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from ouroboros import clock
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import CycleEnded, CycleStarted, CycleStatus
from tests.flows.conftest import LIB, TESTS
from tests.flows.serving.conftest import QUICK
from tests.ouroboros.report.pages import cells, parsed

pytestmark = pytest.mark.xdist_group("prefect")

TWO = {
    "other.py": LIB.replace("can_ship", "can_post"),
    "test_other.py": TESTS.replace("can_ship", "can_post").replace("lib", "other"),
}


def words(text):
    return " ".join(text.replace("\N{CROSS MARK}", "").split())


@pytest.fixture
def agreed(deployed, ouroboros):
    """What `status` says, once the overview is seen to say the same."""
    project, api = deployed

    def look(settings=QUICK):
        page = parsed(api.overview())
        shown = [words(" ".join(row)) for row in cells(page)]
        printed = ouroboros(project, "status", settings=settings, text=True)
        printed = re.sub(r"(?s)On this machine\n.*?\n\n", "", printed)
        rows = [words(line) for line in printed.splitlines() if line.startswith("  ")]
        rows = [row for row in rows if row not in ("gate due standing", "id where gain")]
        assert rows == shown[: len(rows)] and len(rows) >= 2
        status = ouroboros(project, "status", settings=settings)
        text = words(" ".join(page.itertext()))
        assert ("Stopped since" in text) == ("Stopped since" in printed) == bool(status["stopped"])
        if (chart := page.find("p/img")) is not None:
            assert f"Lines saved: {status['total_gain']['sloc']} now" in chart.get("alt")
        return status | {"page": text}

    return look


def test_the_overview_and_status_agree_after_each_kind_of_order(deployed, work, agreed, ouroboros):
    project, api = deployed
    project.commit(TWO)
    cycle = work("cycle")
    first, second = agreed()["rewrites"]
    summary = api.artifacts(cycle["run"])["summary"]["data"]
    assert f"deployment/{api.deployment('rollback')['id']}/run" in summary
    assert "`ouroboros" not in summary + api.overview()

    work("stop", reason="a release")
    assert "(ordered in the Prefect UI: a release)" in agreed()["page"]
    paused = api.deployment("cycle")
    assert paused["paused"] and "a release" in paused["description"] and paused["entrypoint"]
    assert not api.deployment("resume")["paused"]
    work("resume")
    assert not agreed()["stopped"]
    resumed = api.deployment("cycle")
    assert not resumed["paused"] and "Stopped" not in resumed["description"]

    work("waive", day=30, reason="young")
    assert "waived until" in agreed()["page"]
    work("withdraw-waiver", day=30)
    assert "waived" not in agreed()["page"]

    taken = work("revert", id=first["id"][:6], reason="unclear")
    assert first["unit"] in api.artifacts(taken["run"])["summary"]["data"]
    assert [each["id"] for each in agreed()["rewrites"]] == [second["id"]]
    assert api.deployment("rollback")["parameter_openapi_schema"]["required"] == ["reason"]
    work("rollback", reason="slow")
    status = agreed()
    assert not status["rewrites"] and not any(status["total_gain"].values())
    assert work("self-check")["name"] == "Healthy"
    assessed = parsed(api.artifacts(work("assessment")["run"])["summary"]["data"])
    lines = sum(bool(line.strip()) for line in 2 * LIB.splitlines())
    assert ["SLOC of live", "not measured", str(lines), ""] in cells(assessed)

    ouroboros(project, "hands-off", "lib.py", settings=QUICK)
    assert "lib.py until" in agreed()["page"]
    ouroboros(project, "stop", settings=QUICK)
    assert agreed()["stopped"] and api.deployment("gates")["paused"]


def test_a_waiver_that_expires_lets_the_gate_block_again(
    deployed, work, agreed, configure, monkeypatch
):
    late = f"{QUICK}[campaign]\nstart = {datetime.now(UTC).date() - timedelta(days=31)}\n"
    configure(late)
    work("waive", day=30, reason="young", days=1)
    assert work("gates")["name"] == "Open" and "waived until" in agreed(late)["page"]
    later = clock.now() + timedelta(days=2)
    monkeypatch.setattr(clock, "now", lambda: later)
    blocked = work("gates")
    assert blocked["name"] == "Blocked" and "At least 10 cycles must have" in blocked["message"]
    page = agreed(late)["page"]
    assert "blocks promotion" in page and "waived until" not in page


def test_a_stopped_cycle_gets_its_summary_from_the_next_to_look(deployed, ouroboros):
    project, api = deployed
    run = api.start("cycle")
    api.call("PATCH", f"flow_runs/{run}", name="my shop, cycle 1")
    ended = CycleEnded(status=CycleStatus.STOPPED, reason="it was told to stop", seconds=1)
    open_ledger(project.path).within(1).append(CycleStarted(), ended)
    for _ in range(2):
        ouroboros(project, "resume")
    summaries = api.call("POST", "artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}})
    assert len(summaries) == 2 and api.run(run)["name"] == "my shop, cycle 1: stopped"
    summary = api.artifacts(run)["summary"]
    assert "It was told to stop." in summary["data"] and summary["id"] in api.overview()
