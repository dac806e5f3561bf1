"""Each job as a Prefect flow, whoever starts it: the runner, a pool's worker or `ouroboros job`."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from typing import Any, TypeVar

import prefect
from prefect import Flow, State
from prefect.client.schemas import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import Abort, Pause
from prefect.states import Cancelled, Completed, Failed
from pydantic import ValidationError

from flows import artifacts, upkeep
from flows.engine import endings, runs
from flows.engine.server import LOGGERS, Server, outage_explained
from flows.run import AlreadyRunning, run_cycle
from flows.serving import deployments, self_mode
from flows.serving.actions import ACTIONS, Call
from flows.serving.jobs import CYCLE, JOBS, Form, Job, JobResult, ServedTarget
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.locks import Busy

F = TypeVar("F")

SKIPPED, STOPPED = "Skipped", "Stopped"
WAS_STOPPED = JobResult(STOPPED, "It was told to stop.")


def flow_of(server: Server, job: Job, served: ServedTarget) -> Flow[..., State[Any]]:
    """The runner pickles it for a new process, with all that it names, so it names little."""
    api, brief, name = server.api, server.brief, job.name

    @prefect.flow(
        name=name, validate_parameters=False, persist_result=False, on_crashed=[_bury_its_stages]
    )
    @runs.outermost
    @_taking(job.form)
    def run(**_: object) -> State[Any]:
        return _run(Server(api, brief=brief), name, served)

    return run


def _run(server: Server, name: str, served: ServedTarget) -> State[Any]:
    _join_the_runner()
    runs.rename(served.title(JOBS[name]))
    return _state(_attempt(server, JOBS[name], served))


@outage_explained()
def perform(
    server: Server, job: Job, served: ServedTarget, run: FlowRun | None = None
) -> JobResult:
    """As that run, else as the one that this process was started for, else as a new one."""
    run = run or runs.given_run() or runs.new_run(job.name, served.title(job), served.key)
    try:
        result = runs.run_as(run, flow_of(server, job, served))
    except (Abort, Pause):
        return WAS_STOPPED
    assert isinstance(result, JobResult)
    return result


def _attempt(server: Server, job: Job, served: ServedTarget) -> JobResult:
    ledger, context = served.ledger(), FlowRunContext.get()
    assert context and context.flow_run, "it is a flow's body"
    try:
        with prefect.get_client(sync_client=True) as client:
            if why := deployments.objection(client, context.flow_run, job, ledger):
                return JobResult(SKIPPED, why)
        if job is not CYCLE:
            form = _filled(job, context.flow_run.parameters)
            return _beside_cycles(server, job, served, ACTIONS[job.name], form)
        if served.itself:
            return self_mode.run_cycle(served, lambda work: _trials(server, served, work))
        report = run_cycle(served.repo, served.settings(fetch=True))
        good = report.status in (CycleStatus.PROMOTED, CycleStatus.UNCHANGED)
        return JobResult(report.status.capitalize(), report.reason, good)
    except (Busy, AlreadyRunning):
        return JobResult(SKIPPED, deployments.busy(job))
    except Stopped:
        return WAS_STOPPED


def _beside_cycles(
    server: Server, job: Job, served: ServedTarget, action: Callable[[Call], JobResult], form: Form
) -> JobResult:
    ledger = served.ledger()
    stop = Stop(None if job.order else ledger)
    with ledger.lock(job.lock, wait=job.order), runs.cancellable(stop):
        result = stop.supervise(lambda: action(Call(served, ledger, stop, form)))
    question = "What changed" if job.order else "What it found"
    told = {question: [result.message], "What to do": result.advice or ["Nothing."]}
    title = f"{served.title(job)}: {result.name}"
    artifacts.publish_job(server, served.key, runs.current(), title, told, result.tables)
    if not job.instant:  # `stop` must work with broken settings, and wait for no notice
        upkeep.after_cycle(server, ledger, served.settings())
    return result


def _trials(server: Server, served: ServedTarget, action: Callable[[Call], JobResult]) -> JobResult:
    @prefect.flow(name=self_mode.JOB.name)
    @runs.outermost
    def trials() -> State[Any]:
        runs.rename(served.title(self_mode.JOB))
        return _state(_beside_cycles(server, self_mode.JOB, served, action, Form()))

    result = runs.outcome_of(trials(return_state=True))
    assert isinstance(result, JobResult)
    return result


def _taking(form: type[Form]) -> Callable[[F], F]:
    """Prefect wants a parameter for each of the form's fields."""
    fields = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in form.model_fields]

    def sign(function: F) -> F:
        vars(function)["__signature__"] = Signature(fields)
        return function

    return sign


def _filled(job: Job, form: Mapping[str, object]) -> Form:
    try:
        return job.form.model_validate(form)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"The parameter `{problem['loc'][0]}`: {problem['msg']}."
        raise CannotRun(cause, "Start a custom run, and fill it in.") from None


def _state(result: JobResult) -> State[Any]:
    called_off = result.name in (SKIPPED, STOPPED)
    look = Cancelled if called_off else Completed if result.good else Failed
    return look(name=result.name, message=result.message, data=result)


def _bury_its_stages(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """The runner marks only the run itself."""
    with prefect.get_client(sync_client=True) as client:
        endings.bury(client, [flow_run])


def _join_the_runner() -> None:
    """If it started this process: log our progress, and stop when it dies, as nobody else would."""
    if runner := multiprocessing.parent_process():
        for name in LOGGERS:
            logging.getLogger(name).setLevel(logging.INFO)

        def watch() -> None:
            runner.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()
