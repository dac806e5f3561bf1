"""The loop of `serve`: start a process for each run that falls due, and see it to its end."""

import contextlib
import logging
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

import prefect
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Pending

from flows import upkeep
from flows.engine import endings, events
from flows.engine.server import GIVEN_RUN, Server, outage_explained
from flows.serving import deployments, job_process, self_mode
from flows.serving.jobs import CYCLE, JOBS, OUROBOROS, Job, ServedTarget
from ouroboros.campaign import control, idle
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.redact import redact
from ouroboros.settings import Settings

log = logging.getLogger(__name__)

POLL_S = 2
CHORES_S = 30
RETRY_S = 600
"""After a notice or a backup has failed."""
GRACE_S = 30


@dataclass(frozen=True)
class _Child:
    served: ServedTarget
    job: Job
    run: UUID
    process: "subprocess.Popen[bytes]"


def serve(server: Server, targets: Sequence[ServedTarget], ready: Callable[[], None]) -> None:
    """Until a signal. Jobs that are running are then stopped, and the schedules withdrawn."""
    with prefect.get_client(sync_client=True) as client:
        dispatcher = _Dispatcher(server, client, targets)
        try:
            dispatcher.begin()
            ready()
            with contextlib.suppress(Stopped):
                Stop().wait_while(dispatcher.tick)
        finally:
            dispatcher.finish()


class _Dispatcher:
    def __init__(self, server: Server, client: SyncPrefectClient, targets: Sequence[ServedTarget]):
        self.server, self.client, self.targets = server, client, targets
        self.deployed: dict[UUID, tuple[ServedTarget, Job]] = {}
        self.settings: dict[ServedTarget, Settings] = {}
        self.children: list[_Child] = []
        self.troubles: dict[str, str] = {}
        self.next_poll = self.next_chores = 0.0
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
        if time.monotonic() >= self.next_poll:
            with self._surviving("dispatch"):
                self._reap()
                self._start_what_is_due()
            self.next_poll = time.monotonic() + POLL_S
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
        for child in self.children:
            child.process.terminate()
        deadline = time.monotonic() + GRACE_S
        for child in self.children:
            try:
                child.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
        with self._surviving("dispatch"):
            self.server.require_alive()
            self._reap()
            for served in self.settings:  # or the UI would promise runs that nobody starts
                deployments.deploy(self.client, served, None)

    def _follow_settings(self, served: ServedTarget) -> None:
        known, settings = self.settings.get(served), served.settings()
        if known is None or known.schedule != settings.schedule:
            deployed = deployments.deploy(self.client, served, settings)
            self.deployed |= {each: (served, job) for each, job in deployed.items()}
        self.settings[served] = settings

    def _start_what_is_due(self) -> None:
        for run in self._scheduled(before=datetime.now(UTC)):
            assert run.deployment_id
            served, job = self.deployed[run.deployment_id]
            why = deployments.objection(self.client, run, job, served.ledger())
            if not job.order and any((c.served, c.job) == (served, job) for c in self.children):
                why = why or deployments.busy(job)
            self._name(run)
            state = endings.called_off("Skipped", why) if why else Pending(name=endings.STARTING[0])
            # Prefect accepts this from only one of several who serve the deployment.
            taken = self.client.set_flow_run_state(run.id, state).status == SetStateStatus.ACCEPT
            if taken and not why:
                (self._obey if job.instant else self._start)(served, job, run.id)

    def _obey(self, served: ServedTarget, job: Job, run: UUID) -> None:
        order = (self.server, job, served, self.client.read_flow_run(run))
        with self._surviving(str(run)), ThreadPoolExecutor(1) as aside:  # signals stay ours
            result = aside.submit(job_process.perform, *order).result()
            log.info("%s: %s: %s", served.title(job), result.name, result.message)

    def _start(self, served: ServedTarget, job: Job, run: UUID) -> None:
        log.info("%s: starting", served.title(job))
        try:
            process = subprocess.Popen(
                [*OUROBOROS, *served.job_arguments(job), "--tied"],
                env=os.environ | {GIVEN_RUN: str(run)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is ours to pass on
            )
        except OSError as error:
            endings.close(self.client, [run], endings.state_after(error))
            raise
        self.children.append(_Child(served, job, run, process))

    def _reap(self) -> None:
        for child in [each for each in self.children if each.process.poll() is not None]:
            with contextlib.suppress(ObjectNotFound):  # someone deleted it
                if self.client.read_flow_run(child.run).state_type == StateType.CANCELLING:
                    endings.close(self.client, [child.run], endings.state_of(CycleStatus.STOPPED))
                endings.bury(self.client, [self.client.read_flow_run(child.run)])
                state = self.client.read_flow_run(child.run).state
                told = ": ".join(filter(None, (state.name, state.message))) if state else ""
                log.info("%s: %s", child.served.title(child.job), told)
            self._bury_the_dead(child.served)
            self.children.remove(child)
            child.process.communicate()

    def _bury_the_dead(self, served: ServedTarget) -> None:
        """A run whose lock is free has no process, unless that is ours and still starting."""
        ledger, ours = served.ledger(), {child.run for child in self.children}
        stages = endings.unfinished(self.client, served.key)
        others = endings.unfinished(self.client, served.key, beside=True)
        for job in (*JOBS.values(), self_mode.JOB):
            open_ = stages if job is CYCLE else [r for r in others if r.name == served.title(job)]
            if open_ and not ledger.is_locked(job.lock):
                endings.bury(self.client, [run for run in open_ if run.id not in ours])

    def _name_upcoming(self) -> None:
        for run in self._scheduled(before=None):
            if run.auto_scheduled:
                self._name(run)

    def _name(self, run: FlowRun) -> None:
        assert run.deployment_id
        served, job = self.deployed[run.deployment_id]
        if run.name != served.title(job):
            self.client.update_flow_run(run.id, name=served.title(job))

    def _scheduled(self, before: datetime | None) -> Sequence[FlowRun]:
        wanted = list(self.deployed)
        found = self.client.get_scheduled_flow_runs_for_deployments(wanted, before)
        return [FlowRun.model_validate(run.model_dump()) for run in found]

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
