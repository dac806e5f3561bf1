"""The incumbent and the challenger, each loaded in a host, and the hosts that tell noise apart."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, TypeVar

from crucible.compare.faults import Faults
from ouroboros.records import Version
from ouroboros.target import Copy, Target
from ouroboros.target.hosts import Host, HostLost, Meanwhile, hosted, side_by_side
from ouroboros.target.parity import family
from ouroboros.target.sandbox import Profile
from ouroboros.target.suite import foreign_import
from probe.messages import Loaded, Place, Renaming
from probe.protocol import Probe

T = TypeVar("T")
INCUMBENT, CHALLENGER = 0, 1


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
        self.deadline, self._began = math.inf, time.time()
        self.faults = Faults()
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
        self.django_settings: str | None = None
        self._reseeded: dict[bool, list[Host]] = {False: [], True: []}
        self._modules: list[str] = []
        self._path = ["."]
        self._renaming: Renaming = {"homes": {}, "renamed": {}, "hidden": []}
        self._shared: list[str] = []
        self._unordered: list[str] = []
        self._marked: Sequence[list[tuple[Place, str]]] = ()

    @property
    def timeout(self) -> float:
        return self.target.settings.sandbox.timeout

    def end_at(self, deadline: float) -> None:
        """From then on, waiting for any of its hosts raises `OutOfTime`."""
        self.deadline = deadline
        for host in self.hosts:
            host.deadline = deadline

    def in_tests(self, request: Callable[[Probe, int], T], meanwhile: Meanwhile = None) -> list[T]:
        """Side by side, unless the two suites could meet on a port or in a database."""
        if self.target.jobs == 1:
            return [request(host.probe, side) for side, host in enumerate(self.hosts)]
        return side_by_side(self.hosts, request, meanwhile)

    def load(self, modules: Collection[str], renaming: Renaming) -> list[Loaded]:
        self._modules, self._renaming = sorted(modules), renaming
        loaded = side_by_side(self.hosts, self._load)
        for copy, reply in zip(self.copies, loaded, strict=True):
            if foreign := foreign_import(copy, reply["imported"]):
                raise HostLost(f"{foreign}.")
        self.copies[INCUMBENT].bytecode.keep()  # for the hosts that are yet to start
        self._modules = sorted({name for reply in loaded for name in reply["imported"]})
        self._path, self.django_settings = loaded[INCUMBENT]["path"], loaded[INCUMBENT]["django"]
        # Cases that come from a set would fill the target's caches at other moments.
        orders = zip(*(reply["tests"] for reply in loaded), strict=False)
        self._unordered = sorted({family(old) for old, new in orders if old != new})
        return loaded

    def prepare(self, shared: Collection[str], marked: Sequence[list[tuple[Place, str]]]) -> None:
        self._shared, self._marked = sorted(shared), marked
        side_by_side(self.hosts, lambda probe, _: probe.sort_tests(families=self._unordered))
        if not all(side_by_side(self.hosts, self._prepare)):
            raise HostLost("The target's interpreter could not take the marked code.")

    @cached_property
    def replayers(self) -> list[Host]:
        """Varied inputs never get what settings grant to the tests."""
        hosts = self._bare([(INCUMBENT, 0), (CHALLENGER, 0)]) if self._has_grants else self.hosts
        self.replayers_started = True
        return hosts

    @cached_property
    def fresh(self) -> list[Host]:
        """Replayers in which each script imports the target itself."""
        return self._bare([(INCUMBENT, 0), (CHALLENGER, 0)], fresh=True)

    def load_again(self) -> Loaded:
        """The incumbent in another process, noting which functions run as it is imported."""
        with self._another(self._tests, trace_imports=True) as probe:
            return self._load(probe, INCUMBENT)

    @contextmanager
    def incumbent_again(self, tests: Collection[str], hash_seed: int) -> Iterator[Probe]:
        """In another process and another folder, ready to be observed in these tests."""
        with self._another(tests, hash_seed=hash_seed) as probe:
            self._load(probe, INCUMBENT)
            probe.sort_tests(families=self._unordered)
            self._prepare(probe, INCUMBENT)
            yield probe

    def reseeded(self, count: int, fresh: bool) -> list[Host]:
        """The incumbent again, with other addresses and another order of sets."""
        hosts = self._reseeded[fresh]
        hosts += self._bare([(INCUMBENT, seed) for seed in range(len(hosts) + 1, count + 1)], fresh)
        return hosts[:count]

    def _load(self, probe: Probe, side: int) -> Loaded:
        renaming = self._renaming.copy()
        if side == INCUMBENT:
            renaming["renamed"], renaming["homes"] = {}, {}
        return probe.load(modules=self._modules, path=self._path, renaming=renaming)

    def _prepare(self, probe: Probe, side: int) -> bool:
        return probe.prepare(shared=self._shared, marked=self._marked[side])

    @contextmanager
    def _another(self, tests: Collection[str] | None, **how: Any) -> Iterator[Probe]:
        with (
            self.target.copy(self.copies[INCUMBENT].tree) as copy,
            self._hosted(copy, copy.test_profile(), tests, **how) as host,
        ):
            yield host.probe

    @contextmanager
    def _hosted(
        self, copy: Copy, profile: Profile, tests: Collection[str] | None, **how: Any
    ) -> Iterator[Host]:
        with hosted(copy, profile, tests, now=self._began, **how) as host:
            host.deadline = self.deadline
            yield host

    def _bare(self, wanted: Sequence[tuple[int, int]], fresh: bool = False) -> list[Host]:
        # Collecting tests changes what is loaded, and all replayers must start alike.
        hosts, tests = [], () if self._has_grants else self._tests
        for side, hash_seed in wanted:
            # A copy of its own, as each host replays in a folder beside its tree.
            copy = self._stack.enter_context(self.target.copy(self.copies[side].tree))
            starting = self._hosted(copy, copy.profile(), tests, hash_seed=hash_seed, fresh=fresh)
            hosts.append(self._stack.enter_context(starting))
        side_by_side(hosts, lambda probe, at: self._load(probe, wanted[at][0]))
        side_by_side(hosts, lambda probe, at: self._prepare(probe, wanted[at][0]))
        return hosts
