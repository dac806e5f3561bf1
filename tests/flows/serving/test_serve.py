"""One real `ouroboros serve`, with its own server, seen through a browser."""

import contextlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from cli.main import invoke
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import CycleEnded, CycleStarted
from ouroboros.ledger.orders import Waived
from ouroboros.locks import locked
from tests.browser import browser
from tests.flows.serving.conftest import eventually, started
from tests.flows.serving.test_access import assert_closed_to_strangers
from tests.processes import picked

MARKUP = "<img src=x id=planted> **__init__** | [a](b)"
LIB = f'''
"""{MARKUP}"""


def can_ship(weight, paid):
    # ``` {MARKUP}
    if paid:
        if weight > 0:
            if weight <= 30:
                return True
    return False
'''
LATE = f"[campaign]\nstart = {datetime.now(UTC).date() - timedelta(days=31)}\n"


def jobs_of(serve):
    return picked(serve.children(), lambda each: "--multiprocessing-fork" in each.cmdline())


def test_a_schedule_fires_and_the_ui_shows_the_blocked_run_and_takes_orders(
    shop, configure, connect, monkeypatch
):
    for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.delenv(name, raising=False)
    project = shop({"lib.py": LIB}, name="shop")
    others = "gates = false\ndrill = false\nself_check = false\nassessment = false\n"
    config = configure(
        f'{LATE}[crucible]\nexecutions = 200\n[schedule]\n{others}cycle = "* * * * *"\n'
    )
    ledger = open_ledger(project.path)
    with contextlib.ExitStack() as stack:
        page = stack.enter_context(browser())
        serve, told = stack.enter_context(started("serve", project.path, "--config", config))
        assert [*told["targets"][str(project.path)]] == ["cycle"]
        url = f"{told['ui'].partition('/v2/')[0]}/api"
        password = Path(told["password_file"]).read_text()
        assert_closed_to_strangers(url, password)
        api, own = connect(url, project, password), psutil.Process(serve.pid)

        eventually(lambda: ledger.last(CycleStarted))
        api.call("POST", f"deployments/{api.deployment('cycle')['id']}/pause_deployment")
        secret = password.partition(":")[2]
        assert secret not in str(told)
        assert not picked((own, *own.children()), lambda each: secret in str(each.cmdline()))
        run = eventually(
            lambda: [r for r in api.runs() if r["auto_scheduled"] and r["start_time"]]
        )[0]
        state = api.ending(run["id"])
        assert (state["type"], state["name"]) == ("FAILED", "Blocked")
        shown = api.artifacts(run["id"])
        assert shown.keys() == {"summary", "details"}

        page.open(told["sign_in"])
        page.click("shop, cycle 1: blocked, with 1 rewrite waiting")
        page.wait_for("What changed: No rewrite", "gate of day 30 blocks")
        overview = told["overviews"][str(project.path)].rpartition("/")[2]
        for artifact, texts in (
            (shown["summary"]["id"], (f"``` {MARKUP}", "lib.py::can_ship")),
            (overview, ("blocks promotion", "1 verified rewrite")),
        ):
            page.go(f"/v2/artifacts/artifact/{artifact}")
            page.wait_for(*texts, within="h2, h3, h4, td, code")  # not the raw text
            assert page.evaluate("document.querySelectorAll('#planted').length") == 0

        page.go(f"/v2/deployments/deployment/{api.deployment('waive')['id']}")
        page.click("Run", "button")
        page.click("Quick run")
        page.type("textarea", "a young project")
        page.click("Run", "button[type=submit]")
        assert eventually(lambda: ledger.last(Waived)).waiver.reason == "a young project"
        page.close()

        eventually(lambda: not jobs_of(own))
        endings = [api.ending(api.start(job))["name"] for job in ("stop", "cycle", "resume")]
        assert endings == ["Done", "Skipped", "Done"]

        with ledger.lock("switch"):  # so that the cycle cannot end first
            killed = api.start("cycle")
            eventually(lambda: [run for run in api.runs() if run["name"].endswith(": wake")])
            max(jobs_of(own), key=psutil.Process.create_time).kill()
        assert api.ending(killed)["type"] == "CRASHED"
        eventually(lambda: {*api.events()} == {"ouroboros.blocked", "ouroboros.crash"})
        assert not [each for each in api.runs() if each["state_type"] == "RUNNING"]
        children = own.children(recursive=True)
    assert serve.returncode == 0
    assert not psutil.wait_procs(children, 60)[1]
    assert ledger.first(CycleEnded).status == "blocked"


@pytest.mark.parametrize(
    ("arguments", "settings", "error"),
    [
        (["serve", "--host", "0.0.0.0"], "", "choose its password"),
        (["serve", "--host", "my machine"], "", "not an IP address"),
        (["serve", "--self"], "", "needs a checkout of Ouroboros"),
        (["serve"], '[schedule]\ncycle = "hourly"', "five fields"),
        (["serve"], '[schedule]\ncycle = "0 0 30 2 *"', "cron line"),
        (["serve"], '[schedule]\ntimezone = "Mars"', "not a time zone"),
        (["serve"], '[notify]\nblocks = ["slack"]', "TYPE/NAME"),
        (["deploy", "--pool", "ours"], "", "No server is named"),
        (["job", "rollback"], "", "not a job"),
    ],
)
def test_bad_input_is_refused_before_any_server_starts(
    arguments, settings, error, shop, configure, monkeypatch, capsys
):
    for name in ("PREFECT_API_URL", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("flows.engine.server._started", lambda *_: pytest.fail("it would listen"))
    assert invoke([*arguments, str(shop().path), "--config", configure(settings)]) == 2
    assert error in capsys.readouterr().err


def test_a_target_is_served_once(shop, home, capsys):
    project = shop()
    with locked(home / "targets" / open_ledger(project.path).target / "serve.lock"):
        assert invoke(["serve", str(project.path), "--port", "0"]) == 2
    assert "already being served" in capsys.readouterr().err
