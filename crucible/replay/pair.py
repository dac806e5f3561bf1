"""The incumbent and the challenger, each loaded in a host, and the hosts that tell noise apart."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from ouroboros.records import Version
from ouroboros.target import Copy, Target
from ouroboros.target.hosts import Host, HostLost, ask_both, hosted
from ouroboros.target.sandbox import Profile
from ouroboros.target.suite import foreign_import


class Pair:
    """Index 0 is always the incumbent, and 1 the challenger."""

    def __init__(
        self,
        stack: ExitStack,
        target: Target,
        versions: Sequence[Version],
        tests: Collection[str] | None,
    ) -> None:
        self.target, self._stack, self._tests = target, stack, tests
        self._deadline = math.inf
        self.copies: list[Copy] = []
        self.hosts: list[Host] = []
        for trusted, version in zip((True, False), versions, strict=True):
            copy = stack.enter_context(target.copy(version))
            self.copies.append(copy)
            profile = copy.test_profile(trusted=trusted)
            self.hosts.append(stack.enter_context(self._hosted(copy, profile, tests)))
        granted = target.settings.sandbox
        self._has_grants = bool(granted.network or granted.env or granted.read)
        self.replayers_started = False
        self._twins: list[Host] = []
        self._loading: dict[str, Any] = {}
        self._preparing: list[dict[str, Any]] = []

    def end_at(self, deadline: float) -> None:
        """From then on, waiting for any of its hosts raises `OutOfTime`."""
        self._deadline = deadline
        for host in self.hosts:
            host.deadline = deadline

    def run_tests(self, do: str, *arguments: Mapping[str, Any]) -> list[Any]:
        """Side by side, unless the two suites could meet on a port or in a database."""
        timeout = self.target.settings.sandbox.timeout
        work = list(zip(self.hosts, arguments, strict=True))
        if self.target.jobs == 1:
            return [host.ask(do, timeout=timeout, **given) for host, given in work]
        for host, given in work:
            host.send(do, timeout=timeout, **given)
        return [host.receive() for host in self.hosts]

    def load(self, modules: Collection[str]) -> list[Any]:
        loaded = ask_both(self.hosts, "load", modules=sorted(modules), path=["."])
        for copy, reply in zip(self.copies, loaded, strict=True):
            if foreign := foreign_import(copy, reply["imported"]):
                raise HostLost(f"{foreign}.")
        self._loading = {"modules": sorted(loaded[0]["imported"]), "path": loaded[0]["path"]}
        return loaded

    def prepare(self, shared: Collection[str], marked: Sequence[Any]) -> None:
        self._preparing = [{"shared": sorted(shared), "marked": each} for each in marked]
        for host, given in zip(self.hosts, self._preparing, strict=True):
            if not host.ask("prepare", **given):
                raise HostLost("The target's interpreter could not take the marked code.")

    @cached_property
    def replayers(self) -> list[Host]:
        """Varied inputs never get what settings grant to the tests."""
        hosts = self._bare([(0, 0), (1, 0)]) if self._has_grants else self.hosts
        self.replayers_started = True
        return hosts

    @contextmanager
    def another(self, tests: Collection[str] | None, hash_seed: int) -> Iterator[tuple[Host, Any]]:
        """The incumbent in another process, as its tests have it, and what it loaded."""
        copy = self.copies[0]
        with self._hosted(copy, copy.test_profile(), tests, hash_seed) as host:
            yield host, host.ask("load", **self._loading)

    def surface_again(self) -> Any:
        with self.another(self._tests, 0) as (_, loaded):
            return loaded["surface"] or {}

    def observe_again(self, hash_seed: int, **orders: Any) -> Any:
        with self.another(orders["tests"], hash_seed) as (host, _):
            host.ask("prepare", **self._preparing[0])
            return host.ask("observe", timeout=self.target.settings.sandbox.timeout, **orders)

    def understudy(self, tests: Collection[str]) -> Callable[[], Host]:
        """Start the challenger again, for its tests to run beside the replays. Call it to wait."""
        copy = self._stack.enter_context(self.target.copy(self.copies[1].tree))
        host = self._stack.enter_context(self._hosted(copy, copy.test_profile(), tests))

        def ready() -> Host:
            host.ask("load", **self._loading)
            host.ask("prepare", **self._preparing[1])
            return host

        return ready

    def twins(self, count: int) -> list[Host]:
        """The incumbent again, with other addresses and another order of sets."""
        self._twins += self._bare([(0, seed + 1) for seed in range(len(self._twins), count)])
        return self._twins[:count]

    @contextmanager
    def _hosted(
        self, copy: Copy, profile: Profile, tests: Collection[str] | None, hash_seed: int = 0
    ) -> Iterator[Host]:
        with hosted(copy, profile, tests, hash_seed) as host:
            host.deadline = self._deadline
            yield host

    def _bare(self, wanted: Sequence[tuple[int, int]]) -> list[Host]:
        # Collecting tests changes what is loaded, and all replayers must start alike.
        hosts, tests = [], () if self._has_grants else self._tests
        for side, hash_seed in wanted:
            # A copy of its own, as each host replays in a folder beside its tree.
            copy = self._stack.enter_context(self.target.copy(self.copies[side].tree))
            starting = self._hosted(copy, copy.profile(), tests, hash_seed)
            hosts.append(self._stack.enter_context(starting))
        ask_both(hosts, "load", **self._loading)
        for host, (side, _) in zip(hosts, wanted, strict=True):
            host.ask("prepare", **self._preparing[side])
        return hosts
