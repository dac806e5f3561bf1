"""Jobs as a work pool's worker starts them, against a real server."""

from datetime import UTC, datetime, timedelta

import pytest

from flows.engine.server import server_for_cycle
from ouroboros.campaign import control
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import CycleStarted, Drilled, Switched
from tests.flows.serving.conftest import QUICK, eventually

pytestmark = pytest.mark.xdist_group("prefect")


def test_every_job_runs_from_its_deployment(deployed, work):
    project, api = deployed
    ledger = open_ledger(project.path)
    assert api.deployment("assessment")["schedules"][0]["schedule"]["cron"] == "55 5 * * 1"
    assert not api.deployment("rollback")["schedules"]
    assert work("drill")["name"] == "Skipped"
    assert "Nothing is live" in work("rollback", reason="none")["message"]

    cycle = work("cycle")
    assert cycle["name"] == "Promoted"
    assert "Not done" in api.artifacts(cycle["run"])["details"]["data"]
    assert (work("drill")["name"], ledger.last(Drilled).passed) == ("Passed", True)
    for job, name, text in (
        ("gates", "Open", "promotion is open"),
        ("self-check", "Healthy", "Response times"),
        ("assessment", "Assessed", "weakest"),
    ):
        state = work(job)
        assert state["name"] == name, state["message"]
        assert text in api.artifacts(state["run"])["summary"]["data"]

    work("stop", reason="a release")
    assert [work(job)["name"] for job in ("cycle", "drill")] == ["Skipped"] * 2
    assert work("rollback", reason="it is slow")["name"] == "Done"
    assert "it is slow" in ledger.last(Switched).reason
    assert project.git("rev-parse", "ouroboros/live") == project.git("rev-parse", "main")
    work("resume")
    assert not control.is_stopped(ledger)
    assert work("waive", day=31, reason="none")["name"] == "Aborted"


def test_there_is_no_backlog_and_no_second_cycle(deployed, work):
    project, api = deployed
    ledger, now = open_ledger(project.path), datetime.now(UTC)
    deployment = api.deployment("gates")
    with server_for_cycle():
        import prefect
        from prefect.client.schemas import FlowRun

        from flows.serving import deployments, jobs

        missed = [api.run(api.start("gates", at=now - timedelta(days=n))) for n in (3, 2, 1)]
        skipped = {"state": {"type": "CANCELLED"}, "force": True}
        api.call("POST", f"flow_runs/{api.start('gates', at=now)}/set_state", **skipped)
        with prefect.get_client(sync_client=True) as client:
            # Only Prefect's scheduler can mark a run as its own.
            runs = [FlowRun.model_validate(run | {"auto_scheduled": True}) for run in missed]
            whys = [deployments.objection(client, r, jobs.JOBS["gates"], ledger) for r in runs]
    assert {run["deployment_id"] for run in missed} == {deployment["id"]}
    assert [bool(why) for why in whys] == [True, True, False]

    with ledger.lock("cycle"):
        assert "still running" in work("cycle")["message"]
    assert not ledger.last(CycleStarted)
    yesterday = now - timedelta(days=1)
    late = api.start("rollback", at=yesterday, reason="slow")
    assert "too long ago" in work("rollback", late)["message"]
    assert work("stop", api.start("stop", at=yesterday))["name"] == "Done"


def test_a_run_that_meets_bad_input_says_so_and_stop_still_works(deployed, work, configure):
    project, _ = deployed
    configure("sorces = []")
    for job in ("cycle", "gates"):
        state = work(job)
        assert (state["type"], state["name"]) == ("FAILED", "Aborted")
        assert "Did you mean `sources`" in state["message"]
    assert work("stop")["name"] == "Done"
    assert control.is_stopped(open_ledger(project.path))


def test_a_notice_reaches_events_and_a_block_once_even_after_an_outage(
    shop, ouroboros, server, connect, inbox, caplog
):
    project = shop()
    with server_for_cycle():
        from prefect.blocks.notifications import CustomWebhookNotificationBlock as Webhook

        message = {"subject": "{{subject}}", "body": "{{body}}"}
        Webhook(name="team", url=inbox.url, json_data=message).save("team", overwrite=True)
    settings = '[campaign]\nstart = 2020-01-01\n[notify]\nblocks = ["custom-webhook/team", "a/b"]'
    for inbox.down in (True, False, False):
        checked = ouroboros(project, "job", "gates", settings=settings)
        assert (checked["state"], checked["exit"]) == ("Blocked", 1)
    (notice,) = inbox.messages
    assert "promotion is blocked" in notice["subject"] and "day 30" in notice["body"]
    assert eventually(connect(server, project).events) == ["ouroboros.blocked"]
    ours = " ".join(r.getMessage() for r in caplog.records if r.name.startswith("flows"))
    assert "no block `a/b`" in ours and "did not reach custom-webhook/team" in ours
    assert "hook-secret" not in ours


@pytest.mark.usefixtures("direct")
def test_a_second_machine_goes_on_where_the_first_left_off(
    shop, ouroboros, postgres, monkeypatch, tmp_path, home
):
    monkeypatch.setenv("OUROBOROS_LEDGER", postgres)
    project = shop()
    first = ouroboros(project, "run", settings=QUICK)
    assert first["status"] == "promoted"

    fresh = project.path.with_name("fresh")
    project.git("clone", "--quiet", "--no-local", "--single-branch", ".", str(fresh))
    project.path.rename(tmp_path / "gone")
    fresh.rename(project.path)
    (tmp_path / "second").mkdir()
    (tmp_path / "second/cache").symlink_to(home / "cache")
    with open_ledger(project.path).lock("cycle"):
        monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / "second"))
        assert "already running" in ouroboros(project, "run")["error"]
    second = ouroboros(project, "run", settings=QUICK)
    assert (second["cycle"], second["status"], second["live"]) == (2, "unchanged", first["live"])
    assert project.git("rev-parse", "ouroboros/live") == first["live"]
    assert ouroboros(project, "rollback")["live"] == first["base"]
