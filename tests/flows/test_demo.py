import json
import subprocess
from pathlib import Path

import httpx

from tests.flows.serving.conftest import OUROBOROS, started


def test_the_demo_needs_no_server_and_shows_whole_in_the_ui_afterwards(
    python, tmp_path, monkeypatch
):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    config = tmp_path / "ouroboros.toml"
    config.write_text(f"python = {json.dumps(str(python))}")
    report = json.loads(subprocess.check_output([OUROBOROS, "demo", "--config", config, "--json"]))
    assert len(report["rewrites"]) >= 3
    evidence = {story["unit"].partition("::")[2]: story["reason"] for story in report["rewrites"]}
    assert evidence["can_ship"].startswith("proved")
    assert evidence["vat"].startswith("searched")
    assert any(story["counterexample"] for story in report["rejected"])

    with started("ui") as (ui, told):
        page, auth = told["ui"], tuple(Path(told["password_file"]).read_text().split(":"))
        assert httpx.get(page, headers={"accept": "text/html"}, trust_env=False).is_success
        api = f"{page.partition('/v2/')[0]}/api/task_runs/filter"
        tasks = httpx.post(api, json={}, auth=auth, trust_env=False, timeout=60).json()
    assert ui.returncode == 0
    assert {"Preserved", "Proposed"} <= {task["state_name"] for task in tasks}
    assert not {"PENDING", "RUNNING"} & {task["state_type"] for task in tasks}
    units = [f"shop/orders.py::{name}" for name in ("can_ship", "vat", "shipping_cost")]
    expected = {f"{step}: {unit}" for step in ("contest", "verdict") for unit in units}
    assert {task["name"] for task in tasks} >= {"check live", *expected, "promote", "learn"}
