"""Being the process of a flow run that belongs to a deployment, so that the UI can cancel it."""

import contextlib
import functools
import logging
import os
import string
import traceback
from collections.abc import Callable
from typing import Any, ParamSpec
from uuid import UUID

import httpx
import prefect
from prefect import Flow, State
from prefect.client.schemas import FlowRun
from prefect.client.schemas.actions import LogCreate
from prefect.client.schemas.objects import StateType
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import Abort, ObjectNotFound, Pause
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogWorker
from prefect.runtime import flow_run
from prefect.states import Pending

from flows.engine import endings
from flows.engine.server import GIVEN_RUN, outage_explained
from flows.engine.site import LONGEST_NAME
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.ledger.entries import CycleStatus
from ouroboros.redact import redact

P = ParamSpec("P")

CANCEL = "Cancel in the Prefect UI"
SENDING_TIMEOUT_S = 60
ENTRYPOINT = "cli.main:main"
"""Nothing loads it, but the UI hides the description of a deployment that has none."""

# For a task that returns a failed state, Prefect logs the traceback of no error: "NoneType: None".
logging.getLogger("prefect.task_runs").addFilter(lambda entry: entry.exc_info != (None, None, None))


def outermost(body: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """For a flow that has no parent: its stages get its tags, and an error becomes a state."""

    @functools.wraps(body)
    def run(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        try:
            with prefect.tags(*(tag for tag in flow_run.tags if tag != "auto-scheduled")):
                state = body(*args, **kwargs)
        except Exception as error:
            state = endings.state_after(error)
            if not state.is_cancelled():
                lead_with(f"{state.name}: {state.message}")
            if state.is_crashed():
                prefect.get_run_logger().error("%s", redact(traceback.format_exc(), None))
        return state

    return run


def lead_with(text: str) -> None:
    """Put it first in the current run's log, which is what the run's page opens on.

    The log is in order of time, so the entry bears the time at which the run was due.
    """
    entry = LogCreate(
        name="summary",
        level=logging.INFO,
        message=redact(text, None),
        timestamp=flow_run.scheduled_start_time,
        flow_run_id=UUID(flow_run.id),
    )
    with contextlib.suppress(httpx.HTTPError), prefect.get_client(sync_client=True) as client:
        client.create_logs([entry])


def current() -> str:
    """The id of the flow run that we are in."""
    return str(flow_run.id)


def rename(name: str) -> None:
    """The current flow run."""
    with prefect.get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=redact(name, LONGEST_NAME))


def cancellable(stop: Stop, run: UUID | None = None) -> contextlib.AbstractContextManager[None]:
    """Cancel in the UI, on that run or the current one, asks for the stop."""
    return endings.watching(run or UUID(flow_run.id), lambda: stop.ask(CANCEL))


@outage_explained()
def run_cycle_flow(
    flow: Flow[..., State[Any]], title: str, target: str, stop: Stop, **given: object
) -> None:
    """In the run of the job `cycle` if this is one, else in a new run."""
    with prefect.get_client(sync_client=True) as client:
        # We hold the target's lock, so no run that has got a cycle's number is alive.
        numbered = title.rstrip(string.digits)
        endings.bury(client, endings.unfinished(client, target, numbered))
    if FlowRunContext.get():
        rename(title)
        with cancellable(stop):
            outcome_of(flow.fn(**given))
        return
    run = new_run(flow.name, title, target)
    try:
        with cancellable(stop, run.id):
            run_as(run, flow, **given)
    except (Abort, Pause):
        stop.ask(CANCEL)
        raise Stopped from None


def given_run() -> FlowRun | None:
    if not (given := os.environ.get(GIVEN_RUN)):
        return None
    with prefect.get_client(sync_client=True) as client:
        return client.read_flow_run(UUID(given))


def new_run(flow: str, name: str, target: str) -> FlowRun:
    with prefect.get_client(sync_client=True) as client:
        try:
            deployment = client.read_deployment_by_name(f"{flow}/{target}").id
        except ObjectNotFound:
            about = "Runs are started by Ouroboros, and from here while `ouroboros serve` is up."
            deployment = client.create_deployment(
                client.create_flow_from_name(flow),
                target,
                tags=[target],
                description=about,
                entrypoint=ENTRYPOINT,
            )
        return client.create_flow_run_from_deployment(deployment, name=name, state=Pending())


def end_leftovers(target: str, title: str) -> None:
    """Mark as stopped what is left of that cycle."""
    with prefect.get_client(sync_client=True) as client:
        left = [each.id for each in endings.unfinished(client, target, title)]
        endings.close(client, left, endings.state_of(CycleStatus.STOPPED))


def run_as(run: FlowRun, flow: Flow[..., State[Any]], /, **parameters: object) -> object:
    """Be the process of a run that exists already."""
    try:
        return outcome_of(run_flow(flow, run, parameters, return_type="state"))
    except (Abort, Pause):
        with prefect.get_client(sync_client=True) as client:  # it accepts no ending but by force
            endings.close(client, [run.id], endings.state_of(CycleStatus.STOPPED))
        raise
    finally:
        for worker in (EventsWorker, APILogWorker):  # tasks reach the server as events
            worker.drain_all(timeout=SENDING_TIMEOUT_S)


def outcome_of(state: object) -> object:
    """What a flow put in its last state. An error is raised."""
    if not isinstance(state, State) or state.type == StateType.CANCELLING:
        raise Abort("It was cancelled.")
    if isinstance(data := getattr(state.data, "result", state.data), Exception):
        raise data
    if data is None and state.is_cancelled():
        raise Abort("It was cancelled.")
    return data
