"""What Ouroboros can ask of a host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from .messages import (
    Glance,
    Growth,
    Held,
    Killed,
    Loaded,
    Mutant,
    Observed,
    Place,
    Renaming,
    Replayed,
    Reran,
    Rerun,
    Script,
    Sheet,
    Site,
    Tested,
    Work,
)


class Probe(Protocol):
    """The requests that a host serves. Each is one line of JSON, and so is its reply."""

    def find_functions(self) -> None: ...

    def test(self, *, cover: bool, timeout: float) -> dict[str, Any]: ...

    def test_rewrite(
        self, *, rewrite: Any, tests: Sequence[str], timeout: float
    ) -> dict[str, Any]: ...

    def load(self, *, modules: list[str], path: list[str], renaming: Renaming) -> Loaded: ...

    def sort_tests(self, *, families: list[str]) -> None: ...

    def prepare(self, *, shared: list[str], marked: list[tuple[Place, str]]) -> bool: ...

    def observe(
        self,
        *,
        tests: Sequence[str],
        subjects: list[Place],
        record: list[Place],
        whole: bool,
        effort: float,
        shared_calls: int,
        patience: int,
        until_spent: bool,
        now: float | None,
        mutant: Mutant | None,
        timeout: float,
    ) -> Observed: ...

    def census(
        self, *, tests: Sequence[str], subjects: list[Place], now: float, timeout: float
    ) -> list[Site]: ...

    def rerun(self, *, orders: list[Rerun], subjects: list[Place], now: float) -> list[Reran]: ...

    def rerun_mutants(
        self,
        *,
        orders: list[Rerun],
        digests: list[str],
        mutants: list[Mutant],
        subjects: list[Place],
        now: float,
    ) -> list[Killed]: ...

    def work_on(self, *, scripts: list[Script], counted: bool) -> list[Work]: ...

    def work_as_it_grows(
        self, *, script: Script, growth: Growth, sizes: list[int], enough: float, counted: bool
    ) -> list[Work] | None: ...

    def work_in_tests(
        self, *, tests: Sequence[str], subjects: list[Place], counted: bool, timeout: float
    ) -> Work | None: ...

    def replay(
        self, *, scripts: list[Script], marked: bool, whole: bool, steps: int, seconds: float
    ) -> list[Replayed]: ...

    def screen(self, *, sheets: list[Sheet], steps: int, seconds: float) -> list[list[Glance]]: ...

    def hold(self, *, scripts: list[Held]) -> None: ...

    def shadow_mutants(self, *, mutants: list[Mutant]) -> list[Killed]: ...

    def show_mutant(self, *, mutant: Mutant, script: Script, seconds: float) -> Replayed: ...

    def test_mutants(
        self, *, mutants: list[tuple[Mutant, Sequence[str]]], seconds: float
    ) -> list[bool | None]: ...

    def test_mutant(
        self, *, mutant: Mutant | None, tests: Sequence[str], seconds: float
    ) -> Tested: ...
