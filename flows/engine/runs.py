"""Being the process of a flow run that belongs to a deployment, so that the UI can cancel it."""

import functools
import logging
import os
import traceback
from collections.abc import Callable
from typing import Any, ParamSpec
from uuid import UUID

import prefect
from prefect import Flow, State
from prefect.client.schemas import FlowRun
from prefect.events.worker import EventsWorker
from prefect.exceptions import Abort, ObjectNotFound, Pause
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogWorker
from prefect.runtime import flow_run
from prefect.states import Pending

from flows.engine import endings
from flows.engine.server import GIVEN_RUN, outage_explained
from ouroboros.campaign.stop import Stopped
from ouroboros.ledger.entries import CycleStatus
from ouroboros.redact import redact

P = ParamSpec("P")

SENDING_TIMEOUT_S = 60
LONGEST_NAME = 100
"""More does not fit beside a run in the UI."""


def outermost(body: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """For a flow that has no parent: an error becomes a state, and the log gives its message."""

    @functools.wraps(body)
    def run(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        logger = prefect.get_run_logger()
        try:
            state = body(*args, **kwargs)
        except Exception as error:
            state = endings.state_after(error)
            if state.is_crashed():
                logger.error("%s", redact(traceback.format_exc(), None))
        if state.message:  # the log is what a run's page opens on
            logger.log(logging.ERROR if state.is_failed() else logging.INFO, "%s", state.message)
        return state

    return run


def rename(name: str) -> None:
    """The current flow run."""
    with prefect.get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=redact(name, LONGEST_NAME))


@outage_explained()
def run_cycle_flow(
    flow: Flow[..., Any], name: str, target: str, cancel: Callable[[], None], **parameters: object
) -> None:
    """`cancel` is called, from another thread, if someone presses Cancel in the UI."""
    with prefect.get_client(sync_client=True) as client:
        run = given_run() or new_run("cycle", name, [target])
        # We hold the target's lock, so no other is alive. One that is pending will find it taken.
        others = (each for each in endings.unfinished(client, target) if each.id != run.id)
        endings.bury(client, [each for each in others if not _is_starting(each)])
    try:
        with endings.watching(run.id, cancel):
            run_as(run, flow, **parameters)
    except (Abort, Pause):
        cancel()
        end_leftovers(target)  # a run that is Cancelling accepts no other ending
        raise Stopped from None


def given_run() -> FlowRun | None:
    if not (given := os.environ.get(GIVEN_RUN)):
        return None
    with prefect.get_client(sync_client=True) as client:
        return client.read_flow_run(UUID(given))


def new_run(flow: str, name: str, tags: list[str]) -> FlowRun:
    """The first tag is the target."""
    with prefect.get_client(sync_client=True) as client:
        try:
            deployment = client.read_deployment_by_name(f"{flow}/{tags[0]}").id
        except ObjectNotFound:
            about = "Runs are started by Ouroboros, and from here while `ouroboros serve` is up."
            deployment = client.create_deployment(
                client.create_flow_from_name(flow), tags[0], tags=tags, description=about
            )
        return client.create_flow_run_from_deployment(deployment, name=name, state=Pending())


def end_leftovers(target: str) -> None:
    """Mark as stopped what is left of the target's cycle. Call it with the cycle's lock."""
    with prefect.get_client(sync_client=True) as client:
        left = [each.id for each in endings.unfinished(client, target) if not _is_starting(each)]
        endings.close(client, left, endings.state_of(CycleStatus.STOPPED))


def run_as(run: FlowRun, flow: Flow[..., Any], **parameters: object) -> None:
    """Be the process of a run that exists already. Raises what the flow raised."""
    try:
        with prefect.tags(*(tag for tag in run.tags if tag != "auto-scheduled")):
            state = run_flow(flow, run, parameters, return_type="state")
    finally:
        for worker in (EventsWorker, APILogWorker):  # tasks reach the server as events
            worker.drain_all(timeout=SENDING_TIMEOUT_S)
    if not isinstance(state, State) or state.data is None:
        raise Abort("It was cancelled.")
    if isinstance(error := getattr(state.data, "result", state.data), Exception):
        raise error


def _is_starting(run: FlowRun) -> bool:
    return run.state_name in endings.STARTING
