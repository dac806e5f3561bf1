"""Running plain functions as Prefect flows and tasks.

Arguments and results travel in closures, so Prefect never hashes, walks or stores the target's
code. What is worth keeping goes to the ledger.
"""

import contextvars
import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from uuid import UUID

import prefect
from prefect import State
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import filters
from prefect.client.schemas.objects import StateType
from prefect.context import TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed

log = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")

RECORDING_TIMEOUT_S = 60
PAGE = 200

_unrecorded: list[UUID] = []


def run_cycle_flow(
    body: Callable[[], State[Any]],
    name: str,
    target: str,
    cancel: Callable[[], None] = lambda: None,
) -> State[Any]:
    """Returns the state that `body` chose, or raises what it raised."""
    raised: list[Exception] = []

    @prefect.flow(name="cycle", flow_run_name=_literal(name), persist_result=False)
    def cycle() -> State[Any]:
        """Mirror, Forge, Crucible and Handoff, once."""
        try:
            return body()
        except Exception as error:
            raised.append(error)
            raise

    _bury_dead_runs(target)
    with prefect.tags(target):
        state = cycle(return_state=True)
    _wait_until_recorded()
    if raised:
        raise raised[0]
    return state


def subflow(name: str, body: Callable[..., T], *args: object, round: int | None = None) -> T:
    results: list[T] = []
    title = f"{name}, round {round}" if round else name

    @prefect.flow(name=name, flow_run_name=title, persist_result=False)
    def stage() -> None:
        results.append(body(*args))

    stage()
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


def _bury_dead_runs(target: str) -> None:
    """A killed run stays Running for ever. We hold the target's lock, so none is alive."""
    running = filters.FlowRunFilter.model_validate(
        {"tags": {"all_": [target]}, "state": {"type": {"any_": [StateType.RUNNING]}}}
    )
    with prefect.get_client(sync_client=True) as client:
        dead = client.read_flow_runs(flow_run_filter=running)
        if not dead:
            return
        unfinished = filters.TaskRunFilter.model_validate(
            {"state": {"type": {"any_": [StateType.RUNNING]}}}
        )
        for task_run in client.read_task_runs(flow_run_filter=running, task_run_filter=unfinished):
            client.set_task_run_state(task_run.id, Crashed(), force=True)
        for run in dead:
            client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)


def _wait_until_recorded() -> None:
    """Tasks reach the server as events, and a server that is stopped too soon loses them."""
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=RECORDING_TIMEOUT_S)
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
