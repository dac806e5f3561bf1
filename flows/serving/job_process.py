"""Being the process of one job: its run in Prefect gets an ending, whatever happens."""

from collections.abc import Callable
from typing import Any

import prefect
from prefect import State
from prefect.client.schemas import FlowRun
from prefect.exceptions import Abort, Pause
from prefect.states import Completed, Failed
from pydantic import ValidationError

from flows import artifacts, upkeep
from flows.engine import endings, runs
from flows.engine.server import Server, outage_explained
from flows.pages.markdown import escape, heading, page, tables
from flows.run import AlreadyRunning, run_cycle
from flows.serving import deployments, self_mode
from flows.serving.actions import ACTIONS, Call
from flows.serving.jobs import CYCLE, Form, Job, JobResult, ServedTarget
from ouroboros.campaign import control
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.locks import Busy

SKIPPED, STOPPED = "Skipped", "Stopped"


@outage_explained()
def perform(
    server: Server, job: Job, served: ServedTarget, run: FlowRun | None = None
) -> JobResult:
    """As that run, else as the one that this process was started for, else as a new one."""
    given = run or runs.given_run()
    try:
        result = _attempt(server, job, served, given)
    except Exception as error:
        _end(given, endings.state_after(error))
        raise
    _end(given, _state(result))
    return result


def _attempt(server: Server, job: Job, served: ServedTarget, given: FlowRun | None) -> JobResult:
    ledger = served.ledger()
    with prefect.get_client(sync_client=True) as client:
        if given and (why := deployments.objection(client, given, job, ledger)):
            return JobResult(SKIPPED, why)
    try:
        if not job.order and control.is_stopped(ledger):
            raise Stopped
        if job is not CYCLE:
            return _beside_cycles(server, job, served, ACTIONS[job.name], given)
        if served.itself:
            return self_mode.run_cycle(
                served, lambda work: _beside_cycles(server, self_mode.JOB, served, work, None)
            )
        report = run_cycle(served.repo, served.settings(fetch=True))
        good = report.status in (CycleStatus.PROMOTED, CycleStatus.UNCHANGED)
        return JobResult(report.status.capitalize(), report.reason, good)
    except (Busy, AlreadyRunning):
        return JobResult(SKIPPED, deployments.busy(job))
    except (Stopped, Abort, Pause):
        return JobResult(STOPPED, "It was told to stop.")


def _beside_cycles(
    server: Server,
    job: Job,
    served: ServedTarget,
    action: Callable[[Call], JobResult],
    given: FlowRun | None,
) -> JobResult:
    ledger, results = served.ledger(), list[JobResult]()
    stop = Stop(None if job.order else ledger)

    @prefect.flow(name=job.name, validate_parameters=False, persist_result=False)
    @runs.outermost
    def whole(**_: object) -> State[Any]:
        results.append(result := action(Call(served, ledger, stop, _form(job, run))))
        if result.tables:
            title = heading(f"{served.title(job)}: {result.name}", 1)
            text = page(title, escape(result.message), tables(*result.tables))
            artifacts.publish(served.key, job.name, text, job.about)
        return _state(result)

    with ledger.lock(job.lock, wait=job.order):
        if given:
            with prefect.get_client(sync_client=True) as client:
                client.update_flow_run(given.id, name=served.title(job))
        run = given or runs.new_run(job.name, served.title(job), deployments.tags(served, job))
        try:
            with endings.watching(run.id, lambda: stop.ask("Cancel in the Prefect UI")):
                stop.supervise(lambda: runs.run_as(run, whole))
        finally:
            _end(run, endings.state_of(CycleStatus.STOPPED))  # Cancelling accepts no other ending
    if not job.instant:  # `stop` must work with broken settings, and wait for no notice
        upkeep.after_cycle(server, ledger, served.settings())
    return results[0]


def _form(job: Job, run: FlowRun) -> Form:
    try:
        return job.form.model_validate(run.parameters)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"The parameter `{problem['loc'][0]}`: {problem['msg']}."
        raise CannotRun(cause, "Start a custom run, and fill it in.") from None


def _state(result: JobResult) -> State[Any]:
    if result.name in (SKIPPED, STOPPED):
        return endings.called_off(result.name, result.message)
    return (Completed if result.good else Failed)(name=result.name, message=result.message)


def _end(run: FlowRun | None, state: State[Any]) -> None:
    """If it has not ended by itself."""
    if run:
        with prefect.get_client(sync_client=True) as client:
            endings.close(client, [run.id], state)
