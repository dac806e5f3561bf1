"""Running plain functions as Prefect flows and tasks.

Arguments and results travel in closures, so Prefect never hashes, walks or stores the target's
code. What is worth keeping goes to the ledger.
"""

import contextvars
import logging
import os
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

import prefect
from prefect import State
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import FlowRun, filters
from prefect.context import TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import Abort, ObjectNotFound, Pause
from prefect.flow_engine import run_flow_sync
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed, Failed, Pending

from flows.engine import endings
from flows.engine.server import GIVEN_RUN, outage_explained
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.redact import redact

log = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")

RECORDING_TIMEOUT_S = 60
PAGE = 200


@dataclass(frozen=True)
class Current:
    """The outermost run. Stages take its name, and artifacts are shown on its page."""

    id: UUID
    name: str


current = contextvars.ContextVar[Current]("current")
_unrecorded: list[UUID] = []


@outage_explained()
def run_cycle_flow(
    body: Callable[[], State[Any]],
    name: str,
    target: str,
    cancel: Callable[[], None] = lambda: None,
) -> State[Any]:
    """Returns the state that `body` chose, or raises what it raised.

    `cancel` is called, from another thread, if someone presses Cancel in the UI.
    """
    with prefect.get_client(sync_client=True) as client:
        run = given_run() or new_run("cycle", name, [target])
        # We hold the target's lock, so no other is alive. One that is pending will find it taken.
        others = (each for each in endings.unfinished(client, target) if each.id != run.id)
        endings.bury(client, [each for each in others if not _is_starting(each)])
        try:
            with endings.watching(run.id, cancel):
                return run_as(run, "cycle", name, body)
        except (Abort, Pause):
            cancel()
            return endings.state_of(CycleStatus.STOPPED)
        finally:
            end_leftovers(target)  # a run that is Cancelling accepts no other ending


def given_run() -> FlowRun | None:
    if not (given := os.environ.get(GIVEN_RUN)):
        return None
    with prefect.get_client(sync_client=True) as client:
        return client.read_flow_run(UUID(given))


def new_run(flow: str, name: str, tags: list[str]) -> FlowRun:
    """The first tag is the target. The UI can cancel only the runs of a deployment."""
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


def run_as(run: FlowRun, flow: str, name: str, body: Callable[[], State[Any]]) -> State[Any]:
    """Be the process of a run that exists already. Raises what `body` raised."""
    ended: list[State[Any] | Exception] = []

    @prefect.flow(name=flow, flow_run_name=_literal(name), persist_result=False)
    def whole() -> State[Any]:
        try:
            ended.append(state := body())
        except Exception as error:
            ended.append(error)
            state = state_after(error)
            if state.is_crashed():
                prefect.get_run_logger().error("%s", redact(traceback.format_exc(), None))
        if state.message:  # the log is what a run's page opens on
            level = logging.ERROR if state.is_failed() else logging.INFO
            prefect.get_run_logger().log(level, "%s: %s", state.name, state.message)
        return state

    token = current.set(Current(run.id, name))
    try:
        with prefect.tags(*(tag for tag in run.tags if tag != "auto-scheduled")):
            run_flow_sync(whole, run, parameters={}, return_type="state")
    finally:
        current.reset(token)
        _wait_until_recorded(patiently=not (ended and isinstance(ended[0], Stopped)))
    if not ended:
        raise Abort("It was cancelled before it began.")
    if isinstance(ended[0], Exception):
        raise ended[0]
    return ended[0]


def state_after(error: Exception, unforeseen: Callable[..., State[Any]] = Crashed) -> State[Any]:
    if isinstance(error, Stopped):
        return endings.state_of(CycleStatus.STOPPED)
    if isinstance(error, CannotRun | OSError):
        return endings.state_of(CycleStatus.ABORTED, redact(" ".join(str(error).split())))
    return unforeseen(message=redact(repr(error)))


def subflow(name: str, body: Callable[..., T], *args: object, round: int | None = None) -> T:
    results: list[T] = []
    raised: list[Exception] = []
    title = f"{current.get().name}: {name}" + f", round {round}" * bool(round)

    @prefect.flow(name=name, flow_run_name=_literal(title), persist_result=False)
    def stage() -> State[Any] | None:
        try:
            results.append(body(*args))
        except Exception as error:
            raised.append(error)
            return state_after(error, Failed)
        match results[0]:
            case (CycleStatus.BLOCKED | CycleStatus.ROLLED_BACK as status, str(reason)):
                return endings.state_of(status, reason)
        return None

    stage(return_state=True)
    if raised:
        raise raised[0]
    if not results:
        raise Abort("It was cancelled before it began.")
    return results[0]


def task(name: str, body: Callable[..., T], *args: object, about: str = "") -> T:
    results: list[T] = []
    title = _literal(f"{name}: {about}" if about else name)

    @prefect.task(name=name, task_run_name=title, cache_policy=NO_CACHE, persist_result=False)
    def step() -> None:
        if context := TaskRunContext.get():
            _unrecorded.append(context.task_run.id)
        results.append(body(*args))

    step()
    return results[0]


def in_parallel(work: Callable[[A], T], items: Iterable[A], jobs: int) -> list[T]:
    """Threads whose tasks belong to the current flow. Work that is never begun is no task."""
    pool = ThreadPoolExecutor(jobs)
    try:
        begun = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        return [future.result() for future in begun]
    finally:
        pool.shutdown(cancel_futures=True)


def _literal(name: str) -> str:
    """Prefect treats the name of a run as a format string."""
    return name.replace("{", "{{").replace("}", "}}")


def _is_starting(run: FlowRun) -> bool:
    return run.state_name in endings.STARTING


def _wait_until_recorded(patiently: bool) -> None:
    """Tasks reach the server as events, and a server that is stopped too soon loses them."""
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=RECORDING_TIMEOUT_S)
    if not patiently:  # the server has the events, and a stop does not wait for its next flush
        _unrecorded.clear()
    deadline = time.monotonic() + RECORDING_TIMEOUT_S
    with prefect.get_client(sync_client=True) as client:
        while _unrecorded and time.monotonic() < deadline:
            some = filters.TaskRunFilter.model_validate({"id": {"any_": _unrecorded[:PAGE]}})
            found = client.read_task_runs(task_run_filter=some)
            done = {run.id for run in found if run.state and run.state.is_final()}
            _unrecorded[:] = [each for each in _unrecorded if each not in done]
            time.sleep(0 if done else 0.1)
    if _unrecorded:
        log.warning("Prefect has not recorded %d tasks. The ledger is whole.", len(_unrecorded))
        _unrecorded.clear()
