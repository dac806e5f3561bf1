"""How runs end in Prefect: the look of an outcome, Cancel, and runs whose process is gone."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from uuid import UUID

import httpx
import prefect
from prefect import State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, filters
from prefect.client.schemas.objects import StateType
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Completed, Crashed, Failed

from flows.engine.server import has_ui
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.redact import redact

log = logging.getLogger(__name__)

UNFINISHED = (StateType.PENDING, StateType.RUNNING, StateType.CANCELLING, StateType.PAUSED)
WATCH_S = 1
LOOKS = {
    CycleStatus.PROMOTED: Completed,
    CycleStatus.UNCHANGED: Completed,
    CycleStatus.BLOCKED: Failed,  # a green tick would say that all is well
    CycleStatus.ROLLED_BACK: Failed,
    CycleStatus.ABORTED: Failed,
    CycleStatus.STOPPED: Cancelled,
    CycleStatus.CRASHED: Crashed,
}


class Halted(Exception):
    """A stage ends the cycle with an answer that must not look like a success."""

    def __init__(self, status: CycleStatus, reason: str) -> None:
        self.status, self.reason = status, reason


def state_of(status: CycleStatus, reason: str = "", error: Exception | None = None) -> State[Any]:
    return LOOKS[status](name=status.capitalize(), message=reason or None, data=error)


def state_after(error: Exception, unforeseen: Callable[..., State[Any]] = Crashed) -> State[Any]:
    """It has no secret in its message. Prefect raises the error again in a subflow's caller."""
    if isinstance(error, Stopped):
        return state_of(CycleStatus.STOPPED, error=error)
    if isinstance(error, Halted):
        return state_of(error.status, redact(error.reason), error)
    if isinstance(error, CannotRun | OSError):
        return state_of(CycleStatus.ABORTED, redact(" ".join(str(error).split())), error)
    return unforeseen(message=redact(repr(error)), data=error)


@contextlib.contextmanager
def watching(run: UUID, cancel: Callable[[], None]) -> Iterator[None]:
    """Call `cancel` if someone ends the run in the UI. Prefect itself only changes its state."""
    over = threading.Event()

    def watch() -> None:
        with prefect.get_client(sync_client=True) as client:
            while not over.wait(WATCH_S):
                if not has_ui():  # asking costs both sides more than all else that they do
                    continue
                try:
                    if not _is_called_off(client.read_flow_run(run)):
                        continue
                except httpx.HTTPError:
                    continue
                except ObjectNotFound:
                    pass  # deleted
                log.info("The run was cancelled in the Prefect UI")
                cancel()
                return

    threading.Thread(target=watch, name="cancel", daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _is_called_off(run: FlowRun) -> bool:
    """Pause counts too: a stopped cycle loses nothing, and the next goes on where it was."""
    return run.state_type in (StateType.CANCELLING, StateType.PAUSED) or (
        run.state_name == "Cancelled"
    )


def unfinished(client: SyncPrefectClient, target: str, title: str) -> list[FlowRun]:
    """The target's runs whose names begin with the title."""
    wanted = {"tags": {"all_": [target]}, "state": {"type": {"any_": UNFINISHED}}}
    found = client.read_flow_runs(flow_run_filter=filters.FlowRunFilter.model_validate(wanted))
    return [run for run in found if run.name.startswith(title)]


def close(client: SyncPrefectClient, runs: Sequence[UUID], state: State[Any]) -> None:
    """Give the state to those of the runs, and of their subflows and tasks, that have not ended."""
    if not runs:
        return
    state = state.model_copy(update={"data": None})
    open_ = {"state": {"type": {"any_": UNFINISHED}}}
    below = filters.FlowRunFilter.model_validate({"parent_flow_run_id": {"any_": runs}, **open_})
    runs = [*runs, *(run.id for run in client.read_flow_runs(flow_run_filter=below))]
    these = filters.FlowRunFilter.model_validate({"id": {"any_": runs}})
    tasks = filters.TaskRunFilter.model_validate(open_)
    for task in client.read_task_runs(flow_run_filter=these, task_run_filter=tasks):
        client.set_task_run_state(task.id, state.fresh_copy(), force=True)
    for run in client.read_flow_runs(flow_run_filter=these):
        if run.state_type in UNFINISHED:
            client.set_flow_run_state(run.id, state.fresh_copy(), force=True)


def bury(client: SyncPrefectClient, dead: Sequence[FlowRun]) -> None:
    """A killed run would stay Running for ever."""
    close(client, [run.id for run in dead], Crashed(message="Its process died."))
