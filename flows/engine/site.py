"""One target's corner of a Prefect server: its deployments, runs and artifacts.

It speaks to the REST API itself, as commands such as `stop` have no time to import Prefect.
"""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from flows.engine.server import Server
from ouroboros.redact import redact
from ouroboros.report import markdown
from ouroboros.report.blocks import Block

log = logging.getLogger(__name__)

Json = dict[str, Any]
MOST_ROWS = 50
LONGEST_NAME = 100
"""More does not fit beside a run in the UI."""
OVERVIEW, SUMMARY = "overview", "summary"
JOB_OF_COMMAND = {"run": "cycle", "doctor": "self-check"}
SHOWN_IN_THE_OVERVIEW = ("status", "review", "history", "failures", "show")


def title_of(repo: Path, cycle: int | None) -> str:
    """How the names of a cycle's runs begin."""
    return f"{repo.name}, cycle {cycle}"


@contextlib.contextmanager
def visiting(server: Server, target: str) -> Iterator["Site"]:
    """What the server does not take is only missing from the UI, so it ends nothing."""
    try:
        with server.client() as client:
            yield Site(client, server.address, target)
    except httpx.HTTPError as error:
        log.warning("The Prefect UI was not brought up to date: %s", redact(repr(error)))


class Site:
    def __init__(self, client: httpx.Client, address: str, target: str) -> None:
        self._client, self._address, self._target = client, address, target

    @cached_property
    def deployments(self) -> dict[str, Json]:
        """By the name of their job."""
        named = {"deployments": {"name": {"any_": [self._target]}}}
        jobs = {flow["id"]: flow["name"] for flow in self._call("POST", "flows/filter", named)}
        found = self._call("POST", "deployments/filter", named)
        return {jobs[each["flow_id"]]: each for each in found}

    def change_deployment(self, deployment: Json, **changes: object) -> None:
        self._call("PATCH", f"deployments/{deployment['id']}", changes)

    def runs_named(self, title: str) -> list[Json]:
        """Those with that title, whatever follows it after a colon."""
        wanted = {"tags": {"all_": [self._target]}, "name": {"like_": title}}
        found = self._call("POST", "flow_runs/filter", {"flow_runs": wanted})
        return [run for run in found if f"{run['name']}:".startswith(f"{title}:")]

    def rename(self, run: Json, name: str) -> None:
        self._call("PATCH", f"flow_runs/{run['id']}", {"name": redact(name, LONGEST_NAME)})

    def lead_with(self, runs: Iterable[Json], text: str) -> None:
        """Put it first in the log, which a run's page opens on and which is in order of time."""
        entry = {"name": SUMMARY, "level": logging.INFO, "message": redact(text, None)}
        entries = [
            entry | {"flow_run_id": run["id"], "timestamp": run["expected_start_time"]}
            for run in runs
        ]
        self._call("POST", "logs/", entries)

    def run(self, run_id: str) -> Json:
        found: Json = self._call("GET", f"flow_runs/{run_id}")
        return found

    def publish(self, run: Json, name: str, blocks: Iterable[Block], description: str) -> str:
        """An artifact of that run. Returns its page."""
        about = {"flow_run_id": run["id"], "description": markdown.escape(description)}
        return _page_of(self._create(name, data=self._rendered(blocks), **about))

    def summaries(self, runs: Iterable[Json]) -> dict[str, str]:
        """The page of each run's summary, by the run's id."""
        wanted = {"key": {"any_": [self._key(SUMMARY)]}}
        wanted["flow_run_id"] = {"any_": [run["id"] for run in runs]}
        found = self._call("POST", "artifacts/filter", {"artifacts": wanted})
        return {each["flow_run_id"]: _page_of(each) for each in found}

    @cached_property
    def overview(self) -> Json:
        """There is one, which is changed in place so that links to it stay good."""
        wanted = {"artifacts": {"key": {"any_": [self._key(OVERVIEW)]}}, "sort": "ID_DESC"}
        found: list[Json] = self._call("POST", "artifacts/filter", wanted)
        return found[0] if found else self._create(OVERVIEW, data="")

    @property
    def overview_page(self) -> str:
        return _page_of(self.overview)

    def show_overview(self, blocks: Iterable[Block]) -> None:
        if (text := self._rendered(blocks)) != self.overview["data"]:
            self._call("PATCH", f"artifacts/{self.overview['id']}", {"data": text})

    def form_of(self, job: str) -> str | None:
        """The page that starts it, if anyone has been deployed to take orders."""
        if "stop" not in self.deployments or job not in self.deployments:
            return None
        return f"/v2/deployments/deployment/{self.deployments[job]['id']}/run"

    def link_for(self, code: str) -> tuple[str, str] | None:
        """The words and the page that stand in the UI for one of our commands."""
        match code.split():
            case ["ouroboros", command, *_] if command in SHOWN_IN_THE_OVERVIEW:
                return "the overview", self.overview_page
            case ["ouroboros", command, *_]:
                job = JOB_OF_COMMAND.get(command, command)
                return (job, page) if (page := self.form_of(job)) else None
        return None

    def in_full(self, page: str) -> str:
        """For a log, in which only a whole address is a link."""
        return self._address + page

    def _create(self, name: str, **fields: str) -> Json:
        artifact = {"key": self._key(name), "type": "markdown", **fields}
        made: Json = self._call("POST", "artifacts/", artifact)
        return made

    def _key(self, name: str) -> str:
        return f"{name}-{self._target}"

    def _rendered(self, blocks: Iterable[Block]) -> str:
        return markdown.render(blocks, level=3, most=MOST_ROWS, link_for=self.link_for)

    def _call(
        self, method: str, path: str, body: Mapping[str, Any] | list[Any] | None = None
    ) -> Any:
        answer = self._client.request(method, path, json=body).raise_for_status()
        return answer.json() if answer.content else None


def _page_of(artifact: Json) -> str:
    return f"/v2/artifacts/artifact/{artifact['id']}"
