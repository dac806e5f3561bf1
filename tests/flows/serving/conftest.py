import contextlib
import http.server
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from cli.main import invoke
from flows.engine.server import GIVEN_RUN
from ouroboros.home import target_key

OUROBOROS = Path(sys.executable).with_name("ouroboros")
FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
PATIENCE_S = 240
QUICK = "[crucible]\nexecutions = 200\n"


@contextlib.contextmanager
def started(*arguments):
    """A command that serves the UI, with what it printed at its start."""
    command = [OUROBOROS, *arguments, "--json", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            while lines[-1:] != ["}\n"]:
                lines.append(process.stdout.readline())
                assert lines[-1], "it ended"
            yield process, json.loads("".join(lines))
        finally:
            process.terminate()


def eventually(look):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return found


@dataclass
class Api:
    """Prefect's API, as its UI uses it for one target."""

    client: httpx.Client
    key: str

    def call(self, method, path, **body):
        answer = self.client.request(method, path, json=body if method != "GET" else None)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def deployment(self, job):
        return self.call("GET", f"deployments/name/{job}/{self.key}")

    def start(self, job, at=None, **parameters):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": at and at.isoformat()}}
        path = f"deployments/{self.deployment(job)['id']}/create_flow_run"
        return self.call("POST", path, parameters=parameters, state=state)["id"]

    def run(self, run):
        return self.call("GET", f"flow_runs/{run}")

    def runs(self):
        return self.call("POST", "flow_runs/filter", flow_runs={"tags": {"all_": [self.key]}})

    def ending(self, run):
        eventually(lambda: self.run(run)["state_type"] in FINAL)
        return self.run(run)["state"]

    def artifacts(self, run):
        found = self.call("POST", "artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}})
        return {each["key"].removesuffix(f"-{self.key}"): each for each in found}

    def overview(self):
        return self.call("GET", f"artifacts/overview-{self.key}/latest")["data"]

    def events(self):
        wanted = {"resource": {"id": [f"ouroboros.target.{self.key}"]}}
        return [
            each["event"] for each in self.call("POST", "events/filter", filter=wanted)["events"]
        ]


@pytest.fixture
def connect():
    clients = []

    def to(url, project, password=None):
        auth = tuple((password or os.environ["PREFECT_API_AUTH_STRING"]).split(":"))
        clients.append(httpx.Client(base_url=url, auth=auth, trust_env=False, timeout=60))
        return Api(clients[-1], target_key(project.path))

    yield to
    for client in clients:
        client.close()


@pytest.fixture
def deployed(shop, ouroboros, server, connect):
    project = shop(name="my shop")
    api = connect(server, project)
    assert "no work pool" in ouroboros(project, "deploy", "--pool", api.key)["error"]
    template = {"job_configuration": {"command": "{{ command }}"}}
    template["variables"] = {"properties": {"command": {"type": "string"}}}
    api.call("POST", "work_pools/", name=api.key, type="process", base_job_template=template)
    assert ouroboros(project, "deploy", "--pool", api.key, settings=QUICK)["exit"] == 0
    return project, api


@pytest.fixture
def work(deployed, monkeypatch):
    """Do as a worker does, and give the run's last state."""
    _, api = deployed

    def do(job, run=None, **parameters):
        run = run or api.start(job, **parameters)
        api.call("POST", f"flow_runs/{run}/set_state", state={"type": "PENDING"})
        _, *arguments = shlex.split(api.deployment(job)["job_variables"]["command"])
        with monkeypatch.context() as patched:
            patched.setenv(GIVEN_RUN, run)
            assert invoke(arguments) == 0
        return api.run(run)["state"] | {"run": run}

    return do


@pytest.fixture
def inbox():
    """A webhook on loopback. It refuses what it is sent while `down` is set."""

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not server.down:
                server.messages.append(message)
            self.send_response(500 if server.down else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.down = [], False
        server.url = f"http://127.0.0.1:{server.server_port}/hook-secret"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
