"""`serve`: Prefect's runner starts the jobs, and the loop here does what it cannot.

The runner gives each run a new process, which takes seconds to start, and it reads no settings.
So this loop obeys `stop`, `resume` and `waive` at once and in the order given, follows a changed
schedule, and sends the notices of what happens outside any run.
"""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import UUID

import prefect
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.responses import SetStateStatus
from prefect.runner import Runner
from prefect.states import Pending
from prefect.types.entrypoint import EntrypointType

from flows import upkeep
from flows.engine import endings, events
from flows.engine.server import Server, outage_explained
from flows.keeper import Overviews, Watched, keeping_up
from flows.serving import deployments, job_process, self_mode
from flows.serving.jobs import JOBS, Job, ServedTarget
from ouroboros.campaign import control, idle
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.redact import redact
from ouroboros.settings import Settings

log = logging.getLogger(__name__)

ORDERS_S = 1
"""How often it looks for orders. A stop has 2 s."""
RUNS_S = 5
CHORES_S = 30
RETRY_S = 600
"""After a notice or a backup has failed."""
GRACE_S = 40
"""The runner kills a job 30 s after it was told to end."""


def serve(
    server: Server, targets: Sequence[ServedTarget], ready: Callable[[Overviews], None]
) -> None:
    """Until a signal. Jobs that are running are then stopped, and the schedules withdrawn."""
    runner = Runner(query_seconds=RUNS_S, prefetch_seconds=0, limit=None, pause_on_shutdown=False)
    for served in targets:
        for job in (job for job in JOBS.values() if not job.instant):
            flow = job_process.flow_of(server, job, served)
            runner.add_flow(flow, served.key, entrypoint_type=EntrypointType.MODULE_PATH)
    with prefect.get_client(sync_client=True) as client:
        dispatcher = _Dispatcher(server, client, targets)
        try:
            dispatcher.begin()
            with (
                keeping_up(server, [Watched(each.repo, each.config) for each in targets]) as pages,
                _running(runner) as is_alive,
                contextlib.suppress(Stopped),
            ):
                ready(pages)
                Stop().wait_while(lambda: dispatcher.tick() and is_alive())
                raise CannotRun("Prefect's runner ended.", "Start `ouroboros serve` again.")
        finally:
            dispatcher.finish()


@contextlib.contextmanager
def _running(runner: Runner) -> Iterator[Callable[[], bool]]:
    """In a thread, so that signals stay ours."""
    thread = threading.Thread(target=lambda: asyncio.run(runner.start()), daemon=True)
    thread.start()
    while thread.is_alive() and not runner.started:
        thread.join(0.05)
    try:
        yield thread.is_alive
    finally:
        if thread.is_alive():
            runner.execute_in_background(runner.astop)
            thread.join(GRACE_S)


class _Dispatcher:
    def __init__(self, server: Server, client: SyncPrefectClient, targets: Sequence[ServedTarget]):
        self.server, self.client, self.targets = server, client, targets
        self.deployed: dict[UUID, tuple[ServedTarget, Job]] = {}
        self.settings: dict[ServedTarget, Settings] = {}
        self.troubles: dict[str, str] = {}
        self.next_orders = self.next_chores = 0.0
        self.over = threading.Event()

    def begin(self) -> None:
        for served in self.targets:
            self._follow_settings(served)
            self._bury_the_dead(served)
            if control.is_stopped(served.ledger()):
                log.warning("%s is stopped: no job runs until `resume`.", served.repo)
            for slug in self.settings[served].notify.blocks:
                with self._surviving(slug):  # it may yet be made, in the UI that we serve
                    events.load(slug)
        threading.Thread(target=self._keep_up, name="upkeep", daemon=True).start()

    def tick(self) -> bool:
        self.server.require_alive()
        if time.monotonic() >= self.next_orders:
            self.next_orders = time.monotonic() + ORDERS_S
            with self._surviving("orders"):
                self._obey_orders()
        if time.monotonic() >= self.next_chores:
            for served in self.targets:
                with self._surviving(served.key):
                    self._follow_settings(served)
                    idle.settle(served.ledger())
            with self._surviving("naming"):
                self._name_upcoming()
            self.next_chores = time.monotonic() + CHORES_S
        return True

    def finish(self) -> None:
        self.over.set()
        with self._surviving("orders"):
            self.server.require_alive()
            for served in self.settings:  # or the UI would promise runs that nobody starts
                deployments.deploy(self.client, served, None)

    def _follow_settings(self, served: ServedTarget) -> None:
        known, settings = self.settings.get(served), served.settings()
        if known is None or known.schedule != settings.schedule:
            deployed = deployments.deploy(self.client, served, settings)
            self.deployed |= {each: (served, job) for each, job in deployed.items()}
        self.settings[served] = settings

    def _obey_orders(self) -> None:
        orders = [each for each, (_, job) in self.deployed.items() if job.instant]
        for run in self.client.get_scheduled_flow_runs_for_deployments(orders, datetime.now(UTC)):
            assert run.deployment_id
            served, job = self.deployed[run.deployment_id]
            # Prefect accepts this from only one of several who serve the deployment.
            if self.client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT:
                order = (self.server, job, served, self.client.read_flow_run(run.id))
                with self._surviving(str(run.id)), ThreadPoolExecutor(1) as aside:
                    result = aside.submit(job_process.perform, *order).result()
                    log.info("%s: %s: %s", served.title(job), result.name, result.message)

    def _bury_the_dead(self, served: ServedTarget) -> None:
        """What was running when the machine went down. A run whose lock is free has no process."""
        ledger = served.ledger()
        for job in (*JOBS.values(), self_mode.JOB):
            left = endings.unfinished(self.client, served.key, served.title(job))
            if left and not ledger.is_locked(job.lock):
                endings.bury(self.client, left)

    def _name_upcoming(self) -> None:
        for run in self.client.get_scheduled_flow_runs_for_deployments([*self.deployed]):
            assert run.deployment_id
            served, job = self.deployed[run.deployment_id]
            if run.name != served.title(job):
                self.client.update_flow_run(run.id, name=served.title(job))

    def _keep_up(self) -> None:
        """For what happens outside any job: a rollback by hand, a killed cycle, a new day."""
        while True:
            done = False
            with self._surviving("upkeep"):
                targets = [(served.ledger(), self.settings[served]) for served in self.targets]
                answers = [upkeep.after_cycle(self.server, *target) for target in targets]
                done = all(answers)
            if self.over.wait(CHORES_S if done else RETRY_S):
                return

    @contextlib.contextmanager
    def _surviving(self, matter: str) -> Iterator[None]:
        """An outage or a slip in settings is told once, and the matter is tried again."""
        try:
            with outage_explained():
                yield
        except Exception as error:
            known = isinstance(error, CannotRun | OSError)
            told = redact(" ".join(str(error).split()) if known else f"In {matter}: {error!r}")
            if self.troubles.get(matter) != told:
                log.warning("%s", told)
            self.troubles[matter] = told
        else:
            self.troubles.pop(matter, None)
