import json
import subprocess
import sys
from pathlib import Path

import httpx

OUROBOROS = Path(sys.executable).with_name("ouroboros")


def test_the_demo_needs_no_server_and_shows_whole_in_the_ui_afterwards(
    python, tmp_path, monkeypatch
):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    config = tmp_path / "ouroboros.toml"
    config.write_text(f"python = {json.dumps(str(python))}")
    report = json.loads(subprocess.check_output([OUROBOROS, "demo", "--config", config, "--json"]))
    assert len(report["rewrites"]) >= 3
    evidence = {story["unit"].partition("::")[2]: story["reason"] for story in report["rewrites"]}
    assert evidence["shipping_cost"].startswith("proved")
    assert evidence["vat"].startswith("searched")
    assert any(story["counterexample"] for story in report["rejected"])

    with subprocess.Popen(
        [OUROBOROS, "ui", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as ui:
        try:
            page = next(word for word in ui.stdout.readline().split() if word.startswith("http"))
            assert httpx.get(page, headers={"accept": "text/html"}, trust_env=False).is_success
            api = page.replace("v2/runs", "api/task_runs/filter")
            tasks = httpx.post(api, json={}, trust_env=False, timeout=60).json()
        finally:
            ui.terminate()
    assert ui.returncode == 0
    assert {"Preserved", "Proposed"} <= {task["state_name"] for task in tasks}
    assert not {"PENDING", "RUNNING"} & {task["state_type"] for task in tasks}
    units = [story["unit"] for story in report["rewrites"]]
    expected = {f"{step}: {unit}" for step in ("contest", "verdict") for unit in units}
    assert {task["name"] for task in tasks} >= {"check live", *expected, "promote", "learn"}
