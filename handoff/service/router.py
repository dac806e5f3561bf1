"""The instances that are running, and which of them gets the traffic."""

import threading
import time

from handoff.releases.sleep import Check, carry_on
from handoff.service.instance import Instance, Start
from ouroboros.records.release import Release
from ouroboros.settings.handoff import ServiceSettings

LEASE_S = 30
"""How long an instance waits for the switch that it was started for."""


class Router:
    def __init__(self, service: ServiceSettings, start: Start) -> None:
        self.live: Instance | None = None
        self.turns = 0
        """How often the traffic has moved."""
        self._service, self._start = service, start
        self._instances: dict[str, Instance] = {}
        self._leases: dict[Instance, float] = {}
        self._leaving: list[Instance] = []
        self._lock = threading.Lock()

    def find(self, commit: str) -> Instance | None:
        return self._instances.get(commit)

    def ready(self, release: Release, check: Check = carry_on) -> Instance:
        """An instance of the release, started if need be. Raises Unhealthy."""
        with self._lock:
            instance = self.find(release.commit)
            if instance and instance is not self.live and (instance.gone or instance.death):
                self._retire(instance)
                instance = None
            instance = instance or Instance(release, self._service, self._start)
            self._instances[release.commit] = instance
            self._leases[instance] = float("inf")
        try:
            instance.wait_until_ready(check)
        finally:
            self._leases[instance] = time.monotonic() + LEASE_S
        return instance

    def route_to(self, instance: Instance) -> None:
        with self._lock:
            self._leases.pop(instance, None)
            if instance is not self.live:
                instance.unseen.clear()
                self.live, self.turns = instance, self.turns + 1

    def tidy(self, turns: int) -> None:
        """Retire what is not needed, unless the traffic has moved since it had moved `turns`."""
        with self._lock:
            self._leaving = [instance for instance in self._leaving if not instance.gone]
            for instance in [*self._instances.values()] if turns == self.turns else []:
                if instance is not self.live and self._leases.get(instance, 0) < time.monotonic():
                    self._retire(instance)

    def release(self, instance: Instance) -> None:
        """It need no longer wait for a switch."""
        self._leases.pop(instance, None)

    def close(self) -> None:
        with self._lock:
            for instance in [*self._instances.values()]:
                self._retire(instance)
        for instance in self._leaving:
            instance.join()

    def _retire(self, instance: Instance) -> None:
        del self._instances[instance.release.commit]
        self._leases.pop(instance, None)
        self._leaving.append(instance)
        instance.retire()
