"""Sending a cycle's contests and verdicts to the workers of a Dask scheduler."""

import contextlib
import json
import logging
import math
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from flows.stages import worker
from flows.stages.state import Cycle
from ouroboros import wording
from ouroboros.errors import CannotRun
from ouroboros.redact import redact
from ouroboros.target.transfer import pack

log = logging.getLogger(__name__)


@contextlib.contextmanager
def employed(cycle: Cycle) -> Iterator[None]:
    """Give the cycle a cluster for this long, if settings name one."""
    with contextlib.closing(Cluster(cycle)) as cluster:
        cycle.cluster = cluster if cluster.settings.address else None
        yield


class Cluster:
    """It connects when there is work, so a cycle with nothing to do needs no scheduler."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle, self.incumbent = cycle, cycle.incumbent
        self.settings = cycle.settings.dask
        self._client: Any = None
        self._shipment: Any = None
        self._lock = threading.Lock()

    @property
    def jobs(self) -> int:
        client, waiting = self._connected(), time.monotonic()
        while not (threads := sum(client.nthreads().values())):
            self._be_patient(waiting)
            time.sleep(0.2)
        return int(threads)

    def do(self, work: worker.Work[worker.R], kind: type[worker.R], seconds: float) -> worker.R:
        """If a worker dies, the scheduler gives its job to another."""
        client = self._connected()
        job = pickle.dumps((work, None if math.isinf(seconds) else seconds))
        future = client.submit(worker.serve, self._shipment, job, worker.own_code(), pure=False)
        try:
            answer = json.loads(self._awaited(future))
        except (CancelledError, OSError) as error:
            raise self._unreachable() from error
        finally:
            future.release()  # which ends a job that still runs
        if "cause" in answer:
            raise CannotRun(answer["cause"], answer["fix"])
        if "fault" in answer:
            raise RuntimeError(redact(answer["fault"][-2000:], None))
        return kind.model_validate_json(answer["record"])

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _awaited(self, future: Any) -> str:
        staffed = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                return str(future.result(timeout=0.5))
            staffed = time.monotonic() if self._client.nthreads() else staffed
            self._be_patient(staffed)

    def _be_patient(self, since: float) -> None:
        self.cycle.stop.check()
        if time.monotonic() - since > self.settings.patience:
            cause = f"The Dask scheduler at {self.settings.address} has no workers."
            raise CannotRun(cause, "Start some, and run again: finished work is kept.")

    def _connected(self) -> Any:
        with self._lock:
            if self._client is None:
                self._client = self._connect()
                packed = pack(self.cycle.target, self.incumbent.version.base)
                shipment = pickle.dumps(worker.Shipment(uuid.uuid4().hex, packed, self.incumbent))
                # As a task, which the scheduler can make again. Scattered data dies with a worker.
                self._shipment = self._client.submit(bytes, shipment, pure=False)
                workers = wording.count(len(self._client.nthreads()), "worker")
                log.info("Dask: %s at %s", workers, self.settings.address)
        return self._client

    def _connect(self) -> Any:
        try:
            from prefect_dask.client import PrefectDaskClient
        except ImportError:
            fix = "Install Ouroboros with its extra: ouroboros-pipeline[dask]."
            raise CannotRun("`[dask]` is set, and prefect-dask is not installed.", fix) from None
        try:
            options = {"timeout": self.settings.patience, "set_as_default": False}
            return PrefectDaskClient(self.settings.address, **options)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise self._unreachable() from error

    def _unreachable(self) -> CannotRun:
        cause = f"The Dask scheduler at {self.settings.address} does not answer."
        return CannotRun(cause, "Start it, or correct `address` under [dask].")
