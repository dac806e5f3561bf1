"""A deployment for each job of a target, and which of their runs should not start."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from uuid import UUID

import prefect
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, filters
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule

from flows.engine.runs import ENTRYPOINT
from flows.serving.jobs import JOBS, STOP, Job, ServedTarget
from ouroboros.campaign import control
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.report.markdown import escape
from ouroboros.settings import Settings

ORDERS_LAST = timedelta(minutes=10)


def deploy(
    client: SyncPrefectClient,
    served: ServedTarget,
    settings: Settings | None,
    pool: str | None = None,
) -> dict[UUID, Job]:
    """Without settings there are no schedules. With a pool, its workers start the runs."""
    deployed = {}
    for job in JOBS.values():
        schedules = []
        if settings and (cron := job.cron(settings)):
            when = CronSchedule(cron=cron, timezone=settings.schedule.timezone)
            schedules.append(DeploymentScheduleCreate(schedule=when, active=True))
        command = shlex.join(["ouroboros", *served.job_arguments(job)])
        deployment = client.create_deployment(
            client.create_flow_from_name(job.name),
            served.key,
            schedules=schedules,
            description=f"{job.about}\n\nThe target is {escape(str(served.repo))}.",
            tags=[served.key],
            entrypoint=ENTRYPOINT,
            parameter_openapi_schema=job.form.model_json_schema(),
            enforce_parameter_schema=True,
            work_pool_name=pool,
            job_variables={"command": command} if pool else {},
        )
        deployed[deployment] = job
    return deployed


def deploy_to_pool(targets: Sequence[ServedTarget], pool: str) -> None:
    with prefect.get_client(sync_client=True) as client:
        if pool not in {each.name for each in client.read_work_pools()}:
            worker = shlex.join(["prefect", "worker", "start", "--type", "process", "--pool", pool])
            fix = f"Its first worker makes it: {worker}"
            raise CannotRun(f"Prefect has no work pool `{pool}`.", fix)
        for served in targets:
            deploy(client, served, served.settings(), pool)


def objection(client: SyncPrefectClient, run: FlowRun, job: Job, ledger: Ledger) -> str | None:
    """Why a run that is due should be skipped. Prefect's times are the real clock's."""
    now, due = datetime.now(UTC), run.expected_start_time
    if job.order:
        # A rollback that waited for days would undo something other than what was meant.
        stale = job is not STOP and due is not None and now - due > ORDERS_LAST
        return "It was ordered too long ago. Start a new run if it is wanted." if stale else None
    if control.is_stopped(ledger):
        return "The target is stopped. Nothing runs until `resume`."
    if ledger.is_locked(job.lock):
        return busy(job)
    if run.auto_scheduled and due:
        later = {
            "deployment_id": {"any_": [run.deployment_id]},
            "expected_start_time": {"after_": due + timedelta(seconds=1), "before_": now},
            "state": {"type": {"not_any_": ["CANCELLED"]}},  # it was skipped for this one's sake
        }
        if client.read_flow_runs(
            flow_run_filter=filters.FlowRunFilter.model_validate(later), limit=1
        ):
            return "It was missed, and a later run takes its place."
    return None


def busy(job: Job) -> str:
    return f"The last `{job.name}` is still running."
